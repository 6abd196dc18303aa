package store

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

// shelf is a bucket whose records each name the key before them, up to one that marks
// the end. A checksum shows that a record is sound, and the links that none is missing:
// one damaged byte of a bbolt page can hide records without any error.
type shelf struct{ bucket bucket }

// endKey is above every other key.
var endKey = []byte{0xff}

// start makes a shelf of an empty bucket.
func (s shelf) start() error { return s.bucket.Put(endKey, encodeRecord(endKey, nil, nil, false)) }

// cursor walks a shelf in key order. It has a record for as long as ok gives true.
type cursor struct {
	record
	key []byte
	err error
	raw *bolt.Cursor
}

func (c *cursor) ok() bool { return c.err == nil && !bytes.Equal(c.key, endKey) }

func (c *cursor) read(key, value []byte) {
	if c.key = key; key == nil {
		c.err = damaged("the last records of a bucket are missing")
	} else {
		c.record, c.err = decodeRecord(key, value)
	}
}

// seek returns a cursor at the first record from a key on.
func (s shelf) seek(from []byte) *cursor {
	if bytes.Compare(from, endKey) > 0 {
		from = endKey
	}
	c := &cursor{raw: s.bucket.Cursor()}
	c.read(c.raw.Seek(from))
	if c.err == nil && (bytes.Compare(c.key, from) < 0 || len(c.link) > 0 && bytes.Compare(c.link, from) >= 0) {
		c.err = damaged("the record at key %x cannot be reached", c.link)
	}
	return c
}

func (c *cursor) next() {
	before := c.key
	if c.read(c.raw.Next()); c.err == nil && !bytes.Equal(c.link, before) {
		c.err = damaged("the record at key %x cannot be reached", c.link)
	}
}

// get returns a payload in memory of its own, or nil if the key has none.
func (s shelf) get(key []byte) ([]byte, error) {
	c := s.seek(key)
	if c.err != nil || !bytes.Equal(c.key, key) {
		return nil, c.err
	}
	return c.payload()
}

// last returns a cursor at the last record, or at the end if there is none.
func (s shelf) last() *cursor {
	end := s.seek(endKey)
	if end.err != nil || len(end.link) == 0 {
		return end
	}
	return s.seek(end.link)
}

func (s shelf) put(key, payload []byte, compress bool) error {
	c := s.seek(key)
	if c.err != nil {
		return c.err
	}
	value := encodeRecord(key, c.link, payload, compress)
	if !bytes.Equal(c.key, key) {
		if err := s.relink(c, key); err != nil {
			return err
		}
	}
	return s.bucket.Put(key, value)
}

func (s shelf) relink(c *cursor, link []byte) error {
	if c.err != nil {
		return c.err
	}
	return s.bucket.Put(c.key, sealRecord(c.key, append(startRecord(link), c.packed...)))
}

// delete takes a key that has a record.
func (s shelf) delete(key []byte) error {
	c := s.seek(key)
	link := c.link
	if c.err == nil {
		c.next()
	}
	if err := s.relink(c, link); err != nil {
		return err
	}
	return s.bucket.Delete(key)
}

// drop deletes the records below a key, but for those that are needed. It reads only
// those that stay.
func (s shelf) drop(end []byte, needed func(key []byte) bool) error {
	var doomed, kept [][]byte // a bbolt cursor skips keys if it deletes as it goes
	c := s.bucket.Cursor()
	key, _ := c.First()
	for ; key != nil && bytes.Compare(key, end) < 0; key, _ = c.Next() {
		if needed != nil && needed(key) {
			kept = append(kept, key)
		} else {
			doomed = append(doomed, key)
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	var link []byte
	for _, key := range append(kept, key) {
		if c := s.seek(key); !bytes.Equal(c.link, link) || c.err != nil {
			if err := s.relink(c, link); err != nil {
				return err
			}
		}
		link = key
	}
	return deleteAll(s.bucket, doomed)
}

func deleteAll(b bucket, keys [][]byte) error {
	for _, key := range keys {
		if err := b.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
