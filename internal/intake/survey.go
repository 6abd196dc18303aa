package intake

import (
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/intake/envelope"
	"github.com/errata-stream/errata/internal/intake/table"
)

// A survey looks at so many events, and reports so many fields.
const surveyedEvents, surveyedFields = 100, 500

// Kind is what all the values of a column look like.
type Kind string

// The kinds of column.
const (
	Text   Kind = "text"
	Number Kind = "number"
	Time   Kind = "time"
)

// Column is a column of a table, or a field of JSON events.
type Column struct {
	// Name is as a spec would have it.
	Name string
	Kind Kind
	// Example is the first value that is not empty.
	Example string
}

// Survey returns the columns at the start of a text for which there is no job yet. Package charset has decoded it.
func Survey(text []byte) ([]Column, error) {
	var s survey
	if StartsAsJSON(text) {
		return s.ofJSON(text)
	}
	names, rows, err := table.Survey(text)
	for i, name := range names {
		s.note(name, "")
		for _, cells := range rows {
			s.note(name, cells[i])
		}
	}
	return s.columns, err
}

type survey struct{ columns []Column }

func (s *survey) ofJSON(text []byte) ([]Column, error) {
	seen := 0
	cause := "it has no JSON object"
	for record, err := range envelope.UnwrapEach(text, func(value []byte) ([]byte, *fault.Error) { return value, nil }, func() {}) {
		if err != nil {
			cause = err.Error()
		}
		if err != nil || seen == surveyedEvents {
			break
		}
		if fields, isObject := objectIn(record.Text); isObject {
			s.noteFields("", fields)
			seen++
		}
	}
	if len(s.columns) == 0 {
		return nil, fault.New(fault.InvalidRequest, "no event was found at the start of the data: %s", cause)
	}
	return s.columns, nil
}

func (s *survey) noteFields(prefix string, fields envelope.Object) {
	for _, field := range fields {
		name := prefix + field.Name
		switch jsontext.Value(field.Value).Kind() {
		case '{':
			inner, _ := envelope.ObjectOf(field.Value)
			s.noteFields(name+".", inner)
		case '"':
			s.note(name, envelope.TextOf(field.Value))
		case 'n':
			s.note(name, "")
		default:
			s.note(name, string(field.Value))
		}
	}
}

// note takes one value of a column, which is "" for null.
func (s *survey) note(name, value string) {
	i := slices.IndexFunc(s.columns, func(c Column) bool { return c.Name == name })
	if i < 0 && len(s.columns) < surveyedFields {
		i = len(s.columns)
		s.columns = append(s.columns, Column{Name: name, Kind: Text})
	}
	if i < 0 || value == "" {
		return
	}
	if c := &s.columns[i]; c.Example == "" {
		c.Example = value
		c.Kind = kindOf(value)
	} else if c.Kind != kindOf(value) {
		c.Kind = Text
	}
}

var (
	numberShape = regexp.MustCompile(`^[-+]?(\d[\d., ]*|\.\d+)([eE][-+]?\d+)?$`)
	// dateShape is that of a date which needs a time_format, or could be taken for a number.
	dateShape = regexp.MustCompile(`^\d\d?[./-]\d\d?[./-]\d\d(\d\d)?\b`)
)

func kindOf(value string) Kind {
	_, err := instant.Parser{Unit: instant.Auto, Zone: time.UTC}.Parse([]byte(value))
	switch {
	case dateShape.MatchString(value):
		return Time
	case numberShape.MatchString(value):
		return Number
	case err == nil:
		return Time
	}
	return Text
}
