package store

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/spec"
)

func TestEveryFlippedBitOfARecordIsNoticed(t *testing.T) {
	key, payload := []byte("key"), bytes.Repeat([]byte("payload"), 30)
	for _, compress := range []bool{false, true} {
		record := encodeRecord(key, []byte("before"), payload, compress)
		decoded, err := decodeRecord(key, record)
		check(t, err)
		if got, err := decoded.payload(); err != nil || !bytes.Equal(got, payload) || string(decoded.link) != "before" {
			t.Fatalf("got %q after %q, %v", got, decoded.link, err)
		}
		for _, part := range [][]byte{key, record} {
			for bit := range 8 * len(part) {
				part[bit/8] ^= 1 << (bit % 8)
				if _, err := decodeRecord(key, record); !errors.Is(err, ErrDamaged) {
					t.Fatalf("bit %d: %v", bit, err)
				}
				part[bit/8] ^= 1 << (bit % 8)
			}
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	f := newFixture(t)
	check(t, f.write(func(w *writeTx) error {
		return w.shelf(metaBucket).put([]byte(formatKey), appendUint(nil, Format+1), false)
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
