// Package intake turns a request's body into the JSON events that package event
// reads: tables, other encodings than UTF-8, CloudEvents and Debezium's changes.
// The journal keeps what comes out, so nothing here runs again on recovery.
package intake

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"mime"
	"net/textproto"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// Request is a body, and what says how to read it.
type Request struct {
	Job     *spec.Spec
	Input   int // in Job.Inputs
	Header  textproto.MIMEHeader
	Body    []byte       // decompressed
	Decimal spec.Decimal // overrides the input's
}

// Record is one event of a body.
type Record = event.Record

// Body is a decoded request.
type Body struct {
	// Plain is the whole body if it is plain JSON events, and then Records is nil.
	Plain []byte
	// Records may be ranged over once. An error ends them, and fails the request.
	Records iter.Seq2[Record, error]
	// Warnings are complete once the records are read.
	Warnings []string
	// Content tells this request from another: its body, with any headers that are part of an event.
	Content []byte
}

// Read reads the body's events as the lines of a batch.
func (b *Body) Read(r *event.InputReader, skipInvalid bool) (batch event.Batch, err error) {
	if b.Records == nil {
		batch, err = r.ReadBatch(b.Plain, skipInvalid)
	} else {
		batch, err = r.ReadRecords(b.Records, skipInvalid)
	}
	batch.Warnings = append(batch.Warnings, b.Warnings...)
	return batch, err
}

func (b *Body) warn(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

// Decode finds out what a body is. Of plain JSON in UTF-8 it reads only the start.
func Decode(r Request) (*Body, error) {
	b, in := &Body{Content: r.Body}, &r.Job.Inputs[r.Input]
	media, label := mediaType(r.Header.Get("Content-Type"))
	structured, binary := strings.HasPrefix(media, "application/cloudevents"), r.Header.Get("Ce-Specversion") != ""
	switch {
	case in.Format != spec.CloudEvents && (structured || binary):
		b.warn("the request is marked as CloudEvents, and was not read so, since %s is not \"cloudevents\"", in.Path("format"))
	case structured && strings.Contains(media, "+") && !isJSON(media):
		return nil, badHeader("Content-Type", "%s cannot be read: send CloudEvents in their JSON format", fault.Quote(media))
	case binary && !structured:
		return b, b.readBinaryEvent(r, media, label)
	}
	text, encoding, err := charset.Decode(r.Body, label)
	if err != nil {
		return nil, err
	}
	tabular := isTable(media)
	switch {
	case in.Format != spec.Plain && tabular:
		return nil, badHeader("Content-Type", "a table cannot be read, since %s is %q", in.Path("format"), in.Format)
	case in.Format != spec.Plain && len(bytes.TrimLeft(text, whitespace)) == 0:
		return nil, fault.New(fault.InvalidRequest, "the body is empty, and %s is %q", in.Path("format"), in.Format)
	case in.Format == spec.CloudEvents:
		b.Records = unwrapEach(text, unwrapCloudEvent, func() {})
	case in.Format == spec.Debezium:
		b.readChanges(text, FieldsOf(r.Job, r.Input))
	case tabular || !isJSON(media) && !StartsAsJSON(text):
		fields := FieldsOf(r.Job, r.Input)
		fields.Decimal = cmp.Or(r.Decimal, fields.Decimal)
		if tabular {
			return b, b.readTable(text, encoding, fields)
		}
		return b, b.readUnlabelled(text, encoding, fields)
	default:
		b.Plain = text
	}
	return b, nil
}

// readUnlabelled reads a body that does not start as JSON, and whose Content-Type does not
// say what it is. Unless it resembles a table, it fails line by line, as JSON does, so that
// a producer who skips invalid lines is not stopped by it.
func (b *Body) readUnlabelled(text []byte, encoding charset.Encoding, fields Fields) error {
	if HoldsJSON(text, fields) {
		b.Plain = text
		return nil
	}
	err := b.readTable(text, encoding, fields)
	switch {
	case err == nil || resemblesTable(text):
		return err
	case hasObjectLine(text):
		b.Plain = text
	default:
		b.Records = refuseLines(text, fault.From(err).Detail)
	}
	return nil
}

// hasObjectLine reports whether any line, however far down, could be an event.
func hasObjectLine(text []byte) bool {
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if bytes.HasPrefix(line, []byte("{")) && utf8.Valid(line) {
			return true
		}
	}
	return false
}

// refuseLines makes an invalid record of each line that is not blank.
func refuseLines(text []byte, why string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		var number int32
		for line := range bytes.Lines(text) {
			number++
			line = bytes.Trim(line, whitespace)
			if len(line) > 0 && !yield(Record{Line: number, Text: line, Err: invalid("", "%s", why)}, nil) {
				return
			}
		}
	}
}

const whitespace = " \t\r\n"

// StartsAsJSON reports whether a text that starts so is read as JSON when
// its Content-Type does not say.
func StartsAsJSON(text []byte) bool {
	text = bytes.TrimLeft(text, whitespace)
	return len(text) == 0 || text[0] == '{' || text[0] == '['
}

var jsonMember = regexp.MustCompile(`"\s*:|(?m)^\s*[{\[]`)

// resemblesTable says whose error a body gets that is neither JSON nor a table.
func resemblesTable(text []byte) bool {
	text = text[:min(len(text), 4<<10)]
	return isWorkbook(text) || bytes.ContainsAny(text, separators) && !jsonMember.Match(text)
}

// mediaType returns the type and the charset that a Content-Type names, in lower case.
func mediaType(header string) (media, label string) {
	media, _, hasParameters := strings.Cut(header, ";")
	if hasParameters {
		_, parameters, _ := mime.ParseMediaType(header)
		label = parameters["charset"]
	}
	return strings.ToLower(strings.TrimSpace(media)), strings.ToLower(label)
}

func isJSON(media string) bool {
	return strings.HasSuffix(media, "json") || strings.HasSuffix(media, "/jsonl")
}

func isTable(media string) bool {
	return media == "text/csv" || media == "application/csv" || media == "text/tab-separated-values"
}

func badHeader(name, format string, args ...any) error {
	return fault.InField(fault.InvalidRequest, name, format, args...)
}

func invalid(field, format string, args ...any) *fault.Error {
	if field == "" {
		return fault.New(fault.InvalidEvent, format, args...)
	}
	return fault.InField(fault.InvalidEvent, field, format, args...)
}
