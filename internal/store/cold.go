package store

import (
	"crypto/rand"
	"errors"
	"runtime/debug"

	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/coldstore"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/kv/boltdb"
)

// ErrColdDamaged marks an ErrDamaged that is only in cold state, which the journal can give again.
var ErrColdDamaged = coldstore.ErrDamaged

// viewCold is the coldstore.View of the job's file. It must not be called within another view while
// an update may be being persisted.
func (s *Store) viewCold(read func(kv.Bucket) error) error {
	if err := s.file.faults.at("read"); err != nil {
		return err
	}
	return view(s.db, func(tx kv.Tx) error { return read(tx.Bucket(coldBucket)) })
}

// ColdManifest returns the manifest of the cold state that was stored with a checkpoint, or nil.
func (s *Store) ColdManifest(c *Checkpoint) (*coldstore.Manifest, error) {
	if s.wasFormat1 {
		return nil, nil
	}
	m, err := coldstore.ReadManifest(s.viewCold)
	if m == nil || err != nil || m.Digest != xxh3.Hash(c.encode()) {
		return nil, err
	}
	return m, nil
}

// OpenCold is coldstore.Open for the job's file. It comes before the first update, and
// updates must be given the batches of only its last result.
func (s *Store) OpenCold(m *coldstore.Manifest) (files *coldstore.Files, state *coldstore.State, err error) {
	if s.wasFormat1 {
		files = coldstore.New(s.viewCold, s.hashSeed)
	} else {
		files, state, err = coldstore.Open(s.viewCold, s.hashSeed, m)
	}
	if err == nil {
		s.persister.garbage = files.Garbage
	}
	return files, state, err
}

// sweepCold deletes as much garbage as the database wants room for.
func sweepCold(tx kv.Tx, garbage *coldstore.Garbage) error {
	wanted := tx.WantedBytes()
	if wanted == 0 || garbage.IsEmpty() {
		return nil
	}
	return garbage.Sweep(tx.Bucket(coldBucket), wanted)
}

// sweepAllCold deletes all the cold state that the manifest does not name, in a store that has no writer.
func (s *Store) sweepAllCold() error {
	if s.wasFormat1 {
		return nil
	}
	m, err := coldstore.ReadManifest(s.viewCold)
	var files *coldstore.Files
	if err == nil {
		files, _, err = s.OpenCold(m)
	}
	if errors.Is(err, ErrColdDamaged) {
		files, _, err = s.OpenCold(nil)
	}
	for err == nil && (!files.IsSettled() || !files.Garbage.IsEmpty()) {
		const bytesPerTransaction = 256 << 20
		err = s.Update(func(u *Update) {
			u.WriteCold(files.NextBatch(bytesPerTransaction))
			u.addAction(func(w *writeTx) error { return files.Garbage.Sweep(w.tx.Bucket(coldBucket), bytesPerTransaction) })
		})
	}
	return err
}

// WriteCold adds a batch of cold state, which may be nil.
func (u *Update) WriteCold(b *coldstore.Batch) {
	if b == nil {
		return
	}
	u.addAction(func(w *writeTx) error {
		w.coldThrough = b.Through
		w.onCommit = append(w.onCommit, b.Stored)
		return b.Write(w.tx.Bucket(coldBucket))
	})
}

// Scratch is a database for cold state that need not outlast its engine. It has no file until its
// first batch, and a restart deletes that. It is for one goroutine at a time.
type Scratch struct {
	Files *coldstore.Files
	file  File
	// db is nil until the first batch.
	db kv.DB
}

// NewScratch returns a scratch database beside a job's file. Close must follow.
func (f File) NewScratch() *Scratch {
	name := rand.Text()
	f.Path += "." + name + partialSuffix
	s := &Scratch{file: f}
	viewCold := func(read func(kv.Bucket) error) error {
		return view(s.db, func(tx kv.Tx) error { return read(tx.Bucket(coldBucket)) })
	}
	s.Files = coldstore.New(viewCold, bloom.Seed(xxh3.HashString(name)))
	return s
}

// Write stores a batch.
func (s *Scratch) Write(b *coldstore.Batch) (err error) {
	defer catchPanic(&err, debug.SetPanicOnFault(true))
	isNew := s.db == nil
	if isNew {
		if err := s.create(); err != nil {
			return err
		}
	}
	tx, err := s.db.BeginWrite()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if isNew {
		err = tx.CreateBucket(coldBucket)
	}
	if err := errors.Join(err, sweepCold(tx, s.Files.Garbage), b.Write(tx.Bucket(coldBucket))); err != nil {
		return err
	}
	tx.ReleaseMemory()
	if err := tx.Commit(); err != nil {
		return err
	}
	b.Stored()
	return nil
}

func (s *Scratch) create() error {
	if err := s.file.faults.at("create"); err != nil {
		return err
	}
	db, err := s.file.volume().create(s.file.Path)
	if err != nil {
		s.file.Discard()
		return err
	}
	if onDisk, ok := db.(*boltdb.DB); ok {
		onDisk.DisableSync()
	}
	s.db = db
	return nil
}

// Close deletes the database.
func (s *Scratch) Close() {
	if s.db != nil {
		_ = s.db.Close() // Nothing in it is needed any more.
		s.file.Discard()
	}
}
