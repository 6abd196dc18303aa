package event

import (
	"bytes"
	"errors"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/num"
)

var errNesting = fmt.Errorf("it is nested deeper than the limit of %d levels", MaxNesting)

// scanner checks JSON text and returns its values as slices of that text.
type scanner struct {
	dec    jsontext.Decoder
	buffer bytes.Buffer
	text   []byte
	// eventDepth is the nesting depth at which events stand: 1 in an array, and otherwise 0.
	eventDepth int
}

// reset starts the scanner on another text.
func (s *scanner) reset(text []byte) {
	s.text = text
	s.buffer = *bytes.NewBuffer(text)
	s.eventDepth = 0
	s.dec.Reset(&s.buffer)
}

func (s *scanner) offset() int { return int(s.dec.InputOffset()) }

// value reads the whole of the next value, and checks its nesting.
func (s *scanner) value() ([]byte, error) {
	if kind := s.dec.PeekKind(); kind != '{' && kind != '[' {
		return s.dec.ReadValue()
	}
	start := -1
	depth := s.dec.StackDepth()
	for start < 0 || s.dec.StackDepth() > depth {
		if _, err := s.dec.ReadToken(); err != nil {
			return nil, err
		}
		if s.dec.StackDepth()-s.eventDepth > MaxNesting {
			return nil, errNesting
		}
		if start < 0 {
			start = s.offset() - 1
		}
	}
	return s.text[start:s.offset()], nil
}

// object reads the next value. If that is an object, found[i] becomes the value of its property
// names[i], or nil if it has none.
func (s *scanner) object(names []string, found [][]byte) ([]byte, error) {
	clear(found)
	if s.dec.PeekKind() != '{' {
		return s.value()
	}
	if _, err := s.dec.ReadToken(); err != nil {
		return nil, err
	}
	start := s.offset() - 1
	for s.dec.PeekKind() != '}' {
		name, err := s.dec.ReadValue()
		if err != nil {
			return nil, err
		}
		value, err := s.value()
		if err != nil {
			return nil, err
		}
		name = unquote(name)
		for i, wanted := range names {
			if string(name) == wanted {
				found[i] = value
				break
			}
		}
	}
	_, err := s.dec.ReadToken()
	return s.text[start:s.offset()], err
}

// entries yields the names and values of a valid JSON object. For an array it yields the values,
// with nil names.
func entries(valid []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(valid), jsontext.AllowDuplicateNames(true))
		_, _ = dec.ReadToken()
		for {
			if kind := dec.PeekKind(); kind == '}' || kind == ']' || kind == 0 {
				return
			}
			var name []byte
			if valid[0] == '{' {
				quoted, _ := dec.ReadValue()
				name = unquote(quoted)
			}
			value, _ := dec.ReadValue()
			if !yield(name, value) {
				return
			}
		}
	}
}

// splits yields each way to read a dotted name as a property and a name inside that property, the
// longest property first. For "a.b" it yields ("a.b", "") and then ("a", "b").
func splits(name string) iter.Seq2[string, string] {
	return func(yield func(outer, inside string) bool) {
		if !yield(name, "") {
			return
		}
		for i := len(name) - 2; i > 0; i-- {
			if name[i] == '.' && !yield(name[:i], name[i+1:]) {
				return
			}
		}
	}
}

// descend returns the field of a valid JSON value that a dotted name reaches, or
// nil. The empty name reaches the value itself.
func descend(value []byte, name string) []byte {
	if name == "" || value == nil {
		return value
	}
	if value[0] != '{' {
		return nil
	}
	for outer, inside := range splits(name) {
		for key, inner := range entries(value) {
			if string(key) != outer {
				continue
			}
			if found := descend(inner, inside); found != nil {
				return found
			}
		}
	}
	return nil
}

// unquote returns the text of a valid JSON string.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}

// isBlank reports whether a field's JSON value is missing, null or the empty string.
func isBlank(value []byte) bool {
	return value == nil || value[0] == 'n' || len(value) == 2 && value[0] == '"'
}

// isAbsent reports whether a field's JSON value is missing or null.
func isAbsent(value []byte) bool { return value == nil || value[0] == 'n' }

// isNumber reports whether a valid JSON value is a number.
func isNumber(value []byte) bool { return value[0] == '-' || value[0]-'0' <= 9 }

// literal returns a string's text, and any other value as written.
func literal(value []byte) []byte {
	if value[0] == '"' {
		return unquote(value)
	}
	return value
}

var errNotScalar = errors.New("must be a text, a number or a boolean")

// KeyText returns the text by which IDs and keys compare a JSON value. Equal numbers have the same
// text, however they were written. It refuses an object or an array.
func KeyText(value []byte) ([]byte, error) {
	switch {
	case isBlank(value):
		return nil, nil
	case value[0] == '{' || value[0] == '[':
		return nil, errNotScalar
	case !isNumber(value):
		return literal(value), nil
	case len(value) <= num.MaxDigits && value[0] != '-' && !bytes.ContainsAny(value, ".eE"):
		return value, nil
	}
	d, err := num.Parse(value)
	return d.Append(nil), err
}
