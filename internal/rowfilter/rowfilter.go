// Package rowfilter selects a job's rows by an expression.
package rowfilter

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Filter is a condition whose names are bound to the parts of one job's rows. It is safe to share.
type Filter struct {
	where *expr.Program
	// fields has one element for each of where.Fields.
	fields []Field
}

// Field gives the JSON that a name stands for in a row, or nil.
type Field func(row.Row) []byte

// New binds a condition that was compiled with spec.RowVariables. It refuses a name that
// no row of the job can have.
func New(job *spec.Spec, where *expr.Program) (*Filter, error) {
	f := &Filter{where: where}
	for _, name := range where.Fields {
		bound, err := Bind(job, name, spec.RowVariables)
		if err != nil {
			return nil, err
		}
		f.fields = append(f.fields, bound)
	}
	return f, nil
}

// Bind returns the reader of a key's field or of a value. Its error lists those, after the caller's own names.
func Bind(job *spec.Spec, name string, ownNames []string) (Field, error) {
	if bound := bind(job, name); bound != nil {
		return bound, nil
	}
	names := slices.Concat(ownNames, job.KeyFields())
	for _, a := range job.Aggregates {
		names = append(names, a.Name)
	}
	return nil, fmt.Errorf("reads %s, which no row has: a row has %s", fault.Quote(name), fault.QuoteList(names))
}

// bind returns the reader of a name, or nil if no row has that name. The forms key.N and
// values.NAME reach a part that another name hides.
func bind(job *spec.Spec, name string) Field {
	keyFields := job.KeyFields()
	if part := slices.Index(keyFields, name); part >= 0 {
		return keyPart(part)
	}
	for part := range keyFields {
		if name == "key."+strconv.Itoa(part) {
			return keyPart(part)
		}
	}
	if inner, qualified := strings.CutPrefix(name, "values."); qualified && hasValue(job, inner) {
		return value(inner)
	}
	if hasValue(job, name) {
		return value(name)
	}
	return nil
}

// hasValue reports whether a row's values can have a dotted name.
func hasValue(job *spec.Spec, name string) bool {
	if job.Window.Type == spec.NoWindow {
		return true // The values are an event's fields.
	}
	return slices.ContainsFunc(job.Aggregates, func(a spec.Aggregate) bool {
		return name == a.Name || a.MayGiveObject && strings.HasPrefix(name, a.Name+".")
	})
}

func keyPart(part int) Field {
	return func(r row.Row) []byte { return row.AppendText(nil, r.Key.Parts()[part]) }
}

func value(name string) Field {
	return func(r row.Row) []byte { return lookUp(r.Values, name) }
}

// lookUp finds a dotted name in valid JSON. A property that has the whole name is preferred to one
// that the name leads into.
func lookUp(object jsontext.Value, name string) (found []byte) {
	if object.Kind() != '{' {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true))
	_, _ = dec.ReadToken()
	for dec.PeekKind() == '"' {
		token, _ := dec.ReadToken()
		outer := token.String()
		inner, _ := dec.ReadValue()
		if outer == name {
			return bytes.Clone(inner)
		}
		if rest, within := strings.CutPrefix(name, outer+"."); within && found == nil {
			found = lookUp(inner, rest)
		}
	}
	return found
}

// Matches reports whether a row satisfies the condition. If the condition fails, it returns false
// and the error.
func (f *Filter) Matches(r row.Row) (bool, error) {
	if r.Phase == row.Absent {
		return false, nil
	}
	fields := func(i int) []byte { return f.fields[i](r) }
	// The variables are in the order of spec.RowVariables.
	return f.where.Holds(fields, num.Int(r.Count), r.Phase.String(), expr.Time(r.Start), expr.Time(r.End))
}

// Failures describes the rows on which a condition failed.
type Failures struct {
	Rows int
	// First is the first such row, and Cause is its error.
	First row.Identity
	Cause error
}

// Changes turns a commit's changes into those of the table that has only the matching rows.
// An update that enters the filter becomes an insert, and one that leaves it a delete.
// The result has a commit's order: deletes first, and each group by identity.
func (f *Filter) Changes(changes []row.Change) (kept []row.Change, failures Failures) {
	var others []row.Change
	for _, c := range changes {
		// A failure on the image before was counted when that image was new.
		matched, _ := f.Matches(row.Row{Identity: c.Identity, Image: c.Before})
		matches, err := f.Matches(row.Row{Identity: c.Identity, Image: c.After})
		if err != nil {
			failures.Add(Failures{Rows: 1, First: c.Identity, Cause: err})
		}
		if !matched {
			c.Before = row.Image{}
		}
		switch {
		case matches:
			others = append(others, c)
		case matched:
			c.After = row.Image{}
			kept = append(kept, c)
		}
	}
	slices.SortFunc(kept, func(a, b row.Change) int { return a.Compare(b.Identity) })
	return append(kept, others...), failures
}

// Add counts the failures on some later rows too.
func (f *Failures) Add(later Failures) {
	if f.Rows == 0 {
		f.First = later.First
		f.Cause = later.Cause
	}
	f.Rows += later.Rows
}
