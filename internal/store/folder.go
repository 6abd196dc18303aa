package store

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	jobSuffix     = ".db"
	partialSuffix = ".partial"
)

// Folder is a data folder, which one process has at a time.
type Folder struct {
	jobs string
	lock *bolt.DB // holds nothing: bbolt's file lock works on every system
}

// File is where a job is stored.
type File struct{ Job, Path string }

// OpenFolder makes the folder if need be, and locks it.
func OpenFolder(path string) (*Folder, error) {
	f := &Folder{jobs: filepath.Join(path, "jobs")}
	if err := os.MkdirAll(f.jobs, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder: %w", err)
	}
	var err error
	f.lock, err = bolt.Open(filepath.Join(path, "lock"), 0o600, &bolt.Options{Timeout: lockWait})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another server is using the data folder %s", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot lock the data folder %s: %w", path, err)
	}
	if err := syncDir(path); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	_ = syncDir(filepath.Dir(path)) // one that cannot be read was not made by us
	return f, nil
}

// Close unlocks the folder.
func (f *Folder) Close() error { return f.lock.Close() }

// List returns the jobs' files, and removes any that a crash left half made.
func (f *Folder) List() ([]File, error) {
	entries, err := os.ReadDir(f.jobs)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		path := filepath.Join(f.jobs, entry.Name())
		stem, isJob := strings.CutSuffix(entry.Name(), jobSuffix)
		if name, _, ok := strings.Cut(stem, "@"); ok && isJob {
			files = append(files, File{Job: name, Path: path})
		} else if strings.HasSuffix(path, partialSuffix) {
			if err := os.Remove(path); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// Create makes a job's file, whole or not at all. The incarnation in its name
// keeps "a" and "A" apart on file systems that would not.
func (f *Folder) Create(name string, spec []byte, origin Origin) (File, error) {
	var random [12]byte
	_, _ = rand.Read(random[:]) // never fails
	meta := Meta{
		Name: name, Spec: spec, Origin: origin,
		Incarnation: hex.EncodeToString(random[:4]), hashSeed: binary.LittleEndian.Uint64(random[4:]),
	}
	path := filepath.Join(f.jobs, name+"@"+meta.Incarnation+jobSuffix)
	err := initialize(path+partialSuffix, meta)
	if err == nil {
		err = os.Rename(path+partialSuffix, path)
	}
	if err == nil {
		err = syncDir(f.jobs)
	}
	if err != nil {
		_, _ = os.Remove(path+partialSuffix), os.Remove(path)
		return File{}, err
	}
	return File{Job: name, Path: path}, nil
}

// Remove deletes the file of a job that is closed.
func (f *Folder) Remove(file File) error {
	if err := os.Remove(file.Path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return syncDir(f.jobs)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which has no such call, and journals its folders
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
