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

// InputReader reads the lines of one input. The lines point into the text that they were read from,
// so that text must not change.
type InputReader struct {
	*inputSchema
	// Lines is memory that ReadBatch may use for its lines.
	Lines []Line

	// meter is shared by the readers of one request.
	meter *meter
	// flat reads most objects, and scan reads those that flat declines.
	scan scanner
	flat flatScanner
	// wasFlat is whether flat read the current object.
	wasFlat bool
	// found has the values of the current object's properties, in the order of inputSchema.names.
	found [][]byte
	// arena is the block in which the IDs, keys and operands of the next lines are kept.
	arena []byte
	// scratch collects a line's key and operands, and payload collects one operand.
	scratch, payload []byte
	// mapped has the current event's mapped fields. Each is nil until it has been computed.
	mapped [][]byte
	// conditionResults has the current event's result for each of inputSchema.conditions.
	conditionResults []conditionResult
	// memos is nil, or has an element for each of the schema's expressions.
	memos []memo
	// raw is the current event's text.
	raw []byte
	// capture is that of the current line, or nil.
	capture *capture
	// retracting is whether the current line is a retraction.
	retracting bool
	// at is the time of the current event or pair.
	at instant.Reading
	// isRereading is whether the current line is a stored one, which is given no time that it lacks.
	isRereading bool

	// The other fields cover all the lines read so far. They serve the limits and the warnings.
	puts, invalidLines int
	hasReadItem        bool
	// unseen has the watched fields that no put has had yet.
	unseen    []watchedField
	ambiguous ambiguousTimes
}

func (s *inputSchema) newReader(m *meter) *InputReader {
	return &InputReader{
		inputSchema:      s,
		meter:            m,
		found:            make([][]byte, len(s.names)),
		mapped:           make([][]byte, len(s.maps)),
		conditionResults: make([]conditionResult, len(s.conditions)),
		unseen:           slices.Clone(s.watched),
	}
}

// reread reads a line from its stored text.
func (r *InputReader) reread(form Form, number int32, raw []byte) Line {
	l := Line{Number: number, Form: form, Raw: raw, Input: r.number}
	if form == ByID {
		l.Op = Retract
		r.setID(&l, literal(descend(raw, "id")))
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
		r.isRereading = true
		r.interpret(&l)
		r.isRereading = false
	}
	return l
}

// readObject reads the JSON value at the start of text. If that is an object, it also fills
// r.found.
func (r *InputReader) readObject(text []byte) ([]byte, error) {
	size := r.flat.scan(text, r.names, r.found)
	r.wasFlat = size > 0
	if r.wasFlat {
		return text[:size], nil
	}
	r.scan.reset(text)
	return r.scan.object(r.names, r.found)
}

// fail makes the line Invalid, and adds the line's number and ID to the error.
func (l *Line) fail(err *fault.Error) {
	err.Line = int(l.Number)
	err.ID = string(l.ID)
	l.Op = Invalid
	l.Err = err
}

// invalidValue returns the error for a field whose value cannot be used.
func invalidValue(field string, value []byte, why error) *fault.Error {
	return fault.InField(fault.InvalidEvent, field, "%s %v", fault.Quote(literal(value)), why)
}

// valueOf returns the JSON text of a field of the current event, or nil.
func (r *InputReader) valueOf(f *field) []byte {
	if f.directSlot > 0 {
		return r.found[f.directSlot-1]
	}
	return r.search(f.routes)
}

// plainText is a shortcut for KeyText. It returns the text of a field if that is a string of a flat
// object, which has no escapes and no control characters. Otherwise it returns nil.
func (r *InputReader) plainText(f *field) []byte {
	if !r.wasFlat || f.directSlot == 0 {
		return nil
	}
	if value := r.found[f.directSlot-1]; len(value) >= 2 && value[0] == '"' {
		return value[1 : len(value)-1]
	}
	return nil
}

// search returns the value at the first route that leads to one, or nil.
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

// follow returns the value of the top-level property at which a route starts, or nil.
func (r *InputReader) follow(route route) []byte {
	if route.fixed != nil {
		return route.fixed
	}
	if route.mapping < 0 {
		return r.found[route.slot]
	}
	// A retraction may lack the fields that a mapping reads, and give the mapped field itself
	// instead.
	if r.evaluate(route.mapping) != nil || r.retracting && isAbsent(r.mapped[route.mapping]) {
		return r.found[route.slot]
	}
	return r.mapped[route.mapping]
}

