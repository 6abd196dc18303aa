// Package tokenfile keeps a single server's issued tokens in a database of their own.
package tokenfile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/store/kv"
)

const (
	// tokenBucket has, for each name, an expiry and then the value. An expiry is 8 bytes of Unix milliseconds.
	tokenBucket = "tokens"
	// expiryBucket has a key for each value: its expiry, which is the highest if it has none, and its name.
	expiryBucket = "expiries"
	expiryBytes  = 8

	sweepEvery = 10 * time.Second
	// stepSize is how many names one transaction lists or sweeps.
	stepSize = 1000
)

// Place is where the database is.
type Place interface {
	// Open fails with fs.ErrNotExist if there is none.
	Open() (kv.DB, error)
	// Create makes one that has some empty buckets, whole or not at all, and opens it.
	Create(buckets ...string) (kv.DB, error)
}

// File is an auth.Store. Its database is made for the first token.
type File struct {
	place    Place
	log      *slog.Logger
	removals atomic.Uint64

	// opening guards db, which is nil while there is none or it cannot be opened, and the rest of this group.
	opening  sync.Mutex
	db       kv.DB
	sweeper  *time.Timer
	isClosed bool

	// queue has the writes that wait for writing, which is held for a transaction. queueing guards it.
	queueing, writing sync.Mutex
	queue             []*write
}

// write is a change that shares its transaction with those that came while the one before was being synced.
type write struct {
	apply func(kv.Tx) error
	// isDone and err are guarded by File.writing.
	isDone bool
	err    error
}

// Open returns the tokens at a place. If they cannot be read, it logs that, and its methods fail.
func Open(place Place, log *slog.Logger) *File {
	f := &File{place: place, log: log}
	if _, err := f.database(false); err != nil {
		log.Error("the issued tokens cannot be read", "error", err)
	}
	return f
}

// Close closes the database.
func (f *File) Close() error {
	f.opening.Lock()
	defer f.opening.Unlock()
	f.isClosed = true
	if f.db == nil {
		return nil
	}
	f.sweeper.Stop()
	return f.db.Close()
}

// database returns the database. If there is none it returns nil, unless it is to create one.
func (f *File) database(create bool) (kv.DB, error) {
	f.opening.Lock()
	defer f.opening.Unlock()
	if f.isClosed {
		return nil, kv.ErrClosed
	}
	if f.db != nil {
		return f.db, nil
	}
	db, err := f.place.Open()
	if errors.Is(err, fs.ErrNotExist) {
		if !create {
			return nil, nil
		}
		db, err = f.place.Create(tokenBucket, expiryBucket)
	}
	if err != nil {
		return nil, err
	}
	f.db = db
	f.sweeper = time.AfterFunc(sweepEvery, f.sweepAndRepeat)
	return db, nil
}

// view runs read in a transaction, unless there is no database.
func (f *File) view(read func(kv.Tx) error) error {
	db, err := f.database(false)
	if db == nil {
		return explain(err)
	}
	tx, err := db.BeginRead()
	if err != nil {
		return explain(err)
	}
	defer tx.Rollback()
	return explain(read(tx))
}

// update returns once a change is durable.
func (f *File) update(apply func(kv.Tx) error) error {
	w := &write{apply: apply}
	f.queueing.Lock()
	f.queue = append(f.queue, w)
	f.queueing.Unlock()

	f.writing.Lock()
	defer f.writing.Unlock()
	if w.isDone {
		return w.err
	}
	f.queueing.Lock()
	group := f.queue
	f.queue = nil
	f.queueing.Unlock()
	err := explain(f.commit(group))
	for _, member := range group {
		member.isDone = true
		member.err = err
	}
	return err
}

func (f *File) commit(group []*write) error {
	db, err := f.database(true)
	if err != nil {
		return err
	}
	tx, err := db.BeginWrite()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for _, w := range group {
		if err := w.apply(tx); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case kv.IsFull(err):
		return fault.New(fault.StorageFull, "there is no room on the disk for the tokens: free some, and try again")
	}
	return fault.New(fault.Unavailable, "the issued tokens cannot be read or written: %v", err)
}

