package store

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv/boltdb"
	"github.com/errata-stream/errata/internal/store/kv/memdb"
)

const (
	jobSuffix = ".db"
	// partialSuffix marks a file that a restart deletes.
	partialSuffix = ".partial"
)

// Folder is a set of jobs' files: a data folder, which one process has at a time, or a folder in memory.
type Folder struct {
	volume volume
	// dir is the directory of the jobs' files, or is empty in memory.
	dir string
	// lock is nil in memory.
	lock   io.Closer
	faults Faults
}

// File says where a job is stored.
type File struct {
	Job string
	// Path is only a name if the job is in memory.
	Path string
	// Shared is the job's commit log in a cluster. It is nil on a single server.
	Shared CommitLog

	// on is nil for the disk.
	on     volume
	faults Faults
}

func (f File) volume() volume {
	if f.on == nil {
		return disk{}
	}
	return f.on
}

// Bytes returns the size of the file, or 0 if it is missing. In memory, that is the size of its
// keys and values.
func (f File) Bytes() int64 { return f.volume().size(f.Path) }

// Scratch returns the path of a file beside this one, which a restart deletes.
func (f File) Scratch() string { return f.Path + partialSuffix }

// Discard deletes a draft that is closed, if it is there. If that fails, a restart tries again.
func (f File) Discard() { _ = f.volume().remove(f.Path) }

// NewMemoryFolder returns an empty folder whose jobs are wholly in memory. It touches no file.
// A job keeps its contents from one Open to the next, for as long as the folder is referred to.
func NewMemoryFolder() *Folder { return &Folder{volume: &memory{files: map[string]*memdb.File{}}} }

// OpenFolder makes a data folder if need be, and locks it. faults may be nil.
func OpenFolder(path string, faults Faults) (*Folder, error) { return openFolder(path, "jobs", faults) }

// OpenCacheFolder is OpenFolder for a node of a cluster, whose files are kept apart from any that
// the folder had as a single server's.
func OpenCacheFolder(path string) (*Folder, error) { return openFolder(path, "cache", nil) }

func openFolder(path, subfolder string, faults Faults) (*Folder, error) {
	dir := filepath.Join(path, subfolder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder: %w", err)
	}
	lock, err := boltdb.Lock(filepath.Join(path, "lock"))
	if errors.Is(err, boltdb.ErrLocked) {
		return nil, fmt.Errorf("another server is using the data folder %s", path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot lock the data folder %s: %w", path, err)
	}
	f := &Folder{volume: disk{}, dir: dir, lock: lock, faults: faults}
	if err := f.volume.sync(path); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	f.syncAncestors(path)
	return f, nil
}

// syncAncestors makes a new folder's whole path durable, since any folder on it may be new too.
func (f *Folder) syncAncestors(path string) {
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		_ = f.volume.sync(path) // A folder that cannot be read was not made by this process.
	}
}

// Close unlocks the folder.
func (f *Folder) Close() error {
	if f.lock == nil {
		return nil
	}
	return f.lock.Close()
}

// File returns a job's file, by its name in the folder.
func (f *Folder) File(job, name string) File {
	return File{Job: job, Path: filepath.Join(f.dir, filepath.Base(name)), on: f.volume, faults: f.faults}
}

// List returns the jobs' files, and removes any that a crash left half made.
func (f *Folder) List() ([]File, error) {
	names, err := f.volume.list(f.dir)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, name := range names {
		job, _, hasIncarnation := strings.Cut(name, "@")
		switch {
		case hasIncarnation && strings.HasSuffix(name, jobSuffix):
			files = append(files, f.File(job, name))
		case strings.HasSuffix(name, partialSuffix):
			if err := f.volume.remove(filepath.Join(f.dir, name)); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// Create makes a job's file, whole or not at all.
func (f *Folder) Create(name string, settings *spec.Spec, origin Origin) (File, error) {
	draft, err := f.Draft(name, settings, origin)
	if err != nil {
		return File{}, err
	}
	return f.Publish(draft)
}

// Draft makes a job's file under a name that a restart deletes, so that it can be filled before
// Publish.
func (f *Folder) Draft(name string, settings *spec.Spec, origin Origin) (File, error) {
	draft, meta := f.NewJob(name, origin)
	meta.Spec = settings.Source
	meta.Rules = settings.Rules
	draft.Path += partialSuffix
	err := draft.create(&meta)
	if err != nil {
		draft.Discard()
	}
	return draft, err
}

// NewJob returns the file that a new job is to have, and its settings but for the spec and the rules.
// The incarnation in the file's name keeps "a" and "A" apart on file systems that would not.
func (f *Folder) NewJob(name string, origin Origin) (File, Meta) {
	var random [12]byte
	_, _ = rand.Read(random[:]) // It never fails.
	meta := Meta{
		Name:        name,
		Incarnation: hex.EncodeToString(random[:4]),
		Origin:      origin,
		hashSeed:    bloom.Seed(binary.LittleEndian.Uint64(random[4:])),
	}
	return f.File(name, name+"@"+meta.Incarnation+jobSuffix), meta
}

// create makes the file of a new job, and leaves it closed.
func (f File) create(meta *Meta) error {
	if err := f.faults.at("create"); err != nil {
		return err
	}
	db, err := f.volume().create(f.Path)
	if err != nil {
		return err
	}
	return errors.Join(initialize(db, meta), db.Close())
}

// Publish makes a draft that is closed into its job's file, or else deletes it.
func (f *Folder) Publish(draft File) (File, error) {
	file := f.File(draft.Job, strings.TrimSuffix(filepath.Base(draft.Path), partialSuffix))
	err := draft.renameTo(file)
	if err != nil {
		draft.Discard()
		file.Discard()
	}
	return file, err
}

// renameTo gives a file another's path, durably.
func (f File) renameTo(to File) error {
	if err := f.faults.at("rename"); err != nil {
		return err
	}
	if err := f.volume().rename(f.Path, to.Path); err != nil {
		return err
	}
	return to.syncFolder()
}

// Compact writes the file of a job that is closed anew, without its free pages.
func (f *Folder) Compact(file File) error {
	s, err := Open(file)
	if err != nil {
		return err
	}
	db, onDisk := s.db.(*boltdb.DB)
	if !onDisk { // Memory has no free pages.
		return s.Close()
	}
	if err := s.sweepAllCold(); err != nil {
		return errors.Join(err, s.Close())
	}
	draft := f.File(file.Job, file.Scratch())
	defer draft.Discard()
	if err := errors.Join(db.CompactTo(draft.Path), s.Close()); err != nil {
		return err
	}
	return draft.renameTo(file)
}

// Remove deletes the file of a job that is closed.
func (f *Folder) Remove(file File) error {
	if err := f.faults.at("remove"); err != nil {
		return err
	}
	if err := f.volume.remove(file.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return file.syncFolder()
}

func (f File) syncFolder() error {
	if err := f.faults.at("sync folder"); err != nil {
		return err
	}
	return f.volume().sync(filepath.Dir(f.Path))
}
