// Package operand holds the values that aggregates read from an event. It is a package of
// its own so that the public package aggregate can wrap them without importing the event reader.
package operand

import "github.com/errata-stream/errata/internal/num"

// Operand is one event's value for one column.
type Operand struct {
	// Present is whether the event has a value. If not, the other fields mean nothing.
	Present bool
	// Number is the value in a column of numbers.
	Number num.Decimal
	// Text is the value in any other column. It is valid until the event is changed.
	Text []byte
}

// Layout says where the arguments of one aggregate are among an event's operands.
// It is never modified.
type Layout struct {
	// Columns has the index of each argument's operand.
	Columns []int
	// Kinds has the aggregate.Kind of each argument.
	Kinds []uint8
}

// List is one event's operands as one aggregate sees them. It holds only two pointers,
// so that it is passed in registers.
type List struct {
	Operands *[]Operand
	Layout   *Layout
}

// At returns the aggregate's argument number i.
func (l List) At(i int) *Operand { return &(*l.Operands)[l.Layout.Columns[i]] }