// interpret fills in a line from the object that was just scanned. It makes the line Invalid if the
// object is not a valid change.
func (r *InputReader) interpret(l *Line) {
	if len(r.mapped) > 0 {
		clear(r.mapped)
	}
	l.Input = r.number
	l.schema = r.inputSchema
	r.capture = l.capture
	err := r.readOp(l)
	r.raw = l.Raw
	r.retracting = l.Op == Retract
	if err == nil && l.Op == Put {
		r.notePut()
		if r.hasItems {
			if err := r.interpretItems(l); err != nil {
				l.fail(err)
			}
			return
		}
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
			err = r.readRank(l, r.valueOf(&r.revision))
		}
	case l.Raw[0] == '{':
		_ = r.readID(l) // The error can then name the event, if it has an ID.
	}
	if err != nil {
		l.fail(err)
	}
}

// readRank sets the operands of a line that is not a put to its rank, if it has one.
func (r *InputReader) readRank(l *Line, revision []byte) *fault.Error {
	r.capture = l.capture
	payload, err := r.appendRank(nil, revision, false)
	if len(payload) > 0 {
		l.Operands = appendOperand(nil, payload)
	}
	return err
}

// readFiltered reads the time, the ID and the rank of an event that the where has left out. Such an
// event is never invalid: what cannot be read is omitted, and without an ID it retracts nothing.
func (r *InputReader) readFiltered(l *Line) {
	l.Time = instant.None
	if value := r.valueOf(&r.time); !isBlank(value) {
		if t, err := r.readTime(value); err == nil {
			l.Time = t.Time
		}
	} else {
		l.LacksTime = r.defaultsTime()
	}
	if r.idMode == spec.IDAssigned || r.readID(l) != nil {
		l.ID = nil
		return
	}
	_ = r.readRank(l, r.valueOf(&r.revision))
	if r.revision.name != "" && l.Operands == nil {
		// Without a rank, nothing says that the line is newer than the stored event.
		l.ID = nil
	}
}

// readOp checks that a line is an object of an allowed size, and sets its Op from "_op".
func (r *InputReader) readOp(l *Line) *fault.Error {
	if l.Raw[0] != '{' {
		return fault.New(fault.InvalidEvent, "an event must be a JSON object, and this is %s", fault.Quote(l.Raw))
	}
	if len(l.Raw) > MaxBytes {
		return fault.New(fault.InvalidEvent, "the event has %d bytes, and the limit is 1 MiB", len(l.Raw))
	}
	switch op := r.valueOf(&r.op); {
	case isBlank(op) || string(literal(op)) == "put":
		l.Op = Put
	case string(literal(op)) == "retract":
		l.Op = Retract
	default:
		return invalidValue("_op", op, errors.New(`is not "put" or "retract"`))
	}
	return nil
}

// readID sets a line's ID from the current object. It leaves the ID nil if the server is to assign
// one.
func (r *InputReader) readID(l *Line) *fault.Error {
	if l.Op == Put && (r.idMode == spec.IDAssigned || r.idMode == spec.IDOptional && isAbsent(r.valueOf(&r.id[0]))) {
		return nil
	}
	if r.idMode != spec.IDList {
		if id := r.plainText(&r.id[0]); len(id) > 0 && len(id) <= MaxIDBytes {
			r.setID(l, id)
			return nil
		}
		id, err := idText(r.id[0].name, r.valueOf(&r.id[0]))
		r.setID(l, id)
		return err
	}
	var list [8][]byte
	values := list[:0]
	for i := range r.id {
		values = append(values, r.valueOf(&r.id[i]))
	}
	id, err := r.composeID(values)
	r.setID(l, id)
	return err
}

// composeID makes an ID of several fields: the JSON array of the texts of their values.
func (r *InputReader) composeID(values [][]byte) ([]byte, *fault.Error) {
	var id []byte
	separator := byte('[')
	for i, value := range values {
		text, err := idText(r.id[i].name, value)
		if err != nil {
			return nil, err
		}
		id = append(id, separator)
		id = row.AppendText(id, text)
		separator = ','
	}
	id = append(id, ']')
	if err := checkIDSize(r.id[0].name, id); err != nil {
		return nil, err
	}
	return id, nil
}

