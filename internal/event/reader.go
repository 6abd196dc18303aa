package event

import (
	"errors"
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

var errNotScalar = errors.New("must be a text, a number or a boolean")

// InputReader reads the lines of one input. They point into the text that they
// were read from.
type InputReader struct {
	*inputSchema
	// Lines is memory that ReadBatch may use for its lines.
	Lines []Line

	meter            *meter // shared by the readers of one request
	scan             scanner
	flat             flatScanner
	wasFlat          bool     // the current object
	found            [][]byte // the current object's members, by inputSchema.names
	arena            []byte   // holds the keys and operands of the lines read
	scratch, payload []byte
	mapped           [][]byte  // the current event's mapped fields, nil until worked out
	held             []verdict // of the current event, for each of inputSchema.conditions
	raw              []byte    // the current event
	capture          *capture  // of the current line, or nil
	retracting       bool      // the current line is
	puts, invalid    int
	unseen           []watched // the fields that no put has had yet
	unclear          unclearTimes
}

func (s *inputSchema) newReader(m *meter) *InputReader {
	return &InputReader{
		inputSchema: s, meter: m, found: make([][]byte, len(s.names)), unseen: slices.Clone(s.watched),
		mapped: make([][]byte, len(s.maps)), held: make([]verdict, len(s.conditions)),
	}
}

func (r *InputReader) reread(form Form, number int32, raw []byte) Line {
	l := Line{Number: number, Form: form, Raw: raw, Input: r.number}
	if form == ByID {
		l.Op = Retract
		r.name(&l, literal(descend(raw, "id")))
		if err := r.readRank(&l, descend(raw, "revision")); err != nil {
			l.fail(err)
		}
		return l
	}
	if form == Captured {
		var origin *Origin
		origin, l.Raw = cutOrigin(raw)
		if origin != nil {
			l.capture = &capture{origin, raw}
		}
	}
	if _, err := r.readObject(l.Raw); err != nil || form == Malformed {
		l.fail(fault.New(fault.InvalidEvent, "it was malformed as it was sent"))
	} else {
		r.interpret(&l)
	}
	return l
}

// readObject reads the value at the start of text, and notes its members if it is an object.
func (r *InputReader) readObject(text []byte) ([]byte, error) {
	size := r.flat.scan(text, r.names, r.found)
	r.wasFlat = size > 0
	if r.wasFlat {
		return text[:size], nil
	}
	r.scan.reset(text)
	return r.scan.object(r.names, r.found)
}

func (l *Line) fail(err *fault.Error) {
	err.Line, err.ID = int(l.Number), string(l.ID)
	l.Op, l.Err = Invalid, err
}

func invalid(field string, value []byte, why error) *fault.Error {
	return fault.InField(fault.InvalidEvent, field, "%s %v", fault.Quote(literal(value)), why)
}

// get returns the JSON text of a field of the current event, or nil.
func (r *InputReader) get(f field) []byte {
	if f.plain > 0 {
		return r.found[f.plain-1]
	}
	return r.search(f.routes)
}

func (r *InputReader) search(routes []route) []byte {
	for _, route := range routes {
		value := r.follow(route)
		if route.inside != "" {
			value = descend(value, route.inside)
		}
		if value != nil {
			return value
		}
	}
	return nil
}

func (r *InputReader) follow(route route) []byte {
	if route.fixed != nil {
		return route.fixed
	}
	if route.mapping < 0 {
		return r.found[route.member]
	}
	// A retraction may lack what a mapping reads, and give the mapped field itself.
	if r.evaluate(route.mapping) != nil || r.retracting && absent(r.mapped[route.mapping]) {
		return r.found[route.member]
	}
	return r.mapped[route.mapping]
}

// interpret fills in a line whose members were just scanned.
func (r *InputReader) interpret(l *Line) {
	clear(r.mapped)
	l.Input, l.schema, r.capture = r.number, r.inputSchema, l.capture
	err := r.readOp(l)
	r.raw, r.retracting = l.Raw, l.Op == Retract
	if err == nil && l.Op == Put {
		r.notePut()
		err = r.filterAndMap(l)
	}
	switch {
	case l.Op == Filtered:
		r.readFiltered(l)
	case err == nil:
		err = r.readID(l)
		if err == nil && l.Op == Put {
			err = r.readPut(l)
		} else if err == nil {
			err = r.readRank(l, r.get(r.revision))
		}
	case l.Raw[0] == '{':
		_ = r.readID(l) // to name the event, if it can be
	}
	if err != nil {
		l.fail(err)
	}
}

// readRank gives a line that is not a put its rank, if there is one.
func (r *InputReader) readRank(l *Line, revision []byte) *fault.Error {
	r.capture = l.capture
	payload, err := r.appendRank(nil, revision, false)
	if len(payload) > 0 {
		l.Operands = appendOperand(nil, payload)
	}
	return err
}

// readFiltered takes what it can from an event that is never invalid.
func (r *InputReader) readFiltered(l *Line) {
	l.Time = instant.None
	if value := r.get(r.time); !blank(value) {
		if t, err := r.readTime(value); err == nil {
			l.Time = t.Time
		}
	}
	if r.idMode == spec.IDAssigned || r.readID(l) != nil {
		l.ID = nil
	} else {
		_ = r.readRank(l, r.get(r.revision))
		if r.revision.name != "" && l.Operands == nil {
			l.ID = nil // nothing says that it is newer than what is stored
		}
	}
}

func (r *InputReader) readOp(l *Line) *fault.Error {
	if l.Raw[0] != '{' {
		return fault.New(fault.InvalidEvent, "an event must be a JSON object, and this is %s", fault.Quote(l.Raw))
	}
	if len(l.Raw) > MaxBytes {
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

func (r *InputReader) readID(l *Line) *fault.Error {
	if l.Op == Put && (r.idMode == spec.IDAssigned || r.idMode == spec.IDOptional && absent(r.get(r.id[0]))) {
		return nil
	}
	if r.idMode != spec.IDList {
		id, err := idText(r.id[0].name, r.get(r.id[0]))
		r.name(l, id)
		return err
	}
	var list [8][]byte
	values := list[:0]
	for _, f := range r.id {
		values = append(values, r.get(f))
	}
	id, err := r.composeID(values)
	r.name(l, id)
	return err
}

func absent(value []byte) bool { return value == nil || value[0] == 'n' }

// composeID makes an ID from the values of the ID's fields.
func (r *InputReader) composeID(values [][]byte) ([]byte, *fault.Error) {
	var id []byte
	separator := byte('[')
	for i, value := range values {
		text, err := idText(r.id[i].name, value)
		if err != nil {
			return nil, err
		}
		id, separator = row.AppendText(append(id, separator), text), ','
	}
	id = append(id, ']')
	if err := checkIDSize(r.id[0].name, id); err != nil {
		return nil, err
	}
	return id, nil
}

func idText(field string, value []byte) ([]byte, *fault.Error) {
	if blank(value) {
		return nil, fault.InField(fault.InvalidEvent, field, "is missing or empty, and the event's ID is read from it")
	}
	text, err := KeyText(value)
	if err != nil {
		return nil, invalid(field, value, err)
	}
	if err := checkIDSize(field, text); err != nil {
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

func (r *InputReader) readTime(value []byte) (instant.Reading, error) {
	t, err := r.times.Read(literal(value))
	if r.input.From != "" {
		t.Time--
	}
	return t, err
}

// name gives a line an ID of this input, if there is one.
func (r *InputReader) name(l *Line, id []byte) {
	l.ID, l.Input, l.schema = id, r.number, r.inputSchema
	if id != nil && r.prefix != "" {
		r.scratch = append(append(r.scratch[:0], r.prefix...), id...)
		l.ID = r.keep(r.scratch)
	}
}

func (r *InputReader) readPut(l *Line) *fault.Error {
	value := r.get(r.time)
	if blank(value) {
		return fault.InField(fault.InvalidEvent, r.time.name,
			"is missing or empty, and the event's time is read from it (the job's %s names the field)", r.input.Path("time"))
	}
	t, err := r.readTime(value)
	if err != nil {
		return invalid(r.time.name, value, err)
	}
	l.Time, l.Nanos = t.Time, t.Nanos
	if t.Occurs != instant.Once {
		r.unclear.note(t.Occurs, literal(value))
	}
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

func (r *InputReader) appendKey() *fault.Error {
	size := 0
	for _, f := range r.key {
		value := r.get(f)
		part, err := KeyText(value)
		if err != nil {
			return invalid(f.name, value, err)
		}
		size += len(part)
		if size > MaxKeyBytes {
			return fault.InField(fault.InvalidEvent, f.name, "makes the key longer than the limit of %d bytes", MaxKeyBytes)
		}
		r.scratch = row.AppendPart(r.scratch, part)
	}
	return nil
}

const maxArenaBytes = 32 << 10

// keep copies b to memory that is not written again.
func (r *InputReader) keep(b []byte) []byte {
	if len(b) > cap(r.arena)-len(r.arena) {
		r.arena = make([]byte, 0, max(len(b), min(4*cap(r.arena), maxArenaBytes)))
	}
	r.meter.Values += int64(len(b))
	start := len(r.arena)
	r.arena = append(r.arena, b...)
	return r.arena[start:len(r.arena):len(r.arena)]
}

func (r *InputReader) notePut() {
	r.puts++
	if len(r.unseen) > 0 {
		r.unseen = slices.DeleteFunc(r.unseen, func(w watched) bool { return r.get(w.field) != nil })
	}
}

// warnings names the fields that the spec uses and that no put had, which is
// usually a spelling mistake, and the local times that had to be guessed at.
func (r *InputReader) warnings() (list []string) {
	for _, w := range r.unseen {
		if r.puts > 0 {
			list = append(list, fmt.Sprintf("none of the events has the field %s, so %s", fault.Quote(w.name), w.effect))
		}
	}
	return append(list, r.unclear.warnings(r.times.Zone)...)
}
