// Package store keeps each job in one key-value database: its journal, changelog, checkpoints and
// sealed history. The database is a bbolt file, or is in memory. docs/storage.md describes the
// format, and update.go explains how a write reaches it.
//
// The packages below this one, from the bottom up:
//
//	kv         the database's interface, with kv/boltdb and kv/memdb behind it
//	pagecheck  checks of a bbolt file's structure
//	record     values with checksums, and linked lists of them
//	block      entries packed into one value
//	bloom      Bloom filters
//	idindex    the index from event IDs to lines of the journal
//	coldstore  the cold state of engines
package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/idindex"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// Format is the version of the stored format. A file of format 1 is read as it is, and takes this
// format in its first write transaction.
const Format = 2

// The buckets that are not those of tables.
const (
	metaBucket       = "meta"
	checkpointBucket = "checkpoints"
	oldKeyBucket     = "idempotency"
	keyBucket        = "keys"
	idBucket         = "ids"
	coldBucket       = "cold"
)

var (
	// listBuckets are the buckets that each hold a record.List.
	listBuckets = slices.Concat(tableBuckets[:], otherLists)
	otherLists  = []string{summaryBuckets[rowTable], summaryBuckets[pairingTable], metaBucket, oldKeyBucket}
	// bucketsOfFormat has the buckets that each format added to the one before.
	bucketsOfFormat = [Format + 1][]string{
		1: slices.Concat(tableBuckets[:causeTable], otherLists, []string{checkpointBucket, idBucket}),
		2: {keyBucket, coldBucket, tableBuckets[causeTable]},
	}
)

// Store is one job's open file. View, Screen and Base may be called from any goroutine.
// NewUpdate, ViewLatest, NoteID and the fields of Meta belong to the job's writer, and Persist
// may run beside them.
type Store struct {
	Meta
	file File
	db   kv.DB
	// replacement is told of each transaction. It is nil unless the store is a Rewrite that is on its way
	// into a commit log.
	replacement Replacement
	// ids finds lines by their IDs, and keys finds commits by their idempotency keys.
	ids, keys *idindex.Index
	// hasOldKeys is whether the file had any of format 1's records of keys when it was opened.
	hasOldKeys bool
	// wasFormat1 is whether it had that format then.
	wasFormat1 bool
	// lastSealed is the last key that the member table had then, or nil.
	lastSealed []byte

	// base is the checkpoint that the journal starts from. Persist replaces it before the commit
	// that deletes what comes before it, so a reader never expects more than its snapshot has.
	base atomic.Pointer[Checkpoint]

	// mu guards pending, the updates that Persist has not finished, oldest first. The list is
	// replaced or appended to, and never overwritten, so a reader may keep it.
	mu      sync.Mutex
	pending []*Update

	persister persister
}

// initialize gives an empty database the buckets and settings of a new job.
func initialize(db kv.DB, meta *Meta) error {
	tx, err := db.BeginWrite()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := addBuckets(tx, 0); err != nil {
		return err
	}
	if err := putFormat(tx); err != nil {
		return err
	}
	if err := putRules(tx, meta.Rules); err != nil {
		return err
	}
	if meta.SinkIncarnation != "" {
		if err := putMeta(tx, sinksKey, []byte(meta.SinkIncarnation)); err != nil {
			return err
		}
	}
	if err := putMeta(tx, jobKey, appendMeta(nil, meta)); err != nil {
		return err
	}
	return tx.Commit()
}

// addBuckets creates the buckets that a file of an earlier format lacks, or all for format 0.
func addBuckets(tx kv.Tx, format uint64) error {
	for _, name := range slices.Concat(bucketsOfFormat[format+1:]...) {
		err := tx.CreateBucket(name)
		if err == nil && slices.Contains(listBuckets, name) {
			err = listIn(tx, name).Init()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func putFormat(tx kv.Tx) error { return putMeta(tx, formatKey, codec.AppendUint(nil, Format)) }

// listIn returns the list in one of the listBuckets.
func listIn(tx kv.Tx, bucket string) record.List { return record.ListIn(tx.Bucket(bucket)) }

// Open opens a job's file through its commit log.
func Open(file File) (*Store, error) { return file.commitLog().Open(file) }

// OpenFile checks a job's file and opens it as it is.
func OpenFile(file File) (*Store, error) {
	db, err := openDB(file)
	if err != nil {
		return nil, err
	}
	s := &Store{file: file, db: db}
	if err := file.faults.at("read"); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if err := view(db, s.load); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// openDB opens the database in a file, if it is a job's and this server knows its format.
func openDB(file File) (kv.DB, error) {
	if err := file.faults.at("open"); err != nil {
		return nil, err
	}
	db, err := file.volume().open(file.Path)
	if err != nil {
		return nil, err
	}
	if err := view(db, checkFormat); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// view runs read in a read transaction of a database that has no Store yet.
func view(db kv.DB, read func(kv.Tx) error) (err error) {
	defer catchPanic(&err, debug.SetPanicOnFault(true))
	tx, err := db.BeginRead()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return read(tx)
}

func checkFormat(tx kv.Tx) error {
	if tx.Bucket(metaBucket).Err() != nil {
		return kv.Damaged("this is not a job's file")
	}
	format, err := getMetaUint(tx, formatKey)
	if err != nil {
		return err
	}
	if format < 1 || format > Format {
		return fmt.Errorf("the file has format %d, and this server reads formats up to %d: %w", format, Format, ErrNewerFormat)
	}
	for _, name := range slices.Concat(bucketsOfFormat[:format+1]...) {
		if err := tx.Bucket(name).Err(); err != nil {
			return err
		}
	}
	return nil
}

// load reads what a store keeps in memory: the job's settings, the base and the indexes' filters.
func (s *Store) load(tx kv.Tx) (err error) {
	s.Meta, err = loadMeta(tx)
	if err != nil {
		return err
	}
	base, err := loadBase(tx, &s.Lineage)
	if err != nil {
		return err
	}
	s.base.Store(base)
	indexed, err := getMetaUint(tx, indexedKey)
	if err != nil {
		return err
	}
	s.ids, s.persister.ids, err = idindex.Load(tx.Bucket(idBucket), s.hashSeed, indexed)
	if err != nil {
		return err
	}
	s.persister.format, err = getMetaUint(tx, formatKey)
	if err != nil {
		return err
	}
	s.wasFormat1 = s.persister.format == 1
	s.lastSealed, err = lastKey(tx, memberTable.bucket(s.Lineage.Era()))
	return cmp.Or(err, s.loadKeyIndex(tx))
}

// lastKey returns the last key of a table's bucket, or nil.
func lastKey(tx kv.Tx, bucket string) ([]byte, error) {
	last := listIn(tx, bucket).Last()
	if !last.Valid() {
		return nil, last.Err
	}
	return bytes.Clone(last.Key), nil
}

// IndexBytes estimates the memory of the indexes of IDs and of idempotency keys.
func (s *Store) IndexBytes() int64 { return s.ids.Bytes() + s.keys.Bytes() }

// Close waits for open transactions and closes the file.
func (s *Store) Close() error { return s.db.Close() }
