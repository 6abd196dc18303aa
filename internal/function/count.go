package function

import (
	"strconv"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/num"
)

func init() {
	define(Function{Name: "count", rank: 1, Bind: func(s Settings) Call { return Count(s.Text("field")) }})
}

// Count returns the call that counts the events that have a field, or all events if it is "".
func Count(field string) Call {
	call := Call{New: func() aggregate.Resetter { return new(count) }}
	if field != "" {
		call.Fields = []Field{{Name: field, Kind: Presence}}
	}
	return call
}

// count is the number of events.
type count struct{ events int64 }

func (c *count) Reset()                            { c.events = 0 }
func (c *count) Add(aggregate.Args)                { c.events++ }
func (c *count) Merge(later aggregate.Accumulator) { c.events += later.(*count).events }

func (c *count) AddSummary(events int64, _ *num.Summary) { c.events += events }

func (c *count) Remove(aggregate.Args) bool {
	c.events--
	return true
}

func (c *count) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendInt(dst, c.events, 10), nil
}

func (c *count) MarshalBinary() ([]byte, error)    { return marshalNumbers(c.events) }
func (c *count) UnmarshalBinary(data []byte) error { return unmarshalNumbers(data, &c.events) }
