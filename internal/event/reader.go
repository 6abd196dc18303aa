package event

import (
	"errors"
	"fmt"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

var errNotScalar = errors.New("must be a text, a number or a boolean")

// Reader reads lines under one schema, for one goroutine. The lines point into
// the text that they were read from.
type Reader struct {
	*Schema
	scan    scanner
	found   [][]byte // the current object's members, by Schema.names
	arena   []byte   // holds the keys and operands of the lines read
	scratch []byte
	puts    int
	seen    []bool // for each key field and then each column: was it in some put?
}

// NewReader returns a reader for one request or one pass over stored lines.
func (s *Schema) NewReader() *Reader {
	return &Reader{Schema: s, found: make([][]byte, len(s.names)), seen: make([]bool, len(s.key)+len(s.operands))}
}

// Reread reads a stored line again.
func (r *Reader) Reread(form Form, number int32, raw []byte) Line {
	l := Line{Number: number, Form: form, Raw: raw}
	if form == ByID {
		l.Op, l.ID = Retract, literal(descend(raw, "id"))
		return l
	}
	r.scan.reset(raw)
	if _, err := r.scan.object(r.names, r.found); err != nil || form == Malformed {
		l.fail(fault.New(fault.InvalidEvent, "not valid JSON"))
	} else {
		r.interpret(&l)
	}
	return l
}

func (l *Line) fail(err *fault.Error) {
	err.Line, err.ID = int(l.Number), string(l.ID)
	l.Op, l.Err = Invalid, err
}

func invalid(field string, value []byte, why error) *fault.Error {
	return fault.InField(fault.InvalidEvent, field, "%s %v", fault.Quote(literal(value)), why)
}

func (r *Reader) get(f field) []byte {
	for _, route := range f.routes {
		if value := descend(r.found[route.member], route.inside); value != nil {
			return value
		}
	}
	return nil
}

// interpret fills in a line whose members were just scanned.
func (r *Reader) interpret(l *Line) {
	err := r.readOp(l)
	if err == nil {
		err = r.readID(l)
	}
	if err == nil && l.Op == Put {
		err = r.readPut(l)
	}
	if err != nil {
		l.fail(err)
	}
}

func (r *Reader) readOp(l *Line) *fault.Error {
	if l.Raw[0] != '{' {
		return fault.New(fault.InvalidEvent, "an event must be a JSON object, and this is %s", fault.Quote(l.Raw))
	} else if len(l.Raw) > MaxBytes {
		return fault.New(fault.InvalidEvent, "the event has %d bytes, and the limit is 1 MiB", len(l.Raw))
	}
	switch op := r.get(r.op); {
	case blank(op) || string(literal(op)) == "put":
		l.Op = Put
	case string(literal(op)) == "retract":
		l.Op = Retract
	default:
		return invalid("_op", op, errors.New(`is not "put" or "retract"`))
	}
	return nil
}

func (r *Reader) readID(l *Line) *fault.Error {
	if l.Op == Put && (r.idMode == spec.IDAssigned || r.idMode == spec.IDOptional && absent(r.get(r.id[0]))) {
		return nil
	}
	var list [8][]byte
	values := list[:0]
	for _, f := range r.id {
		values = append(values, r.get(f))
	}
	var err *fault.Error
	l.ID, err = r.composeID(values)
	return err
}

func absent(value []byte) bool { return value == nil || value[0] == 'n' }

// composeID makes an ID from the values of the ID's fields.
func (r *Reader) composeID(values [][]byte) ([]byte, *fault.Error) {
	var id []byte
	separator := byte('[')
	for i, value := range values {
		text, err := idText(r.id[i].name, value)
		if err != nil {
			return nil, err
		} else if r.idMode != spec.IDList {
			return text, nil
		}
		id, separator = row.AppendText(append(id, separator), text), ','
	}
	id = append(id, ']')
	return id, checkIDSize(r.id[0].name, id)
}

func idText(field string, value []byte) ([]byte, *fault.Error) {
	if blank(value) {
		return nil, fault.InField(fault.InvalidEvent, field, "is missing or empty, and the event's ID is read from it")
	}
	text, err := scalarText(value)
	if err != nil {
		return nil, invalid(field, value, err)
	} else if err := checkIDSize(field, text); err != nil {
		return nil, err
	}
	return text, nil
}

func checkIDSize(field string, id []byte) *fault.Error {
	if len(id) > MaxIDBytes {
		return fault.InField(fault.InvalidEvent, field, "the ID has %d bytes, and the limit is %d", len(id), MaxIDBytes)
	}
	return nil
}

func (r *Reader) readPut(l *Line) *fault.Error {
	value := r.get(r.time)
	if blank(value) {
		return fault.InField(fault.InvalidEvent, r.time.name,
			"is missing or empty, and the event's time is read from it (the job's input.time names the field)")
	}
	var err error
	if l.Time, err = r.times.Parse(literal(value)); err != nil {
		return invalid(r.time.name, value, err)
	}
	r.puts++
	r.scratch = r.scratch[:0]
	if err := r.appendKey(); err != nil {
		return err
	}
	keyLen := len(r.scratch)
	if err := r.appendOperands(); err != nil {
		return err
	}
	kept := r.keep(r.scratch)
	l.Key, l.Operands = kept[:keyLen], kept[keyLen:]
	return nil
}

func (r *Reader) appendKey() *fault.Error {
	size := 0
	for i, f := range r.key {
		value := r.get(f)
		r.seen[i] = r.seen[i] || value != nil
		part, err := scalarText(value)
		if err != nil {
			return invalid(f.name, value, err)
		}
		if size += len(part); size > MaxKeyBytes {
			return fault.InField(fault.InvalidEvent, f.name, "makes the key longer than the limit of %d bytes", MaxKeyBytes)
		}
		r.scratch = row.AppendPart(r.scratch, part)
	}
	return nil
}

func (r *Reader) appendOperands() *fault.Error {
	var buf [64]byte
	for i, f := range r.operands {
		value, payload := r.get(f), buf[:0]
		r.seen[len(r.key)+i] = r.seen[len(r.key)+i] || value != nil
		switch {
		case blank(value):
		case r.columns[i].Kind == Presence:
			payload = append(payload, 1)
		default:
			d, err := num.Parse(literal(value))
			if err != nil {
				return invalid(f.name, value, err)
			}
			payload = d.Pack(payload)
		}
		r.scratch = appendOperand(r.scratch, payload)
	}
	return nil
}

const maxArenaBytes = 32 << 10

// keep copies b to memory that is not written again.
func (r *Reader) keep(b []byte) []byte {
	if len(b) > cap(r.arena)-len(r.arena) {
		r.arena = make([]byte, 0, max(len(b), min(4*cap(r.arena), maxArenaBytes)))
	}
	start := len(r.arena)
	r.arena = append(r.arena, b...)
	return r.arena[start:len(r.arena):len(r.arena)]
}

// warnings names the fields that the spec uses and that no put had, which is
// usually a spelling mistake.
func (r *Reader) warnings() []string {
	var list []string
	warned := map[string]bool{}
	for i, seen := range r.seen {
		if seen || r.puts == 0 {
			continue
		}
		var name, effect string
		if i < len(r.key) {
			name, effect = r.key[i].name, `that part of their key is ""`
		} else {
			name, effect = r.operands[i-len(r.key)].name, "aggregates of it skip them"
		}
		if !warned[name] {
			list = append(list, fmt.Sprintf("none of the events has the field %s, so %s", fault.Quote(name), effect))
		}
		warned[name] = true
	}
	return list
}
