// Package envelope reads events that arrive wrapped in JSON of another shape. It has what the
// CloudEvents and Debezium formats share: splitting a body into values, and editing an object.
package envelope

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

const whitespace = " \t\r\n"

var newline = []byte("\n")

// maxEnvelopeNesting leaves room for a schema around the deepest event.
const maxEnvelopeNesting = 200

// Unwrapper returns the event in a valid JSON value, or nil if the value has none and is to be
// skipped.
type Unwrapper func(value []byte) ([]byte, *fault.Error)

// UnwrapEach unwraps the elements of an array, or values that follow each other. The records are
// numbered as plain events are. It calls done once the last has been yielded.
func UnwrapEach(text []byte, unwrap Unwrapper, done func()) iter.Seq2[event.Record, error] {
	values := sequence(text)
	if bytes.HasPrefix(bytes.TrimLeft(text, whitespace), []byte("[")) {
		values = elements(text)
	}
	return func(yield func(event.Record, error) bool) {
		for r, err := range values {
			if err == nil && r.Err == nil {
				var unwrapped []byte
				unwrapped, r.Err = unwrap(r.Text)
				if r.Err == nil && unwrapped == nil {
					continue
				}
				if r.Err == nil {
					r.Text = unwrapped
				}
			}
			if !yield(r, err) {
				return
			}
		}
		done()
	}
}

// readValue returns the decoder's next value, as a slice of the text that it reads.
func readValue(dec *jsontext.Decoder, text []byte) ([]byte, *fault.Error) {
	start := dec.InputOffset()
	depth := dec.StackDepth()
	for {
		if _, err := dec.ReadToken(); err != nil {
			return nil, fault.BadEvent("", "not valid JSON: %s", fault.Syntax(err))
		}
		if dec.StackDepth() > maxEnvelopeNesting {
			return nil, fault.BadEvent("", "it is nested deeper than the limit of %d levels", maxEnvelopeNesting)
		}
		if dec.StackDepth() == depth {
			return bytes.TrimLeft(text[start:dec.InputOffset()], whitespace+","), nil
		}
	}
}

// elements yields the elements of a JSON array. A malformed array ends with an error.
func elements(text []byte) iter.Seq2[event.Record, error] {
	return func(yield func(event.Record, error) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(text))
		_, _ = dec.ReadToken() // This is the opening bracket.
		line := int32(1)
		for ; dec.PeekKind() != ']'; line++ {
			value, err := readValue(dec, text)
			if err != nil {
				err.Line = int(line)
				yield(event.Record{}, err)
				return
			}
			if !yield(event.Record{Line: line, Text: value}, nil) {
				return
			}
		}
		if _, err := dec.ReadToken(); err != nil || len(bytes.Trim(text[dec.InputOffset():], whitespace)) > 0 {
			yield(event.Record{}, &fault.Error{Code: fault.InvalidEvent, Line: int(line),
				Detail: "more text follows the array: send one array, or one event on each line"})
		}
	}
}

// sequence yields JSON values that follow each other. A malformed one becomes a record with an
// error, and reading goes on after it.
func sequence(text []byte) iter.Seq2[event.Record, error] {
	return func(yield func(event.Record, error) bool) {
		var dec jsontext.Decoder
		var r event.Record
		line := int32(1)
		for {
			rest := bytes.TrimLeft(text, whitespace)
			line += int32(bytes.Count(text[:len(text)-len(rest)], newline))
			if len(rest) == 0 {
				return
			}
			text = rest
			r.Line = max(r.Line+1, line)
			dec.Reset(bytes.NewBuffer(text))
			r.Text, r.Err = readValue(&dec, text)
			if r.Err != nil {
				// The record takes the rest of the line, or all the lines of an indented object.
				r.Text, _, _ = bytes.Cut(text, newline)
				if string(bytes.TrimRight(r.Text, whitespace)) == "{" {
					r.Text, _, _ = bytes.Cut(text, []byte("\n{"))
				}
			}
			if !yield(r, nil) {
				return
			}
			line += int32(bytes.Count(r.Text, newline))
			text = text[len(r.Text):]
		}
	}
}

// Object is the properties of a JSON object, in their order.
type Object []Property

// Property is one name of an object, with its value as JSON.
type Property struct {
	Name  string
	Value []byte
}

// ObjectOf splits a JSON object into its properties. Its argument must be valid JSON or empty. ok
// is false if that is not an object.
func ObjectOf(valid []byte) (o Object, ok bool) {
	if len(valid) == 0 || valid[0] != '{' {
		return nil, false
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(valid), jsontext.AllowDuplicateNames(true))
	_, _ = dec.ReadToken() // This is the opening brace.
	for dec.PeekKind() == '"' {
		token, _ := dec.ReadToken()
		name := token.String()
		value, _ := dec.ReadValue()
		end := int(dec.InputOffset())
		o = append(o, Property{name, valid[end-len(value) : end : end]})
	}
	return o, true
}

// Get returns a property's value, or nil if it is missing or null.
func (o Object) Get(name string) []byte {
	for _, m := range o {
		if m.Name == name && m.Value[0] != 'n' {
			return m.Value
		}
	}
	return nil
}

// Has reports whether the object has a property, even one that is null.
func (o Object) Has(name string) bool {
	return slices.ContainsFunc(o, func(m Property) bool { return m.Name == name })
}

// Text returns the text of a property, or "" if it is not a string.
func (o Object) Text(name string) string { return TextOf(o.Get(name)) }

// TextOf returns the text of a valid JSON value, or "" if it is not a string.
func TextOf(value []byte) (text string) {
	if len(value) > 0 && value[0] == '"' {
		_ = json.Unmarshal(value, &text) // The value is a valid string.
	}
	return text
}

// Without removes a property. It reuses the object's memory.
func (o Object) Without(name string) Object {
	return slices.DeleteFunc(o, func(m Property) bool { return m.Name == name })
}

// With puts a property at the end, in place of any that has its name. It reuses the object's
// memory.
func (o Object) With(name string, value []byte) Object {
	return append(o.Without(name), Property{name, value})
}

// JSON returns the object as text.
func (o Object) JSON() []byte {
	text := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = row.AppendText(text, m.Name)
		text = append(text, ':')
		text = append(text, m.Value...)
	}
	return append(text, '}')
}

// Quoted formats a text, and returns it as a JSON string.
func Quoted(format string, args ...any) []byte {
	return row.AppendText(nil, fmt.Sprintf(format, args...))
}
