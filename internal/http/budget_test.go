package http

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errata-stream/errata/internal/bubble"
)

var errFull = errors.New("full")

func mustTake(t *testing.T, b *budget, job string, amount int64) *reservation {
	t.Helper()
	l := &reservation{budget: b, job: job}
	if err := l.take(t.Context(), amount); err != nil {
		t.Errorf("%s cannot take %d: %v", job, amount, err)
	}
	return l
}

func TestBusyJobsLeaveRoom(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		b := newBudget(64, time.Second, errFull)
		for i, want := range []int{32, 16, 8, 4} {
			l, got, began := &reservation{budget: b, job: fmt.Sprint(i)}, 0, time.Now()
			for l.take(t.Context(), 1) == nil {
				got++
			}
			if got != want || time.Since(began) != time.Second {
				t.Errorf("job %d got %d, not %d, and waited %v", i, got, want, time.Since(began))
			}
		}
	})
}

func TestGrowingReservationsAllPass(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		b := newBudget(100, time.Hour, errFull)
		b.overdraft = true
		var all sync.WaitGroup
		for i := range 50 {
			all.Go(func() {
				l := &reservation{budget: b, job: fmt.Sprint(i % 3)}
				defer l.release()
				for range 30 {
					if err := l.take(t.Context(), 10); err != nil {
						t.Error(err)
					}
					l.give(1)
					time.Sleep(time.Millisecond)
				}
			})
		}
		all.Wait()
		if b.free != 100 || len(b.used) > 0 || b.overdrawn != nil {
			t.Errorf("%d is free, and %v used", b.free, b.used)
		}
	})
}

func TestOverdraftGoesToAnotherJobNext(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		b := newBudget(10, time.Minute, errFull)
		b.overdraft = true
		first, turns := mustTake(t, b, "busy", 100), make(chan string, 3)
		for _, job := range []string{"busy", "busy", "quiet"} {
			go func() {
				l := mustTake(t, b, job, 100)
				turns <- job
				l.release()
			}()
			synctest.Wait()
		}
		early := first.blocksOthers(time.Second)
		time.Sleep(2 * time.Second)
		if early || !first.blocksOthers(time.Second) {
			t.Error("the overdraft blocks others at the wrong time")
		}
		first.release()
		if got := <-turns + " " + <-turns + " " + <-turns; got != "quiet busy busy" {
			t.Errorf("the turns were %s", got)
		}
	})
}
