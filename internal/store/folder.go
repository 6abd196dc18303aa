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
	"runtime/debug"
	"strings"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/errata-stream/errata/internal/spec"
)

const (
	jobSuffix     = ".db"
	partialSuffix = ".partial"
)

// Folder is a data folder, which one process has at a time.
type Folder struct {
	jobs   string
	faults Faults
	lock   *bolt.DB // holds nothing: bbolt's file lock works on every system
}

// File is where a job is stored.
type File struct {
	Job, Path string
	Shared    CommitLog // or nil
	faults    Faults
}

// Bytes returns the size of the file.
func (f File) Bytes() int64 {
	info, err := os.Stat(f.Path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// File returns a job's file, by its name in the folder.
func (f *Folder) File(job, name string) File {
	return File{Job: job, Path: filepath.Join(f.jobs, filepath.Base(name)), faults: f.faults}
}

// Scratch returns the path of a file beside this one, which a restart deletes.
func (f File) Scratch() string { return f.Path + partialSuffix }

// OpenFolder makes the folder if need be, and locks it.
func OpenFolder(path string, faults Faults) (*Folder, error) { return openFolder(path, "jobs", faults) }

// OpenCacheFolder is OpenFolder for a node of a cluster, whose files are kept apart from
// any that the folder had as a single server's.
func OpenCacheFolder(path string) (*Folder, error) { return openFolder(path, "cache", nil) }

func openFolder(path, files string, faults Faults) (*Folder, error) {
	f := &Folder{jobs: filepath.Join(path, files), faults: faults}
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
	syncAncestors(path)
	return f, nil
}

// syncAncestors makes a new folder's whole path durable, since any folder on it may be new too.
func syncAncestors(path string) {
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		_ = syncDir(parent) // A folder that cannot be read was not made by this process.
	}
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
			files = append(files, f.File(name, entry.Name()))
		} else if strings.HasSuffix(path, partialSuffix) {
			if err := os.Remove(path); err != nil {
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

// Draft makes a job's file under a name that a restart deletes. The incarnation in its
// name keeps "a" and "A" apart on file systems that would not.
func (f *Folder) Draft(name string, settings *spec.Spec, origin Origin) (File, error) {
	var random [12]byte
	_, _ = rand.Read(random[:]) // never fails
	meta := Meta{
		Name: name, Spec: settings.Source, Rules: settings.Rules, Origin: origin,
		Incarnation: hex.EncodeToString(random[:4]), hashSeed: binary.LittleEndian.Uint64(random[4:]),
	}
	draft := f.File(name, name+"@"+meta.Incarnation+jobSuffix+partialSuffix)
	err := f.faults.at("create")
	if err == nil {
		err = initialize(draft.Path, meta)
	}
	if err != nil {
		draft.Discard()
	}
	return draft, err
}

// Discard deletes a draft that is closed, if it is there. A restart tries again.
func (draft File) Discard() { _ = os.Remove(draft.Path) }

// Publish makes a draft that is closed into its job's file, or else deletes it.
func (f *Folder) Publish(draft File) (File, error) {
	file := f.File(draft.Job, strings.TrimSuffix(filepath.Base(draft.Path), partialSuffix))
	err := f.faults.at("rename")
	if err == nil {
		err = os.Rename(draft.Path, file.Path)
	}
	if err == nil {
		err = f.sync()
	}
	if err != nil {
		draft.Discard()
		file.Discard()
	}
	return file, err
}

// Compact writes the file of a job that is closed anew, without its free pages.
func (f *Folder) Compact(file File) error {
	const transactionBytes = 32 << 20
	s, err := Open(file)
	if err != nil {
		return err
	}
	draft := File{Path: file.Scratch()}
	defer draft.Discard()
	db, err := openDB(draft.Path)
	if err != nil {
		return errors.Join(err, s.Close())
	}
	db.AllocSize = minGrowthBytes
	if err := errors.Join(copyDB(db, s.db, transactionBytes), db.Close(), s.Close()); err != nil {
		return err
	} else if err := os.Rename(draft.Path, file.Path); err != nil {
		return err
	}
	return f.sync()
}

func copyDB(to, from *bolt.DB, transactionBytes int64) (err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	return bolt.Compact(to, from, transactionBytes)
}

func (f *Folder) sync() error {
	if err := f.faults.at("sync folder"); err != nil {
		return err
	}
	return syncDir(f.jobs)
}

// Remove deletes the file of a job that is closed.
func (f *Folder) Remove(file File) error {
	if err := f.faults.at("remove"); err != nil {
		return err
	} else if err := os.Remove(file.Path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return f.sync()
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
