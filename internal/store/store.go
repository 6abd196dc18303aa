// Package store keeps each job in one bbolt file: its journal, changelog,
// checkpoints and sealed history. docs/storage.md describes the format.
package store

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Format is the version of the stored format.
const Format = 1

const (
	metaBucket        = "meta"
	checkpointBucket  = "checkpoints"
	idempotencyBucket = "idempotency"
	idBucket          = "ids"

	formatKey = "format"
	jobKey    = "job"

	lockWait = 200 * time.Millisecond
)

// ErrClosed is returned by a store that has been closed.
var ErrClosed = bolterrors.ErrDatabaseNotOpen

// Store is one job's file. View may be called at any time; Update, Prepare and
// uses of the ID index take turns, which the caller arranges.
type Store struct {
	Meta
	path  string
	db    *bolt.DB
	ids   idIndex
	base  atomic.Pointer[Checkpoint] // where the journal starts
	tails [tableCount]tail
	last  *Pending // the transaction that was prepared last
}

func openDB(path string) (db *bolt.DB, err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	options := &bolt.Options{Timeout: lockWait, FreelistType: bolt.FreelistMapType, NoStatistics: true}
	if runtime.GOOS != "windows" { // where the file would be made as large as its mapping
		options.InitialMmapSize = 64 << 20
	}
	return bolt.Open(path, 0o600, options)
}

// catchDamage turns a panic into an error. That is how bbolt meets a damaged page,
// and how a read past the end of a truncated file arrives.
func catchDamage(err *error, panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	if cause := recover(); cause != nil {
		if failed, ok := cause.(lateFailure); ok {
			*err = failed.error
		} else {
			*err = &PanicError{Cause: cause, Stack: debug.Stack()}
		}
	}
}

// PanicError is a panic inside a transaction.
type PanicError struct {
	Cause any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Cause) }

func initialize(path string, meta Meta) error {
	db, err := openDB(path)
	if err != nil {
		return err
	}
	db.AllocSize = minGrowthBytes
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range append(tableBuckets[:], indexBuckets[rowTable], indexBuckets[pairingTable], metaBucket, checkpointBucket, idempotencyBucket, idBucket) {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		b := tx.Bucket([]byte(metaBucket))
		job := appendMeta(nil, &meta)
		return errors.Join(put(b, []byte(formatKey), appendUint(nil, Format), false), put(b, []byte(jobKey), job, false))
	})
	return errors.Join(err, db.Close())
}

// Open opens a job's file.
func Open(path string) (*Store, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if info.Size() == 0 { // bbolt would take it for a new file
		return nil, damaged("the file is empty")
	}
	db, err := openDB(path)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path, db: db, ids: idIndex{recent: new(recentIDs)}}
	if err := s.View(s.load); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func (s *Store) load(r *Reader) error {
	if r.tx.Bucket([]byte(metaBucket)) == nil {
		return damaged("this is not a job's file")
	}
	d, err := r.get(metaBucket, []byte(formatKey))
	if err != nil {
		return err
	} else if format := d.uint(); format != Format {
		return fmt.Errorf("the file has format %d, and this server reads format %d: run a newer one", format, Format)
	}
	if d, err = r.get(metaBucket, []byte(jobKey)); err != nil {
		return err
	}
	s.Meta = d.meta()
	return errors.Join(d.err(), r.loadBase(), s.ids.load(r))
}

// Close waits for open transactions and closes the file.
func (s *Store) Close() error { return s.db.Close() }

// Bytes returns the size of the file.
func (s *Store) Bytes() int64 {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Reader reads within one transaction. What it returns outlives the transaction.
type Reader struct {
	store  *Store
	tx     *bolt.Tx               // in a Writer, nil until it is first needed
	tails  *[tableCount]tail      // nil in a read transaction
	writer *Writer                // that this is part of, if any
	chunks [keptChunks]*lineChunk // the latest read first
}

// ready comes before any use of the transaction, the tails or the runs of the ID index.
func (r *Reader) ready() {
	if r.writer != nil {
		r.writer.catchUp()
	}
}

func (r *Reader) bucket(name string) *bolt.Bucket {
	r.ready()
	b := r.tx.Bucket([]byte(name))
	if name != idempotencyBucket { // all others grow at their end
		b.FillPercent = 1
	}
	return b
}

// get reads a record, or gives an empty decoder if there is none.
func (r *Reader) get(bucket string, key []byte) (*decoder, error) {
	record := r.bucket(bucket).Get(key)
	if record == nil {
		return &decoder{}, nil
	}
	payload, err := decodeRecord(key, record)
	return &decoder{rest: payload}, err
}

// View runs read in a read transaction. An open one holds up the file's growth,
// so read must not wait on a client. It may see a commit that is not yet durable:
// callers read only up to a version that they know to be.
func (s *Store) View(read func(*Reader) error) (err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	return s.db.View(func(tx *bolt.Tx) error { return read(&Reader{store: s, tx: tx}) })
}
