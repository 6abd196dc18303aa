package event

import (
	"encoding/binary"
	"errors"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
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

// appendOperands appends the current event's operand for each column to r.scratch.
func (r *InputReader) appendOperands() *fault.Error {
	if len(r.conditionResults) > 0 {
		clear(r.conditionResults)
	}
	for i := range r.columns {
		if r.appendShortNumber(i) {
			continue
		}
		r.payload = r.payload[:0]
		applies, err := r.applies(&r.operands[i])
		if err == nil && applies {
			err = r.readOperand(r.columns[i].Kind, &r.operands[i].field)
		}
		if err != nil {
			return err
		}
		r.scratch = appendOperand(r.scratch, r.payload)
		if len(r.scratch) > maxOperandBytes {
			return errOperandsTooLarge()
		}
	}
	return nil
}

// appendShortNumber is a shortcut for the most usual operand, a whole number of a column that has no where.
// It reports whether the column at an index has such an operand, and so whether it has appended that.
func (r *InputReader) appendShortNumber(column int) bool {
	o := &r.operands[column]
	if o.where >= 0 || o.field.directSlot == 0 || r.columns[column].Kind != Number {
		return false
	}
	n, isShort := num.ParseDigits(r.found[o.field.directSlot-1])
	if !isShort {
		return false
	}
	lengthAt := len(r.scratch)
	r.scratch = num.Int(n).Pack(append(r.scratch, 0))
	r.scratch[lengthAt] = byte(len(r.scratch) - lengthAt - 1)
	return true
}

// applies reports whether the current event satisfies a column's where. Each distinct where is
// evaluated at most once for an event.
func (r *InputReader) applies(o *operand) (bool, *fault.Error) {
	if o.where < 0 {
		return true, nil
	}
	if r.conditionResults[o.where] == notEvaluated {
		ok, err := r.satisfies(&r.conditions[o.where])
		r.conditionResults[o.where] = notSatisfied
		if err != nil {
			return false, err
		}
		if ok {
			r.conditionResults[o.where] = satisfied
		}
	}
	return r.conditionResults[o.where] == satisfied, nil
}

// conditionResult remembers what a column's where gave for the current event.
type conditionResult uint8

const (
	notEvaluated conditionResult = iota
	satisfied
	notSatisfied
)

// readOperand appends the current event's value for a column to r.payload. It appends nothing if
// the operand is absent.
func (r *InputReader) readOperand(kind Kind, f *field) *fault.Error {
	value := r.valueOf(f)
	var err error
	switch {
	case kind == Whole:
		r.payload = r.appendWhole(r.payload)
	case kind == Presence && (f.name == "" || !isBlank(value)):
		r.payload = append(r.payload, 1)
	case kind == Revision:
		var failure *fault.Error
		r.payload, failure = r.appendRank(r.payload, value, true)
		return failure
	case kind == Time:
		r.payload = millisecondsOf(r.at).Pack(r.payload)
	case isAbsent(value) || isBlank(value) && kind != Argument:
	case kind == Number:
		var d num.Decimal
		d, err = num.Parse(literal(value))
		r.payload = d.Pack(r.payload)
	case kind == Ordinal:
		var d num.Decimal
		d, err = r.readOrdinal(literal(value))
		r.payload = d.Pack(r.payload)
	case kind == Text:
		var text []byte
		text, err = KeyText(value)
		r.payload = append(r.payload, text...)
	default:
		r.payload = appendNormal(r.payload, value)
	}
	if err != nil {
		return invalidValue(f.name, value, err)
	}
	return nil
}

func millisecondsOf(t instant.Reading) num.Decimal {
	const nanoDigits = 6
	if t.Nanos == 0 {
		return num.Int(t.Time)
	}
	return num.Int(t.Time).Add(num.Int(int64(t.Nanos)).Shift(-nanoDigits))
}

// readOrdinal reads a number, or a time as its milliseconds. Digits that match the input's time format are a time.
func (r *InputReader) readOrdinal(text []byte) (num.Decimal, error) {
	if d, err := num.Parse(text); !errors.Is(err, num.ErrSyntax) && !r.times.Layout.Matches(text) {
		return d, err
	}
	t, err := r.times.Read(text)
	if err != nil {
		return num.Decimal{}, errors.New("is not a number or a time, by which events could be ordered")
	}
	return millisecondsOf(t), nil
}
