package http

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
)

// writeParams are the parameters that every write takes. Those of a transaction are just these.
type writeParams = gen.PostTransactionParams

// writeOptions translates the parameters of a write. The request's body is given as
// sent only if the library is given something decoded from it, and is else nil.
func (s *server) writeOptions(r *http.Request, p writeParams, sent []byte) errata.WriteOptions {
	options := errata.WriteOptions{
		Input: value(p.Input), DryRun: value(p.DryRun), IdempotencyKey: unquoteKey(value(p.IdempotencyKey)),
		By: callerOf(r).Name, Reason: value(p.Reason), Restate: value(p.Restate),
	}
	bridge.Set(&options, &bridge.Request{
		MaxBytes: s.MaxRequestBytes,
		Reserve:  func(bytes int64) error { return reserve(r, bytes) },
		HasKey:   p.IdempotencyKey != nil,
		Sent:     sent,
	})
	return options
}

// unquoteKey reads an Idempotency-Key header, which clients write with or without quotes.
func unquoteKey(header string) string {
	if !strings.HasPrefix(header, `"`) {
		return header
	}
	key, err := strconv.Unquote(header)
	if err != nil {
		return header
	}
	return key
}

func respondReceipt(w http.ResponseWriter, receipt *errata.Receipt, p writeParams) error {
	body := describeReceipt(receipt)
	if value(p.DryRun) {
		changes := receipt.Changes
		body.Changes = new(array(changes[:min(len(changes), maxChanges(p.MaxChanges))], appendChange))
		body.TotalChanges = new(len(changes))
		body.MadeFinal = new(countMadeFinal(receipt))
	}
	return respond(w, http.StatusOK, body)
}

// countMadeFinal counts the final rows that a dry run has changed or inserted, and that were not final before.
func countMadeFinal(receipt *errata.Receipt) (rows int) {
	for _, c := range receipt.Changes {
		if c.After != nil && c.After.Phase == errata.PhaseFinal && (c.Before == nil || c.Before.Phase != errata.PhaseFinal) {
			rows++
		}
	}
	return rows
}

func (s *server) PostEvents(w http.ResponseWriter, r *http.Request, name string, p gen.PostEventsParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		if p.OnInvalid != nil && !p.OnInvalid.Valid() {
			return badParameter("on_invalid", "must be fail or skip")
		}
		if err := bridge.Get(job).CheckBatch(value(p.Input), value(p.Decimal)); err != nil {
			return err
		}
		body, err := readBody(r, s.MaxRequestBytes)
		if err != nil {
			return err
		}
		batch := errata.Batch{
			Body:        body,
			ContentType: r.Header.Get("Content-Type"),
			Header:      r.Header,
			Decimal:     value(p.Decimal),
			SkipInvalid: value(p.OnInvalid) == gen.PostEventsParamsOnInvalidSkip,
		}
		params := writeParams{Input: p.Input, DryRun: p.DryRun, Reason: p.Reason, Restate: p.Restate, IdempotencyKey: p.IdempotencyKey, MaxChanges: p.MaxChanges}
		options := s.writeOptions(r, params, nil)
		receipt, err := job.Send(r.Context(), batch, options)
		if err != nil {
			return err // The job's writer may still read the body, so its buffer is not used again.
		}
		defer recycle(body)
		return respondReceipt(w, receipt, params)
	})
}

func (s *server) PostTransaction(w http.ResponseWriter, r *http.Request, name string, p gen.PostTransactionParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		text, sent, err := readJSON(r, s.MaxRequestBytes)
		if err != nil {
			return err
		}
		options := s.writeOptions(r, p, sent)
		receipt, err := job.Transact(r.Context(), text, options)
		if err != nil {
			return err
		}
		return respondReceipt(w, receipt, p)
	})
}

