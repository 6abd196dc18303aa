package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// Write is a request to change a job.
type Write struct {
	engine.Command // Now, Idle and the limits are filled in when the write's turn comes
	Warnings       []string
	IfVersion      *uint64
	IdempotencyKey string
	Fingerprint    []byte // a repeat under the same key must have the same one
}

// ErrGivenUp refuses a write that was cut short.
var ErrGivenUp = fault.New(fault.Unavailable, "the write was not made, since its client left or its job was stopped")

// MaxReceiptRefusals is how many refusals a receipt lists.
const MaxReceiptRefusals = 100

// Receipt is the answer to a write.
type Receipt struct {
	Version   uint64
	Watermark int64
	Lines     [engine.Outcomes]int
	Duplicate bool
	Refusals  []store.Refusal
	Warnings  []string
	Changes   []row.Change // of a dry run
}

func newReceipt(c *store.Commit) *Receipt {
	r := &Receipt{Version: c.State.Version, Watermark: c.State.Watermark, Warnings: c.Warnings}
	for _, outcome := range c.Outcomes {
		r.Lines[outcome.Counted()]++
	}
	return r
}

// request is a write on its way through the writer.
type request struct {
	*Write
	ctx       context.Context // once it ends, the writer gives the write up unless it has applied it
	packed    func() []store.Chunk
	screened  store.Screening
	receipt   *Receipt
	err       error
	committed bool
	follows   *cursorCheck // or nil
	done      chan struct{}
}

func newRequest(ctx context.Context, w *Write) *request {
	return &request{
		Write: w, ctx: ctx, done: make(chan struct{}),
		packed: sync.OnceValue(func() []store.Chunk { return store.PackLines(w.Lines) }),
	}
}

// Submit returns once the write is durable or refused. If ctx ends before the write has
// been applied, it is refused with ErrGivenUp.
func (j *Job) Submit(ctx context.Context, w *Write) (*Receipt, error) {
	if err := j.checkNotReplaying(); err != nil {
		return nil, err
	}
	ctx, end := j.whileWorking(ctx)
	defer end()
	r := newRequest(ctx, w)
	if s := j.head.Load().store; s != nil {
		r.screened = s.Screen(w.Lines)
	}
	select {
	case j.queue <- r:
	default:
		return nil, fault.New(fault.Overloaded, "job %s has %d writes waiting, which is the limit: "+
			"try again shortly, with more events in each request", j.Name(), maxQueuedWrites)
	}
	if !w.DryRun {
		r.packed() // here, while the writer applies the lines
	}
	if err := j.await(r); err != nil {
		return nil, err
	}
	return r.receipt, r.err
}

// submitAll queues writes in order, however long that takes, and returns the first error.
func (j *Job) submitAll(group []*request) error {
	for _, r := range group {
		select {
		case j.queue <- r:
		case <-j.stopped:
			return errStopping
		}
	}
	var first error
	for _, r := range group {
		if err := j.await(r); err != nil {
			return err
		}
		first = cmp.Or(first, r.err)
	}
	return first
}

// await returns nil once a queued request has its answer.
func (j *Job) await(r *request) error {
	select {
	case <-r.done:
	case <-j.stopped:
		select {
		case <-r.done:
		default:
			return fault.New(fault.Unavailable, "job %s was stopped or deleted, and the write was not made", j.Name())
		}
	}
	return nil
}

