package store

import (
	"errors"
	"path/filepath"

	"github.com/errata-stream/errata/internal/store/kv"
)

// SideFile is a database of a data folder that is no job's.
type SideFile struct {
	volume volume
	path   string
}

// TokenFile returns where the folder's issued tokens are.
func (f *Folder) TokenFile() SideFile {
	return SideFile{volume: f.volume, path: filepath.Join(filepath.Dir(f.dir), "tokens.db")}
}

// Open opens the database, or fails with fs.ErrNotExist.
func (f SideFile) Open() (kv.DB, error) { return f.volume.open(f.path) }

// Create makes a database that has some empty buckets, whole or not at all, and opens it.
func (f SideFile) Create(buckets ...string) (kv.DB, error) {
	draft := f.path + partialSuffix
	_ = f.volume.remove(draft) // A crash may have left one.
	db, err := f.volume.create(draft)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(createBuckets(db, buckets), db.Close()); err != nil {
		return nil, err
	}
	if err := f.volume.rename(draft, f.path); err != nil {
		return nil, err
	}
	if err := f.volume.sync(filepath.Dir(f.path)); err != nil {
		return nil, err
	}
	return f.Open()
}

func createBuckets(db kv.DB, names []string) error {
	tx, err := db.BeginWrite()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for _, name := range names {
		if err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Commit()
}
