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

// encodeRecord makes the bbolt value for a key: a checksum of both, then the
// packed payload. bbolt itself checks only its meta pages.
func encodeRecord(key, payload []byte, compress bool) []byte {
	record := pack(make([]byte, checksumBytes, 16), payload, compress)
	binary.LittleEndian.PutUint32(record, checksum(key, record[checksumBytes:]))
	return record
}

// checkRecord returns the packed payload, which is valid as long as the record is.
func checkRecord(key, record []byte) ([]byte, error) {
	if len(record) <= checksumBytes || binary.LittleEndian.Uint32(record) != checksum(key, record[checksumBytes:]) {
		return nil, damaged("the record at key %x fails its checksum", key)
	}
	return record[checksumBytes:], nil
}

func decodeRecord(key, record []byte) ([]byte, error) {
	packed, err := checkRecord(key, record)
	if err != nil {
		return nil, err
	}
	return unpack(packed)
}

// viewRecord is decodeRecord without the copy, for a record that is not compressed.
func viewRecord(key, record []byte) ([]byte, error) {
	packed, err := checkRecord(key, record)
	if err != nil {
		return nil, err
	} else if packed[0] != codecPlain {
		return unpack(packed)
	}
	return packed[1:], nil
}
