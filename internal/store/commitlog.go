package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/errata-stream/errata/internal/store/kv"
)

// CommitLog is where a job's transactions must be before they count. A single server's is the
// job's own file. In a cluster it is shared, and the file is a cache of it.
type CommitLog interface {
	// Open makes the caller the only writer, brings the file up to date and opens it.
	Open(file File) (*Store, error)
	// Commit makes a transaction durable and puts it in the file. After an error the outcome is
	// unknown until the next Open.
	Commit(tx *Transaction) error
	// Confirm returns nil if, at some moment during the call, there was no later writer.
	Confirm() error
	// BeginReplacement starts to put a file in the place of the job's own. The file is not written
	// during the call. Close of the result must follow.
	BeginReplacement(ctx context.Context, path string) (Replacement, error)
	// Purge deletes all that is left of the files which the job had before its last replacement.
	Purge(ctx context.Context) error
}

// Replacement is a file on its way into a commit log. Until Commit it does not count.
type Replacement interface {
	// Add takes the Record of the file's next transaction.
	Add(record []byte) error
	// Flush does now what Commit would have to do for the transactions so far.
	Flush() error
	// Commit makes the file the job's in the commit log. It then has install store the file's mark,
	// which may be nil, and put the file in place. After an error the outcome is unknown until the next Open.
	Commit(install func(mark []byte) (*Store, error)) error
	Close()
}

// ownFile is the CommitLog of a file that the folder's lock keeps to one process.
type ownFile struct{}

func (ownFile) Open(file File) (*Store, error) { return OpenFile(file) }
func (ownFile) Commit(tx *Transaction) error   { return tx.Store(nil) }
func (ownFile) Confirm() error                 { return nil }

func (ownFile) Purge(context.Context) error { return nil }

func (ownFile) BeginReplacement(context.Context, string) (Replacement, error) { return renaming{}, nil }

// renaming is the Replacement of an ownFile, which counts once the file has been renamed.
type renaming struct{}

func (renaming) Add([]byte) error { return nil }
func (renaming) Flush() error     { return nil }
func (renaming) Close()           {}

func (renaming) Commit(install func(mark []byte) (*Store, error)) error {
	_, err := install(nil)
	return err
}

// Purge calls Purge of the file's commit log.
func (f File) Purge(ctx context.Context) error { return f.commitLog().Purge(ctx) }

func (f File) commitLog() CommitLog {
	if f.Shared == nil {
		return ownFile{}
	}
	return f.Shared
}

// Confirm calls Confirm of the file's commit log.
func (f File) Confirm() error { return f.commitLog().Confirm() }

// Transaction is a write transaction that has done its work, and has only to be committed.
type Transaction struct {
	tx kv.Tx
	// Record lists the steps that the transaction took, for Cache.Apply to take in another file.
	// It is nil unless the commit log is shared.
	Record []byte
}

// Store commits the transaction to the file. mark is the transaction's place in a shared commit
// log, or nil.
func (t *Transaction) Store(mark []byte) error {
	if mark != nil {
		if err := putMeta(t.tx, markKey, mark); err != nil {
			return err
		}
	}
	return t.tx.Commit()
}

// Cache is a file that follows a shared commit log, and that no job is running on.
type Cache struct{ db kv.DB }

// OpenCache checks a file and opens it.
func OpenCache(path string) (*Cache, error) {
	db, err := openDB(File{Path: path})
	if err != nil {
		return nil, err
	}
	return &Cache{db}, nil
}

// Close closes the file.
func (c *Cache) Close() error { return c.db.Close() }

// Mark returns the file's place in the commit log, or nil.
func (c *Cache) Mark() (mark []byte, err error) {
	err = view(c.db, func(tx kv.Tx) (err error) {
		mark, err = getMeta(tx, markKey)
		return err
	})
	return mark, err
}

// Apply takes the steps in the Records of some transactions, and stores the place that they lead to.
func (c *Cache) Apply(records [][]byte, mark []byte) (err error) {
	defer catchPanic(&err, debug.SetPanicOnFault(true))
	tx, err := c.db.BeginWrite()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for _, steps := range records {
		if err := replaySteps(tx, steps); err != nil {
			return err
		}
	}
	return (&Transaction{tx: tx}).Store(mark)
}

// Copy is a job's file as it was at one moment.
type Copy struct{ tx kv.Tx }

// BeginCopy fixes what a copy will hold. The file cannot grow until Finish is called.
func (s *Store) BeginCopy() (Copy, error) {
	tx, err := s.db.BeginRead()
	return Copy{tx}, err
}

// Finish writes the copy.
func (c Copy) Finish(w io.Writer) error {
	defer c.tx.Rollback()
	file, isFile := c.tx.(io.WriterTo)
	if !isFile {
		return fmt.Errorf("a job in memory has no file to copy: %w", errors.ErrUnsupported)
	}
	_, err := file.WriteTo(w)
	return err
}
