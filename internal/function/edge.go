package function

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/aggregate"
)

func init() {
	newLast := func() aggregate.Resetter { return &edge{last: true} }
	define(Function{Name: "first", rank: 11, Bind: ofOneField(aggregate.JSON, NewFirst)})
	define(Function{Name: "last", rank: 12, Bind: ofOneField(aggregate.JSON, newLast)})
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
