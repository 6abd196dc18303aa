package record

import (
	"bytes"

	"github.com/errata-stream/errata/internal/store/kv"
)

// List is a bucket whose records each name the key before them, up to an empty record that marks
// the end. One damaged byte of a bbolt page can hide records without any error, and a reader of
// a List notices that as a broken link.
type List struct{ bucket kv.Bucket }

// endKey is the key of the record that marks the end.
var endKey = []byte{0xff}

// IsValidKey reports whether a List can have a key, which must sort before the end mark.
func IsValidKey(key []byte) bool { return len(key) > 0 && key[0] < endKey[0] }

// ListIn returns the list in a bucket.
func ListIn(bucket kv.Bucket) List { return List{bucket} }

// Init makes an empty list of an empty bucket.
func (l List) Init() error { return l.bucket.Put(endKey, Encode(endKey, nil, nil, Plain)) }

// Cursor walks a list in key order, and checks each record and link on the way.
type Cursor struct {
	Record
	Key []byte
	// Err is why the cursor stopped before the end, or nil.
	Err error
	raw kv.Cursor
}

// Valid reports whether the cursor is at a record. It is not at the end, or after an error.
func (c *Cursor) Valid() bool { return c.Err == nil && !bytes.Equal(c.Key, endKey) }

// arrive takes the result of a move of the raw cursor.
func (c *Cursor) arrive(key, value []byte, err error) {
	c.Key = key
	switch {
	case err != nil:
		c.Err = err
	case key == nil:
		c.Err = errNoEnd()
	default:
		c.Record, c.Err = Decode(key, value)
	}
}

func errNoEnd() error { return kv.Damaged("the last records of a bucket are missing") }

func errHidden(key []byte) error { return kv.Damaged("the record at key %x cannot be reached", key) }

// Seek returns a cursor at the first record from a key on.
func (l List) Seek(from []byte) *Cursor {
	if bytes.Compare(from, endKey) > 0 {
		from = endKey
	}
	c := &Cursor{raw: l.bucket.Cursor()}
	c.arrive(c.raw.Seek(from))
	if c.Err != nil {
		return c
	}
	tooEarly := bytes.Compare(c.Key, from) < 0
	tooLate := len(c.Link) > 0 && bytes.Compare(c.Link, from) >= 0
	if tooEarly || tooLate {
		c.Err = errHidden(c.Link)
	}
	return c
}

// Next moves a valid cursor to the next record.
func (c *Cursor) Next() {
	before := c.Key
	c.arrive(c.raw.Next())
	if c.Err == nil && !bytes.Equal(c.Link, before) {
		c.Err = errHidden(c.Link)
	}
}

// Last returns a cursor at the last record, or at the end if there is none.
func (l List) Last() *Cursor {
	end := l.Seek(endKey)
	if end.Err != nil || len(end.Link) == 0 {
		return end
	}
	return l.Seek(end.Link)
}

// Get returns a key's payload in memory of its own, or nil if the key has none.
func (l List) Get(key []byte) ([]byte, error) {
	c := l.Seek(key)
	if c.Err != nil || !bytes.Equal(c.Key, key) {
		return nil, c.Err
	}
	return c.Payload()
}

// Check reads every record and link.
func (l List) Check() error {
	c := l.Seek(nil)
	for c.Valid() {
		c.Next()
	}
	return c.Err
}

// Put adds or replaces a key's record.
func (l List) Put(key, payload []byte, how Compression) error {
	c := l.Seek(key)
	if c.Err != nil {
		return c.Err
	}
	value := encodeIn(l.bucket.NewValue, key, c.Link, payload, how)
	if !bytes.Equal(c.Key, key) {
		if err := l.relink(c, key); err != nil {
			return err
		}
	}
	return l.bucket.Put(key, value)
}

// relink gives the record at a cursor another link.
func (l List) relink(c *Cursor, link []byte) error {
	if c.Err != nil {
		return c.Err
	}
	return l.bucket.Put(c.Key, encodePacked(c.Key, link, c.Packed))
}

// Delete removes a record. The key must have one.
func (l List) Delete(key []byte) error {
	c := l.Seek(key)
	if c.Err != nil {
		return c.Err
	}
	link := c.Link
	c.Next()
	if err := l.relink(c, link); err != nil {
		return err
	}
	return l.bucket.Delete(key)
}

// DeleteBefore removes the records below a key, except those that keep accepts. keep may be nil.
// It is given the keys in order and unchecked, since only the records that stay are read.
func (l List) DeleteBefore(end []byte, keep func(key []byte) bool) error {
	below, next, err := kv.KeysWhile(l.bucket, func(key []byte) bool { return bytes.Compare(key, end) < 0 })
	if err != nil {
		return err
	}
	if next == nil {
		return errNoEnd()
	}
	var deleted, kept [][]byte
	for _, key := range below {
		if keep != nil && keep(key) {
			kept = append(kept, key)
		} else {
			deleted = append(deleted, key)
		}
	}
	if len(deleted) == 0 {
		return nil
	}
	if err := l.linkInOrder(append(kept, next)); err != nil {
		return err
	}
	return kv.DeleteAll(l.bucket, deleted)
}

// linkInOrder makes the records of some keys the first of the list.
func (l List) linkInOrder(keys [][]byte) error {
	var link []byte
	for _, key := range keys {
		c := l.Seek(key)
		if c.Err != nil {
			return c.Err
		}
		if !bytes.Equal(c.Link, link) {
			if err := l.relink(c, link); err != nil {
				return err
			}
		}
		link = key
	}
	return nil
}
