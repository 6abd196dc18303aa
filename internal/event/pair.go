package event

import (
	"slices"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// pairSchema says what to take from the pairs of a join.
//
// In a join, an event's operands are those of its fields that the pairs use, as JSON. So a pair is
// read from memory, and the text of neither event is needed.
type pairSchema struct {
	*inputSchema
	// whole is whether some column is the whole pair.
	whole bool
	// sides has what the pairs take from each input, by the input's index in the spec.
	sides [2]joinSide
}

// joinSide is what the pairs take from one input.
type joinSide struct {
	columns []Column
	// slots has, for each column, the index of its value in the pair's names. It is -1 for a column
	// that is only checked or is the revision.
	slots []int
}

func (s *joinSide) addColumn(c Column, slot int) {
	s.columns = append(s.columns, c)
	s.slots = append(s.slots, slot)
}

// newPairSchema prepares to read the columns from a join's pairs, and works out which columns each
// side's events must keep for that.
func newPairSchema(job *spec.Spec, columns []Column) *pairSchema {
	whole := slices.ContainsFunc(columns, func(c Column) bool { return c.Kind == Whole })
	s := &pairSchema{inputSchema: &inputSchema{limits: job.Limits, times: job.Times()}, whole: whole}
	if job.Window.IsByKey() {
		s.byKey = job
	}
	for i, in := range job.Inputs {
		s.sides[i].addColumn(Column{Kind: Revision}, -1)
		if s.whole {
			// appendSides needs the inputs to be the first two names.
			s.slotOf(in.Name)
		}
	}
	s.addWhereAndMap(job.Join.Where, job.Join.Map, "join.")
	s.key = s.fields(job.Join.Key, "")
	s.addColumns(columns, false)
	for slot, name := range s.names {
		input, field := job.SideOf(name)
		switch {
		case input < 0:
		case field == "":
			s.sides[input].addColumn(Column{Kind: Whole}, slot)
		default:
			s.sides[input].addColumn(Column{Field: field, Kind: Argument}, slot)
		}
	}
	// If every pair will read a field as a number, each side checks it too. A bad value then
	// refuses its own event, and not the first event that is paired with it.
	for i, c := range columns {
		input, field := job.SideOf(c.Field)
		if c.Kind == Number && c.Where == nil && job.Join.Where == nil && s.operands[i].field.directSlot > 0 && field != "" {
			s.sides[input].addColumn(Column{Field: field, Kind: Number}, -1)
		}
	}
	return s
}

// Pair reads the joined event of a pair, from the pair's key and time and the operands of its two events.
// right is nil if the left event has no partner. The line has only its Op, Key and Operands, which
// are valid until the next call. It is Filtered if the join's where leaves the pair out.
func (r *Reader) Pair(key []byte, at instant.Reading, left, right []byte) (l Line, err *fault.Error) {
	s := r.schema.pairs
	join := r.schema.job.Join
	if r.pairs == nil {
		r.pairs = newMemberReader(newFieldReader(s.inputSchema, &r.meter))
	}
	p := r.pairs
	p.at = at
	clear(p.fields.found)
	clear(p.fields.mapped)
	s.sides[join.Left].unpack(p.fields.found, left)
	s.sides[join.Right].unpack(p.fields.found, right)
	if s.whole {
		p.fields.raw = appendSides(p.fields.raw[:0], s.names, p.fields.found)
	}
	if err := p.fields.filterAndMap(&l); err != nil || l.Op == Filtered {
		return l, err
	}
	p.scratch = p.scratch[:0]
	if join.Regroups {
		if err := p.appendKey(); err != nil {
			return l, err
		}
	} else {
		p.scratch = append(p.scratch, key...)
	}
	keyLen := len(p.scratch)
	err = p.appendOperands()
	l.Key = p.scratch[:keyLen]
	l.Operands = p.scratch[keyLen:]
	return l, err
}

// unpack puts each of one event's operands in its slot of found.
func (s *joinSide) unpack(found [][]byte, packed []byte) {
	for i := 0; len(packed) > 0; i++ {
		var value []byte
		value, packed = CutOperand(packed)
		if len(value) > 0 && s.slots[i] >= 0 {
			found[s.slots[i]] = value
		}
	}
}

// appendSides appends the whole pair: an object that has each side's event, or null, under the name
// of its input.
func appendSides(dst []byte, names []string, found [][]byte) []byte {
	for i, opening := range [...]byte{'{', ','} {
		dst = append(dst, opening)
		dst = row.AppendText(dst, names[i])
		dst = append(dst, ':')
		if found[i] == nil {
			dst = append(dst, "null"...)
		}
		dst = append(dst, found[i]...)
	}
	return append(dst, '}')
}
