package rows

import (
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// layout is how a kind of window makes rows of members.
type layout interface {
	// add and remove change a key's rows, and then its timeline.
	add(k *key, member timeline.Entry)
	remove(k *key, member timeline.Entry)
	// causesFrom returns the time from which on, until a row's end, a member can cause a change to it.
	causesFrom(w row.Span) int64
	// markTime returns a time that is among the causes of the same rows as t is.
	markTime(t int64) int64
	// sealsBefore returns the time before which a key's members have no window after this one.
	sealsBefore(w row.Span) int64

	// reach returns the times of the members that can share a row with one at t. For sessions it gives
	// only its neighbours.
	reach(t int64) row.Span
	// startsBefore returns a time before which the rows start that a member at t can change.
	startsBefore(t int64) int64
	// connects and inUseFrom are those of cold.Traits.
	connects(last, next int64) bool
	inUseFrom(latest int64) int64

	// finalAt returns a final window that a member at t is in, or would be in. It is asked before
	// a change, and only about times before the horizon.
	finalAt(name []byte, t int64, lookup *facts.Lookup) (w row.Span, found bool)
	// bornFinal returns a row that adding or removing a member at t has left ending by the
	// horizon. It is asked after the change.
	bornFinal(k *key, t int64) (w row.Span, found bool)
	// retains reports whether a member from before State.ExpiredThrough is in a row that ends after that.
	retains(name []byte, t int64, lookup *facts.Lookup) bool
}

// maxCalendars is how many calendars of keys a table keeps the layouts of.
const maxCalendars = 1 << 14

// layouts finds the layout of a key.
type layouts struct {
	job  *core.Job
	edit *editor
	// common is that of all keys or, if those have their own calendars, that of a key which names none.
	common layout
	// byCalendar is nil unless keys have their own calendars.
	byCalendar map[spec.KeyCalendar]*gridLayout
}

func (l *layouts) of(name row.Key) layout {
	if l.byCalendar == nil {
		return l.common
	}
	calendar := l.job.Spec.CalendarOf(name)
	found := l.byCalendar[calendar]
	if found == nil {
		if len(l.byCalendar) == maxCalendars {
			clear(l.byCalendar)
		}
		found = &gridLayout{job: l.job, edit: l.edit, grid: window.NewGridOf(l.job.Spec, calendar)}
		l.byCalendar[calendar.Clone()] = found
	}
	return found
}

// ofName is of for a name that need not be copied unless keys have their own calendars.
func (l *layouts) ofName(name []byte) layout {
	if l.byCalendar == nil {
		return l.common
	}
	return l.of(row.Key(name))
}

// gridOf returns the grid of a key, in a job that has no sessions.
func (l *layouts) gridOf(name row.Key) window.Grid { return l.of(name).(*gridLayout).grid }
