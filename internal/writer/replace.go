package writer

import (
	"cmp"
	"context"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
)

// Original is what a rewrite needs of the job whose file it reads.
type Original struct {
	Job Era

	// Settings, Meta, Base and State are as of the call of OpenOriginal.
	*Settings
	Meta  store.Meta
	Base  *store.Checkpoint
	State engine.State
	pin   *Pin
}

// OpenOriginal keeps retention from freeing anything of the job's file, until the result is closed.
func (w *Writer) OpenOriginal(ctx context.Context) (*Original, error) {
	o := &Original{pin: w.Pins.AddWithRows()}
	// With the pipeline drained, no checkpoint is in flight that has not seen the pin.
	err := w.do(ctx, &call{drain: true, run: func(l *loop) error {
		o.Job = w.CurrentEra()
		o.Settings = w.Settings()
		o.Meta = l.job.store.Meta
		o.Base = l.job.store.Base()
		o.State = l.job.engine.Status().State
		return w.CheckReplayed()
	}})
	if err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// Close lets retention go on.
func (o *Original) Close() { o.pin.Release() }

// Successor is a rewrite that has caught up with its job, and has made one more commit.
type Successor struct {
	Rewrite *store.Rewrite
	// Engine is in the area of the rewrite's file, and has no backlog.
	Engine *spill.Engine
	Specs  journal.Specs
}

// Replace gives the job another file, whose spec is next. Writes wait meanwhile. complete is called
// once the job's own file has all that the job has done, and its result is made the job's. fill adds to
// the last update of that file.
//
// If complete fails, the job goes on as it was. After any other error it may have either file.
func (o *Original) Replace(ctx context.Context, next *spec.Spec, complete func() (*Successor, error), fill func(*store.Update)) error {
	return o.Job.do(ctx, &call{drain: true, run: func(l *loop) error {
		if err := l.checkWritable(); err != nil {
			return err
		}
		if err := l.chores.failed(l.job.cold.drain()); err != nil {
			return err
		}
		if err := cmp.Or(l.job.pipeline.drain(), o.Job.Check()); err != nil {
			return err
		}
		if !o.ReadsAs(l.job.specs) {
			return ErrChanged
		}
		successor, err := complete()
		if err != nil {
			return err
		}
		cursors, _ := l.sinks.Cursors(next)
		successor.Rewrite.Paused = nil // The rewrite has those of its start, which it did not store.
		err = successor.Rewrite.Update(func(u *store.Update) {
			u.PutCursors(cursors)
			keepPauses(u, l.job.store.Paused, next)
			fill(u)
		})
		if err != nil {
			return err
		}
		return l.install(successor, cursors)
	}})
}
