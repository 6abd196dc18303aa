package store

import (
	"errors"
	"io"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"
)

// CommitLog is where a job's transactions must be before they count. A single server's is
// the job's own file. In a cluster it is shared, and the file is a cache of it.
type CommitLog interface {
	// Open makes the caller the only writer, brings the file up to date and opens it.
	Open(file File) (*Store, error)
	// Commit makes a transaction durable and puts it in the file. After an error the
	// outcome is unknown until the next Open.
	Commit(tx *Transaction) error
	// Confirm returns nil if, at some moment during the call, there was no later writer.
	Confirm() error
}

// ownFile is the CommitLog of a file that the folder's lock keeps to one process.
type ownFile struct{}

func (ownFile) Open(file File) (*Store, error) { return OpenFile(file) }
func (ownFile) Commit(tx *Transaction) error   { return tx.Store(nil) }
func (ownFile) Confirm() error                 { return nil }

func (f File) commitLog() CommitLog {
	if f.Shared == nil {
		return ownFile{}
	}
	return f.Shared
}

// Open opens a job's file through its journal.
func Open(file File) (*Store, error) { return file.commitLog().Open(file) }

// Confirm is that of the file's journal.
func (f File) Confirm() error { return f.commitLog().Confirm() }

// Transaction is one that has only to be committed.
type Transaction struct {
	tx *bolt.Tx
	// Record is what it does to the file, if the journal is shared. Cache.Apply does the same.
	Record []byte
}

const markKey = "mark"

// Store commits to the file, with its place in a shared journal, or nil.
func (t *Transaction) Store(mark []byte) error {
	if mark != nil {
		if err := (shelf{bucket{Bucket: t.tx.Bucket([]byte(metaBucket))}}).put([]byte(markKey), mark, false); err != nil {
			return err
		}
	}
	return t.tx.Commit()
}

// The steps of a Transaction's Record.
const (
	stepPut = iota
	stepDelete
	stepCreateBucket
	stepDeleteBucket
)

// bucket is one of bbolt's that can keep a record of what is done to it.
type bucket struct {
	*bolt.Bucket
	name   string
	inner  []byte  // its name inside that bucket, or nil
	record *[]byte // or nil
}

func (b bucket) note(step byte, key, value []byte) {
	if b.record != nil {
		*b.record = appendBytes(appendBytes(appendBytes(appendBytes(append(*b.record, step), b.name), b.inner), key), value)
	}
}

func (b bucket) Put(key, value []byte) error {
	b.note(stepPut, key, value)
	return b.Bucket.Put(key, value)
}

func (b bucket) Delete(key []byte) error {
	b.note(stepDelete, key, nil)
	return b.Bucket.Delete(key)
}

func (b bucket) CreateBucket(name []byte) (bucket, error) {
	b.note(stepCreateBucket, name, nil)
	_, err := b.Bucket.CreateBucket(name)
	return b.child(name), err
}

func (b bucket) DeleteBucket(name []byte) error {
	b.note(stepDeleteBucket, name, nil)
	return b.Bucket.DeleteBucket(name)
}

// child has a nil Bucket if there is none of that name.
func (b bucket) child(name []byte) bucket {
	inner := b.Bucket.Bucket(name)
	if inner != nil {
		inner.FillPercent = 1
	}
	return bucket{inner, b.name, name, b.record}
}

func openBucket(tx *bolt.Tx, name string, record *[]byte) bucket {
	b := tx.Bucket([]byte(name))
	if name != idempotencyBucket { // all others grow at their end
		b.FillPercent = 1
	}
	return bucket{Bucket: b, name: name, record: record}
}

// Cache is a file that follows a shared journal, and that no job is running on.
type Cache struct{ store *Store }

// OpenCache checks a file and opens it.
func OpenCache(path string) (*Cache, error) {
	s, err := openChecked(File{Path: path}, func(*Store, *Reader) error { return nil })
	return &Cache{s}, err
}

// Close closes the file.
func (c *Cache) Close() error { return c.store.Close() }

// Mark returns the file's place in the journal, or nil.
func (c *Cache) Mark() (mark []byte, err error) {
	err = c.store.View(func(r *Reader) (err error) {
		mark, err = r.shelf(metaBucket).get([]byte(markKey))
		return err
	})
	return mark, err
}

// Apply does what some transactions did, and notes the place that they lead to.
func (c *Cache) Apply(records [][]byte, mark []byte) (err error) {
	defer catchDamage(&err, debug.SetPanicOnFault(true))
	tx, err := c.store.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	for _, record := range records {
		for d := (decoder{rest: record}); d.more(); {
			if err := applyStep(tx, &d); err != nil {
				return err
			}
		}
	}
	return (&Transaction{tx: tx}).Store(mark)
}

func applyStep(tx *bolt.Tx, d *decoder) (err error) {
	step, name, inner, key, value := d.uint(), d.bytes(), d.bytes(), d.bytes(), d.bytes()
	if d.bad {
		return d.err()
	}
	b := openBucket(tx, string(name), nil)
	if len(inner) > 0 {
		b = b.child(inner)
	}
	switch step {
	case stepPut:
		return b.Put(key, value)
	case stepDelete:
		return b.Delete(key)
	case stepCreateBucket:
		_, err = b.CreateBucket(key)
		return err
	case stepDeleteBucket:
		return b.DeleteBucket(key)
	}
	return ErrNewerFormat
}

// Copy is the file as it was at one moment.
type Copy struct{ tx *bolt.Tx }

// BeginCopy fixes what a copy will hold. The file cannot grow until that is written.
func (s *Store) BeginCopy() (Copy, error) {
	tx, err := s.db.Begin(false)
	return Copy{tx}, err
}

// Finish writes the copy.
func (c Copy) Finish(w io.Writer) error {
	_, err := c.tx.WriteTo(w)
	return errors.Join(err, c.tx.Rollback())
}
