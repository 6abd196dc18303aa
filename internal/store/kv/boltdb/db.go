// Package boltdb implements package kv in a bbolt file. It is the only part of the store that
// calls bbolt.
//
// bbolt meets a damaged page with a panic, or with a memory fault where the page points beyond
// the file. Every call into bbolt is guarded here, and none runs a caller's code, so whatever
// a guard catches is returned as kv.ErrDamaged.
package boltdb

import (
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/pagecheck"
)

const (
	lockWait            = 200 * time.Millisecond
	initialMappingBytes = 4 << 20

	// A file grows by an eighth at a time, within these bounds.
	minGrowthBytes = 32 << 10
	maxGrowthBytes = 16 << 20
)

// guard turns a panic into kv.ErrDamaged. Defer it with the result of debug.SetPanicOnFault(true),
// which is the setting that it restores.
func guard(err *error, panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	if cause := recover(); cause != nil {
		*err = kv.Damaged("%v", cause)
	}
}

// Layout says how a database's top-level buckets are used.
type Layout struct {
	// Nested names the buckets that have inner buckets, whose pages Open checks too.
	Nested []string
}

// DB is an open bbolt file.
type DB struct {
	bolt   *bolt.DB
	layout Layout
	// lastWrite is how the file stood when WantedBytes was last called. Only write transactions use it.
	lastWrite struct{ size, allocated int64 }
}

// Create makes an empty database, at a path that has none.
func Create(path string, layout Layout) (*DB, error) { return OpenUnchecked(path, layout) }

// OpenUnchecked is Open for a file that is known to be sound and synced.
func OpenUnchecked(path string, layout Layout) (_ *DB, err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	options := &bolt.Options{Timeout: lockWait, FreelistType: bolt.FreelistMapType}
	if runtime.GOOS != "windows" { // Windows would make the file as large as its mapping.
		options.InitialMmapSize = initialMappingBytes
	}
	db, err := bolt.Open(path, 0o600, options)
	if err != nil {
		return nil, err
	}
	db.AllocSize = minGrowthBytes
	return &DB{bolt: db, layout: layout}, nil
}

// Open checks the structure of a file's pages, makes sure that its last commit is on disk, and
// opens it.
func Open(path string, layout Layout) (*DB, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // Whatever was written through it has been synced.
	pages, err := pagecheck.New(file)
	if err != nil {
		return nil, err
	}
	if err := pages.SyncLastCommit(); err != nil {
		return nil, err
	}
	db, err := OpenUnchecked(path, layout)
	if err != nil {
		return nil, err
	}
	if err := db.checkBuckets(pages); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// checkBuckets checks the tree of every bucket, each before bbolt reads it.
func (db *DB) checkBuckets(pages *pagecheck.Checker) (err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	return db.bolt.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, b *bolt.Bucket) error {
			if b == nil {
				return kv.Missing(string(name)).Err()
			}
			err := pages.CheckTree(uint64(b.Root()))
			if err != nil || !slices.Contains(db.layout.Nested, string(name)) {
				return err
			}
			return b.ForEachBucket(func(inner []byte) error { return pages.CheckTree(uint64(b.Bucket(inner).Root())) })
		})
	})
}

// BeginRead implements kv.DB. The transaction is also an io.WriterTo, which writes a copy of the file.
func (db *DB) BeginRead() (kv.Tx, error) { return db.begin(false) }

// BeginWrite implements kv.DB.
func (db *DB) BeginWrite() (kv.Tx, error) { return db.begin(true) }

func (db *DB) begin(writable bool) (_ kv.Tx, err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	begun, err := db.bolt.Begin(writable)
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return nil, kv.ErrClosed
	}
	if err != nil {
		return nil, err
	}
	return &tx{db: db, bolt: begun}, nil
}

// Close implements kv.DB. It waits for read transactions too.
func (db *DB) Close() error { return db.bolt.Close() }

// DisableSync makes later commits quick, and not durable. It is for tests.
func (db *DB) DisableSync() { db.bolt.NoSync = true }

// CompactTo writes a copy of the database without its free pages, at a path that has none.
func (db *DB) CompactTo(path string) (err error) {
	const transactionBytes = 32 << 20
	compacted, err := Create(path, db.layout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, compacted.Close()) }()
	defer guard(&err, debug.SetPanicOnFault(true))
	return bolt.Compact(compacted.bolt, db.bolt, transactionBytes)
}

// ErrLocked means that a lock is already held.
var ErrLocked = bolterrors.ErrTimeout

// Lock locks a path until the result is closed or the process ends. The file there is an empty
// database, since bbolt's file lock works on every system.
func Lock(path string) (io.Closer, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait})
	if err != nil {
		return nil, err
	}
	return db, nil
}
