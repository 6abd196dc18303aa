package store

import (
	"encoding/binary"
	"sync"

	"github.com/errata-stream/errata/internal/row"
)

var scratchPool = sync.Pool{New: func() any { return new([]byte) }}

func appendUint(dst []byte, n uint64) []byte { return binary.AppendUvarint(dst, n) }
func appendInt(dst []byte, n int64) []byte   { return binary.AppendVarint(dst, n) }
func appendLen(dst []byte, n int) []byte     { return binary.AppendUvarint(dst, uint64(n)) }

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func appendBytes[T ~string | ~[]byte](dst []byte, b T) []byte {
	return append(appendLen(dst, len(b)), b...)
}

func appendStrings(dst []byte, list []string) []byte {
	dst = appendLen(dst, len(list))
	for _, s := range list {
		dst = appendBytes(dst, s)
	}
	return dst
}

// decoder reads what the append functions wrote. Past the first fault it gives
// zeros, so callers check err once.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) fail() { d.rest, d.bad = nil, true }

func (d *decoder) err() error {
	if d.bad {
		return damaged("a record is malformed")
	}
	return nil
}

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) int() int64 {
	n := d.uint()
	return int64(n>>1) ^ -int64(n&1)
}

// count reads the length of a list whose items follow, a byte or more each.
func (d *decoder) count() int {
	n := d.uint()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.count()
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) strings() []string {
	var list []string
	for range d.count() {
		list = append(list, string(d.bytes()))
	}
	return list
}

// Keys are big-endian, so that their bytes sort as their numbers do.

func uintKey(n uint64) []byte   { return binary.BigEndian.AppendUint64(make([]byte, 0, 16), n) }
func keyUint(key []byte) uint64 { return binary.BigEndian.Uint64(key) }

const signBit = 1 << 63

func appendTimeKey(dst []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t)^signBit)
}
func keyTime(key []byte) int64 { return int64(keyUint(key) ^ signBit) }

const spanKeyBytes = 16

func appendRowKey(dst []byte, id row.Identity) []byte {
	return append(appendTimeKey(appendTimeKey(dst, id.End), id.Start), id.Key...)
}

func keySpan(key []byte) row.Span { return row.Span{End: keyTime(key), Start: keyTime(key[8:])} }
