package job

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
)

// Offline is a data folder that no server is using.
type Offline struct {
	folder *store.Folder
	files  []store.File
	// Functions holds the registered aggregates that Verify may need. It is nil unless the caller sets it.
	Functions *function.Registry
	// MaxMemory is the limit of memory for Verify, or 0 for none.
	MaxMemory int64
}

// OpenOffline locks a data folder that exists.
func OpenOffline(path string) (*Offline, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("cannot read the data folder: %w", err)
	}
	folder, err := store.OpenFolder(path, nil)
	if err != nil {
		return nil, err
	}
	files, err := folder.List()
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return &Offline{folder: folder, files: files}, nil
}

// Close unlocks the folder.
func (o *Offline) Close() error { return o.folder.Close() }

// Jobs returns the jobs' names.
func (o *Offline) Jobs() (names []string) {
	for _, file := range o.files {
		names = append(names, file.Job)
	}
	return names
}

func (o *Offline) find(name string) (store.File, error) {
	if i := slices.Index(o.Jobs(), name); i >= 0 {
		return o.files[i], nil
	}
	return store.File{}, fmt.Errorf("the data folder has no such job, only %q", o.Jobs())
}

// Compact gives a job's free pages back to the file system. It needs room for a copy of
// the rest, and returns the file's size before and after.
func (o *Offline) Compact(name string) (before, after int64, err error) {
	file, err := o.find(name)
	if err != nil {
		return 0, 0, err
	}
	before = file.Bytes()
	err = o.folder.Compact(file)
	return before, file.Bytes(), err
}

// Verify checks that what a job has stored is what its journal gives. journal.Verify says how.
func (o *Offline) Verify(name string) (verified journal.Verified, err error) {
	file, err := o.find(name)
	if err != nil {
		return verified, err
	}
	s, err := store.Open(file)
	if err != nil {
		return verified, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	specs, err := journal.LoadSpecs(&s.Meta, o.Functions)
	if err != nil {
		return verified, err
	}
	return journal.Verify(s, file, specs, spill.NewBudget(o.MaxMemory))
}