// idText returns the text that a field's value contributes to an ID.
func idText(field string, value []byte) ([]byte, *fault.Error) {
	if isBlank(value) {
		return nil, fault.InField(fault.InvalidEvent, field, "is missing or empty, and the event's ID is read from it")
	}
	text, err := KeyText(value)
	if err != nil {
		return nil, invalidValue(field, value, err)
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

// readTime reads an event's time from a field's value.
func (r *InputReader) readTime(value []byte) (instant.Reading, error) {
	t, err := r.times.Read(literal(value))
	// A chained input takes its time from a row's end, which is the first instant after the row.
	if r.input.From != "" {
		t.Time--
	}
	return t, err
}

// setID marks a line as this input's, and sets its ID with the input's prefix. id may be nil.
func (r *InputReader) setID(l *Line, id []byte) {
	l.ID = id
	l.Input = r.number
	l.schema = r.inputSchema
	if id != nil && r.prefix != "" {
		r.scratch = append(r.scratch[:0], r.prefix...)
		r.scratch = append(r.scratch, id...)
		l.ID = r.copyToArena(r.scratch)
	}
}

// defaultsTime reports whether the current event is to get the time of its commit if it has none.
func (r *InputReader) defaultsTime() bool { return r.input.TimesArrivals && !r.isRereading }

// readPut sets the time, the key and the operands of a put from the current event.
func (r *InputReader) readPut(l *Line) *fault.Error {
	value := r.valueOf(&r.time)
	if isBlank(value) && r.defaultsTime() { // Any time will do for reading the rest.
		l.LacksTime = true
		value = instant.AppendJSON(nil, 0)
	}
	if isBlank(value) {
		return fault.InField(fault.InvalidEvent, r.time.name,
			"is missing or empty, and the event's time is read from it (the job's %s names the field)", r.input.Path("time"))
	}
	t, err := r.readTime(value)
	if err != nil {
		return invalidValue(r.time.name, value, err)
	}
	r.at = t
	l.Time = t.Time
	l.Nanos = t.Nanos
	if t.Occurs != instant.Once {
		r.ambiguous.note(t.Occurs, literal(value))
	}
	r.scratch = r.scratch[:0]
	if err := r.appendKey(); err != nil {
		return err
	}
	keyLen := len(r.scratch)
	if err := r.appendOperands(); err != nil {
		return err
	}
	kept := r.copyToArena(r.scratch)
	l.Key = kept[:keyLen]
	l.Operands = kept[keyLen:]
	return nil
}

// appendKey appends the current event's encoded key to r.scratch.
func (r *InputReader) appendKey() *fault.Error {
	size := 0
	for i := range r.key {
		f := &r.key[i]
		part := r.plainText(f)
		if part == nil {
			var err error
			part, err = KeyText(r.valueOf(f))
			if err != nil {
				return invalidValue(f.name, r.valueOf(f), err)
			}
		}
		size += len(part)
		if size > MaxKeyBytes {
			return fault.InField(fault.InvalidEvent, f.name, "makes the key longer than the limit of %d bytes", MaxKeyBytes)
		}
		r.scratch = row.AppendPart(r.scratch, part)
	}
	if r.byKey != nil {
		return r.byKey.CheckCalendar(r.byKey.CalendarOf(row.Key(r.scratch)))
	}
	return nil
}

// maxArenaBytes is the size up to which the arena's blocks grow.
const maxArenaBytes = 32 << 10

// copyToArena copies b to memory that is never written again.
func (r *InputReader) copyToArena(b []byte) []byte {
	if len(b) > cap(r.arena)-len(r.arena) {
		r.arena = make([]byte, 0, max(len(b), min(4*cap(r.arena), maxArenaBytes)))
	}
	r.meter.Values += int64(len(b))
	start := len(r.arena)
	r.arena = append(r.arena, b...)
	return r.arena[start:len(r.arena):len(r.arena)]
}

// notePut counts a put, and stops watching the fields that it has.
func (r *InputReader) notePut() {
	r.puts++
	r.noteFields()
}

func (r *InputReader) noteFields() {
	if len(r.unseen) > 0 {
		r.unseen = slices.DeleteFunc(r.unseen, func(w watchedField) bool { return r.valueOf(&w.field) != nil })
	}
}

// warnings names the fields that the spec uses and that no put had, which is
// usually a spelling mistake, and the local times that had to be guessed at.
func (r *InputReader) warnings() (list []string) {
	for _, w := range r.unseen {
		couldHaveIt := r.each == nil || r.hasReadItem || !spec.IsOfItem(w.name)
		if r.puts > 0 && couldHaveIt {
			list = append(list, fmt.Sprintf("none of the events has the field %s, so %s", fault.Quote(w.name), w.consequence))
		}
	}
	return append(list, r.ambiguous.warnings(r.times.Zone)...)
}
