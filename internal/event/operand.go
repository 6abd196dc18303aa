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

// The kinds.
const (
	Presence Kind = iota // only whether the event has the field
	Number
	Text     // as keys are compared
	Value    // JSON in a normal form
	Argument // the same, and also when it is empty text
	Whole    // the event with its mapped fields, as JSON in a normal form
	Revision // a Rank. If any input has one, it is the first column
)

// Column is one field that aggregates use. Aggregates that agree on it share it.
type Column struct {
	Field string // "" for a Presence that every event has
	Kind  Kind
	Where *expr.Program // if set, events that fail it do not have the field
	Owner string        // the first aggregate that uses it, for errors
}

// Operand is one event's value for one column.
type Operand = operands.Operand

// maxOperandBytes bounds what one event holds in memory.
const maxOperandBytes = 8 << 20

// Packed operands are each a length and that many bytes; one that is absent has
// none. Equal values pack to equal bytes.
func appendOperand(dst, payload []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(payload))), payload...)
}

// UnpackOperands fills one operand for each column from a Line's Operands.
func UnpackOperands(dst []Operand, columns []Column, packed []byte) {
	for i := range columns {
		o := &dst[i]
		o.Text, packed = cutOperand(packed)
		o.Present = len(o.Text) > 0
		if o.Present && columns[i].Kind == Number {
			o.Number = num.Unpack(o.Text)
		}
	}
}

func cutOperand(packed []byte) (payload, rest []byte) {
	size, n := binary.Uvarint(packed)
	return packed[n : n+int(size)], packed[n+int(size):]
}

func (r *InputReader) appendOperands() *fault.Error {
	clear(r.held)
	for i := range r.columns {
		r.payload = r.payload[:0]
		applies, err := r.applies(&r.operands[i])
		if err == nil && applies {
			err = r.readOperand(r.columns[i].Kind, r.operands[i].field)
		}
		if err != nil {
			return err
		}
		r.scratch = appendOperand(r.scratch, r.payload)
		if len(r.scratch) > maxOperandBytes {
			return fault.New(fault.InvalidEvent, "the values that the job takes from the event are over the limit of 8 MiB")
		}
	}
	return nil
}

// applies reports whether a column's where holds, and works each out once an event.
func (r *InputReader) applies(o *operand) (bool, *fault.Error) {
	if o.where < 0 {
		return true, nil
	}
	if r.held[o.where] == unknown {
		holds, err := r.holds(&r.conditions[o.where])
		r.held[o.where] = no
		if err != nil {
			return false, err
		}
		if holds {
			r.held[o.where] = yes
		}
	}
	return r.held[o.where] == yes, nil
}

type verdict uint8

const (
	unknown verdict = iota
	yes
	no
)

// readOperand appends to r.payload, or not if the operand is absent.
func (r *InputReader) readOperand(kind Kind, f field) *fault.Error {
	value := r.get(f)
	var err error
	switch {
	case kind == Whole:
		r.payload = r.appendWhole(r.payload)
	case kind == Presence && (f.name == "" || !blank(value)):
		r.payload = append(r.payload, 1)
	case kind == Revision:
		var failure *fault.Error
		r.payload, failure = r.appendRank(r.payload, value, true)
		return failure
	case absent(value) || blank(value) && kind != Argument:
	case kind == Number:
		var d num.Decimal
		d, err = num.Parse(literal(value))
		r.payload = d.Pack(r.payload)
	case kind == Text:
		var text []byte
		text, err = KeyText(value)
		r.payload = append(r.payload, text...)
	default:
		r.payload = appendNormal(r.payload, value)
	}
	if err != nil {
		return invalid(f.name, value, err)
	}
	return nil
}
