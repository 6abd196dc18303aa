package job

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// maxPageBytes ends a page of events early, whatever its limit.
const maxPageBytes = 16 << 20

// Event is a stored event.
type Event struct {
	ID     string
	Time   int64
	Nanos  int32 // see instant.Reading
	Key    row.Key
	Sealed bool
	Raw    []byte
}

func newEvent(l *event.Line, sealed bool) Event {
	return Event{ID: string(l.ID), Time: l.Time, Nanos: l.Nanos, Key: row.Key(l.Key), Sealed: sealed, Raw: bytes.Clone(l.Raw)}
}

// EventPage is events in their order.
type EventPage struct {
	Version uint64
	Events  []Event
	More    bool
}

// fill reads up to limit members from the journal. The first sealed of them are sealed.
func (p *EventPage) fill(ctx context.Context, h *journal, members []engine.Member, sealed, limit int) error {
	const eventsPerPass = 256
	for size := 0; len(p.Events) < min(len(members), limit) && size < maxPageBytes; {
		// Each pass goes in journal order, where neighbours share a chunk.
		var order []int
		for i := len(p.Events); i < min(len(members), limit, len(p.Events)+eventsPerPass); i++ {
			order = append(order, i)
		}
		slices.SortFunc(order, func(a, b int) int { return cmp.Compare(members[a].Seq, members[b].Seq) })
		p.Events = append(p.Events, make([]Event, len(order))...)
		for _, i := range order {
			l, err := h.Line(members[i].Seq)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			p.Events[i], size = newEvent(&l.Line, i < sealed), size+len(l.Raw)
		}
	}
	p.More = len(p.Events) < len(members)
	return nil
}

// ActiveEvents returns the first active events after a position.
func (j *Job) ActiveEvents(ctx context.Context, after engine.Position, limit int) (page EventPage, err error) {
	var members []engine.Member
	err = j.locked(func(e *engine.Engine) error {
		page.Version, members = e.Status().Version, e.ActiveEvents(after, limit+1)
		return nil
	})
	if err == nil {
		err = j.view(func(h *journal) error { return page.fill(ctx, h, members, 0, limit) })
	}
	return page, err
}

// Event returns the event with an ID, sealed or not.
func (j *Job) Event(id string) (found Event, err error) {
	err = j.locked(func(e *engine.Engine) error {
		return j.view(func(h *journal) error {
			l, err := h.Latest([]byte(id))
			exists := err == nil && l != nil && l.Op == event.Put
			if exists {
				exists, err = e.Retains(l, h)
			}
			if err != nil {
				return err
			} else if !exists {
				return fault.New(fault.NotFound, "job %s has no event %s: it was never accepted, is retracted or has expired",
					j.Name(), fault.Quote(id))
			}
			found = newEvent(&l.Line, !e.IsActive(l.ID))
			return nil
		})
	})
	return found, err
}

// Probe is what would become of a new event.
type Probe struct {
	Watermark      int64
	WithinLateness bool
	Refusal        *fault.Error // nil if it would be accepted
}

// Probe tries a new event with that key and time, and changes nothing.
func (j *Job) Probe(input int, key row.Key, t int64) (p Probe, err error) {
	err = j.locked(func(e *engine.Engine) error {
		p.Watermark = e.Status().Watermark
		p.WithinLateness = t+j.Spec().Lateness >= p.Watermark
		return j.view(func(h *journal) (err error) {
			p.Refusal, err = e.Probe(input, key, t, time.Now().UnixMilli(), h)
			return err
		})
	})
	return p, err
}

// Refused is an entry of the refused list.
type Refused struct {
	store.Refusal
	Version   uint64
	Raw       []byte
	Malformed bool // Raw is not JSON
}

// Refused returns the first refused lines from a sequence number on, and whether
// there are more.
func (j *Job) Refused(from uint64, limit int) (list []Refused, more bool, err error) {
	durable := j.head.Load()
	err = j.view(func(h *journal) error {
		refusals, err := h.store.Refusals(max(from, durable.FloorSeq), durable.NextSeq, limit+1)
		for size := 0; err == nil && len(list) < min(len(refusals), limit) && size < maxPageBytes; {
			var l store.Line
			l, err = h.store.Line(refusals[len(list)].Seq)
			list = append(list, Refused{refusals[len(list)], l.Version, bytes.Clone(l.Sent()), l.Form == event.Malformed})
			size += len(l.Raw)
		}
		more = len(list) < len(refusals)
		return err
	})
	return list, more, err
}
