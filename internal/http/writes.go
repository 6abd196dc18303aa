package http

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

const (
	maxIdempotencyKeyBytes = 1024
	// maxGrowth is how many times the limit on a request its events may take as JSON.
	maxGrowth = 8
)

// writeParams is what every write takes.
type writeParams struct {
	DryRun         *gen.DryRun
	IdempotencyKey *gen.IdempotencyKey
}

func (s *server) PostEvents(w http.ResponseWriter, r *http.Request, name string, p gen.PostEventsParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error {
		if p.OnInvalid != nil && !p.OnInvalid.Valid() {
			return badParameter("on_invalid", "must be fail or skip")
		}
		input, err := inputParameter(j.Spec().WritableInput, value(p.Input))
		if err != nil {
			return err
		}
		decimal := spec.Decimal(value(p.Decimal))
		if !decimal.Valid() {
			return badParameter("decimal", `must be "." or ","`)
		}
		body, err := readBody(r, s.MaxRequestBytes)
		if err != nil {
			return err
		}
		decoded, err := intake.Decode(intake.Request{
			Job: j.Spec(), Input: input, Header: textproto.MIMEHeader(r.Header), Body: body, Decimal: decimal,
		})
		if err != nil {
			return err
		}
		reader := j.NewEventReader().Limit(s.allowGrowth(r)).Input(input)
		memory := spareBatches.Get().(*batchMemory)
		reader.Lines = memory.lines
		skip := value(p.OnInvalid) == gen.PostEventsParamsOnInvalidSkip
		batch, err := decoded.Read(reader, skip)
		if err != nil {
			return err
		}
		write := &writer.Write{
			Command:  engine.Command{Kind: engine.Batch, Lines: batch.Lines, SkipInvalid: skip},
			Warnings: batch.Warnings,
		}
		// After an error the writer may not be done with the lines.
		if err = submit(w, r, j, write, writeParams{p.DryRun, p.IdempotencyKey}, decoded.Content); err == nil {
			*memory = batchMemory{body, batch.Lines}
			memory.release()
		}
		return err
	})
}

// allowGrowth counts what a body is turned into against the memory in flight, and ends the
// reading of a request that is cancelled.
func (s *server) allowGrowth(r *http.Request) func(event.Growth) error {
	const stepBytes = 64 << 10
	ctx, reserved := r.Context(), int64(stepBytes)
	textLimit := maxGrowth * s.MaxRequestBytes
	valueLimit := textLimit
	if memory := s.Jobs.Config().MaxMemory; memory > 0 { // the job could never hold more
		valueLimit = min(valueLimit, max(memory, s.MaxRequestBytes))
	}
	return func(g event.Growth) error {
		switch {
		case ctx.Err() != nil:
			return writer.ErrGivenUp
		case g.Text > textLimit:
			return fault.New(fault.TooLarge, "as JSON, the events are over the limit of %d bytes: send them in parts", textLimit)
		case g.Values > valueLimit:
			return fault.New(fault.TooLarge, "the values that the job takes from the events, with those that its map makes, "+
				"are over the limit of %d bytes: send them in parts", valueLimit)
		case g.Text+g.Values <= reserved:
			return nil
		}
		more := g.Text + g.Values + stepBytes - reserved
		reserved += more
		return reserve(r, more)
	}
}

func transactionWrite(t event.Transaction) *writer.Write {
	return &writer.Write{
		Command:  engine.Command{Kind: engine.Transaction, Lines: t.Lines},
		Warnings: t.Warnings, IfVersion: t.IfVersion,
	}
}

func (s *server) PostTransaction(w http.ResponseWriter, r *http.Request, name string, p gen.PostTransactionParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error {
		text, sent, err := readJSON(r, s.MaxRequestBytes)
		if err != nil {
			return err
		}
		t, err := j.NewEventReader().Limit(s.allowGrowth(r)).ReadTransaction(text, value(p.Input))
		if err != nil {
			return err
		}
		return submit(w, r, j, transactionWrite(t), writeParams{p.DryRun, p.IdempotencyKey}, sent)
	})
}

func (s *server) RetractEvent(w http.ResponseWriter, r *http.Request, name, id string, p gen.RetractEventParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error {
		t, err := j.NewEventReader().Retraction(value(p.Input), id, value(p.Revision))
		if err != nil {
			return err
		}
		return submit(w, r, j, transactionWrite(t), writeParams{p.DryRun, p.IdempotencyKey}, t.Lines[0].Raw)
	})
}

