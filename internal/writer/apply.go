package writer

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/store"
)

// maxStepsBetweenTries is the most steps of sealing before a write that waits for them is tried again.
const maxStepsBetweenTries = 64

// applier is the first two stages of the pipeline, for one write.
type applier struct {
	*request
	job *loaded
	// name is the job's.
	name string
	// limit is that of the folder's memory, and shortage is where to say that a write has passed it.
	limit    int64
	shortage *atomic.Pointer[string]
	idle     *idleClock
}

// run resolves and applies the write, and appends its commit to the open group. It leaves the
// receipt or the refusal in the request. An error is a failure of the job, and no verdict on the write.
func (a applier) run() error {
	if a.IdempotencyKey != "" && !a.Replayed {
		repeated, err := a.answerRepeat()
		if repeated || err != nil {
			return err
		}
	}
	a.err = a.checkConditions()
	if a.err != nil {
		return nil
	}
	if a.IfUnchangedSince != nil {
		if err := a.job.viewLatest(a.checkUnchanged); err != nil {
			return a.refuseOrFail(err)
		}
	}
	if !a.Replayed {
		a.Now = time.Now().UnixMilli()
		a.Idle = a.idle.read(a.job.spec).inputs
	}
	if a.Complete != nil {
		if err := a.Complete(a.job.engine.Engine, a.job.viewLatest); err != nil {
			return a.refuseOrFail(err)
		}
	}
	a.MaxRows = maxRows(&a.Command, a.limit)
	a.MaxSealedRows = maxSealedRows
	if err := a.job.cold.beforeWrite(); err != nil {
		return err
	}

	var err error
	a.LockThrough, err = a.job.lockBound()
	if err != nil {
		return err
	}
	effect, err := a.apply()
	a.job.engine.Measure()
	a.job.cold.wrote(len(a.Lines))
	switch {
	case errors.Is(err, engine.ErrMemory):
		why := shortage(a.job.engine.Engine, &a.Command, a.limit)
		a.shortage.Store(&why)
		a.err = refuseForMemory(why)
	case err == nil && a.DryRun && !fitsInReceipt(&effect.Changes, a.limit):
		a.err = fault.New(fault.TooLarge, "the dry run would list more changes and causes than there is memory for: try fewer lines, or an earlier watermark")
	case err == nil:
		a.accept(effect)
	default:
		return a.refuseOrFail(err)
	}
	return nil
}

// refuseOrFail refuses the write with an error that is a verdict on it, and returns any other.
func (a applier) refuseOrFail(err error) error {
	if !isRefusal(err) {
		return err
	}
	a.err = err
	return nil
}

// isRefusal reports whether an error is a verdict on a write, and not a failure of the job.
func isRefusal(err error) bool { return fault.From(err).Code != fault.Internal }

// answerRepeat answers the write if its idempotency key came with an earlier commit, which may
// still be on its way to the disk. It reports whether it did.
func (a applier) answerRepeat() (repeated bool, err error) {
	err = a.job.store.ViewLatest(func(r *store.Reader) error {
		first, err := r.CommitByKey(a.IdempotencyKey, a.job.engine.Status().Floor)
		if first == nil || err != nil {
			return err
		}
		repeated = true
		if !bytes.Equal(first.Fingerprint, a.fingerprint()) {
			a.err = fault.New(fault.IdempotencyConflict, "the Idempotency-Key %s came with another request, "+
				"which made version %d: use a new key for a new request", fault.Quote(a.IdempotencyKey), first.State.Version)
			return nil
		}
		a.receipt = newReceipt(first)
		a.receipt.Duplicate = true
		a.receipt.Refusals, err = r.Refusals(first.FirstSeq(), first.State.NextSeq, MaxReceiptRefusals)
		return err
	})
	return repeated, err
}

// checkUnchanged refuses a write one of whose IDs has been changed after the version that it names.
func (a applier) checkUnchanged(j *journal.Reader) error {
	since := *a.IfUnchangedSince
	now := a.job.engine.Status().State
	mismatch := func(format string, args ...any) *fault.Error {
		return fault.InField(fault.VersionMismatch, "if_unchanged_since", format+": read it again", args...)
	}
	if since > now.Version || since < now.Floor || since < a.job.specs.Lineage.LastReset() {
		return mismatch("the job cannot tell what has changed since version %d, which is past its latest, expired, or from before a migration or an erasure", since)
	}
	// A line's own version does not tell, since one that is put again under an assigned ID keeps that of the ID.
	nextSeq := now.FloorSeq
	if since > now.Floor {
		then, err := j.StateAt(since)
		if err != nil {
			return err
		}
		nextSeq = then.NextSeq
	}
	for i := range a.Lines {
		id := a.Lines[i].ID
		if id == nil {
			continue
		}
		last, err := j.Latest(id)
		if err != nil {
			return err
		}
		if last != nil && last.Seq >= nextSeq {
			refusal := mismatch("the event %s has changed since version %d", fault.Quote(id), since)
			refusal.ID = string(id)
			return refusal
		}
	}
	return nil
}

