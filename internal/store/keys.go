package store

import (
	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/row"
)

// timeKey returns the lowest key of a row that ends at a time.
func timeKey(t int64) []byte { return codec.AppendTimeKey(nil, t) }

// spanKeyBytes is the size of the span that a row key starts with.
const spanKeyBytes = codec.PairKeyBytes

// appendRowKey appends a key that sorts in row order: the end, the start and then the row's key.
func appendRowKey(dst []byte, id row.Identity) []byte {
	dst = codec.AppendTimeKey(dst, id.End)
	dst = codec.AppendTimeKey(dst, id.Start)
	return append(dst, id.Key...)
}

// keySpan returns the span of a row key.
func keySpan(key []byte) row.Span {
	return row.Span{End: codec.KeyTime(key), Start: codec.KeyTime(key[codec.UintKeyBytes:])}
}
