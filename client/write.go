package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"github.com/errata-stream/errata/client/internal/gen"
)

// WriteOptions adjusts one write.
type WriteOptions struct {
	// Input is one of the job's inputs. Events need it if there are several.
	Input string
	// IdempotencyKey makes it safe to repeat the call itself, such as after a crash. By
	// default each call has a random one.
	IdempotencyKey string
	// DryRun commits nothing, and fills in the receipt's Changes.
	DryRun bool
	// Reason says why the write is made. It is kept in the commit's [Stamp].
	Reason string
	// Restate lets the write change final rows, in a job whose spec allows that. It needs a Reason.
	Restate bool
}

// key returns the idempotency key for one call. It is quoted, so that any text makes a valid
// header.
func (o WriteOptions) key() *string {
	return new(strconv.QuoteToASCII(cmp.Or(o.IdempotencyKey, rand.Text())))
}

// params returns the parameters for one call that every write takes.
func (o WriteOptions) params() gen.PostTransactionParams {
	return gen.PostTransactionParams{
		Input: optional(o.Input), DryRun: optional(o.DryRun), Reason: optional(o.Reason), Restate: optional(o.Restate), IdempotencyKey: o.key(),
	}
}

// Receipt tells what a write did. The counts are of lines.
type Receipt struct {
	Version   uint64 `json:"version"`
	Watermark *Time  `json:"watermark"`
	Inserted  int    `json:"inserted"`
	Replaced  int    `json:"replaced"`
	Retracted int    `json:"retracted"`
	Unchanged int    `json:"unchanged"`
	Filtered  int    `json:"filtered"`
	Refused   int    `json:"refused"`
	// Duplicate is whether an earlier request with the same key made the commit.
	Duplicate bool `json:"duplicate"`
	// Restated is whether the write changed a final row.
	Restated bool `json:"restated,omitempty"`
	// Refusals has the first 100 refused lines. [Client.Refused] has them all.
	Refusals []Refusal `json:"refusals"`
	Warnings []string  `json:"warnings"`
	Changes  []Change  `json:"changes,omitempty"`
}

// Refusal is a line that a batch left out.
type Refusal struct {
	// Line is the line's number in its batch, from 1.
	Line   int    `json:"line"`
	ID     string `json:"id"`
	Code   Code   `json:"code"`
	Field  string `json:"field,omitempty"`
	Detail string `json:"detail"`
	// Place says where the record is in its source, if it is from one.
	Place string `json:"place,omitempty"`
	// Version and Event are set by [Client.Refused] and by a [Producer].
	Version uint64          `json:"version,omitempty"`
	Event   json.RawMessage `json:"event,omitempty"`
	// Stamp is set by [Client.Refused].
	Stamp
}

// Batch is the events of one request.
type Batch struct {
	Body []byte
	// ContentType defaults to JSON: one object, an array or NDJSON. "text/csv" is a table.
	ContentType string
	// SkipInvalid refuses invalid lines one by one. Otherwise one fails the whole batch.
	SkipInvalid bool
}

// Send commits one batch. Refused lines are not an error: check the receipt's Refused.
func (c *Client) Send(ctx context.Context, job string, batch Batch, options WriteOptions) (*Receipt, error) {
	params := &gen.PostEventsParams{
		Input: optional(options.Input), DryRun: optional(options.DryRun), Reason: optional(options.Reason), Restate: optional(options.Restate),
		IdempotencyKey: options.key(),
	}
	if batch.SkipInvalid {
		params.OnInvalid = new(gen.PostEventsParamsOnInvalidSkip)
	}
	return c.write(ctx, options, func(ctx context.Context) (*http.Response, error) {
		return c.api.PostEventsWithBody(ctx, job, params, cmp.Or(batch.ContentType, jsonType), bytes.NewReader(batch.Body))
	})
}

// Retraction names an event to withdraw.
type Retraction struct {
	ID string `json:"id"`
	// Revision is for an input with revisions. Without it, the retraction always wins.
	Revision string `json:"revision,omitempty"`
}

