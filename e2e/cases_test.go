package e2e

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// runCase is a folder of testdata/cases. It holds spec.json, the events in files named
// input.*, and those of these files that are not empty:
//
//	flags.txt   more flags for errata run
//	stdout.csv  the whole of standard output
//	stderr.txt  for each line of standard error, a text that the line contains
//	exit.txt    the exit code, if it is not 0
type runCase struct {
	t      *testing.T
	folder string
}

func (r runCase) read(name string) string {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.folder, name))
	if !errors.Is(err, fs.ErrNotExist) {
		check(r.t, err)
	}
	return string(text)
}

func (r runCase) run(flags string) {
	t := r.t
	c := newCLI(t, "")
	c.folder = r.folder
	inputs, err := fs.Glob(os.DirFS(r.folder), "input.*")
	check(t, err)
	code, err := strconv.Atoi(cmp.Or(strings.TrimSpace(r.read("exit.txt")), "0"))
	check(t, err)

	words := slices.Concat([]string{"run", "spec.json"}, inputs, []string{"--format", "csv", flags, r.read("flags.txt")})
	stdout, stderr := c.exits(code, strings.Join(words, " "), "")
	equal(t, "standard output", stdout, r.read("stdout.csv"))
	got, want := slices.Collect(strings.Lines(stderr)), slices.Collect(strings.Lines(r.read("stderr.txt")))
	equal(t, "the number of lines in "+strconv.Quote(stderr), len(got), len(want))
	for i := range want {
		contains(t, "standard error", got[i], strings.TrimSpace(want[i]))
	}
}

// Each case runs twice, since its answer must not depend on where its files are cut into batches.
func TestRunCases(t *testing.T) {
	t.Parallel()
	const root = "testdata/cases"
	folders, err := os.ReadDir(root)
	check(t, err)
	for _, folder := range folders {
		for name, flags := range map[string]string{"whole": "", "cut": "--batch 1"} {
			t.Run(folder.Name()+"/"+name, func(t *testing.T) {
				t.Parallel()
				runCase{t, filepath.Join(root, folder.Name())}.run(flags)
			})
		}
	}
}