func (s *server) AdvanceWatermark(w http.ResponseWriter, r *http.Request, name string, p gen.AdvanceWatermarkParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error { return advance(w, r, j, engine.Advance, p) })
}

func (s *server) Forget(w http.ResponseWriter, r *http.Request, name string, p gen.ForgetParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error { return advance(w, r, j, engine.Forget, gen.AdvanceWatermarkParams(p)) })
}

func advance(w http.ResponseWriter, r *http.Request, j *job.Job, kind engine.Kind, p gen.AdvanceWatermarkParams) error {
	body, fields, err := readObject(r, "to", "input")
	if err != nil {
		return err
	}
	cmd, times := engine.Command{Kind: kind}, j.Spec().Times()
	name := p.Input
	if fields["input"] != nil {
		name = new(literal(fields["input"]))
	} else if name != nil {
		body = append(body, *name...) // so that the same body for another input is no repeat
	}
	if name != nil {
		input, err := inputParameter(j.Spec().WritableInput, *name)
		if err != nil {
			return err
		}
		in := &j.Spec().Inputs[input]
		cmd.Inputs, times.Unit, times.Layout = engine.SetOf(input), in.TimeUnit, cmp.Or(in.TimeFormat, times.Layout)
	}
	cmd.To, err = timeField(times, fields, "to", instant.None)
	if err != nil {
		return err
	} else if cmd.To == instant.None {
		return badParameter("to", `is required, as in {"to": "2024-01-31T10:00:00Z"}`)
	}
	return submit(w, r, j, &writer.Write{Command: cmd}, writeParams{p.DryRun, p.IdempotencyKey}, body)
}

// submit runs a write and answers with its receipt. content is what the write was read from.
func submit(w http.ResponseWriter, r *http.Request, j *job.Job, write *writer.Write, p writeParams, content []byte) error {
	write.DryRun = value(p.DryRun)
	if p.IdempotencyKey != nil {
		key := *p.IdempotencyKey
		if unquoted, err := strconv.Unquote(key); err == nil && strings.HasPrefix(key, `"`) {
			key = unquoted
		}
		if key == "" || len(key) > maxIdempotencyKeyBytes {
			return badParameter("Idempotency-Key", "must have from 1 to %d bytes", maxIdempotencyKeyBytes)
		}
		write.IdempotencyKey, write.Fingerprint = key, fingerprint(&write.Command, content)
	}
	receipt, err := j.Submit(r.Context(), write)
	if err != nil {
		return err
	}
	body := describeReceipt(receipt)
	if write.DryRun {
		body.Changes = new(array(receipt.Changes, (*row.Change).AppendJSON))
	}
	return respond(w, http.StatusOK, body)
}

// fingerprint tells a repeat of a request from another request. It is stored, so it
// must not change.
func fingerprint(cmd *engine.Command, content []byte) []byte {
	head := [2]byte{byte(cmd.Kind)}
	if cmd.SkipInvalid {
		head[1] = 1
	}
	digest := sha256.New()
	digest.Write(head[:])
	for i := range cmd.Lines { // the same body may go to another input
		if i == 0 || cmd.Kind == engine.Transaction {
			digest.Write([]byte{cmd.Lines[i].Input})
		}
	}
	digest.Write(content)
	return digest.Sum(nil)[:16]
}

func describeReceipt(r *writer.Receipt) gen.Receipt {
	body := gen.Receipt{
		Version: r.Version, Watermark: watermark(r.Watermark), Duplicate: r.Duplicate,
		Inserted: r.Lines[engine.Inserted], Replaced: r.Lines[engine.Replaced], Retracted: r.Lines[engine.Retracted],
		Unchanged: r.Lines[engine.Unchanged], Filtered: r.Lines[engine.Filtered], Refused: r.Lines[engine.Refused],
		Refusals: []gen.Refusal{}, Warnings: append([]string{}, r.Warnings...),
	}
	for _, refusal := range r.Refusals {
		body.Refusals = append(body.Refusals, gen.Refusal{
			Line: refusal.Line, ID: refusal.ID, Code: string(refusal.Code), Field: optional(refusal.Field), Detail: refusal.Detail,
		})
	}
	return body
}