// get returns a name's expiry and value, or nil.
func get(tx kv.Tx, name string) (expiry, value []byte, _ error) {
	stored, err := tx.Bucket(tokenBucket).Get([]byte(name))
	if stored == nil || err != nil {
		return nil, nil, err
	}
	if len(stored) < expiryBytes {
		return nil, nil, kv.Damaged("the token %s is cut short", name)
	}
	stored = bytes.Clone(stored)
	return stored[:expiryBytes:expiryBytes], stored[expiryBytes:], nil
}

func remove(tx kv.Tx, name string) error {
	expiry, _, err := get(tx, name)
	if expiry == nil {
		return err
	}
	return cmp.Or(tx.Bucket(expiryBucket).Delete(append(expiry, name...)), tx.Bucket(tokenBucket).Delete([]byte(name)))
}

func encodeExpiry(t time.Time) []byte {
	if t.IsZero() {
		return binary.BigEndian.AppendUint64(nil, math.MaxUint64)
	}
	return binary.BigEndian.AppendUint64(nil, uint64(t.UnixMilli()))
}

// Get implements auth.Store.
func (f *File) Get(_ context.Context, name string) (value []byte, _ error) {
	err := f.view(func(tx kv.Tx) (err error) {
		_, value, err = get(tx, name)
		return err
	})
	return value, err
}

// Swap implements auth.Store.
func (f *File) Swap(_ context.Context, name string, old, value []byte, expires time.Time) (isStored bool, _ error) {
	err := f.update(func(tx kv.Tx) error {
		_, present, err := get(tx, name)
		if err != nil || !bytes.Equal(present, old) {
			return err
		}
		isStored = true
		return cmp.Or(
			remove(tx, name),
			tx.Bucket(tokenBucket).Put([]byte(name), append(encodeExpiry(expires), value...)),
			tx.Bucket(expiryBucket).Put(append(encodeExpiry(expires), name...), []byte{1}),
		)
	})
	return isStored && err == nil, err
}

// Remove implements auth.Store.
func (f *File) Remove(_ context.Context, name string) error {
	defer f.removals.Add(1) // A transaction that fails may have reached the disk.
	return f.update(func(tx kv.Tx) error { return remove(tx, name) })
}

// Removals implements auth.Store.
func (f *File) Removals(context.Context) (uint64, error) { return f.removals.Load(), nil }

// Names implements auth.Store.
func (f *File) Names(_ context.Context, after string) (names []string, _ error) {
	err := f.view(func(tx kv.Tx) error {
		cursor := tx.Bucket(tokenBucket).Cursor()
		name, _, err := cursor.Seek([]byte(after + "\x00"))
		for err == nil && name != nil && len(names) < stepSize {
			names = append(names, string(name))
			name, _, err = cursor.Next()
		}
		return err
	})
	return names, err
}

func (f *File) sweepAndRepeat() {
	err := f.sweep()
	f.opening.Lock()
	defer f.opening.Unlock()
	if f.isClosed {
		return
	}
	if err != nil {
		f.log.Warn("removing expired tokens failed", "error", err)
	}
	f.sweeper.Reset(sweepEvery)
}

// sweep removes the values that have expired. It writes nothing if there are none.
func (f *File) sweep() error {
	for {
		var due []string
		err := f.view(func(tx kv.Tx) (err error) {
			due, err = expiredNames(tx)
			return err
		})
		if len(due) == 0 || err != nil {
			return err
		}
		if err := f.update(removeExpired); err != nil {
			return err
		}
	}
}

func removeExpired(tx kv.Tx) error {
	names, err := expiredNames(tx)
	for i := 0; i < len(names) && err == nil; i++ {
		err = remove(tx, names[i])
	}
	return err
}

// expiredNames returns some of the names whose values have expired.
func expiredNames(tx kv.Tx) (names []string, _ error) {
	now := encodeExpiry(time.Now())
	_, _, err := kv.KeysWhile(tx.Bucket(expiryBucket), func(key []byte) bool {
		isDue := len(names) < stepSize && len(key) > expiryBytes && bytes.Compare(key, now) < 0
		if isDue {
			names = append(names, string(key[expiryBytes:]))
		}
		return isDue
	})
	return names, err
}