// Retract withdraws events, all or none.
func (c *Client) Retract(ctx context.Context, job string, events []Retraction, options WriteOptions) (*Receipt, error) {
	changes := make([]TransactionChange, len(events))
	for i, event := range events {
		changes[i] = TransactionChange{Op: "retract", ID: event.ID, Revision: event.Revision}
	}
	return c.Transact(ctx, job, Transaction{Changes: changes}, options)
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
	// Op is "put" or "retract".
	Op string `json:"op"`
	// Input overrides the input that the options name.
	Input string `json:"input,omitempty"`
	// Event is what a put puts.
	Event json.RawMessage `json:"event,omitempty"`
	// ID and Revision are those of a [Retraction].
	ID       string `json:"id,omitempty"`
	Revision string `json:"revision,omitempty"`
}

// MarshalJSON returns the transaction as the server takes it.
func (t Transaction) MarshalJSON() ([]byte, error) {
	type fields Transaction // It lacks this method, which would otherwise call itself.
	t.Changes = append([]TransactionChange{}, t.Changes...)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // Events are stored as they are written.
	err := encoder.Encode(fields(t))
	return bytes.TrimSpace(text.Bytes()), err
}

// Transact commits a [Transaction], or its JSON as a [json.RawMessage]. If one change is refused, the call
// fails and nothing is committed.
func (c *Client) Transact(ctx context.Context, job string, transaction json.Marshaler, options WriteOptions) (*Receipt, error) {
	body, err := transaction.MarshalJSON()
	if err != nil {
		return nil, err
	}
	params := options.params()
	return c.write(ctx, options, func(ctx context.Context) (*http.Response, error) {
		return c.api.PostTransactionWithBody(ctx, job, &params, jsonType, bytes.NewReader(body))
	})
}

// Amendment changes or retracts all the events that match. It needs at least one of Key, From, To and Where.
type Amendment struct {
	// Key is the first parts of the input's key.
	Key []string `json:"key,omitempty"`
	// From and To select the events from one time and before another.
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
	Where string `json:"where,omitempty"`
	// Set has an expression for each field that is to change. Retract is instead of it.
	Set     map[string]string `json:"set,omitempty"`
	Retract bool              `json:"retract,omitempty"`
	// IfVersion is as in a [Transaction].
	IfVersion *uint64 `json:"if_version,omitempty"`
}

// Amend changes all the events that match, in one commit, or else changes none.
func (c *Client) Amend(ctx context.Context, job string, amendment Amendment, options WriteOptions) (*Receipt, error) {
	body, _ := json.Marshal(amendment) // Plain data always encodes.
	params := gen.AmendParams(options.params())
	return c.write(ctx, options, func(ctx context.Context) (*http.Response, error) {
		return c.api.AmendWithBody(ctx, job, &params, jsonType, bytes.NewReader(body))
	})
}

// AdvanceWatermark moves the watermark of one input, or by default of all, to a time.
func (c *Client) AdvanceWatermark(ctx context.Context, job, to string, options WriteOptions) (*Receipt, error) {
	text, _ := json.Marshal(to) // Plain data always encodes.
	params := &gen.AdvanceWatermarkParams{
		DryRun: optional(options.DryRun), Reason: optional(options.Reason), Restate: optional(options.Restate),
		IdempotencyKey: options.key(),
	}
	return c.write(ctx, options, func(ctx context.Context) (*http.Response, error) {
		return c.api.AdvanceWatermark(ctx, job, params, gen.Advance{To: text, Input: optional(options.Input)})
	})
}

// write sends a write with retries, and returns its receipt.
func (c *Client) write(ctx context.Context, options WriteOptions, send request) (*Receipt, error) {
	receipt, err := decode[Receipt](c.fetch(ctx, send))
	if err == nil && receipt.Version == 0 && !options.DryRun {
		return nil, errors.New("the answer is not one of Errata's: it names no version")
	}
	return receipt, err
}