func (s *server) Amend(w http.ResponseWriter, r *http.Request, name string, p gen.AmendParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		sent, body, err := readObject(r, "key", "from", "to", "where", "set", "retract", "if_version")
		if err != nil {
			return err
		}
		amendment, err := amendmentOf(body, bridge.Get(job).Spec().Times())
		if err != nil {
			return err
		}
		options := s.writeOptions(r, writeParams(p), append(sent, value(p.Input)...))
		receipt, err := runQuery(s, r, name, func() (*errata.Receipt, error) { return job.Amend(r.Context(), amendment, options) })
		if err != nil {
			return err
		}
		return respondReceipt(w, receipt, writeParams(p))
	})
}

func amendmentOf(body fields, times instant.Parser) (a errata.Amendment, _ error) {
	var keyErr, spanErr error
	var set map[string]jsontext.Value
	a.Key, keyErr = body.texts("key")
	a.From, a.To, spanErr = querySpan(times, body)
	err := cmp.Or(keyErr, spanErr,
		decodeField(body, "where", &a.Where, "an expression in a string"),
		decodeField(body, "set", &set, "an object of expressions by field"),
		decodeField(body, "retract", &a.Retract, "true or false"),
		decodeField(body, "if_version", &a.IfVersion, "a whole number from 0"))
	a.Set = map[string]errata.Expression{}
	for field, source := range set { // Any other value than a string is the expression of itself.
		a.Set[field] = errata.Expression(literal(source))
		if source.Kind() == 'n' {
			a.Set[field] = "nil"
		}
	}
	return a, err
}

func (s *server) RetractEvent(w http.ResponseWriter, r *http.Request, name, id string, p gen.RetractEventParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		params := writeParams{Input: p.Input, DryRun: p.DryRun, Reason: p.Reason, Restate: p.Restate, IdempotencyKey: p.IdempotencyKey, MaxChanges: p.MaxChanges}
		options := s.writeOptions(r, params, nil)
		receipt, err := job.Retract(r.Context(), errata.Retraction{ID: id, Revision: value(p.Revision)}, options)
		if err != nil {
			return err
		}
		return respondReceipt(w, receipt, params)
	})
}

func (s *server) AdvanceWatermark(w http.ResponseWriter, r *http.Request, name string, p gen.AdvanceWatermarkParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error { return s.advance(w, r, job, job.AdvanceWatermark, p) })
}

func (s *server) Forget(w http.ResponseWriter, r *http.Request, name string, p gen.ForgetParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		return s.advance(w, r, job, job.Forget, gen.AdvanceWatermarkParams(p))
	})
}

// moveWatermark is a job's method AdvanceWatermark or Forget.
type moveWatermark func(context.Context, time.Time, errata.WriteOptions) (*errata.Receipt, error)

// advance serves a request whose body has a time, and whose body or query may name an input.
func (s *server) advance(w http.ResponseWriter, r *http.Request, job *errata.Job, move moveWatermark, p gen.AdvanceWatermarkParams) error {
	sent, body, err := readObject(r, "to", "input")
	if err != nil {
		return err
	}
	input := p.Input
	if body["input"] != nil {
		input = new(literal(body["input"]))
	} else {
		sent = append(sent, value(input)...) // The same body for another input is no repeat.
	}
	spec := bridge.Get(job).Spec()
	times := spec.Times()
	if input != nil { // The time is then written as that input's times are.
		number, refusal := spec.AdvanceableInput(*input)
		if refusal != nil {
			return refusal
		}
		times.Unit = spec.Inputs[number].TimeUnit
		times.Layout = cmp.Or(spec.Inputs[number].TimeFormat, times.Layout)
	}
	to, err := body.time(times, "to")
	if err != nil {
		return err
	}
	if to == nil {
		return badParameter("to", `is required, as in {"to": "2024-01-31T10:00:00Z"}`)
	}
	params := writeParams{Input: input, DryRun: p.DryRun, Reason: p.Reason, Restate: p.Restate, IdempotencyKey: p.IdempotencyKey, MaxChanges: p.MaxChanges}
	options := s.writeOptions(r, params, sent)
	receipt, err := move(r.Context(), *to, options)
	if err != nil {
		return err
	}
	return respondReceipt(w, receipt, params)
}
