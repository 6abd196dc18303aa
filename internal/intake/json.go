package intake

import (
	"bytes"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

// maxEnvelopeNesting leaves room for a schema around the deepest event.
const maxEnvelopeNesting = 200

// unwrapper gives the event in a valid JSON value, or nil if it holds none.
type unwrapper func(value []byte) ([]byte, *fault.Error)

// unwrapEach unwraps the elements of an array, or values that follow each other, and
// calls done after the last. They are numbered as plain events are.
func unwrapEach(text []byte, unwrap unwrapper, done func()) iter.Seq2[Record, error] {
	values := sequence(text)
	if bytes.HasPrefix(bytes.TrimLeft(text, whitespace), []byte("[")) {
		values = elements(text)
	}
	return func(yield func(Record, error) bool) {
		for r, err := range values {
			if err == nil && r.Err == nil {
				var event []byte
				event, r.Err = unwrap(r.Text)
				if r.Err == nil && event == nil {
					continue
				}
				if r.Err == nil {
					r.Text = event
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
	start, depth := dec.InputOffset(), dec.StackDepth()
	for {
		if _, err := dec.ReadToken(); err != nil {
			return nil, invalid("", "not valid JSON: %s", fault.Syntax(err))
		}
		if dec.StackDepth() > maxEnvelopeNesting {
			return nil, invalid("", "it is nested deeper than the limit of %d levels", maxEnvelopeNesting)
		}
		if dec.StackDepth() == depth {
			return bytes.TrimLeft(text[start:dec.InputOffset()], whitespace+","), nil
		}
	}
}

func elements(text []byte) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(text))
		_, _ = dec.ReadToken() // the bracket
		line := int32(1)
		for ; dec.PeekKind() != ']'; line++ {
			value, err := readValue(dec, text)
			if err != nil {
				err.Line = int(line)
				yield(Record{}, err)
				return
			}
			if !yield(Record{Line: line, Text: value}, nil) {
				return
			}
		}
		if _, err := dec.ReadToken(); err != nil || len(bytes.Trim(text[dec.InputOffset():], whitespace)) > 0 {
			yield(Record{}, &fault.Error{Code: fault.InvalidEvent, Line: int(line),
				Detail: "more text follows the array: send one array, or one event on each line"})
		}
	}
}

func sequence(text []byte) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		var dec jsontext.Decoder
		var r Record
		for line := int32(1); ; line, text = line+int32(bytes.Count(r.Text, newline)), text[len(r.Text):] {
			rest := bytes.TrimLeft(text, whitespace)
			line += int32(bytes.Count(text[:len(text)-len(rest)], newline))
			if len(rest) == 0 {
				return
			}
			text, r.Line = rest, max(r.Line+1, line)
			dec.Reset(bytes.NewBuffer(text))
			r.Text, r.Err = readValue(&dec, text)
			if r.Err != nil {
				// The rest of the line, or all the lines of an indented object.
				r.Text, _, _ = bytes.Cut(text, newline)
				if string(bytes.TrimRight(r.Text, whitespace)) == "{" {
					r.Text, _, _ = bytes.Cut(text, []byte("\n{"))
				}
			}
			if !yield(r, nil) {
				return
			}
		}
	}
}

// object is the members of a JSON object, in their order.
type object []member

type member struct {
	name  string
	value []byte
}

// objectOf takes valid JSON or nothing, and reports whether it is an object.
func objectOf(valid []byte) (o object, ok bool) {
	if len(valid) == 0 || valid[0] != '{' {
		return nil, false
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(valid), jsontext.AllowDuplicateNames(true))
	for _, _ = dec.ReadToken(); dec.PeekKind() == '"'; {
		token, _ := dec.ReadToken()
		name := token.String()
		value, _ := dec.ReadValue()
		end := int(dec.InputOffset())
		o = append(o, member{name, valid[end-len(value) : end : end]})
	}
	return o, true
}

// get returns nil for a member that is missing or null.
func (o object) get(name string) []byte {
	for _, m := range o {
		if m.name == name && m.value[0] != 'n' {
			return m.value
		}
	}
	return nil
}

func (o object) has(name string) bool {
	return slices.ContainsFunc(o, func(m member) bool { return m.name == name })
}

// text returns "" for a member that is not a string.
func (o object) text(name string) string { return textOf(o.get(name)) }

func textOf(value []byte) (text string) {
	if len(value) > 0 && value[0] == '"' {
		_ = json.Unmarshal(value, &text) // it is valid
	}
	return text
}

func (o object) without(name string) object {
	return slices.DeleteFunc(o, func(m member) bool { return m.name == name })
}

func (o object) with(name string, value []byte) object {
	return append(o.without(name), member{name, value})
}

func (o object) json() []byte {
	text := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(row.AppendText(text, m.name), ':'), m.value...)
	}
	return append(text, '}')
}

func quoted(format string, args ...any) []byte {
	return row.AppendText(nil, fmt.Sprintf(format, args...))
}
