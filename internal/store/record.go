package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/klauspost/compress/s2"
)

// ErrDamaged marks stored data that fails its checks.
var ErrDamaged = errors.New("stored data is damaged")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// The first byte of a packed payload.
const (
	codecPlain = 0
	codecS2    = 1
)

const (
	checksumBytes = 4
	minS2Bytes    = 128
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// pack appends a codec byte and the payload, compressed if that is asked for.
func pack(dst, payload []byte, compress bool) []byte {
	if !compress || len(payload) < minS2Bytes {
		return append(append(dst, codecPlain), payload...)
	}
	scratch := scratchPool.Get().(*[]byte)
	defer scratchPool.Put(scratch)
	*scratch = s2.Encode((*scratch)[:cap(*scratch)], payload)
	return append(append(dst, codecS2), *scratch...)
}

// unpack returns a payload in memory of its own.
func unpack(packed []byte) ([]byte, error) {
	switch {
	case len(packed) > 0 && packed[0] == codecPlain:
		return bytes.Clone(packed[1:]), nil
	case len(packed) > 0 && packed[0] == codecS2:
		payload, err := s2.Decode(nil, packed[1:])
		if err != nil {
			return nil, damaged("%v", err)
		}
		return payload, nil
	}
	return nil, damaged("unknown codec")
}

func checksum(key, packed []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, packed)
}

// record is a bbolt value that has passed its checksum. Its slices are valid for as
// long as the value is.
type record struct {
	link   []byte // the key before it on its shelf
	packed []byte
}

// encodeRecord makes the bbolt value for a key: a checksum of both, the link, then the
// packed payload. bbolt itself checks only its meta pages.
func encodeRecord(key, link, payload []byte, compress bool) []byte {
	return sealRecord(key, pack(startRecord(link), payload, compress))
}

func startRecord(link []byte) []byte { return appendBytes(make([]byte, checksumBytes, 64), link) }

func sealRecord(key, value []byte) []byte {
	binary.LittleEndian.PutUint32(value, checksum(key, value[checksumBytes:]))
	return value
}

func decodeRecord(key, value []byte) (record, error) {
	if len(value) <= checksumBytes || binary.LittleEndian.Uint32(value) != checksum(key, value[checksumBytes:]) {
		return record{}, damaged("the record at key %x fails its checksum", key[:min(len(key), 32)])
	}
	d := decoder{rest: value[checksumBytes:]}
	link := d.bytes()
	return record{link, d.rest}, d.err()
}

// payload returns the payload in memory of its own.
func (r record) payload() ([]byte, error) { return unpack(r.packed) }

// view is payload without the copy, if the record is not compressed.
func (r record) view() ([]byte, error) {
	if len(r.packed) > 0 && r.packed[0] == codecPlain {
		return r.packed[1:], nil
	}
	return r.payload()
}
