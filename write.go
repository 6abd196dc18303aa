package errata

import (
	"bytes"
	"context"
	"encoding/json"
	"net/textproto"
	"reflect"
	"strconv"
	"time"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// WriteOptions adjusts one write. The zero value is ready to use.
type WriteOptions struct {
	// Input names one of the job's inputs. Events need it if there are several.
	Input string
	// IdempotencyKey makes it safe to repeat the write, such as after a crash. A repeat with the
	// same key and content commits nothing and gets the first receipt. One with other content
	// fails with [CodeIdempotencyConflict]. A key has at most 1,024 bytes.
	IdempotencyKey string
	// DryRun commits nothing, and fills in the receipt's Changes.
	DryRun bool
	// Restate lets the write change final rows, in a job whose spec has Restate. It needs a Reason.
	Restate bool
	// By and Reason say who makes the write and why. They are kept in the commit's [Stamp], and
	// each has at most 1,024 bytes.
	By, Reason string

	requestSlot
}

// Put commits one event, or a slice of events, as [encoding/json] writes them. Each must be an
// object, such as a struct, a map or a [json.RawMessage]. An event replaces the one that has
// its ID. Use [json.Number] or a decimal type for numbers that a float64 cannot hold.
//
// An invalid event fails the whole call. An event that the job's rules refuse, such as a late
// one, is left out and the others are committed, so check the receipt's Refused.
func (j *Job) Put(ctx context.Context, events any, options WriteOptions) (*Receipt, error) {
	return call(ctx, j.db, func() (*Receipt, error) {
		if _, isBytes := events.([]byte); isBytes {
			return nil, badArgument("events", "are bytes, which Put would write as base64: use Send, or json.RawMessage")
		}
		body, err := marshalEvents(events)
		if err != nil {
			return nil, fault.New(fault.InvalidEvent, "the events cannot be written as JSON: %v", err)
		}
		if string(body) == "null" && reflect.ValueOf(events).Kind() == reflect.Slice {
			body = []byte("[]") // A nil slice is an empty batch.
		}
		return j.send(ctx, Batch{Body: body, ContentType: "application/json"}, &options)
	})
}

// Batch is events in one of the formats that docs/input.md describes.
type Batch struct {
	// Body is not compressed. It is UTF-8, unless its byte order mark or ContentType says otherwise.
	Body []byte
	// ContentType is such as "text/csv". Without one, the body itself shows whether it is a
	// table or JSON, which is one object, an array or NDJSON.
	ContentType string
	// Header holds the ce- headers of a CloudEvent in binary mode, under their canonical names
	// as in [net/http.Header].
	Header map[string][]string
	// Decimal is the decimal mark of a table, "." or ",". It overrides the input's.
	Decimal string
	// SkipInvalid refuses invalid lines one by one. Otherwise one fails the whole batch.
	SkipInvalid bool
}

// Send commits one batch. As with [Job.Put], refused lines are not an error.
func (j *Job) Send(ctx context.Context, batch Batch, options WriteOptions) (*Receipt, error) {
	return call(ctx, j.db, func() (*Receipt, error) {
		batch.Body = options.own(batch.Body)
		return j.send(ctx, batch, &options)
	})
}

// own returns bytes that a write may keep. A write that fails can return while the job's writer
// still reads its lines, which point into the body, so a caller's body is copied. The server
// allows for that by itself.
func (o *WriteOptions) own(body []byte) []byte {
	if bridge.Get(&o.requestSlot) != nil {
		return body
	}
	return bytes.Clone(body)
}

// send commits a batch whose body nobody else will change.
func (j *Job) send(ctx context.Context, batch Batch, options *WriteOptions) (*Receipt, error) {
	settings := j.job.Settings()
	input, err := checkBatch(settings.Spec, options.Input, batch.Decimal)
	if err != nil {
		return nil, err
	}
	decoded, err := intake.Decode(intake.Request{
		Job: settings.Spec, Input: input, Header: batch.header(), Body: batch.Body, Decimal: spec.Decimal(batch.Decimal),
	})
	if err != nil {
		return nil, err
	}
	lines := spareLines.Get().(*[]event.Line)
	reader := j.newReader(ctx, settings, options, len(batch.Body)).Input(input)
	reader.Lines = *lines
	read, err := decoded.Read(reader, batch.SkipInvalid)
	if err != nil {
		return nil, err
	}
	write := &writer.Write{
		Command:  engine.Command{Kind: engine.Batch, Lines: read.Lines, SkipInvalid: batch.SkipInvalid},
		Warnings: read.Warnings, Under: settings,
	}
	receipt, err := j.submit(ctx, write, options, decoded.Content)
	if err != nil {
		return nil, err // The writer may not be done with the lines, so they are not used again.
	}
	recycleLines(lines, read.Lines)
	return receipt, nil
}

// checkBatch checks the settings of a batch, and returns the number of its input.
func checkBatch(s *spec.Spec, inputName, decimal string) (int, error) {
	input, refusal := s.WritableInput(inputName)
	if refusal != nil {
		return 0, refusal
	}
	if !spec.Decimal(decimal).Valid() {
		return 0, badArgument("decimal", `must be "." or ","`)
	}
	return input, nil
}

// header returns the batch's headers together with its content type.
func (b *Batch) header() textproto.MIMEHeader {
	given := textproto.MIMEHeader(b.Header)
	if b.ContentType == "" || b.ContentType == given.Get("Content-Type") {
		return given
	}
	header := textproto.MIMEHeader{}
	for name, values := range given {
		header[name] = values
	}
	header.Set("Content-Type", b.ContentType)
	return header
}

// Retraction names an event to withdraw.
type Retraction struct {
	// ID is the event's. Where inputs have names it is "input:id", unless the options name the input.
	ID string
	// Revision is for an input with revisions. Without it, the retraction always wins.
	Revision string
}

// Retract withdraws one event, and fails if the job's rules refuse that. [Job.Transact]
// withdraws several in one commit.
func (j *Job) Retract(ctx context.Context, retraction Retraction, options WriteOptions) (*Receipt, error) {
	return call(ctx, j.db, func() (*Receipt, error) {
		settings := j.job.Settings()
		read, err := settings.NewReader().Retraction(options.Input, retraction.ID, retraction.Revision)
		if err != nil {
			return nil, err
		}
		return j.submit(ctx, transactionWrite(read, settings), &options, read.Lines[0].Raw)
	})
}

// Transaction is puts and retractions that commit together or not at all.
type Transaction struct {
	// Changes names each ID at most once.
	Changes []TransactionChange `json:"changes"`
	// IfVersion, unless it is nil, commits only if the job is at that version. Otherwise the
	// call fails with [CodeVersionMismatch].
	IfVersion *uint64 `json:"if_version,omitempty"`
	// IfUnchangedSince, unless it is nil, commits only if none of the events that the transaction names has been put
	// or retracted after that version. It fails in the same way, and unlike IfVersion it can hold in a busy job.
	IfUnchangedSince *uint64 `json:"if_unchanged_since,omitempty"`
}

// TransactionChange is one put or retraction.
type TransactionChange struct {
	// Op is [OpPut] or [OpRetract].
	Op Op `json:"op"`
	// Input overrides the input that the options name.
	Input string `json:"input,omitempty"`
	// Event is what a put puts: one event, as for [Job.Put].
	Event any `json:"event,omitempty"`
	// ID and Revision are those of a [Retraction].
	ID       string `json:"id,omitempty"`
	Revision string `json:"revision,omitempty"`
}

// MarshalJSON returns the transaction as the HTTP API takes it.
func (t Transaction) MarshalJSON() ([]byte, error) {
	type fields Transaction // It lacks this method, which would otherwise call itself.
	if t.Changes == nil {
		t.Changes = []TransactionChange{}
	}
	return marshalEvents(fields(t))
}

// Transact commits a [Transaction], or its JSON as a [json.RawMessage]. If one change is
// refused, the call fails and nothing is committed.
func (j *Job) Transact(ctx context.Context, transaction json.Marshaler, options WriteOptions) (*Receipt, error) {
	return call(ctx, j.db, func() (*Receipt, error) {
		text, given, err := readDocument(transaction, fault.InvalidRequest, "transaction")
		if err != nil {
			return nil, err
		}
		settings := j.job.Settings()
		read, err := j.newReader(ctx, settings, &options, len(text)).ReadTransaction(options.own(text), options.Input)
		if err != nil {
			return nil, err
		}
		return j.submit(ctx, transactionWrite(read, settings), &options, given)
	})
}

func transactionWrite(t event.Transaction, settings *writer.Settings) *writer.Write {
	return &writer.Write{
		Command:  engine.Command{Kind: engine.Transaction, Lines: t.Lines},
		Warnings: t.Warnings, IfVersion: t.IfVersion, IfUnchangedSince: t.IfUnchangedSince, Under: settings,
	}
}

// AdvanceWatermark moves the watermark of the input that the options name to a time. By default
// it moves those of all inputs that are not from a job. Rows that this makes final change again only
// if they are restated.
func (j *Job) AdvanceWatermark(ctx context.Context, to time.Time, options WriteOptions) (*Receipt, error) {
	return call(ctx, j.db, func() (*Receipt, error) { return j.advance(ctx, engine.Advance, to, &options) })
}

// Forget is [Job.AdvanceWatermark], and then seals the events of final rows.
// Only a job whose cleanup is "manual" needs it.
func (j *Job) Forget(ctx context.Context, to time.Time, options WriteOptions) (*Receipt, error) {
	return call(ctx, j.db, func() (*Receipt, error) { return j.advance(ctx, engine.Forget, to, &options) })
}

func (j *Job) advance(ctx context.Context, kind engine.Kind, to time.Time, options *WriteOptions) (*Receipt, error) {
	milliseconds, err := eventTime("to", to)
	if err != nil {
		return nil, err
	}
	settings := j.job.Settings()
	command := engine.Command{Kind: kind, To: milliseconds}
	if options.Input != "" {
		input, refusal := settings.Spec.AdvanceableInput(options.Input)
		if refusal != nil {
			return nil, refusal
		}
		command.Inputs = engine.SetOf(input)
	}
	// The fingerprint is over this text and is stored, so the text must not change. It is what
	// the HTTP API would take for a body with this time and the input as a parameter.
	content := `{"to":` + strconv.Quote(instant.Format(milliseconds)) + `}` + options.Input
	return j.submit(ctx, &writer.Write{Command: command, Under: settings}, options, []byte(content))
}
