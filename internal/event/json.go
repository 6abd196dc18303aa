package event

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/num"
)

var errNesting = fmt.Errorf("it is nested deeper than the limit of %d levels", MaxNesting)

// scanner checks JSON text and hands out its values as slices of that text.
type scanner struct {
	dec    jsontext.Decoder
	buffer bytes.Buffer
	text   []byte
	floor  int // the depth at which events stand
}

func (s *scanner) reset(text []byte) {
	s.text, s.buffer, s.floor = text, *bytes.NewBuffer(text), 0
	s.dec.Reset(&s.buffer)
}

func (s *scanner) offset() int { return int(s.dec.InputOffset()) }

// value reads the next value, whole.
func (s *scanner) value() ([]byte, error) {
	if kind := s.dec.PeekKind(); kind != '{' && kind != '[' {
		return s.dec.ReadValue()
	}
	start := -1
	for depth := s.dec.StackDepth(); start < 0 || s.dec.StackDepth() > depth; {
		if _, err := s.dec.ReadToken(); err != nil {
			return nil, err
		}
		if s.dec.StackDepth()-s.floor > MaxNesting {
			return nil, errNesting
		}
		if start < 0 {
			start = s.offset() - 1
		}
	}
	return s.text[start:s.offset()], nil
}

// object reads the next value. If that is an object, found[i] becomes its member
// names[i], or nil.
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

// members yields the names and values of a valid JSON object, or the values of
// an array, with nil names.
func members(valid []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(valid), jsontext.AllowDuplicateNames(true))
		_, _ = dec.ReadToken()
		for kind := dec.PeekKind(); kind != '}' && kind != ']' && kind != 0; kind = dec.PeekKind() {
			var name []byte
			if valid[0] == '{' {
				quoted, _ := dec.ReadValue()
				name = unquote(quoted)
			}
			if value, _ := dec.ReadValue(); !yield(name, value) {
				return
			}
		}
	}
}

// splits yields the ways to read a dotted name as a member and a name inside
// it, the longest member first.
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
		for member, inner := range members(value) {
			if string(member) != outer {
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

// blank reports whether a field is missing, null or empty.
func blank(value []byte) bool {
	return value == nil || value[0] == 'n' || len(value) == 2 && value[0] == '"'
}

func isNumber(value []byte) bool { return value[0] == '-' || value[0]-'0' <= 9 }

// literal returns a string's text, and any other value as written.
func literal(value []byte) []byte {
	if value[0] == '"' {
		return unquote(value)
	}
	return value
}

// KeyText returns the text by which IDs and keys compare a value.
func KeyText(value []byte) ([]byte, error) {
	switch {
	case blank(value):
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
