// Package store keeps each job in one bbolt file: its journal, changelog,
// checkpoints and sealed history. docs/storage.md describes the format.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Format is the version of the stored format. Format 1 is the same but for the job's rules.
const Format = 2

const (
	metaBucket        = "meta"
	checkpointBucket  = "checkpoints"
	idempotencyBucket = "idempotency"
	idBucket          = "ids"

	formatKey  = "format"
	jobKey     = "job"
	indexedKey = "indexed"

	lockWait = 200 * time.Millisecond
)

// ErrClosed is returned by a store that has been closed.
var ErrClosed = bolterrors.ErrDatabaseNotOpen

// Store is one job's file. View and Screen may be called from any goroutine. NewUpdate,
// ViewLatest and NoteID belong to the job's writer, and Persist may run beside them.
type Store struct {
	Meta
	file File
	db   *bolt.DB
	ids  idIndex
	base atomic.Pointer[Checkpoint] // where the journal starts

	// Only Persist uses these.
	tails  [tableCount]tail
	failed error

	// mu guards what readers choose their snapshots from.
	mu      sync.Mutex
	pending []*Update    // oldest first
	runs    []*idRun     // as the last persisted update left them
	frozen  []*frozenIDs // oldest first, and not in those runs
}

func openDB(path string) (db *bolt.DB, err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	options := &bolt.Options{Timeout: lockWait, FreelistType: bolt.FreelistMapType, NoStatistics: true}
	if runtime.GOOS != "windows" { // where the file would be made as large as its mapping
		options.InitialMmapSize = 4 << 20
	}
	return bolt.Open(path, 0o600, options)
}

func shelfNames() []string {
	return append(tableBuckets[:], indexBuckets[rowTable], indexBuckets[pairingTable], metaBucket, idempotencyBucket)
}

func initialize(path string, meta Meta) error {
	db, err := openDB(path)
	if err != nil {
		return err
	}
	db.AllocSize = minGrowthBytes
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range shelfNames() {
			if b, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			} else if err := (shelf{bucket{Bucket: b}}).start(); err != nil {
				return err
			}
		}
		for _, name := range [...]string{checkpointBucket, idBucket} {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		s := shelf{openBucket(tx, metaBucket, nil)}
		return errors.Join(putRules(s, meta.Rules), s.put([]byte(jobKey), appendMeta(nil, &meta), false))
	})
	return errors.Join(err, db.Close())
}

// OpenFile checks a job's file and opens it as it is.
func OpenFile(file File) (*Store, error) { return openChecked(file, (*Store).load) }

func openChecked(file File, load func(*Store, *Reader) error) (*Store, error) {
	if err := file.faults.at("open"); err != nil {
		return nil, err
	}
	raw, err := os.OpenFile(file.Path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = raw.Close() }() // what it wrote is synced
	frame, err := readFrame(raw)
	if err != nil {
		return nil, err
	} else if err := frame.settle(); err != nil {
		return nil, err
	}
	db, err := openDB(file.Path)
	if err != nil {
		return nil, err
	}
	s := &Store{file: file, db: db, ids: idIndex{recent: new(recentIDs)}}
	err = s.View(func(r *Reader) error {
		if err := checkFormat(r, frame); err != nil {
			return err
		}
		return load(s, r)
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// ErrNewerFormat marks what a later version of the server wrote.
var ErrNewerFormat = errors.New("run a newer server")

func checkFormat(r *Reader, frame *frame) error {
	if r.tx.Bucket([]byte(metaBucket)) == nil {
		return damaged("this is not a job's file")
	}
	d, err := r.get(metaBucket, []byte(formatKey))
	if err != nil {
		return err
	} else if format := d.uint(); format < 1 || format > Format {
		return fmt.Errorf("the file has format %d, and this server reads formats up to %d: %w", format, Format, ErrNewerFormat)
	}
	return frame.takeBuckets(r.tx)
}

func (s *Store) load(r *Reader) error {
	d, err := r.get(metaBucket, []byte(jobKey))
	if err != nil {
		return err
	}
	s.Meta = d.meta()
	s.Rules, err = r.loadRules()
	err = cmp.Or(err, d.err(), r.loadBase(), s.ids.load(r))
	s.runs = s.ids.runs
	return err
}

// Close waits for open transactions and closes the file.
func (s *Store) Close() error { return s.db.Close() }

// Reader reads within one transaction. What it returns outlives the transaction.
type Reader struct {
	store  *Store
	tx     *bolt.Tx               // nil until begin
	record *[]byte                // see Transaction
	latest bool                   // it reads the pending updates too
	chunks [keptChunks]*lineChunk // the latest read first

	// What goes with the transaction's snapshot of the file.
	pending []*Update
	runs    []*idRun
	frozen  []*frozenIDs
	recent  *recentIDs
}

// begin takes the reader's snapshot, unless it has one. The lists are taken before the
// transaction begins, so they have every update that the transaction may lack.
func (r *Reader) begin() error {
	if r.tx != nil {
		return nil
	}
	s := r.store
	if err := s.file.faults.at("read"); err != nil {
		return err
	}
	s.mu.Lock()
	pending, runs, frozen, recent := s.pending, s.runs, s.frozen, s.ids.recent
	s.mu.Unlock()
	tx, err := s.db.Begin(false)
	if err != nil {
		return err
	}
	for i, u := range slices.Backward(pending) {
		if w := u.written.Load(); w != nil && w.txID <= uint64(tx.ID()) {
			pending, runs = pending[i+1:], w.runs
			break
		}
	}
	r.tx, r.runs, r.frozen, r.recent = tx, runs, notIn(runs, frozen), recent
	if r.latest {
		r.pending = pending
	}
	return nil
}

func (r *Reader) end() {
	if r.tx != nil {
		_ = r.tx.Rollback() // a read transaction has nothing to lose
	}
}

func (r *Reader) bucket(name string) bucket { return openBucket(r.tx, name, r.record) }

func (r *Reader) shelf(name string) shelf { return shelf{r.bucket(name)} }

// get reads a record, or gives an empty decoder if there is none.
func (r *Reader) get(bucket string, key []byte) (*decoder, error) {
	if err := r.begin(); err != nil {
		return new(decoder), err
	}
	payload, err := r.shelf(bucket).get(key)
	return &decoder{rest: payload}, err
}

// View runs read in a read transaction. An open one holds up the file's growth,
// so read must not wait on a client. It may see a commit that is not yet durable:
// callers read only up to a version that they know to be.
func (s *Store) View(read func(*Reader) error) (err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	r := &Reader{store: s}
	defer r.end()
	if err := r.begin(); err != nil {
		return err
	}
	return read(r)
}

// ViewLatest is View for the job's writer: it reads the file and every update that is not yet
// in it, the open one too. It waits for no Persist, and begins a transaction only if read
// needs one.
func (s *Store) ViewLatest(read func(*Reader) error) (err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	r := &Reader{store: s, latest: true}
	defer r.end()
	return read(r)
}