// checkConditions refuses a write that was made for another state of the job than the present one.
func (a applier) checkConditions() error {
	state := a.job.engine.Status().State
	switch {
	case a.Under != nil && !a.Under.ReadsAs(a.job.specs):
		return ErrChanged
	case a.IfVersion != nil && *a.IfVersion != state.Version:
		return fault.InField(fault.VersionMismatch, "if_version",
			"the job is at version %d, not %d: read it again and decide anew", state.Version, *a.IfVersion)
	case a.Restate && !a.job.spec.Restate && !a.Replayed && a.Kind != engine.Follow:
		return fault.InField(fault.InvalidRequest, "restate", `needs a job whose spec has "restate": true, and job %s does not`, a.name)
	case a.IfCursor != nil && state.Input(a.IfCursor.Input).Cursor != a.IfCursor.Position:
		return fault.New(fault.Unavailable, "an earlier commit from upstream was not stored")
	}
	return nil
}

// view is the journal as Resolve sees it, with the commits that are still on their way to the disk.
func (a applier) view(read func(resolve.Source) error) error {
	return a.job.viewLatest(func(r *journal.Reader) error {
		r.Screened = a.screened
		return read(r)
	})
}

// apply has the engine make a commit of the write.
func (a applier) apply() (*engine.Commit, error) {
	e := a.job.engine
	hasAllRoom := false
	steps := 1
	for {
		a.MaxBytes = maxBytes(&a.Command, e.MaxBytes(hasAllRoom))
		effect, err := resolve.Apply(a.ctx, e, &a.Command, a.view)
		outdated, isOutdated := errors.AsType[*engine.OutdatedError](err)
		switch {
		case err == nil:
			return effect, nil
		case isOutdated:
			a.retractFirst(a.job.specs.Latest().Schema.NewReader(), outdated.Lines)
			a.screened = store.Screening{}
			a.packed = packerOf(a.Write)
		case errors.Is(err, engine.ErrBacklog) && a.ctx.Err() != nil:
			return nil, ErrGivenUp
		case errors.Is(err, engine.ErrBacklog): // Often the command waits for only the start of the backlog.
			if err := a.job.cold.seal(steps); err != nil {
				return nil, err
			}
			steps = min(2*steps, maxStepsBetweenTries)
		case errors.Is(err, engine.ErrMemory) && !hasAllRoom:
			hasAllRoom = true
			if err := a.job.cold.spill(); err != nil {
				return nil, err
			}
		case errors.Is(err, a.ctx.Err()):
			return nil, ErrGivenUp
		// A commit from upstream is never refused whole, since the chain would go on without its rows.
		case a.Replayed && a.Kind != engine.Follow && isRefusal(err):
			return a.refuseEachLine(fault.From(err))
		default:
			return nil, err
		}
	}
}

// refuseEachLine stands in for a command of a fork's source that the fork refuses whole. The command
// must take its version all the same, so all its lines go to the refused list.
func (a applier) refuseEachLine(why *fault.Error) (*engine.Commit, error) {
	refused := a.Command
	if refused.Kind == engine.Transaction {
		refused.Kind = engine.Batch
	}
	refused.Lines = make([]event.Line, len(a.Lines))
	for i, l := range a.Lines {
		l.ID = l.Name(a.job.engine.Status().Version + 1)
		l.Op = event.Invalid
		l.Err = fault.New(why.Code, "its whole commit is refused: %s", why.Error())
		refused.Lines[i] = l
	}
	if err := a.job.cold.drain(); err != nil {
		return nil, err
	}
	return resolve.Apply(context.Background(), a.job.engine, &refused, a.view)
}

// accept makes the receipt of what the engine did and, unless that was a dry run, passes it on to be persisted.
func (a applier) accept(effect *engine.Commit) {
	for i := 0; a.PlaceOf != nil && i < len(effect.Refusals); i++ {
		effect.Refusals[i].Place = a.PlaceOf(effect.Refusals[i].Index)
	}
	record := RecordOf(a.Write, effect)
	record.Fingerprint = a.fingerprint()
	a.receipt = newReceipt(record)
	for _, refusal := range effect.Refusals[:min(len(effect.Refusals), MaxReceiptRefusals)] {
		a.receipt.Refusals = append(a.receipt.Refusals, store.NewRefusal(record, refusal))
	}
	if a.DryRun {
		a.receipt.Changes = effect.Changes.List()
		return
	}
	if a.receipt.Lines[engine.Inserted] > 0 {
		a.shortage.Store(nil)
	}
	a.idle.note(a.job.spec, &a.Command, &record.State)
	a.job.pipeline.commit(a.job.engine.Status(), func(u *store.Update) { u.Append(record, a.Lines, a.packed, effect) })
	a.committed = true
}
