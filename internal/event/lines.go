package event

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// lineReader makes lines of the events of one input. It decides what kind of change each is, and
// gives it its ID and its time.
type lineReader struct {
	*inputSchema
	fields *fieldReader
	member *memberReader
	// arena is the block in which the IDs, keys and operands of the next lines are kept.
	arena []byte
	// isRereading is whether the current line is a stored one, which is given no time that it lacks.
	isRereading bool
	notes       notes
}

func newLineReader(s *inputSchema, m *meter) *lineReader {
	fields := newFieldReader(s, m)
	return &lineReader{inputSchema: s, fields: fields, member: newMemberReader(fields), notes: notes{unseen: slices.Clone(s.watched)}}
}

// reread reads a line from its stored text.
func (r *lineReader) reread(form Form, number int32, raw []byte) Line {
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
	if _, err := r.fields.readObject(l.Raw); err != nil || form == Malformed {
		l.fail(fault.New(fault.InvalidEvent, "it was malformed as it was sent"))
	} else {
		r.isRereading = true
		r.interpret(&l)
		r.isRereading = false
	}
	return l
}

// interpret fills in a line from the object that was just scanned. It makes the line Invalid if the
// object is not a valid change.
func (r *lineReader) interpret(l *Line) {
	if len(r.fields.mapped) > 0 {
		clear(r.fields.mapped)
	}
	l.Input = r.number
	l.schema = r.inputSchema
	r.member.capture = l.capture
	err := r.readOp(l)
	r.fields.raw = l.Raw
	r.fields.retracting = l.Op == Retract
	if err == nil && l.Op == Put {
		r.notes.put(r.fields)
		if r.hasItems {
			if err := r.interpretItems(l); err != nil {
				l.fail(err)
			}
			return
		}
		err = r.fields.filterAndMap(l)
	}
	switch {
	case l.Op == Filtered:
		r.readFiltered(l)
	case err == nil:
		err = r.readID(l)
		if err == nil && l.Op == Put {
			err = r.readPut(l)
		} else if err == nil {
			err = r.readRank(l, r.fields.valueOf(&r.revision))
		}
	case l.Raw[0] == '{':
		_ = r.readID(l) // The error can then name the event, if it has an ID.
	}
	if err != nil {
		l.fail(err)
	}
}

// interpretItems is interpret for a put of a job that has each. An event without items counts as filtered.
func (r *lineReader) interpretItems(l *Line) *fault.Error {
	r.fields.useItem(nil)
	var items [][]byte
	err := r.fields.filter(l)
	if err == nil && l.Op == Put {
		items, err = r.fields.listItems()
	}
	if err == nil && len(items) == 0 {
		l.Op = Filtered
		r.readFiltered(l)
		return nil
	}
	if idErr := r.readID(l); err != nil || idErr != nil {
		return cmp.Or(err, idErr)
	}
	l.Time = instant.Never
	var packed []byte
	for i, text := range items {
		item, err := r.readItem(text)
		if err != nil {
			inItem := *err
			inItem.Detail += fmt.Sprintf(" (item %d of the list, from 0)", i)
			return &inItem
		}
		if i == 0 {
			packed = r.appendRankOf(packed, item.Operands)
		}
		if item.Time < l.Time || item.Time == l.Time && item.Nanos < l.Nanos {
			l.Time, l.Nanos, l.Key = item.Time, item.Nanos, item.Key
		}
		l.LacksTime = item.LacksTime
		packed = appendItem(packed, &item)
		if len(packed) > maxOperandBytes {
			return errOperandsTooLarge()
		}
	}
	l.Operands = packed
	return nil
}

func (r *lineReader) readItem(text []byte) (item Line, _ *fault.Error) {
	r.fields.useItem(text)
	r.notes.item(r.fields)
	if err := r.fields.mapAll(); err != nil {
		return item, err
	}
	err := r.readPut(&item)
	return item, err
}

// readRank sets the operands of a line that is not a put to its rank, if it has one.
func (r *lineReader) readRank(l *Line, revision []byte) *fault.Error {
	r.member.capture = l.capture
	payload, err := r.member.appendRank(nil, revision, false)
	if len(payload) > 0 {
		l.Operands = appendOperand(nil, payload)
	}
	return err
}

