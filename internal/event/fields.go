package event

import (
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// fieldReader gives the values of the fields of one event at a time, which is the current event. It
// scans the event's object, and evaluates the input's expressions on it.
type fieldReader struct {
	*inputSchema
	// meter is shared by the readers of one request.
	meter *meter
	// flat reads most objects, and scan reads those that flat declines.
	scan scanner
	flat flatScanner
	// wasFlat is whether flat read the current object.
	wasFlat bool
	// found has the values of the current object's properties, in the order of inputSchema.names.
	found [][]byte
	// mapped has the current event's mapped fields. Each is nil until it has been computed.
	mapped [][]byte
	// memos is nil, or has an element for each of the schema's expressions.
	memos []memo
	// raw is the current event's text.
	raw []byte
	// retracting is whether the current event is a retraction.
	retracting bool
}

func newFieldReader(s *inputSchema, m *meter) *fieldReader {
	return &fieldReader{inputSchema: s, meter: m, found: make([][]byte, len(s.names)), mapped: make([][]byte, len(s.maps))}
}

// readObject reads the JSON value at the start of text. If that is an object, it also fills
// r.found.
func (r *fieldReader) readObject(text []byte) ([]byte, error) {
	size := r.flat.scan(text, r.names, r.found)
	r.wasFlat = size > 0
	if r.wasFlat {
		return text[:size], nil
	}
	r.scan.reset(text)
	return r.scan.object(r.names, r.found)
}

// valueOf returns the JSON text of a field of the current event, or nil.
func (r *fieldReader) valueOf(f *field) []byte {
	if f.directSlot > 0 {
		return r.found[f.directSlot-1]
	}
	return r.search(f.routes)
}

// plainText is a shortcut for KeyText. It returns the text of a field if that is a string of a flat
// object, which has no escapes and no control characters. Otherwise it returns nil.
func (r *fieldReader) plainText(f *field) []byte {
	if !r.wasFlat || f.directSlot == 0 {
		return nil
	}
	if value := r.found[f.directSlot-1]; len(value) >= 2 && value[0] == '"' {
		return value[1 : len(value)-1]
	}
	return nil
}

// search returns the value at the first route that leads to one, or nil.
func (r *fieldReader) search(routes []route) []byte {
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
func (r *fieldReader) follow(route route) []byte {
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

// fieldsOf returns the function by which an expression reads the current event's fields.
func (r *fieldReader) fieldsOf(e *expression) expr.Fields {
	return func(i int) []byte { return r.valueOf(&e.fields[i]) }
}

// satisfies reports whether the current event satisfies a condition.
func (r *fieldReader) satisfies(e *expression) (bool, *fault.Error) {
	if r.memos == nil {
		r.memos = make([]memo, r.expressions)
	}
	memo := &r.memos[e.index]
	if len(e.fields) != 1 || !memo.isWorthAsking() {
		return r.test(e)
	}
	value := r.valueOf(&e.fields[0])
	holds, found := memo.find(value)
	if found {
		return holds, nil
	}
	holds, err := r.test(e)
	if err == nil {
		memo.add(value, holds)
	}
	return holds, err
}

// test evaluates a condition on the current event.
func (r *fieldReader) test(e *expression) (bool, *fault.Error) {
	if err := r.meter.check(); err != nil {
		return false, e.failed(err)
	}
	ok, err := e.program.HoldsWith(&expr.Meter{Limits: r.limits}, r.fieldsOf(e))
	if err != nil {
		return false, e.failed(err)
	}
	return ok, nil
}

// evaluate computes one mapped field of the current event into r.mapped, unless it is already
// there.
func (r *fieldReader) evaluate(mapping int) *fault.Error {
	if r.mapped[mapping] != nil {
		return nil
	}
	e := &r.maps[mapping]
	if err := r.meter.check(); err != nil {
		return e.failed(err)
	}
	value, err := e.program.EvalWith(&expr.Meter{Limits: r.limits}, r.fieldsOf(e))
	if err == nil {
		r.mapped[mapping], err = expr.AppendJSON(nil, value)
	}
	if err != nil {
		return e.failed(err)
	}
	return nil
}

func (r *fieldReader) filter(l *Line) *fault.Error {
	if r.where == nil {
		return nil
	}
	passes, err := r.satisfies(r.where)
	if err == nil && !passes {
		l.Op = Filtered
	}
	return err
}

func (r *fieldReader) mapAll() *fault.Error {
	for mapping := range r.maps {
		if err := r.evaluate(mapping); err != nil {
			return err
		}
	}
	return nil
}

// filterAndMap runs the where and the map on a put. It marks the line as Filtered if the where
// leaves it out.
func (r *fieldReader) filterAndMap(l *Line) *fault.Error {
	if err := r.filter(l); err != nil || l.Op == Filtered {
		return err
	}
	return r.mapAll()
}

// listItems returns the JSON of the current event's items. An input without each has one, which is nil.
func (r *fieldReader) listItems() ([][]byte, *fault.Error) {
	if r.each == nil {
		return [][]byte{nil}, nil
	}
	if err := r.meter.check(); err != nil {
		return nil, r.each.failed(err)
	}
	value, err := r.each.program.EvalWith(&expr.Meter{Limits: r.limits}, r.fieldsOf(r.each))
	list, isList := value.(expr.List)
	switch {
	case err != nil:
		return nil, r.each.failed(err)
	case !isList && value != nil && value != "":
		return nil, fault.InField(fault.InvalidEvent, r.each.setting, "%s gives no list for this event: fromJSON or split makes one of a text",
			fault.Quote(r.each.program.Source))
	case len(list) > MaxItems:
		return nil, fault.InField(fault.InvalidEvent, r.each.setting, "gives %d items, and the limit is %d", len(list), MaxItems)
	}
	items := make([][]byte, len(list))
	size := 0
	for i := 0; i < len(list) && size <= maxOperandBytes; i++ {
		items[i], err = expr.AppendJSON(nil, list[i])
		if err != nil {
			return nil, r.each.failed(err)
		}
		size += len(items[i])
	}
	if size > maxOperandBytes {
		return nil, errOperandsTooLarge()
	}
	return items, nil
}

// useItem makes an item, which may be nil, that of the current event.
func (r *fieldReader) useItem(item []byte) {
	if r.each != nil {
		r.found[r.itemSlot] = item
		r.wasFlat = false
		clear(r.mapped)
	}
}

// appendWhole appends the current event with its mapped fields, as JSON in normal form.
func (r *fieldReader) appendWhole(dst []byte) []byte {
	fields := fieldsOf(r.raw)
	delete(fields, "_op")
	if r.input != nil && r.input.From != "" {
		delete(fields, spec.RowID)
	}
	for i, name := range r.mapNames {
		fields[name] = r.mapped[i]
	}
	if r.each != nil {
		fields[spec.ItemField] = r.found[r.itemSlot]
	}
	if r.label != nil {
		fields[inputField] = r.label
	}
	return appendNormalFields(dst, fields)
}

// failed returns the error for an event on which the expression cannot be evaluated.
func (e *expression) failed(err error) *fault.Error {
	return fault.InField(fault.InvalidEvent, e.setting, "%s fails on this event: %v", fault.Quote(e.program.Source), err)
}