// apply runs one write within a transaction. A refusal goes into the request; an
// error is the store's, and spoils the transaction.
func (j *Job) apply(tx *store.Update, past *journal, r *request) error {
	if r.IdempotencyKey != "" && !r.Replayed {
		if first, err := past.store.CommitByKey(r.IdempotencyKey, j.engine.Status().Floor); err != nil {
			return err
		} else if first != nil {
			return repeat(past.store, first, r)
		}
	}
	if now := j.engine.Status().Version; r.IfVersion != nil && *r.IfVersion != now {
		r.err = fault.InField(fault.VersionMismatch, "if_version",
			"the job is at version %d, not %d: read it again and decide anew", now, *r.IfVersion)
		return nil
	}
	if !j.eras.Load().latest().schema.HasRead(r.Lines) {
		r.err = fault.New(fault.Unavailable, "the write was not made, since job %s took new rules while it was read: send it again", j.Name())
		return nil
	}
	if r.err = r.follows.check(new(j.engine.Status().State)); r.err != nil {
		return nil
	} else if !r.Replayed {
		r.Now, r.Idle = time.Now().UnixMilli(), j.writer.idle.read(j.Spec()).inputs
	}
	past.screened, r.MaxBytes, r.MaxRows = r.screened, j.maxBytes(), j.maxRows(r)
	effect, err := j.stage(r, past)
	if err != nil && fault.From(err).Code == fault.Internal {
		return err
	} else if err != nil {
		r.err = err
		return nil
	}
	c := &store.Commit{
		Kind: r.Kind, To: r.To, Now: r.Now, Inputs: r.Inputs, Idle: r.Idle,
		IdempotencyKey: r.IdempotencyKey, Fingerprint: r.Fingerprint, Warnings: r.Warnings,
		State: effect.State, Outcomes: effect.Outcomes, Changes: len(effect.Changes), SealedSources: effect.SealedSources,
	}
	r.receipt = newReceipt(c)
	for _, refusal := range effect.Refusals[:min(len(effect.Refusals), MaxReceiptRefusals)] {
		r.receipt.Refusals = append(r.receipt.Refusals, store.NewRefusal(c, refusal))
	}
	if r.DryRun {
		r.receipt.Changes = effect.Changes
		return nil
	}
	if r.committed = true; r.receipt.Lines[engine.Inserted] > 0 {
		j.shortAt.Store(0)
	}
	j.writer.idle.note(j.Spec(), &r.Command, &c.State)
	tx.Append(c, r.Lines, r.packed, effect)
	return nil
}

// stage has the engine apply a write. An error that is no fault is the store's.
func (j *Job) stage(r *request, past *journal) (*engine.Commit, error) {
	defer j.account()
	for {
		effect, err := j.engine.Apply(r.ctx, &r.Command, past)
		outdated, isOutdated := errors.AsType[*engine.OutdatedError](err)
		switch {
		case isOutdated:
			r.Lines = j.NewReader().RetractFirst(r.Lines, outdated.Lines)
			continue
		case errors.Is(err, engine.ErrMemory):
			j.account()
			return nil, j.refuseForMemory()
		case err != nil && errors.Is(err, r.ctx.Err()):
			return nil, ErrGivenUp
		// A commit from upstream is never refused whole, since the chain would go on without its rows.
		case err != nil && r.Replayed && r.Kind != engine.Follow && fault.From(err).Code != fault.Internal:
			return j.refuseAll(&r.Command, fault.From(err), past)
		}
		return effect, err
	}
}

// refuseAll stands in for a command of a fork's source that was refused whole. It must
// take its version all the same, so all its lines go to the refused list.
func (j *Job) refuseAll(cmd *engine.Command, why *fault.Error, past *journal) (*engine.Commit, error) {
	refused := *cmd
	if refused.Lines = make([]event.Line, len(cmd.Lines)); cmd.Kind == engine.Transaction {
		refused.Kind = engine.Batch
	}
	for i, l := range cmd.Lines {
		l.ID = l.Name(j.engine.Status().Version + 1)
		l.Op, l.Err = event.Invalid, fault.New(why.Code, "its whole commit is refused: %s", why.Error())
		refused.Lines[i] = l
	}
	return j.engine.Apply(context.Background(), &refused, past)
}

// repeat answers a write whose idempotency key came with an earlier commit.
func repeat(tx *store.Reader, first *store.Commit, r *request) (err error) {
	if !bytes.Equal(first.Fingerprint, r.Fingerprint) {
		r.err = fault.New(fault.IdempotencyConflict, "the Idempotency-Key %s came with another request, "+
			"which made version %d: use a new key for a new request", fault.Quote(r.IdempotencyKey), first.State.Version)
		return nil
	}
	r.receipt = newReceipt(first)
	r.receipt.Duplicate = true
	r.receipt.Refusals, err = tx.Refusals(first.FirstSeq(), first.State.NextSeq, MaxReceiptRefusals)
	return err
}
