package writer

import (
	"errors"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errata-stream/errata/internal/bubble"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

func TestALastingConditionIsNeverLeftForService(t *testing.T) {
	for from, next := range transitions {
		for _, to := range next {
			if Condition(from).IsLasting() && !to.IsLasting() {
				t.Errorf("condition %d leads to %d", from, to)
			}
		}
	}
}

func TestTheFirstLastingFailureIsTheOneShown(t *testing.T) {
	l := newLife()
	l.serve(nil, engine.Status{})
	served := l.head()
	first := errors.New("first")
	equal(t, "the first failure is a change", l.enter(Failed, first), true)
	equal(t, "watchers are woken", isClosed(served.Superseded()), true)

	equal(t, "a second failure is a change", l.enter(Failed, errors.New("second")), false)
	equal(t, "a reload is a change", l.enter(Reloading, nil), false)
	l.serve(nil, engine.Status{})
	equal(t, "the condition", l.head().Condition, Failed)
	equal(t, "the reason", l.head().Err, first)
}

func TestAnUnavailableJobComesBackUnasked(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		var broken atomic.Bool
		f := newFixture(t, tumbling, func(string) error {
			if broken.Load() {
				return syscall.EIO
			}
			return nil
		})
		f.submit(f.batch(put("a", 1)))

		broken.Store(true)
		_, err := f.Submit(t.Context(), f.batch(put("b", 1)))
		equal(t, "code", fault.From(err).Code, fault.Unavailable)
		time.Sleep(3 * ReloadPause)
		synctest.Wait()
		equal(t, "the condition while the disk is broken", f.Head().Condition, Unavailable)

		broken.Store(false)
		time.Sleep(ReloadPause)
		synctest.Wait()
		equal(t, "the condition afterwards", f.Head().Condition, Serving)
		equal(t, "the version", f.Head().Version, 1)
	})
}