// readFiltered reads the time, the ID and the rank of an event that the where has left out. Such an
// event is never invalid: what cannot be read is omitted, and without an ID it retracts nothing.
func (r *lineReader) readFiltered(l *Line) {
	l.Time = instant.None
	if value := r.fields.valueOf(&r.time); !isBlank(value) {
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
	_ = r.readRank(l, r.fields.valueOf(&r.revision))
	if r.revision.name != "" && l.Operands == nil {
		// Without a rank, nothing says that the line is newer than the stored event.
		l.ID = nil
	}
}

// readOp checks that a line is an object of an allowed size, and sets its Op from "_op".
func (r *lineReader) readOp(l *Line) *fault.Error {
	if l.Raw[0] != '{' {
		return fault.New(fault.InvalidEvent, "an event must be a JSON object, and this is %s", fault.Quote(l.Raw))
	}
	if len(l.Raw) > MaxBytes {
		return fault.New(fault.InvalidEvent, "the event has %d bytes, and the limit is 1 MiB", len(l.Raw))
	}
	switch op := r.fields.valueOf(&r.op); {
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
func (r *lineReader) readID(l *Line) *fault.Error {
	if l.Op == Put && (r.idMode == spec.IDAssigned || r.idMode == spec.IDOptional && isAbsent(r.fields.valueOf(&r.id[0]))) {
		return nil
	}
	if r.idMode != spec.IDList {
		if id := r.fields.plainText(&r.id[0]); len(id) > 0 && len(id) <= MaxIDBytes {
			r.setID(l, id)
			return nil
		}
		id, err := idText(r.id[0].name, r.fields.valueOf(&r.id[0]))
		r.setID(l, id)
		return err
	}
	var list [8][]byte
	values := list[:0]
	for i := range r.id {
		values = append(values, r.fields.valueOf(&r.id[i]))
	}
	id, err := r.composeID(values)
	r.setID(l, id)
	return err
}

// composeID makes an ID of several fields: the JSON array of the texts of their values.
func (r *lineReader) composeID(values [][]byte) ([]byte, *fault.Error) {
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

// readTime reads an event's time from a field's value.
func (r *lineReader) readTime(value []byte) (instant.Reading, error) {
	t, err := r.times.Read(literal(value))
	// A chained input takes its time from a row's end, which is the first instant after the row.
	if r.input.From != "" {
		t.Time--
	}
	return t, err
}

// setID marks a line as this input's, and sets its ID with the input's prefix. id may be nil.
func (r *lineReader) setID(l *Line, id []byte) {
	l.ID = id
	l.Input = r.number
	l.schema = r.inputSchema
	if id != nil && r.prefix != "" {
		r.member.scratch = append(r.member.scratch[:0], r.prefix...)
		r.member.scratch = append(r.member.scratch, id...)
		l.ID = r.copyToArena(r.member.scratch)
	}
}

// defaultsTime reports whether the current event is to get the time of its commit if it has none.
func (r *lineReader) defaultsTime() bool { return r.input.TimesArrivals && !r.isRereading }

// readPut sets the time, the key and the operands of a put from the current event.
func (r *lineReader) readPut(l *Line) *fault.Error {
	value := r.fields.valueOf(&r.time)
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
	r.member.at = t
	l.Time = t.Time
	l.Nanos = t.Nanos
	if t.Occurs != instant.Once {
		r.notes.ambiguous.note(t.Occurs, literal(value))
	}
	r.member.scratch = r.member.scratch[:0]
	if err := r.member.appendKey(); err != nil {
		return err
	}
	keyLen := len(r.member.scratch)
	if err := r.member.appendOperands(); err != nil {
		return err
	}
	kept := r.copyToArena(r.member.scratch)
	l.Key = kept[:keyLen]
	l.Operands = kept[keyLen:]
	return nil
}

// maxArenaBytes is the size up to which the arena's blocks grow.
const maxArenaBytes = 32 << 10

// copyToArena copies b to memory that is never written again.
func (r *lineReader) copyToArena(b []byte) []byte {
	if len(b) > cap(r.arena)-len(r.arena) {
		r.arena = make([]byte, 0, max(len(b), min(4*cap(r.arena), maxArenaBytes)))
	}
	r.fields.meter.Values += int64(len(b))
	start := len(r.arena)
	r.arena = append(r.arena, b...)
	return r.arena[start:len(r.arena):len(r.arena)]
}

// readPutChange reads the event of a transaction's put into a line.
func (r *lineReader) readPutChange(l *Line, event []byte) *fault.Error {
	var err error
	l.Raw, err = r.fields.readObject(event)
	if err != nil {
		return malformed(err)
	}
	r.interpret(l)
	if l.Op == Retract {
		return invalidValue("_op", r.fields.valueOf(&r.op), errors.New("contradicts the change's op"))
	}
	return l.Err
}

// readRetraction makes a line of the form ByID, from the JSON values of an ID and of a revision,
// which may be blank.
func (r *lineReader) readRetraction(l *Line, id, revision []byte) *fault.Error {
	id, err := r.retractedID(id)
	if err != nil {
		return err
	}
	r.setID(l, id)
	l.Op = Retract
	l.Form = ByID
	l.Raw = row.AppendText([]byte(`{"id":`), id)
	if !isBlank(revision) {
		if r.revision.name == "" {
			return badRequest("revision", "means nothing here, since the job has no "+r.input.Path("revision"))
		}
		l.Raw = append(l.Raw, `,"revision":`...)
		l.Raw = append(l.Raw, revision...)
	}
	l.Raw = append(l.Raw, '}')
	return r.readRank(l, revision)
}

// retractedID returns the ID that a retraction names. An ID of several fields may be given as the
// list of their values.
func (r *lineReader) retractedID(id []byte) ([]byte, *fault.Error) {
	list := jsontext.Value(literal(id))
	if r.idMode != spec.IDList || list.Kind() != '[' || !list.IsValid() {
		return idText("id", id)
	}
	var values [][]byte
	for _, value := range entries(bytes.TrimSpace(list)) {
		values = append(values, value)
	}
	if len(values) != len(r.id) {
		return nil, badRequest("id", "must list one value for each field of the job's input.id")
	}
	return r.composeID(values)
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
