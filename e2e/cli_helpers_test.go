package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// cli runs errata in a folder of its own.
type cli struct {
	t              *testing.T
	binary, folder string
	env            []string
}

// newCLI takes the server's URL, which is "" if there is none.
func newCLI(t *testing.T, url string) *cli {
	t.Helper()
	binary, err := buildCLI()
	check(t, err)
	temporary := t.TempDir()
	t.Cleanup(func() {
		if left, _ := os.ReadDir(temporary); len(left) > 0 {
			t.Errorf("temporary files are left: %v", left)
		}
	})
	if url == "" {
		url = "none"
	}
	return &cli{t, binary, t.TempDir(), []string{"ERRATA_URL=" + url, "TMPDIR=" + temporary}}
}

func (c *cli) command(args ...string) *exec.Cmd {
	cmd := command(c.t, c.binary, args...)
	cmd.Dir, cmd.Env = c.folder, c.env
	return cmd
}

func (c *cli) file(name, text string) {
	c.t.Helper()
	check(c.t, os.WriteFile(filepath.Join(c.folder, name), []byte(text), 0o600))
}

// exits runs a line of words, which must end with that code.
func (c *cli) exits(code int, line, stdin string) (stdout, stderr string) {
	c.t.Helper()
	var out, errs strings.Builder
	cmd := c.command(strings.Fields(line)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errs
	_ = cmd.Run() // the exit code tells
	equal(c.t, fmt.Sprintf("the exit code of errata %s, which said %q", line, errs.String()), cmd.ProcessState.ExitCode(), code)
	return out.String(), errs.String()
}

func (c *cli) output(line string) string {
	c.t.Helper()
	stdout, _ := c.exits(0, line, "")
	return stdout
}

func (c *cli) complains(code int, line, stdin, want string) {
	c.t.Helper()
	_, stderr := c.exits(code, line, stdin)
	contains(c.t, "the error of errata "+line, stderr, want)
}
