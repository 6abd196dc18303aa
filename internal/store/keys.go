package store

import (
	"encoding/binary"

	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store/codec"
)

// A time in a key has its sign bit flipped, so that keys sort as their times do.
const signBit = 1 << 63

func appendTimeKey(dst []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t)^signBit)
}

// timeKey returns the lowest key of a row that ends at a time.
func timeKey(t int64) []byte { return appendTimeKey(nil, t) }

// keyTime returns the time that a key starts with. In a row key, that is the row's end.
func keyTime(key []byte) int64 { return int64(codec.KeyUint(key) ^ signBit) }

// spanKeyBytes is the size of the span that a row key starts with.
const spanKeyBytes = codec.PairKeyBytes

// appendRowKey appends a key that sorts in row order: the end, the start and then the row's key.
func appendRowKey(dst []byte, id row.Identity) []byte {
	dst = appendTimeKey(dst, id.End)
	dst = appendTimeKey(dst, id.Start)
	return append(dst, id.Key...)
}

// keySpan returns the span of a row key.
func keySpan(key []byte) row.Span {
	return row.Span{End: keyTime(key), Start: keyTime(key[codec.UintKeyBytes:])}
}
