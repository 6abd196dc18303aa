package store

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/spec"
)

func TestNewerFormatIsRefused(t *testing.T) {
	f := newFixture(t)
	check(t, f.write(func(w *writeTx) error {
		return putMeta(w.tx, formatKey, codec.AppendUint(nil, Format+1))
	}))
	check(t, f.Close())
	if _, err := Open(f.file); !errors.Is(err, ErrNewerFormat) {
		t.Fatal(err)
	}
}

func TestTruncatedFileIsRefused(t *testing.T) {
	for _, size := range []int{0, 100, 2 * os.Getpagesize()} {
		f := newFixture(t)
		check(t, f.Close())
		check(t, os.Truncate(f.file.Path, int64(size)))
		if _, err := Open(f.file); err == nil {
			t.Errorf("a file cut to %d bytes opened", size)
		}
	}
}

func TestFolderIsLockedAndDropsHalfMadeFiles(t *testing.T) {
	dir := t.TempDir()
	folder, err := OpenFolder(dir, nil)
	check(t, err)
	defer func() { check(t, folder.Close()) }()
	if _, err := OpenFolder(dir, nil); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Errorf("a second open gave %v", err)
	}
	settings, err := spec.Parse([]byte("{}"))
	check(t, err)
	file, err := folder.Create("a.db", settings, Origin{})
	check(t, err)
	check(t, os.WriteFile(file.Path+partialSuffix, nil, 0o600))
	if files, err := folder.List(); err != nil || len(files) != 1 || files[0].Path != file.Path || files[0].Job != "a.db" {
		t.Errorf("listed %v, %v", files, err)
	}
	if _, err := os.Stat(file.Path + partialSuffix); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the half-made file: %v", err)
	}
}

func TestACommitWithMoreThanIsKnownNeedsANewerServer(t *testing.T) {
	known := appendCommit(nil, &Commit{State: engine.Initial})
	for name, value := range map[string][]byte{
		"a field": append(bytes.Clone(known), 100, 0),
		"a kind":  appendCommit(nil, &Commit{Kind: engine.Upgrade + 1, State: engine.Initial}),
	} {
		if _, err := decodeCommit(value); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("%s that is not known gave %v", name, err)
		}
	}
	if _, err := decodeCommit(known); err != nil {
		t.Error(err)
	}
}
