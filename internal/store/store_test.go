package store

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store/codec"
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
