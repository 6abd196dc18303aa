// Package record protects stored values against damage, which bbolt does only for its meta pages.
// A Record's checksum shows that a value is sound, and a List's links show that none is missing.
package record

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/kv"
)

// Compression says how a payload is packed. Its value is the first byte of the packed form.
type Compression byte

// The kinds of compression.
const (
	Plain Compression = 0
	S2    Compression = 1
)

const (
	checksumBytes = 4
	// minS2Bytes is the size below which a payload is not worth compressing.
	minS2Bytes = 128
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	s2Buffers  = sync.Pool{New: func() any { return new([]byte) }}
)

// Pack appends a payload in packed form. A small payload stays plain, whatever is asked for.
func Pack(dst, payload []byte, how Compression) []byte {
	withBody(payload, how, func(how Compression, body []byte) {
		dst = append(slices.Grow(dst, 1+len(body)), byte(how))
		dst = append(dst, body...)
	})
	return dst
}

// withBody shows use the two parts of a payload's packed form. It must not keep the second.
func withBody(payload []byte, how Compression, use func(how Compression, body []byte)) {
	if how == Plain || len(payload) < minS2Bytes {
		use(Plain, payload)
		return
	}
	buffer := s2Buffers.Get().(*[]byte)
	defer s2Buffers.Put(buffer)
	*buffer = s2.Encode((*buffer)[:cap(*buffer)], payload)
	use(S2, *buffer)
}

// IsPacked reports whether a packed payload has a kind of compression.
func IsPacked(packed []byte, how Compression) bool { return len(packed) > 0 && packed[0] == byte(how) }

// Unpack undoes Pack, into memory of its own.
func Unpack(packed []byte) ([]byte, error) {
	if IsPacked(packed, Plain) {
		return bytes.Clone(packed[1:]), nil
	}
	if !IsPacked(packed, S2) {
		return nil, kv.Damaged("unknown codec")
	}
	payload, err := s2.Decode(nil, packed[1:])
	if err != nil {
		return nil, kv.Damaged("%v", err)
	}
	return payload, nil
}

// Record is a stored value that has passed its checksum. Its slices are valid for as long as
// that value is.
type Record struct {
	// Link is the key before it in its List, or empty if there is none.
	Link   []byte
	Packed []byte
}

// Encode returns the value to store under a key: a checksum, the link and the packed payload.
// The checksum covers the key too.
func Encode(key, link, payload []byte, how Compression) []byte {
	return encodeIn(func(size int) []byte { return make([]byte, size) }, key, link, payload, how)
}

// encodeIn is Encode into the memory that a function gives.
func encodeIn(newValue func(size int) []byte, key, link, payload []byte, how Compression) (value []byte) {
	withBody(payload, how, func(how Compression, body []byte) {
		value = newValue(checksumBytes + binary.MaxVarintLen32 + len(link) + 1 + len(body))
		value = codec.AppendBytes(value[:checksumBytes], link)
		value = append(value, byte(how))
		value = append(value, body...)
	})
	return withChecksum(key, value)
}

// encodePacked is Encode for a payload that is already packed.
func encodePacked(key, link, packed []byte) []byte {
	value := append(header(link), packed...)
	return withChecksum(key, value)
}

// header returns the start of a value: room for the checksum, and the link.
func header(link []byte) []byte { return codec.AppendBytes(make([]byte, checksumBytes, 64), link) }

// withChecksum fills in a value's checksum.
func withChecksum(key, value []byte) []byte {
	binary.LittleEndian.PutUint32(value, checksum(key, value))
	return value
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value[checksumBytes:])
}

// Decode checks a key and its stored value.
func Decode(key, value []byte) (Record, error) {
	if len(value) <= checksumBytes || binary.LittleEndian.Uint32(value) != checksum(key, value) {
		return Record{}, kv.Damaged("the record at key %x fails its checksum", key[:min(len(key), 32)])
	}
	d := codec.NewDecoder(value[checksumBytes:])
	link := d.Bytes()
	return Record{Link: link, Packed: d.Rest()}, d.Err()
}

// Payload returns the payload in memory of its own.
func (r Record) Payload() ([]byte, error) { return Unpack(r.Packed) }

// Borrow is Payload without a copy of a plain payload. The result is valid for as long as the record.
func (r Record) Borrow() ([]byte, error) {
	if IsPacked(r.Packed, Plain) {
		return r.Packed[1:], nil
	}
	return r.Payload()
}
