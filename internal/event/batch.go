package event

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/parallel"
)

const whitespace = " \t\r\n"

// These limit the lines of one request, because a line takes memory however short it is.
const (
	maxLines        = 5_000_000
	maxInvalidLines = 100_000
)

// InputReader reads the bodies of one input: it finds where each event starts and ends, and keeps a
// request within its limits. The lines point into the text that they were read from, so that text
// must not change.
type InputReader struct {
	// Lines is memory that ReadBatch may use for its lines.
	Lines []Line

	meter        *meter
	fields       *fieldReader
	line         *lineReader
	invalidLines int
}

func newInputReader(s *inputSchema, m *meter) *InputReader {
	line := newLineReader(s, m)
	return &InputReader{meter: m, fields: line.fields, line: line}
}

// warnings returns those of all the lines that have been read.
func (r *InputReader) warnings() []string { return r.line.notes.warnings(r.line.inputSchema) }

// checkLine returns the error that ends a batch at a line, or nil if reading may go on. before is
// the number of lines that precede it.
func (r *InputReader) checkLine(l *Line, before int, skipInvalid bool) error {
	if err := r.meter.check(); err != nil {
		return err
	}
	if l.Err != nil && !skipInvalid {
		return l.Err
	}
	if l.Err != nil {
		r.invalidLines++
	}
	if r.invalidLines > maxInvalidLines {
		return fault.New(fault.TooLarge, "more than the limit of 100,000 lines are invalid; the last is %s", l.Err.Error())
	}
	if before == maxLines {
		return fault.New(fault.TooLarge, "the request has more than the limit of 5,000,000 lines: send it in parts")
	}
	return nil
}

// ReadBatch reads a JSON array of events, or any number of events one after the other. It fails on
// the first bad line or, with skipInvalid, returns such lines as Invalid. A malformed array always
// fails, because nothing marks where its next element starts.
func (r *InputReader) ReadBatch(body []byte, skipInvalid bool) (Batch, error) {
	text := bytes.TrimLeft(body, whitespace)
	if len(text) == 0 {
		return Batch{}, fault.New(fault.InvalidRequest, "the body is empty: send an event, an array of events or NDJSON")
	}
	read := r.readSequence
	if text[0] == '[' {
		read = r.readArray
	}
	lines, err := read(body, skipInvalid)
	return Batch{Lines: lines, Warnings: r.warnings()}, err
}

// malformed turns an error of the JSON scanner into one for the sender.
func malformed(err error) *fault.Error {
	if errors.Is(err, errNesting) {
		return fault.New(fault.InvalidEvent, "%v", err)
	}
	e := fault.New(fault.InvalidEvent, "not valid JSON: %s", fault.Syntax(err))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		e.Field = fault.FieldOf(syntax.JSONPointer)
	}
	return e
}

// readArray reads a body that is one JSON array of events.
func (r *InputReader) readArray(body []byte, skipInvalid bool) ([]Line, error) {
	lines := r.Lines[:0]
	rest := trimSpace(trimSpace(body)[1:])
	for more := !bytes.HasPrefix(rest, []byte("]")); more; {
		raw, err := r.fields.readObject(rest)
		if err != nil {
			return nil, r.arrayError(body)
		}
		lines = append(lines, Line{Number: int32(len(lines) + 1), Raw: raw})
		l := &lines[len(lines)-1]
		r.line.interpret(l)
		if err := r.checkLine(l, len(lines)-1, skipInvalid); err != nil {
			return nil, err
		}
		rest, more = bytes.CutPrefix(trimSpace(rest[len(raw):]), []byte(","))
		rest = trimSpace(rest)
	}
	if after, isClosed := bytes.CutPrefix(rest, []byte("]")); !isClosed || len(trimSpace(after)) > 0 {
		return nil, r.arrayError(body)
	}
	return lines, nil
}

// trimSpace takes JSON's whitespace off the start of a text.
func trimSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\n' || text[0] == '\r' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

