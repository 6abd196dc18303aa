package memdb

import (
	"bytes"
	"encoding/hex"
	"errors"

	"github.com/errata-stream/errata/internal/store/kv"
)

var (
	errIsBucket  = errors.New("the key names a bucket")
	errKeyExists = errors.New("the key exists")
)

// bucket implements kv.Bucket.
type bucket struct {
	tx     *tx
	number uint64
}

func (b bucket) find(key []byte) (item, bool) {
	return b.tx.items.Get(item{bucket: b.number, key: key})
}

func (b bucket) inner(name []byte) (_ bucket, found bool) {
	it, _ := b.find(name)
	return bucket{b.tx, it.inner}, it.inner != 0
}

// checkValueChange returns why a key's value may not be set or deleted, or nil.
func (b bucket) checkValueChange(key []byte) error {
	if !b.tx.writable {
		return errNotWritable
	}
	if _, isBucket := b.inner(key); isBucket {
		return errIsBucket
	}
	return nil
}

func (b bucket) Err() error { return nil }

func (b bucket) Get(key []byte) ([]byte, error) {
	it, _ := b.find(key)
	return it.value, nil
}

func (b bucket) Put(key, value []byte) error {
	if err := b.checkValueChange(key); err != nil {
		return err
	}
	// The copy of the value has no spare capacity to speak of, and is never nil.
	b.tx.set(item{bucket: b.number, key: bytes.Clone(key), value: append([]byte{}, value...)})
	return nil
}

func (b bucket) Delete(key []byte) error {
	if err := b.checkValueChange(key); err != nil {
		return err
	}
	b.tx.remove(item{bucket: b.number, key: key})
	return nil
}

func (b bucket) Cursor() kv.Cursor { return &cursor{bucket: b} }

func (b bucket) Bucket(name []byte) kv.Bucket {
	inner, found := b.inner(name)
	if !found {
		return kv.Missing(hex.EncodeToString(name))
	}
	return inner
}

func (b bucket) NewValue(size int) []byte { return make([]byte, size) }

func (b bucket) CreateBucket(name []byte) error {
	if !b.tx.writable {
		return errNotWritable
	}
	if _, exists := b.find(name); exists {
		return errKeyExists
	}
	b.tx.lastBucket++
	b.tx.set(item{bucket: b.number, key: bytes.Clone(name), inner: b.tx.lastBucket})
	return nil
}

func (b bucket) DeleteBucket(name []byte) error {
	if !b.tx.writable {
		return errNotWritable
	}
	it, _ := b.find(name)
	if it.inner == 0 {
		return b.Bucket(name).Err()
	}
	b.tx.removeAll(it)
	return nil
}

// removeAll removes an item and, if it names a bucket, all that is in that.
func (t *tx) removeAll(it item) {
	t.remove(it)
	if it.inner == 0 {
		return
	}
	var contents []item
	t.items.Ascend(item{bucket: it.inner}, func(next item) bool {
		if next.bucket != it.inner {
			return false
		}
		contents = append(contents, next)
		return true
	})
	for _, inside := range contents {
		t.removeAll(inside)
	}
}

// cursor implements kv.Cursor. It searches the tree anew for each move.
type cursor struct {
	bucket
	// at is where the last move ended.
	at item
}

func (c *cursor) First() (key, value []byte, err error) { return c.Seek(nil) }

func (c *cursor) Last() (key, value []byte, err error) {
	return c.move(c.tx.items.Descend, item{bucket: c.number + 1}, true)
}

func (c *cursor) Seek(from []byte) (key, value []byte, err error) {
	return c.move(c.tx.items.Ascend, item{bucket: c.number, key: from}, false)
}

func (c *cursor) Next() (key, value []byte, err error) { return c.move(c.tx.items.Ascend, c.at, true) }
func (c *cursor) Prev() (key, value []byte, err error) { return c.move(c.tx.items.Descend, c.at, true) }

// move goes to the first item that a walk from a pivot reaches, if that is in the cursor's bucket.
func (c *cursor) move(walk func(item, func(item) bool), pivot item, skipPivot bool) (key, value []byte, _ error) {
	walk(pivot, func(it item) bool {
		if skipPivot && it.bucket == pivot.bucket && bytes.Equal(it.key, pivot.key) {
			return true
		}
		if it.bucket == c.number {
			c.at = it
			key, value = it.key, it.value
		}
		return false
	})
	return key, value, nil
}
