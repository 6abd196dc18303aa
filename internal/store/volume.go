package store

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/kv/boltdb"
	"github.com/errata-stream/errata/internal/store/kv/memdb"
)

// volume is where a Folder keeps its files: on disk, or in memory. A missing file is fs.ErrNotExist.
type volume interface {
	// create makes an empty database, and opens it.
	create(path string) (kv.DB, error)
	// open checks a database, and opens it.
	open(path string) (kv.DB, error)
	// reopen is open for a database that this process has just written and closed, and checks nothing.
	reopen(path string) (kv.DB, error)
	// size returns the bytes that a file takes, or 0 if it is missing.
	size(path string) int64
	// list returns the names of a directory's files, in order.
	list(dir string) ([]string, error)
	rename(from, to string) error
	// link gives a file a second name.
	link(path, name string) error
	remove(path string) error
	// sync makes the changes to a directory's list of files durable.
	sync(dir string) error
}

// disk is the volume of the operating system's files, each a bbolt database.
type disk struct{}

var boltLayout = boltdb.Layout{Nested: []string{idBucket, keyBucket}}

func (disk) create(path string) (kv.DB, error) { return boltdb.Create(path, boltLayout) }
func (disk) open(path string) (kv.DB, error)   { return boltdb.Open(path, boltLayout) }
func (disk) reopen(path string) (kv.DB, error) { return boltdb.OpenUnchecked(path, boltLayout) }
func (disk) link(path, name string) error      { return os.Link(path, name) }
func (disk) rename(from, to string) error      { return os.Rename(from, to) }
func (disk) remove(path string) error          { return os.Remove(path) }

func (disk) size(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (disk) list(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (disk) sync(dir string) error {
	if runtime.GOOS == "windows" { // Windows has no such call, and logs the changes to its directories.
		return nil
	}
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// memory is a volume that touches no file. It has one directory, so a file's path is its name.
type memory struct {
	mu    sync.Mutex
	files map[string]*memdb.File
}

func (m *memory) create(path string) (kv.DB, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[path] = memdb.NewFile()
	return m.files[path].Open()
}

func (m *memory) open(path string) (kv.DB, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	file, found := m.files[path]
	if !found {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return file.Open()
}

func (m *memory) reopen(path string) (kv.DB, error) { return m.open(path) }

func (m *memory) link(string, string) error { return errors.ErrUnsupported }

func (m *memory) size(path string) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	file, found := m.files[path]
	if !found {
		return 0
	}
	return file.Size()
}

func (m *memory) list(string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.files)), nil
}

func (m *memory) rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	file, found := m.files[from]
	if !found {
		return &fs.PathError{Op: "rename", Path: from, Err: fs.ErrNotExist}
	}
	delete(m.files, from)
	m.files[to] = file
	return nil
}

func (m *memory) remove(path string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, found := m.files[path]; !found {
		return &fs.PathError{Op: "remove", Path: path, Err: fs.ErrNotExist}
	}
	delete(m.files, path)
	return nil
}

func (m *memory) sync(string) error { return nil }
