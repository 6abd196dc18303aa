// Package intake turns a request's body into the JSON events that package event reads. The journal
// keeps what comes out, so nothing here runs again on recovery.
//
// Decode finds out what a body is, and passes it to the package for its format: table, cloudevents
// or debezium. Plain JSON needs none of them. Callers use only this package.
package intake

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"net/textproto"
	"strings"
	"unicode/utf8"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/cloudevents"
	"github.com/errata-stream/errata/internal/intake/debezium"
	"github.com/errata-stream/errata/internal/intake/table"
	"github.com/errata-stream/errata/internal/spec"
)

const whitespace = " \t\r\n"

// Request is a body, with all that says how to read it.
type Request struct {
	Job *spec.Spec
	// Input is the index in Job.Inputs of the input that the body is for.
	Input  int
	Header textproto.MIMEHeader
	// Body must already be decompressed.
	Body []byte
	// Decimal, unless it is "", overrides the input's decimal mark.
	Decimal spec.Decimal
}

// Body is a decoded request.
type Body struct {
	// Plain is the whole body if it is plain JSON events, and then Records is nil.
	Plain []byte
	// Records may be ranged over once. An error ends them, and fails the request.
	Records iter.Seq2[event.Record, error]
	// Warnings are complete once the records have been read.
	Warnings []string
	// Content tells this request from another under the same idempotency key. It is the body,
	// with any headers that are part of an event.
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

// Decode finds out a body's encoding and format, from the input's settings, the headers and the
// body's first bytes. If the body is plain JSON in UTF-8, Decode reads only its start.
func Decode(r Request) (*Body, error) {
	b := &Body{Content: r.Body}
	in := &r.Job.Inputs[r.Input]
	media, label := charset.ParseContentType(r.Header.Get("Content-Type"))

	// These are the two ways in which a request can be marked as CloudEvents.
	structured := strings.HasPrefix(media, "application/cloudevents")
	binary := r.Header.Get("Ce-Specversion") != ""
	switch {
	case in.Format != spec.CloudEvents && (structured || binary):
		b.warn("the request is marked as CloudEvents, and was not read so, since %s is not \"cloudevents\"", in.Path("format"))
	case structured && strings.Contains(media, "+") && !isJSON(media):
		return nil, badContentType("%s cannot be read: send CloudEvents in their JSON format", fault.Quote(media))
	case binary && !structured:
		return b, b.decodeBinaryCloudEvent(r)
	}

	if bytes.HasPrefix(r.Body, []byte(ParquetMagic)) && bytes.HasSuffix(r.Body, []byte(ParquetMagic)) {
		return nil, fault.New(fault.InvalidEvent, "the body is a Parquet file, which the server does not read: send it with `errata send`")
	}
	text, encoding, err := charset.Decode(r.Body, label)
	if err != nil {
		return nil, err
	}
	switch {
	case in.Format != spec.Plain && isTable(media):
		return nil, badContentType("a table cannot be read, since %s is %q", in.Path("format"), in.Format)
	case in.Format != spec.Plain && len(bytes.TrimLeft(text, whitespace)) == 0:
		return nil, fault.New(fault.InvalidRequest, "the body is empty, and %s is %q", in.Path("format"), in.Format)
	case in.Format == spec.CloudEvents:
		b.Records = cloudevents.Records(text)
	case in.Format == spec.Debezium:
		b.Records = debezium.NewReader(r.fields()).Records(text, b.warn)
	case isTable(media):
		b.Records, err = table.Records(text, encoding, r.fields(), b.warn)
	case isJSON(media) || StartsAsJSON(text):
		b.Plain = text
	default:
		err = b.decodeUnlabelled(text, encoding, r.fields())
	}
	return b, err
}

// fields returns what the job takes from the request's events.
func (r Request) fields() Fields {
	fields := FieldsOf(r.Job, r.Input)
	fields.Decimal = cmp.Or(r.Decimal, fields.Decimal)
	return fields
}

// decodeBinaryCloudEvent decodes a request whose headers are an event's attributes.
func (b *Body) decodeBinaryCloudEvent(r Request) error {
	record, err := cloudevents.BinaryRecord(r.Header, r.Body)
	if err != nil {
		return err
	}
	b.Content = record.Text
	b.Records = func(yield func(event.Record, error) bool) { yield(record, nil) }
	return nil
}

// decodeUnlabelled decodes a body that does not start as JSON, and whose Content-Type does not
// say what it is. Unless it resembles a table, it fails line by line, as JSON does, so that
// a producer who skips invalid lines is not stopped by it.
func (b *Body) decodeUnlabelled(text []byte, encoding charset.Encoding, fields Fields) error {
	if HoldsJSON(text, fields) {
		b.Plain = text
		return nil
	}
	records, err := table.Records(text, encoding, fields, b.warn)
	switch {
	case err == nil:
		b.Records = records
	case table.Resembles(text):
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
func refuseLines(text []byte, why string) iter.Seq2[event.Record, error] {
	return func(yield func(event.Record, error) bool) {
		var number int32
		for line := range bytes.Lines(text) {
			number++
			line = bytes.Trim(line, whitespace)
			if len(line) == 0 {
				continue
			}
			if !yield(event.Record{Line: number, Text: line, Err: fault.BadEvent("", "%s", why)}, nil) {
				return
			}
		}
	}
}

// StartsAsJSON reports whether a text with this start is read as JSON when its Content-Type
// names no format.
func StartsAsJSON(text []byte) bool {
	text = bytes.TrimLeft(text, whitespace)
	return len(text) == 0 || text[0] == '{' || text[0] == '['
}

func isJSON(media string) bool {
	return strings.HasSuffix(media, "json") || strings.HasSuffix(media, "/jsonl")
}

func isTable(media string) bool {
	return media == "text/csv" || media == "application/csv" || media == "text/tab-separated-values"
}

func badContentType(format string, args ...any) error {
	return fault.InField(fault.InvalidRequest, "Content-Type", format, args...)
}

// ParquetMagic is how a Parquet file starts and ends.
const ParquetMagic = "PAR1"
