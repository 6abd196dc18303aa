package event

import (
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// failed returns the error for an event on which the expression cannot be evaluated.
func (e *expression) failed(err error) *fault.Error {
	return fault.InField(fault.InvalidEvent, e.setting, "%s fails on this event: %v", fault.Quote(e.program.Source), err)
}

// fieldsOf returns the function by which an expression reads the current event's fields.
func (r *InputReader) fieldsOf(e *expression) expr.Fields {
	return func(i int) []byte { return r.valueOf(&e.fields[i]) }
}

// satisfies reports whether the current event satisfies a condition.
func (r *InputReader) satisfies(e *expression) (bool, *fault.Error) {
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
func (r *InputReader) test(e *expression) (bool, *fault.Error) {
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
func (r *InputReader) evaluate(mapping int) *fault.Error {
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

// filterAndMap runs the where and the map on a put. It marks the line as Filtered if the where
// leaves it out.
func (r *InputReader) filterAndMap(l *Line) *fault.Error {
	if err := r.filter(l); err != nil || l.Op == Filtered {
		return err
	}
	return r.mapAll()
}

func (r *InputReader) filter(l *Line) *fault.Error {
	if r.where == nil {
		return nil
	}
	passes, err := r.satisfies(r.where)
	if err == nil && !passes {
		l.Op = Filtered
	}
	return err
}

func (r *InputReader) mapAll() *fault.Error {
	for mapping := range r.maps {
		if err := r.evaluate(mapping); err != nil {
			return err
		}
	}
	return nil
}

// appendWhole appends the current event with its mapped fields, as JSON in normal form.
func (r *InputReader) appendWhole(dst []byte) []byte {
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
