package boltdb

import (
	"encoding/hex"
	"io"
	"runtime/debug"

	bolt "go.etcd.io/bbolt"

	"github.com/errata-stream/errata/internal/store/kv"
)

// tx implements kv.Tx.
type tx struct {
	db     *DB
	bolt   *bolt.Tx
	values arena
}

func (t *tx) ID() uint64 { return uint64(t.bolt.ID()) }

func (t *tx) Bucket(name string) kv.Bucket {
	b, err := openBucket(t.bolt, []byte(name))
	if err != nil {
		return kv.Unopened(err)
	}
	if b == nil {
		return kv.Missing(name)
	}
	b.FillPercent = 1 // Buckets grow at their end, so their pages need no room to spare.
	return bucket{b, &t.values}
}

// parent is a bbolt transaction or bucket.
type parent interface {
	Bucket(name []byte) *bolt.Bucket
}

// openBucket returns nil if the parent has no bucket of that name.
func openBucket(p parent, name []byte) (_ *bolt.Bucket, err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	return p.Bucket(name), nil
}

func (t *tx) CreateBucket(name string) (err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	_, err = t.bolt.CreateBucket([]byte(name))
	return err
}

func (t *tx) Check() (err error) {
	for problem := range t.bolt.Check() { // The check ends only once every problem has been taken.
		if err == nil {
			err = kv.Damaged("%v", problem)
		}
	}
	return err
}

func (t *tx) ReleaseMemory() { releasePages(t.bolt) }

func (t *tx) WantedBytes() int64 {
	const spareBytes, minBytes, maxBytes = 8 << 20, 256 << 10, 64 << 20
	stats := t.db.bolt.Stats()
	last := &t.db.lastWrite
	written := stats.TxStats.GetPageAlloc() - last.allocated
	// Free pages are of no use if too few of them are adjacent.
	hasGrown := t.bolt.Size() > last.size
	last.allocated += written
	last.size = t.bolt.Size()
	if !hasGrown && int64(stats.FreeAlloc) >= max(spareBytes, 2*written) {
		return 0
	}
	return min(max(2*written, minBytes), maxBytes)
}

// WriteTo writes the file as the transaction sees it.
func (t *tx) WriteTo(w io.Writer) (int64, error) { return t.bolt.WriteTo(w) }

func (t *tx) Commit() (err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	t.db.bolt.AllocSize = int(min(max(t.bolt.Size()/8, minGrowthBytes), maxGrowthBytes))
	return t.bolt.Commit()
}

func (t *tx) Rollback() {
	defer guard(new(error), debug.SetPanicOnFault(true))
	_ = t.bolt.Rollback() // Its only error says that the transaction has already ended.
	t.values.release()
}

// bucket implements kv.Bucket.
type bucket struct {
	bolt   *bolt.Bucket
	values *arena
}

func (b bucket) Err() error { return nil }

func (b bucket) Get(key []byte) (_ []byte, err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	return b.bolt.Get(key), nil
}

func (b bucket) Put(key, value []byte) (err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	return b.bolt.Put(key, value)
}

func (b bucket) NewValue(size int) []byte { return b.values.take(size) }

func (b bucket) Delete(key []byte) (err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	return b.bolt.Delete(key)
}

func (b bucket) Cursor() kv.Cursor { return cursor{b.bolt.Cursor()} }

func (b bucket) Bucket(name []byte) kv.Bucket {
	inner, err := openBucket(b.bolt, name)
	if err != nil {
		return kv.Unopened(err)
	}
	if inner == nil {
		return kv.Missing(hex.EncodeToString(name))
	}
	inner.FillPercent = 1
	return bucket{inner, b.values}
}

func (b bucket) CreateBucket(name []byte) (err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	_, err = b.bolt.CreateBucket(name)
	return err
}

func (b bucket) DeleteBucket(name []byte) (err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	return b.bolt.DeleteBucket(name)
}

// cursor implements kv.Cursor.
type cursor struct{ bolt *bolt.Cursor }

func (c cursor) First() (key, value []byte, err error) { return move(c.bolt.First) }
func (c cursor) Last() (key, value []byte, err error)  { return move(c.bolt.Last) }
func (c cursor) Next() (key, value []byte, err error)  { return move(c.bolt.Next) }
func (c cursor) Prev() (key, value []byte, err error)  { return move(c.bolt.Prev) }

func (c cursor) Seek(from []byte) (key, value []byte, err error) {
	return move(func() (key, value []byte) { return c.bolt.Seek(from) })
}

// move guards one move of a bbolt cursor.
func move(step func() (key, value []byte)) (key, value []byte, err error) {
	defer guard(&err, debug.SetPanicOnFault(true))
	key, value = step()
	return key, value, nil
}
