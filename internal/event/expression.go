package event

import (
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
)

func (e *expression) failed(err error) *fault.Error {
	return fault.InField(fault.InvalidEvent, e.setting, "%s fails on this event: %v", fault.Quote(e.program.Source), err)
}

func (r *Reader) fieldsOf(e *expression) expr.Fields {
	return func(i int) []byte { return r.get(e.fields[i]) }
}

func (r *Reader) holds(e *expression) (bool, *fault.Error) {
	holds, err := e.program.Holds(r.fieldsOf(e))
	if err != nil {
		return false, e.failed(err)
	}
	return holds, nil
}

// evaluate works out one mapped field of the current event, if that is not yet done.
func (r *Reader) evaluate(mapping int) *fault.Error {
	if r.mapped[mapping] != nil {
		return nil
	}
	e := &r.maps[mapping]
	value, err := e.program.Eval(r.fieldsOf(e))
	if err == nil {
		r.mapped[mapping], err = expr.AppendJSON(nil, value)
	}
	if err != nil {
		return e.failed(err)
	}
	return nil
}

// prepare runs the input's where and map on a put.
func (r *Reader) prepare(l *Line) *fault.Error {
	if r.where != nil {
		if holds, err := r.holds(r.where); err != nil {
			return err
		} else if !holds {
			l.Op = Filtered
			return nil
		}
	}
	for mapping := range r.maps {
		if err := r.evaluate(mapping); err != nil {
			return err
		}
	}
	return nil
}

// appendWhole appends the current event with its mapped fields.
func (r *Reader) appendWhole(dst []byte) []byte {
	fields := fieldsOf(r.raw)
	delete(fields, "_op")
	for i, name := range r.mapNames {
		fields[name] = r.mapped[i]
	}
	return appendNormalFields(dst, fields)
}
