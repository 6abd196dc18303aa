package event

import (
	"encoding/binary"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/num"
	operands "github.com/errata-stream/errata/internal/operand"
)

// Kind says how a field is read for the aggregates.
type Kind uint8

// These are the kinds.
const (
	// Presence records only whether the event has the field.
	Presence Kind = iota
	// Number is an exact decimal.
	Number
	// Text is the text by which keys compare the value: see KeyText.
	Text
	// Value is JSON in normal form. An empty string counts as absent.
	Value
	// Argument is like Value, but an empty string counts as present.
	Argument
	// Whole is the event with its mapped fields, as JSON in normal form.
	Whole
	// Revision is a Rank. If any input has revisions, this is the first column.
	Revision
	// Ordinal is a number, or a time as its milliseconds.
	Ordinal
	// Time is the event's own time, as its milliseconds with all their decimals.
	Time
)

func (k Kind) isNumeric() bool { return k == Number || k >= Ordinal }

// Column is one field that aggregates use. Aggregates that read the same field in the same way
// share a column.
type Column struct {
	// Field is the field's dotted name. It is "" in a Presence that every event has.
	Field string
	Kind  Kind
	// Where may be nil. An event that does not satisfy it counts as lacking the field.
	Where *expr.Program
	// Owner is the first aggregate that uses the column. Errors name it.
	Owner string
}

// Operand is one event's value for one column.
type Operand = operands.Operand

// maxOperandBytes limits the memory that one event's key and operands take.
const maxOperandBytes = 8 << 20

func errOperandsTooLarge() *fault.Error {
	return fault.New(fault.InvalidEvent, "the values that the job takes from the event are over the limit of 8 MiB")
}

// appendOperand packs one operand, as a length and that many bytes. An absent operand has length 0.
// Equal values pack to equal bytes.
func appendOperand(dst, payload []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(payload))), payload...)
}

// UnpackOperands fills one operand for each column from a Line's Operands.
func UnpackOperands(dst []Operand, columns []Column, packed []byte) {
	for i := range columns {
		o := &dst[i]
		o.Text, packed = CutOperand(packed)
		o.Present = len(o.Text) > 0
		if o.Present && columns[i].Kind.isNumeric() {
			o.Number = num.Unpack(o.Text)
		}
	}
}

// CutOperand splits packed operands into the payload of the first and all the others.
func CutOperand(packed []byte) (payload, rest []byte) {
	if size := int(packed[0]); size < 0x80 {
		return packed[1 : 1+size], packed[1+size:]
	}
	size, n := binary.Uvarint(packed)
	return packed[n : n+int(size)], packed[n+int(size):]
}
