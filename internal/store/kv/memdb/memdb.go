// Package memdb implements package kv in memory.
//
// All the buckets of a database share one copy-on-write B-tree, ordered by bucket number and
// then by key. A write transaction changes a copy of the tree, and its commit replaces the
// original. A read transaction keeps the tree that it began with, so it waits for nothing.
package memdb

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/store/kv"
)

// item is one key of one bucket.
type item struct {
	bucket uint64
	key    []byte
	// value is nil if the key names an inner bucket.
	value []byte
	// inner is the number of that bucket, or 0.
	inner uint64
}

// rootBucket is the number of the bucket whose inner buckets are the top-level ones.
const rootBucket = 0

func (a item) less(b item) bool {
	if a.bucket != b.bucket {
		return a.bucket < b.bucket
	}
	return bytes.Compare(a.key, b.key) < 0
}

func (a item) size() int64 { return int64(len(a.key) + len(a.value)) }

// snapshot is a database as of one commit. Only the write transaction that makes it changes it.
type snapshot struct {
	id    uint64
	items *btree.BTreeG[item]
	// lastBucket is the highest number that a bucket has been given.
	lastBucket uint64
	// size is the bytes of all keys and values.
	size int64
}

// File is the contents of a database. Like a file, it keeps them between a Close and the next Open.
type File struct {
	committed atomic.Pointer[snapshot]
	isOpen    atomic.Bool
}

// NewFile returns an empty database that is not open.
func NewFile() *File {
	f := new(File)
	f.committed.Store(&snapshot{items: btree.NewBTreeGOptions(item.less, btree.Options{NoLocks: true})})
	return f
}

// Size returns the bytes of all committed keys and values.
func (f *File) Size() int64 { return f.committed.Load().size }

// Open opens the database, unless it is open already.
func (f *File) Open() (kv.DB, error) {
	if !f.isOpen.CompareAndSwap(false, true) {
		return nil, errors.New("the database is already open")
	}
	return &db{file: f}, nil
}

// db implements kv.DB.
type db struct {
	file *File
	// writing is held for the length of a write transaction.
	writing sync.Mutex
	closed  atomic.Bool
}

func (d *db) BeginRead() (kv.Tx, error) {
	if d.closed.Load() {
		return nil, kv.ErrClosed
	}
	return &tx{db: d, snapshot: d.file.committed.Load()}, nil
}

func (d *db) BeginWrite() (kv.Tx, error) {
	d.writing.Lock()
	if d.closed.Load() {
		d.writing.Unlock()
		return nil, kv.ErrClosed
	}
	next := *d.file.committed.Load()
	next.id++
	next.items = next.items.Copy()
	return &tx{db: d, snapshot: &next, writable: true}, nil
}

func (d *db) Close() error {
	d.writing.Lock()
	defer d.writing.Unlock()
	if d.closed.CompareAndSwap(false, true) {
		d.file.isOpen.Store(false)
	}
	return nil
}

var errNotWritable = errors.New("the transaction is read-only, or has ended")

// tx implements kv.Tx.
type tx struct {
	db *db
	*snapshot
	// writable is true in a write transaction until it ends.
	writable bool
}

func (t *tx) ID() uint64     { return t.id }
func (t *tx) Check() error   { return nil }
func (t *tx) ReleaseMemory() {}

// WantedBytes is always large, since memory has no free pages to keep count of.
func (t *tx) WantedBytes() int64 { return 64 << 20 }

func (t *tx) Bucket(name string) kv.Bucket {
	inner, found := bucket{t, rootBucket}.inner([]byte(name))
	if !found {
		return kv.Missing(name)
	}
	return inner
}

func (t *tx) CreateBucket(name string) error { return bucket{t, rootBucket}.CreateBucket([]byte(name)) }

func (t *tx) Commit() error {
	if !t.writable {
		return errNotWritable
	}
	t.db.file.committed.Store(t.snapshot)
	t.end()
	return nil
}

func (t *tx) Rollback() {
	if t.writable {
		t.end()
	}
}

// end lets the next write transaction begin.
func (t *tx) end() {
	t.writable = false
	t.db.writing.Unlock()
}

func (t *tx) set(it item) {
	old, _ := t.items.Set(it)
	t.size += it.size() - old.size()
}

func (t *tx) remove(it item) {
	old, _ := t.items.Delete(it)
	t.size -= old.size()
}
