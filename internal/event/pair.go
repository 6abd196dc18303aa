package event

import (
	"slices"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// In a join, an event's operands are those of its fields that the pairs use, as JSON.
// So a pair is read from memory, and the text of neither event is needed.

type pairSchema struct {
	*inputSchema
	whole bool // the pair itself is a column
	sides [2]side
}

// side is what the pairs take from one input.
type side struct {
	columns []Column
	members []int // for each column, its place in the pair's names, or -1
}

func (s *side) take(c Column, member int) {
	s.columns, s.members = append(s.columns, c), append(s.members, member)
}

func newPairSchema(job *spec.Spec, columns []Column) *pairSchema {
	s := &pairSchema{inputSchema: &inputSchema{limits: job.Limits}, whole: slices.ContainsFunc(columns, func(c Column) bool { return c.Kind == Whole })}
	for i, in := range job.Inputs {
		s.sides[i].take(Column{Kind: Revision}, -1)
		if s.whole {
			s.member(in.Name) // so the names start with the inputs'
		}
	}
	s.prepare(job.Join.Where, job.Join.Map, "join.")
	s.key = s.fields(job.Join.Key, "")
	s.take(columns, false)
	for member, name := range s.names {
		if input, field := job.SideOf(name); input >= 0 && field == "" {
			s.sides[input].take(Column{Kind: Whole}, member)
		} else if input >= 0 {
			s.sides[input].take(Column{Field: field, Kind: Argument}, member)
		}
	}
	// A value that every pair would fail on is refused with its own event, and not
	// with the first one that it is paired with.
	for i, c := range columns {
		input, field := job.SideOf(c.Field)
		if c.Kind == Number && c.Where == nil && job.Join.Where == nil && s.operands[i].field.plain > 0 && field != "" {
			s.sides[input].take(Column{Field: field, Kind: Number}, -1)
		}
	}
	return s
}

// Pair reads the joined event of a left event, which has a key, and a right one, whose
// operands are nil if there is none. The line has only its Op, Key and Operands, until
// the next call. It is Filtered if the join's where leaves it out.
func (r *Reader) Pair(key, left, right []byte) (l Line, err *fault.Error) {
	s, join := r.schema.pairs, r.schema.job.Join
	if r.pairs == nil {
		r.pairs = s.newReader(&r.meter)
	}
	p := r.pairs
	clear(p.found)
	clear(p.mapped)
	s.sides[join.Left].unpack(p.found, left)
	s.sides[join.Right].unpack(p.found, right)
	if s.whole {
		p.raw = appendSides(p.raw[:0], s.names, p.found)
	}
	if err := p.filterAndMap(&l); err != nil || l.Op == Filtered {
		return l, err
	}
	p.scratch = p.scratch[:0]
	if !join.Regroups {
		p.scratch = append(p.scratch, key...)
	} else if err := p.appendKey(); err != nil {
		return l, err
	}
	keyLen := len(p.scratch)
	err = p.appendOperands()
	l.Key, l.Operands = p.scratch[:keyLen], p.scratch[keyLen:]
	return l, err
}

func (s *side) unpack(found [][]byte, packed []byte) {
	for i := 0; len(packed) > 0; i++ {
		var value []byte
		value, packed = cutOperand(packed)
		if len(value) > 0 && s.members[i] >= 0 {
			found[s.members[i]] = value
		}
	}
}

// appendSides appends the object of the first two members.
func appendSides(dst []byte, names []string, found [][]byte) []byte {
	for i, opening := range [...]byte{'{', ','} {
		dst = append(row.AppendText(append(dst, opening), names[i]), ':')
		if found[i] == nil {
			dst = append(dst, "null"...)
		}
		dst = append(dst, found[i]...)
	}
	return append(dst, '}')
}
