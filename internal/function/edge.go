package function

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/num"
)

func init() {
	define(Function{Name: "first", rank: 11, Bind: bindEdge(false)})
	define(Function{Name: "last", rank: 12, Bind: bindEdge(true)})
}

func bindEdge(last bool) func(Settings) Call {
	return func(s Settings) Call {
		call := ofOneField(aggregate.JSON, func() aggregate.Resetter { return &edge{last: last} })(s)
		if by := s.Text("by"); by != "" {
			call.Fields = append(call.Fields, Field{Name: by, Kind: Ordinal})
			call.New = func() aggregate.Resetter { return &edgeBy{edge: edge{last: last}} }
		}
		return call
	}
}

// NewFirst returns an accumulator whose result is the JSON argument of its first event.
func NewFirst() aggregate.Resetter { return new(edge) }

// edge is the value of the first or the last event.
type edge struct {
	// value is JSON, or empty while there is no event.
	value []byte
	// last is whether later events replace the value. It never changes.
	last bool
}

func (e *edge) Reset()                            { e.value = e.value[:0] }
func (e *edge) Add(args aggregate.Args)           { e.offer(argument(args, 0).Text) }
func (e *edge) Merge(later aggregate.Accumulator) { e.offer(later.(*edge).value) }

// offer takes the value of a later event, and keeps a copy if it is the one that is wanted.
func (e *edge) offer(value []byte) {
	if len(value) > 0 && (e.last || len(e.value) == 0) {
		e.value = append(e.value[:0], value...)
	}
}

func (e *edge) AppendResult(dst []byte) ([]byte, error) {
	if len(e.value) == 0 {
		return append(dst, null...), nil
	}
	return append(dst, e.value...), nil
}

func (e *edge) MarshalBinary() ([]byte, error) { return bytes.Clone(e.value), nil }

func (e *edge) UnmarshalBinary(data []byte) error {
	if len(data) > 0 && !jsontext.Value(data).IsValid() {
		return errMalformedState
	}
	e.value = bytes.Clone(data)
	return nil
}

// edgeBy is edge in the order of another field. Events that have the same value there stay in their own order.
type edgeBy struct {
	edge
	// by is that field of the event whose value is kept.
	by num.Decimal
}

func (e *edgeBy) Add(args aggregate.Args) {
	e.offerBy(argument(args, 0).Text, argument(args, 1).Number)
}

func (e *edgeBy) Merge(later aggregate.Accumulator) {
	if other := later.(*edgeBy); len(other.value) > 0 {
		e.offerBy(other.value, other.by)
	}
}

func (e *edgeBy) offerBy(value []byte, by num.Decimal) {
	if len(e.value) == 0 || e.last == (by.Cmp(e.by) >= 0) {
		e.value = append(e.value[:0], value...)
		e.by = by
	}
}

func (e *edgeBy) MarshalBinary() ([]byte, error) {
	return codec.AppendBytes(appendNumber(nil, e.by), e.value), nil
}

func (e *edgeBy) UnmarshalBinary(data []byte) error {
	in := codec.NewDecoder(data)
	e.by = readNumber(in)
	return cmp.Or(e.edge.UnmarshalBinary(in.Bytes()), checkEnd(in))
}
