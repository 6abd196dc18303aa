package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
)

const maxKeptRefusals = 1000

// ErrClosed is the error of a Put after Close.
var ErrClosed = errors.New("the producer is closed")

// RefusedError reports events that the server refused. The others were committed.
type RefusedError struct {
	Count int
	// Refusals has at most 100 refusals from each batch, and 1,000 in all. [Client.Refused] lists
	// them all.
	Refusals []Refusal
}

func (e *RefusedError) Error() string {
	text := fmt.Sprintf("%d event(s) refused", e.Count)
	if len(e.Refusals) > 0 {
		text += fmt.Sprintf(", the first as %s: %s", e.Refusals[0].Code, e.Refusals[0].Detail)
	}
	return text
}

// ProducerOptions adjusts a Producer. The zero value is ready to use.
type ProducerOptions struct {
	// Input is one of the job's inputs. It is needed if there are several.
	Input string
	// Reason and Restate are those of each batch's [WriteOptions].
	Reason  string
	Restate bool
	// MaxEvents and MaxBytes bound a batch. The defaults are 5,000 and 4 MiB.
	MaxEvents, MaxBytes int
	// Linger is how long a batch waits for more events. The default is 100 ms. With a
	// negative one, it waits for Flush or for an event that does not fit.
	Linger time.Duration
	// OnReceipt is called after each batch, in order. It must not call the producer.
	OnReceipt func(*Receipt)
}

// Producer sends events in batches, one batch at a time and in the order of Put. It is
// safe for concurrent use.
//
// Each event that Put takes is committed, or counted in a [RefusedError], or still in
// Pending. A batch that fails is kept with its idempotency key, and the next call tries
// it again before anything else.
type Producer struct {
	ctx     context.Context
	client  *Client
	job     string
	options ProducerOptions

	// mu guards the fields below, and is held while a batch is sent.
	mu sync.Mutex
	// body is the pending batch, with an event on each line, and events counts them.
	body   []byte
	events int
	// key is the batch's idempotency key. It is set once the batch may have reached the server,
	// after which the batch must not grow.
	key string
	// timer sends the batch if no call does so first.
	timer *time.Timer
	// refused collects the refusals since the last Flush.
	refused RefusedError
	closed  bool
}

// NewProducer returns a producer that sends until ctx ends. Close it before then.
func (c *Client) NewProducer(ctx context.Context, job string, options ProducerOptions) *Producer {
	options.MaxEvents = cmp.Or(options.MaxEvents, 5000)
	options.MaxBytes = cmp.Or(options.MaxBytes, 4<<20)
	options.Linger = cmp.Or(options.Linger, 100*time.Millisecond)
	return &Producer{ctx: ctx, client: c, job: job, options: options}
}

// Put adds an event, which must marshal to a JSON object; pass text as a
// [json.RawMessage]. One with "_op": "retract" withdraws the event with its ID.
// Put waits while a batch is being sent. If it returns an error, it has not taken the event.
func (p *Producer) Put(event any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(event); err != nil {
		return err
	}
	if line.Bytes()[0] != '{' {
		return fmt.Errorf("an event must be a JSON object, and this %T is not", event)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return ErrClosed
	}
	if err := p.ctx.Err(); err != nil {
		return err
	}
	if p.key != "" || p.events >= p.options.MaxEvents || len(p.body)+line.Len() > p.options.MaxBytes {
		if err := p.send(); err != nil {
			return err
		}
	}
	p.body = append(p.body, line.Bytes()...)
	p.events++
	if p.events == 1 {
		p.sendAfter(p.options.Linger)
	}
	return nil
}

// sendAfter arranges for the batch to be sent after a wait. If that fails, the next call of Put or
// Flush tries again, and reports the error.
func (p *Producer) sendAfter(wait time.Duration) {
	if p.options.Linger < 0 || p.closed {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.timer == timer {
			_ = p.send()
		}
	})
	p.timer = timer
}

// send sends the pending batch, if there is one. The caller holds p.mu.
func (p *Producer) send() error {
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	if p.events == 0 {
		return nil
	}
	p.key = cmp.Or(p.key, rand.Text())
	receipt, err := p.client.Send(p.ctx, p.job, Batch{Body: p.body, SkipInvalid: true},
		WriteOptions{Input: p.options.Input, IdempotencyKey: p.key, Reason: p.options.Reason, Restate: p.options.Restate})
	if err != nil {
		if isTransient(err) && p.ctx.Err() == nil {
			p.sendAfter(longestWait)
		}
		return fmt.Errorf("%d event(s) are pending: %w", p.events, err)
	}
	p.noteRefusals(receipt)
	p.body = nil // The transport may still be reading the body, so its memory is not reused.
	p.events = 0
	p.key = ""
	if p.options.OnReceipt != nil {
		p.options.OnReceipt(receipt)
	}
	return nil
}

// noteRefusals adds the version and the event to each of a receipt's refusals, and keeps them for
// Flush.
func (p *Producer) noteRefusals(receipt *Receipt) {
	if receipt.Refused == 0 {
		return
	}
	p.refused.Count += receipt.Refused
	events := p.pending()
	for i := range receipt.Refusals {
		r := &receipt.Refusals[i]
		r.Version = receipt.Version
		if r.Line >= 1 && r.Line <= len(events) {
			r.Event = events[r.Line-1]
		}
		if len(p.refused.Refusals) < maxKeptRefusals {
			p.refused.Refusals = append(p.refused.Refusals, *r)
		}
	}
}

// Flush sends what is pending. Its error has a [RefusedError] in its chain if events
// were refused since the last Flush; the producer goes on after that.
func (p *Producer) Flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.send()
	if refused := p.refused; refused.Count > 0 {
		p.refused = RefusedError{}
		return errors.Join(err, &refused)
	}
	return err
}

// Close takes no more events, and flushes. After a failure it may be called again.
func (p *Producer) Close() error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	return p.Flush()
}

// Pending returns the events that have no receipt. If an answer was lost, the server may have them.
func (p *Producer) Pending() []json.RawMessage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pending()
}

func (p *Producer) pending() (events []json.RawMessage) {
	for line := range bytes.Lines(p.body) {
		events = append(events, bytes.Clone(line[:len(line)-1]))
	}
	return events
}