// arrayError returns what is wrong with a body that starts as an array and is not one.
func (r *InputReader) arrayError(body []byte) *fault.Error {
	r.fields.scan.reset(body)
	r.fields.scan.eventDepth = 1
	l := Line{Number: 1}
	_, _ = r.fields.scan.dec.ReadToken() // This is the opening bracket.
	for ; r.fields.scan.dec.PeekKind() != ']'; l.Number++ {
		if _, err := r.fields.scan.object(r.fields.names, r.fields.found); err != nil {
			l.fail(malformed(withinElement(err)))
			return l.Err
		}
	}
	return &fault.Error{Code: fault.InvalidEvent, Line: int(l.Number),
		Detail: "more text follows the array: send one array, or one event on each line"}
}

// withinElement drops the array index from the position of a syntax error.
func withinElement(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		var inner jsontext.Pointer
		index := true
		for token := range syntax.JSONPointer.Tokens() {
			if !index {
				inner = inner.AppendToken(token)
			}
			index = false
		}
		syntax.JSONPointer = inner
	}
	return err
}

// sequence is the place of a reader in a text of events that follow each other.
type sequence struct {
	// rest is the text that has yet to be read, which starts on the line textLine.
	rest     []byte
	textLine int32
	// lines are those that have been read, and number is that of the last.
	lines  []Line
	number int32
}

// skipSpace moves to the next event, and reports whether there is one.
func (s *sequence) skipSpace() bool {
	for i, c := range s.rest {
		if c == '\n' {
			s.textLine++
		} else if c != '\r' && c != ' ' && c != '\t' {
			s.rest = s.rest[i:]
			return true
		}
	}
	s.rest = nil
	return false
}

// readSequence reads a body of events that follow each other, as in NDJSON.
func (r *InputReader) readSequence(body []byte, skipInvalid bool) ([]Line, error) {
	// minLineBytes keeps a body of empty lines from reserving much memory.
	const minLineBytes = 24
	breaks := int(countLines(body))
	expected := min(breaks, len(body)/minLineBytes, maxLines-1)
	s := &sequence{rest: body, textLine: 1, lines: slices.Grow(r.Lines[:0], expected+1)}
	if expected == breaks && len(body) >= 2*pieceBytes && parallel.Workers() > 1 {
		r.readPieces(s)
	}
	for s.skipSpace() {
		l := r.readNext(s)
		if err := r.checkLine(l, len(s.lines)-1, skipInvalid); err != nil {
			return nil, err
		}
	}
	return s.lines, r.meter.check()
}

// readNext reads the event at the start of a sequence's text, and returns its line.
func (r *InputReader) readNext(s *sequence) *Line {
	// An event's number is that of the line of text on which it starts. Assigned IDs need distinct
	// numbers, so events that share a line of text take the following ones.
	s.number = max(s.number+1, s.textLine)
	s.lines = append(s.lines, Line{Number: s.number})
	l := &s.lines[len(s.lines)-1]
	var err error
	l.Raw, err = r.fields.readObject(s.rest)
	if err == nil && l.Raw[0] == '{' {
		r.line.interpret(l)
	} else {
		r.readBadLine(l, s.rest)
	}
	if !r.fields.wasFlat {
		s.textLine += countLines(l.Raw)
	}
	s.rest = s.rest[len(l.Raw):]
	return l
}

func countLines(text []byte) int32 { return int32(bytes.Count(text, []byte("\n"))) }

// readBadLine reads a line at the start of text that did not scan as an object. It takes the rest
// of the line of text, or all the lines of an indented object, so that reading can go on after it.
func (r *InputReader) readBadLine(l *Line, text []byte) {
	l.Raw, _, _ = bytes.Cut(text, []byte("\n"))
	l.Raw = bytes.TrimRight(l.Raw, whitespace)
	if string(l.Raw) == "{" {
		l.Raw, _, _ = bytes.Cut(text, []byte("\n{"))
		l.Raw = bytes.TrimRight(l.Raw, whitespace)
	}
	r.fields.scan.reset(l.Raw)
	value, err := r.fields.scan.object(r.fields.names, r.fields.found)
	if err == nil && len(value) == len(l.Raw) {
		r.line.interpret(l)
		return
	}
	if err == nil {
		_, err = r.fields.scan.value()
		if err == nil || errors.Is(err, io.EOF) {
			err = errors.New("several values stand where an object should")
		}
	}
	l.Form = Malformed
	l.Input = r.line.number
	l.fail(malformed(err))
}
