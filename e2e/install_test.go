//go:build linux || darwin

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/longtest"
)

const (
	modulePath  = "github.com/errata-stream/errata"
	testRelease = "v0.0.1-test"
)

// tool prepares a program to run at the repository's root, with this process's variables.
// It has no deadline, since compiling with an empty cache is slow.
func tool(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = "..", os.Environ()
	return cmd
}

// doMainJob uses both programs in an empty folder, with no variables set.
func doMainJob(t *testing.T, serverProgram, clientProgram string) {
	t.Helper()
	for _, program := range []string{serverProgram, clientProgram} {
		contains(t, "the version of "+program, succeed(t, command(t, program, "--version")), testRelease)
	}
	folder := folderWith(t, map[string]string{
		"spec.json":         visitsSpec,
		"events.ndjson":     visitsFeed,
		"correction.ndjson": `{"id": "b", "time": 2, "user": "ada", "amount": 5}`,
	})
	cmd := command(t, serverProgram, "--listen", "127.0.0.1:0", "--log-format", "json")
	cmd.Dir = folder
	s := start(t, cmd)
	errata := func(args string) string {
		cmd := command(t, clientProgram, append(strings.Fields(args), "--url", s.url)...)
		cmd.Dir = folder
		return succeed(t, cmd)
	}
	errata("jobs create visits spec.json")
	errata("send visits events.ndjson")
	const adasRow = "ada,1970-01-01T00:00:00.000Z,1970-01-01T00:00:10.000Z,open,2,"
	contains(t, "the results", errata("results visits --format csv"), adasRow+"0.3\n")
	errata("send visits correction.ndjson")
	contains(t, "the corrected results", errata("results visits --format csv"), adasRow+"5.1\n")
}

func TestReleaseArchive(t *testing.T) {
	longtest.Only(t, "it compiles both programs anew")
	t.Parallel()
	tar := peerProgram(t, "tar")
	check(t, readSources())
	name := fmt.Sprintf("errata_%s_%s_%s", testRelease, runtime.GOOS, runtime.GOARCH)
	release := func() (folder, checksums string) {
		folder = t.TempDir()
		succeed(t, tool(t, "go", "run", "./release", testRelease, "--platform", runtime.GOOS+"/"+runtime.GOARCH, "--out", folder))
		text, err := os.ReadFile(filepath.Join(folder, "errata_"+testRelease+"_checksums.txt"))
		check(t, err)
		return folder, string(text)
	}
	folder, checksums := release()
	path := filepath.Join(folder, name+".tar.gz")
	archive, err := os.ReadFile(path)
	check(t, err)
	equal(t, "the checksums", checksums, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name))
	_, again := release()
	equal(t, "a second build's checksums", again, checksums)

	succeed(t, tool(t, tar, "-xzf", path, "-C", folder))
	unpacked := filepath.Join(folder, name)
	for _, file := range []string{"LICENSE", "README.md", "docs/install.md", "deploy/nginx.conf", "deploy/prometheus/alerts.yml"} {
		_, err := os.Stat(filepath.Join(unpacked, file))
		check(t, err)
	}
	doMainJob(t, filepath.Join(unpacked, "errata-server"), filepath.Join(unpacked, "errata"))
}

// The working tree is tagged in a new repository, which git takes for the module's own.
// Dependencies come from the module cache, and nothing is added to it under the test's tag.
func TestGoInstall(t *testing.T) {
	longtest.Only(t, "it compiles both programs anew")
	t.Parallel()
	git := peerProgram(t, "git")
	check(t, readSources())
	repository, bin := t.TempDir(), t.TempDir()
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_GLOBAL=" + filepath.Join(folderWith(t, map[string]string{"config": fmt.Sprintf(
			"[user]\nname = Test\nemail = test@example.com\n[url %q]\ninsteadOf = https://%s\n", "file://"+repository, modulePath),
		}), "config"),
	}
	for _, args := range []string{
		"init --bare", "--work-tree=. add --all", "--work-tree=. commit --message=Release", "tag " + testRelease,
	} {
		cmd := tool(t, git, append([]string{"--git-dir", repository}, strings.Fields(args)...)...)
		cmd.Env = env
		succeed(t, cmd)
	}

	succeed(t, tool(t, "go", "list", "./cmd/...")) // downloads what is missing
	setting := func(name string) string { return strings.TrimSpace(succeed(t, tool(t, "go", "env", name))) }
	install := tool(t, filepath.Join(setting("GOROOT"), "bin/go"), "install",
		modulePath+"/cmd/server@"+testRelease, modulePath+"/cmd/errata@"+testRelease)
	install.Dir = t.TempDir()
	install.Env = append([]string{
		"GOBIN=" + bin, "GOPRIVATE=" + modulePath, "GOSUMDB=off",
		"GOMODCACHE=" + t.TempDir(), "GOPROXY=file://" + setting("GOMODCACHE") + "/cache/download",
		"GOCACHE=" + setting("GOCACHE"), "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
	}, env...)
	succeed(t, install)
	doMainJob(t, filepath.Join(bin, "server"), filepath.Join(bin, "errata"))
}
