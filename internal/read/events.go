package read

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/row"
)

// Event is a stored event.
type Event struct {
	ID string
	// Time is in milliseconds.
	Time int64
	// Nanos is the part of the time within that millisecond.
	Nanos int32
	Key   row.Key
	// CommonKey is that of event.Line.
	CommonKey row.Key
	Sealed    bool
	// Raw is the event's JSON.
	Raw []byte
}

func newEvent(l *event.Line, sealed bool) Event {
	return Event{ID: string(l.ID), Time: l.Time, Nanos: l.Nanos, Key: row.Key(l.Key), CommonKey: row.Key(l.CommonKey()), Sealed: sealed, Raw: bytes.Clone(l.Raw)}
}

// Position returns the event's place in the order of events.
func (e *Event) Position() engine.Position {
	return engine.Position{Time: e.Time, Nanos: e.Nanos, ID: []byte(e.ID)}
}

// EventPage is some events, in the order of events.
type EventPage struct {
	Version uint64
	Events  []Event
	More    bool
}

// fill reads up to limit members from the journal. The members before the index firstActive are sealed.
func (p *EventPage) fill(ctx context.Context, j *journal.Reader, members []engine.Member, firstActive, limit int) error {
	const eventsPerPass = 256
	wanted := min(len(members), limit)
	size := 0
	for len(p.Events) < wanted && size < MaxPageBytes {
		var pass []int
		for i := len(p.Events); i < min(wanted, len(p.Events)+eventsPerPass); i++ {
			pass = append(pass, i)
		}
		// Neighbours in the journal share a chunk, which is then decoded once.
		slices.SortFunc(pass, func(a, b int) int { return cmp.Compare(members[a].Seq, members[b].Seq) })
		p.Events = append(p.Events, make([]Event, len(pass))...)
		for _, i := range pass {
			l, err := j.Line(members[i].Seq)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			p.Events[i] = newEvent(&l.Line, i < firstActive)
			size += len(l.Raw)
		}
	}
	p.More = len(p.Events) < len(members)
	return nil
}

// ActiveEvents returns the first active events after a position.
func (r *Reader) ActiveEvents(ctx context.Context, after engine.Position, limit int) (EventPage, error) {
	var page EventPage
	var members []engine.Member
	err := r.versions.atSealed(ctx, nil, row.Span{Start: after.Time, End: instant.Never}, func(e *engine.Engine) (err error) {
		page.Version = e.Status().Version
		members, err = e.ActiveEvents(after, limit+1)
		return err
	})
	if err != nil {
		return page, err
	}
	q := memberQuery{ctx: ctx, reader: r, after: after, limit: limit}
	_, err = q.fillInOrder(&page, members)
	return page, err
}

// Event returns the event with an ID, sealed or not.
func (r *Reader) Event(ctx context.Context, id string) (Event, error) {
	var found Event
	err := r.job.Inspect(ctx, func(e *engine.Engine, view journal.View) error {
		l, err := CurrentPut(e, view, []byte(id))
		if err != nil {
			return err
		}
		if l == nil {
			return fault.New(fault.NotFound, "job %s has no event %s: it was never accepted, is retracted or has expired",
				r.job.Name(), fault.Quote(id))
		}
		if e.IsActive(l.Seq) && e.Cold.BacklogHas(row.Span{Start: l.Time, End: l.Time + 1}) && r.job.Spec().Join == nil {
			return engine.ErrBacklog
		}
		found = newEvent(&l.Line, !e.IsActive(l.Seq))
		return nil
	})
	return found, err
}

// CurrentPut returns the line that holds the event with an ID, or nil if there is no such event.
func CurrentPut(e *engine.Engine, view journal.View, id []byte) (*resolve.Past, error) {
	var l *resolve.Past
	err := view(func(j *journal.Reader) (err error) {
		l, err = j.Latest(id)
		return err
	})
	if err != nil || l == nil || l.Op != event.Put {
		return nil, err
	}
	retained, err := resolve.Retains(e, l, view.Source)
	if !retained {
		return nil, err
	}
	return l, err
}

// Probe is what would become of a new event.
type Probe struct {
	Watermark      int64
	WithinLateness bool
	// Refusal is nil if the event would be accepted.
	Refusal *fault.Error
}

// Probe tries a new event with a key and a time, and changes nothing.
func (r *Reader) Probe(ctx context.Context, input int, key row.Key, t int64) (Probe, error) {
	var p Probe
	err := r.job.Inspect(ctx, func(e *engine.Engine, view journal.View) (err error) {
		p.Watermark = e.Status().Watermark
		p.WithinLateness = t+r.job.Spec().Lateness >= p.Watermark
		p.Refusal, err = resolve.Probe(e, input, key, t, time.Now().UnixMilli(), view.Source)
		return err
	})
	return p, err
}
