package job

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/read"
)

func (f *fixture) imported(name string, export []byte) *fixture {
	f.t.Helper()
	j, err := f.registry.Import(f.t.Context(), name, bytes.NewReader(export), false)
	check(f.t, err)
	return &fixture{Job: j, t: f.t, registry: f.registry}
}

func TestAnImportGoesOnAsItsSourceDoes(t *testing.T) {
	for name, source := range historySpecs {
		t.Run(name, func(t *testing.T) {
			f, steady := newFixture(t, source), newFixture(t, source)
			for n := 0; n < 60; n += 15 { // where checkpoints and restarts fall must not show
				f.play(n, n+15, 12)
				_, err := f.Checkpoint()
				check(t, err)
				f.crash()
			}
			steady.play(0, 60, 12)
			export := f.export()
			equal(t, "the same history exports to the same bytes", bytes.Equal(export, steady.export()), true)
			copied := steady.imported("copy", export)
			equal(t, "the copy exports to the same bytes", bytes.Equal(export, copied.export()), true)
			equal(t, "what it reads", copied.everything(), f.everything())
			repeat, err := seededWrite(copied.Job, 59, 12)
			check(t, err)
			equal(t, "a repeat is a duplicate", copied.submit(repeat).Duplicate, true)
			copied.play(60, 80, 12)
			f.play(60, 80, 12)
			want := f.everything()
			equal(t, "what it reads after more writes", copied.everything(), want)
			steady.verify()
			f.verify()
			equal(t, "what it reads once compacted", f.everything(), want)
		})
	}
}

// writeFunc runs whenever an export has something to send.
type writeFunc func(p []byte)

func (w writeFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

func TestAnExportIsOfOneVersionWhileWritesAndRetentionGoOn(t *testing.T) {
	f := newFixture(t, historySpecs["retained"])
	f.play(0, 40, 10)
	want, next := f.export(), 40
	var got []byte
	check(t, f.Reader().Export(t.Context(), writeFunc(func(p []byte) {
		got = append(got, p...)
		f.play(next, next+10, 10)
		_, err := f.Checkpoint()
		check(t, err)
		next += 10
	}), read.ExportOptions{WithoutStamps: true, Begin: func(version uint64) { equal(t, "version", version, 40) }}))
	equal(t, "retention passed the version", f.Reader().Floor() > 40, true)
	equal(t, "the export", bytes.Equal(got, want), true)
}

func TestATruncatedOrAlteredExportImportsNothing(t *testing.T) {
	f := newFixture(t, historySpecs["asof"])
	f.play(0, 12, 2)
	export := f.export()
	refuse := func(what string, at int, body io.Reader) {
		_, err := f.registry.Import(t.Context(), "copy", body, false)
		if err == nil || fault.From(err).Code != fault.InvalidRequest {
			t.Fatalf("%s at byte %d: %v", what, at, err)
		}
	}
	for at := 0; at < len(export); at += 1 + at%23 {
		altered := slices.Clone(export)
		altered[at] ^= 1 << (at % 8)
		refuse("altered", at, bytes.NewReader(altered))
		refuse("cut", at, bytes.NewReader(export[:at]))
	}
	refuse("cut", len(export)-1, bytes.NewReader(export[:len(export)-1]))
	refuse("longer", len(export), io.MultiReader(bytes.NewReader(export), strings.NewReader("\n")))
	files, err := os.ReadDir(filepath.Join(f.dir, "jobs"))
	check(t, err)
	equal(t, "files, and jobs", []int{len(files), len(f.registry.List())}, []int{1, 1})
	_, err = f.registry.Import(t.Context(), "j", bytes.NewReader(export), false)
	equal(t, "a name that is taken", fault.From(err).Code, fault.JobExists)
	_, err = f.registry.Import(t.Context(), "copy", strings.NewReader("errata export 3\n"), false)
	equal(t, "a newer format", strings.Contains(err.Error(), "run a newer server"), true)
}
