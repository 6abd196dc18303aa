package store

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
)

func TestEveryFlippedBitOfARecordIsNoticed(t *testing.T) {
	key, payload := []byte("key"), bytes.Repeat([]byte("payload"), 30)
	for _, compress := range []bool{false, true} {
		record := encodeRecord(key, payload, compress)
		if got, err := decodeRecord(key, record); err != nil || !bytes.Equal(got, payload) {
			t.Fatalf("got %q, %v", got, err)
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
	check(t, f.Update(func(w *Writer) error {
		w.dirty = true
		return put(w.bucket(metaBucket), []byte(formatKey), appendUint(nil, Format+1), false)
	}))
	check(t, f.Close())
	if _, err := Open(f.path); err == nil || !strings.Contains(err.Error(), "run a newer one") {
		t.Fatal(err)
	}
}

func TestTruncatedFileIsRefused(t *testing.T) {
	for _, size := range []int{0, 100, 2 * os.Getpagesize()} {
		f := newFixture(t)
		check(t, f.Close())
		check(t, os.Truncate(f.path, int64(size)))
		if _, err := Open(f.path); err == nil {
			t.Errorf("a file cut to %d bytes opened", size)
		}
	}
}

func TestFolderIsLockedAndDropsHalfMadeFiles(t *testing.T) {
	dir := t.TempDir()
	folder, err := OpenFolder(dir)
	check(t, err)
	defer func() { check(t, folder.Close()) }()
	if _, err := OpenFolder(dir); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Errorf("a second open gave %v", err)
	}
	file, err := folder.Create("a.db", []byte("{}"), Origin{})
	check(t, err)
	check(t, os.WriteFile(file.Path+partialSuffix, nil, 0o600))
	if files, err := folder.List(); err != nil || len(files) != 1 || files[0] != file {
		t.Errorf("listed %v, %v", files, err)
	}
	if _, err := os.Stat(file.Path + partialSuffix); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the half-made file: %v", err)
	}
}
