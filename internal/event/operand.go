package event

import (
	"encoding/binary"

	"github.com/errata-stream/errata/internal/num"
)

// Kind says how a field is read for the aggregates.
type Kind uint8

// The kinds.
const (
	Presence Kind = iota // only whether the event has the field
	Number
)

// Column is one field that aggregates use. Aggregates that agree on it share it.
type Column struct {
	Field string
	Kind  Kind
}

// Operand is one event's value for one column.
type Operand struct {
	Present bool
	Number  num.Decimal
}

// Packed operands are each a length and that many bytes; one that is absent has
// none. Equal values pack to equal bytes.
func appendOperand(dst, payload []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(payload))), payload...)
}

// UnpackOperands fills one operand for each column from a Line's Operands.
func UnpackOperands(dst []Operand, columns []Column, packed []byte) {
	for i, column := range columns {
		size, n := binary.Uvarint(packed)
		payload := packed[n : n+int(size)]
		packed = packed[n+int(size):]
		dst[i].Present = size > 0
		if size > 0 && column.Kind == Number {
			dst[i].Number = num.Unpack(payload)
		}
	}
}
