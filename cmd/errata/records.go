package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/errata-stream/errata/internal/fault"
)

const (
	maxRecordBytes = 16 << 20
	whitespace     = " \t\r\n"
)

// record is an event, or text that should have been one, on a single line.
type record struct {
	text []byte
	line int // It is where the record starts in its file.
}

// arrayPlace is what may come next in a file of arrays.
type arrayPlace int

const (
	atStart arrayPlace = iota
	notInArrays
	betweenArrays
	afterBracket
	afterComma
	afterElement
)

// recordReader finds the bounds of events in NDJSON, concatenated or indented JSON, or
// arrays. It leaves it to the job to say whether each is valid.
type recordReader struct {
	scanner *bufio.Scanner
	source  failingReader
	place   arrayPlace
	line    int // It is the line of the next byte.
	start   int // It is the line on which the last record starts.
}

// failingReader remembers a failure, which a scanner would have its split function take for the end.
type failingReader struct {
	io.Reader
	err error
}

func (f *failingReader) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if err != io.EOF {
		f.err = err
	}
	return n, err
}

func newRecordReader(source io.Reader) *recordReader {
	r := &recordReader{source: failingReader{Reader: source}, line: 1}
	r.scanner = bufio.NewScanner(&r.source)
	r.scanner.Buffer(make([]byte, 64<<10), maxRecordBytes)
	r.scanner.Split(r.split)
	return r
}

// next returns io.EOF after the last record.
func (r *recordReader) next() (record, error) {
	if !r.scanner.Scan() {
		err := r.scanner.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			return record{}, r.refuse("no event ends within 16 MiB of here")
		}
		if err != nil {
			return record{}, err
		}
		return record{}, io.EOF
	}
	text := r.scanner.Bytes()
	if text[0] == '[' { // At the start of a batch, an array would pass for a list of events.
		return record{[]byte(jsonText(string(text))), r.start}, nil
	}
	if bytes.IndexByte(text, '\n') < 0 {
		return record{bytes.Clone(text), r.start}, nil
	}
	var compact bytes.Buffer
	if json.Compact(&compact, text) == nil {
		return record{compact.Bytes(), r.start}, nil
	}
	return record{bytes.ReplaceAll(text, []byte("\n"), []byte("\r")), r.start}, nil // The text is then as invalid as before, even inside a string.
}

func (r *recordReader) refuse(detail string) error {
	return &fault.Error{Code: fault.InvalidEvent, Line: r.line, Detail: detail}
}

func (r *recordReader) split(data []byte, atEOF bool) (advance int, token []byte, err error) {
	atEOF = atEOF && r.source.err == nil
	for ; advance < len(data); advance++ {
		c := data[advance]
		if c == '\n' {
			r.line++
		}
		switch {
		case c == ' ' || c == '\n' || c == '\r' || c == '\t':
		case c == '[' && (r.place == atStart || r.place == betweenArrays):
			r.place = afterBracket
		case c == ']' && (r.place == afterBracket || r.place == afterElement):
			r.place = betweenArrays
		case c == ',' && r.place == afterElement:
			r.place = afterComma
		case r.place == betweenArrays:
			return 0, nil, r.refuse("more text follows the array")
		case r.place == afterElement || r.place > notInArrays && (c == ',' || c == ']'):
			return 0, nil, r.refuse("not valid JSON: an array needs one comma between its events, and none after the last")
		default:
			n, err := r.measure(data[advance:], atEOF)
			if n == 0 {
				return advance, nil, err
			}
			token = data[advance : advance+n]
			r.start = r.line
			r.line += bytes.Count(token, []byte("\n"))
			return advance + n, bytes.TrimRight(token, whitespace), nil
		}
	}
	if atEOF && r.place > betweenArrays {
		return 0, nil, r.refuse("the array is cut short")
	}
	return advance, nil, nil
}

// measure returns the length of the record that starts data, or 0 if it needs more.
func (r *recordReader) measure(data []byte, atEOF bool) (int, error) {
	if r.place > notInArrays {
		n, broken := valueLength(data)
		if broken || n == 0 && atEOF {
			return 0, r.refuse("not valid JSON: this element of the array does not end")
		}
		if n > 0 {
			r.place = afterElement
		}
		return n, nil
	}
	r.place = notInArrays
	if data[0] == '{' {
		n, broken := valueLength(data)
		if n > 0 && (bytes.IndexByte(data[:n], '\n') < 0 || json.Valid(data[:n])) {
			return n, nil
		}
		if n == 0 && !broken && !atEOF {
			return 0, nil
		}
	}
	// As on the server, what is wrong is the rest of the line, or all the lines of an indented object.
	line, _, found := bytes.Cut(data, []byte("\n"))
	if string(bytes.TrimRight(line, whitespace)) == "{" {
		line, _, found = bytes.Cut(data, []byte("\n{"))
	}
	if !found && !atEOF {
		return 0, nil
	}
	return len(line), nil
}

// valueLength matches brackets and quotes. It returns 0 if the value does not end within
// data, and broken once it is plain that it never will.
func valueLength(data []byte) (n int, broken bool) {
	depth := 0
	last := byte(',')
	for i := 0; i < len(data); i++ {
		switch c := data[i]; c {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				switch data[i] {
				case '\n':
					return 0, true
				case '\\':
					i++
					if i < len(data) && data[i] == '\n' {
						return 0, true
					}
				}
			}
		case '{', '[':
			depth++
			if c == '{' && i > 0 && data[i-1] == '\n' && last != ',' && last != ':' && last != '[' {
				return 0, true // This brace starts the next line's event.
			}
		case '}', ']':
			depth--
			if depth <= 0 {
				return max(i+1+depth, 1), false // A scalar ends before the bracket.
			}
		case ',':
			if depth == 0 {
				return i, false
			}
		}
		if i < len(data) {
			last = data[i]
		}
	}
	return 0, false
}
