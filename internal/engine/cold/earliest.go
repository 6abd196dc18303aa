package cold

import (
	"slices"

	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/instant"
)

// Earliest selects, of the events that it is offered, those in the millisecond From and the first
// Count after it. The order within a millisecond depends on IDs, which it does not know, so it
// takes each millisecond whole.
type Earliest struct {
	From  int64
	Count int

	selected []core.Member
	// trimmed is the length of selected after it was last trimmed. If isFull, it then had Count
	// events after From, and no event after the time last can enter it.
	trimmed int
	isFull  bool
	last    int64
}

// Offer adds an event to the selection, if it belongs there so far.
func (e *Earliest) Offer(m core.Member) {
	if m.Time < e.From || m.Time > e.Bound() {
		return
	}
	e.selected = append(e.selected, m)
	if len(e.selected) >= 2*max(e.Count, e.trimmed) {
		e.trim()
	}
}

// Bound returns a time after which no event can enter the selection.
func (e *Earliest) Bound() int64 {
	if e.isFull {
		return e.last
	}
	return instant.Never
}

func (e *Earliest) trim() {
	slices.SortFunc(e.selected, compareMembers)
	after := 0
	for i, m := range e.selected {
		if after >= e.Count && m.Time > e.selected[i-1].Time {
			e.selected = e.selected[:i]
			break
		}
		if m.Time > e.From {
			after++
		}
	}
	e.trimmed = len(e.selected)
	e.isFull = after >= e.Count
	if e.isFull {
		e.last = e.selected[e.trimmed-1].Time
	}
}

// Selected returns the selection, in the order of time.
func (e *Earliest) Selected() []core.Member {
	e.trim()
	return e.selected
}
