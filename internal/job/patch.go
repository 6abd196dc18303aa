package job

import (
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/store"
)

// Patch changes settings that no row depends on. It takes no version, unless the
// retention now reaches further: applying that is a commit.
func (j *Job) Patch(patch []byte) error {
	defer j.wake()
	return j.locked(func(e *engine.Engine) error {
		patched, err := j.Spec().Patch(patch)
		if err != nil {
			return err
		} else if err := j.checkNotReplaying(); err != nil {
			return err
		} else if err := checkSinks(j.config.Webhooks, patched, j.Spec()); err != nil {
			return err
		}
		err = j.update(func(tx *store.Update) error {
			tx.PutCursors(j.cursors(patched))
			tx.PutSpec(patched.Source)
			return nil
		})
		if err != nil {
			return err
		}
		j.spec.Store(patched)
		e.SetSpec(patched)
		if j.running.Err() == nil {
			j.runSinks(nil)
		}
		state := e.Status().State
		if j.writer.idle.restart(patched, &state); e.Expires(state.Watermark) {
			return j.step(state.Watermark)
		}
		return nil
	})
}

// wake has the writer look at its timers again.
func (j *Job) wake() {
	select {
	case j.nudge <- struct{}{}:
	default:
	}
}
