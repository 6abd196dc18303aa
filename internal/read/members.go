package read

import (
	"cmp"
	"context"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/spec"
)

// Members returns the first events of a row after a position, at a version, or at the latest one
// for nil. In a job with no window, it returns those of all the rows of that key and time.
func (r *Reader) Members(ctx context.Context, id row.Identity, version *uint64, after engine.Position, limit int) (EventPage, error) {
	q := memberQuery{ctx: ctx, reader: r, version: version, after: after, limit: limit}
	switch job := r.job.Spec(); {
	case job.Window.Type == spec.NoWindow:
		return q.ofWindowlessRows(id)
	case job.Join != nil, job.HasEach():
		return q.ofPairs([]row.Identity{id})
	}
	return q.ofRow(id)
}

// memberQuery is one request for a page of members.
type memberQuery struct {
	ctx     context.Context
	reader  *Reader
	version *uint64
	after   engine.Position
	limit   int
}

// ofRow lists a row whose members are plain events. Both the engine and the file keep those in
// order, so a page costs only itself.
func (q *memberQuery) ofRow(id row.Identity) (EventPage, error) {
	var state engine.State
	var live bool
	var active []engine.Member
	err := q.reader.versions.atSealed(q.ctx, q.version, id.Span, func(e *engine.Engine) (err error) {
		state = e.Status().State
		live, err = e.HasLiveRow(id)
		if err == nil {
			active, err = e.Members(id, q.after, q.limit+1)
		}
		return err
	})
	if err != nil {
		return EventPage{}, err
	}
	page := EventPage{Version: state.Version}
	err = q.reader.job.View(func(j *journal.Reader) error {
		stored := storedRow{job: q.reader.job, journal: j, id: id, state: &state}
		if err := stored.checkExists(live); err != nil {
			return err
		}
		sealed, err := stored.sealedAfter(q.after, q.limit+1)
		if err != nil {
			return err
		}
		// A row's sealed events are all earlier than its active ones.
		return page.fill(q.ctx, j, append(sealed, active...), len(sealed), q.limit)
	})
	return page, err
}

// ofWindowlessRows lists the rows that a key has at one time, in a job where each event or pair is a row.
func (q *memberQuery) ofWindowlessRows(id row.Identity) (EventPage, error) {
	filter := row.All
	filter.Key = id.Key
	filter.Span = id.Span
	listing, err := q.reader.Results(q.ctx, filter, q.version)
	if err != nil {
		return EventPage{}, err
	}
	var ids []row.Identity
	for rows, err := range listing.Scan(q.ctx, nil) {
		if err != nil {
			return EventPage{}, err
		}
		for _, found := range rows {
			ids = append(ids, found.Identity)
		}
	}
	if len(ids) == 0 || id.End != id.Start+1 {
		return EventPage{}, noSuchRow(id, listing.Version)
	}
	q.version = &listing.Version
	return q.ofPairs(ids)
}

// ofPairs lists the events on both sides of some rows' pairs, or those of their items, each once. Nothing keeps those in
// order, so each page visits them all.
func (q *memberQuery) ofPairs(rows []row.Identity) (EventPage, error) {
	version, members, err := q.bothSides(rows)
	if err != nil {
		return EventPage{}, err
	}
	if q.reader.job.Spec().HasEach() {
		members, err = q.eventsOfItems(members)
		if err != nil {
			return EventPage{}, err
		}
	}
	members = slices.DeleteFunc(members, func(m engine.Member) bool { return m == engine.Unmatched || m.Time < q.after.Time })
	slices.SortFunc(members, func(a, b engine.Member) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Seq, b.Seq)) })
	members = slices.Compact(members)

	page := EventPage{Version: version}
	first, err := q.fillInOrder(&page, members)
	if err != nil {
		return page, err
	}
	err = q.reader.versions.atSealed(q.ctx, q.version, rows[0].Span, func(e *engine.Engine) error {
		for i := range page.Events {
			page.Events[i].Sealed = !e.IsActive(first[i].Seq)
		}
		return nil
	})
	return page, err
}

// eventsOfItems returns the events that some members are items of, with their own times.
func (q *memberQuery) eventsOfItems(items []engine.Member) (events []engine.Member, _ error) {
	var seqs seqset.Set
	for _, item := range items {
		if item != engine.Unmatched {
			seqs.Add(item.Seq)
		}
	}
	err := journal.Each(q.reader.job.View, seqs.From(0), func(j *journal.Reader, seq uint64) error {
		l, err := j.Line(seq)
		events = append(events, engine.Member{Time: l.Time, Seq: seq})
		return cmp.Or(err, q.ctx.Err())
	})
	return events, err
}

// fillInOrder fills a page from members that are sorted by their milliseconds. It returns a list that
// starts with the page's own.
func (q *memberQuery) fillInOrder(page *EventPage, members []engine.Member) (first []engine.Member, _ error) {
	err := q.reader.job.View(func(j *journal.Reader) (err error) {
		first, err = q.firstInOrder(j, members)
		if err != nil {
			return err
		}
		return page.fill(q.ctx, j, first, 0, q.limit)
	})
	return first, err
}

// bothSides returns the left and the right member of each pair of some rows that have one span, and
// the version that they are of.
func (q *memberQuery) bothSides(rows []row.Identity) (version uint64, members []engine.Member, err error) {
	collect := func(pairs []engine.Pair) {
		for _, p := range pairs {
			members = append(members, p.Left, p.Right)
		}
	}
	var state engine.State
	live := make([]bool, len(rows))
	err = q.reader.versions.atSealed(q.ctx, q.version, rows[0].Span, func(e *engine.Engine) error {
		state = e.Status().State
		members = nil
		for i, id := range rows {
			isLive, liveErr := e.HasLiveRow(id)
			pairs, err := e.Pairs(id)
			if err := cmp.Or(liveErr, err); err != nil {
				return err
			}
			live[i] = isLive
			collect(pairs)
		}
		return nil
	})
	if err != nil {
		return 0, nil, err
	}
	for i, id := range rows {
		err := q.reader.job.View(func(j *journal.Reader) error {
			stored := storedRow{job: q.reader.job, journal: j, id: id, state: &state}
			if err := stored.checkExists(live[i]); err != nil {
				return err
			}
			return stored.eachSealed(instant.None, func(_ row.Span, pairs []engine.Pair) (bool, error) {
				collect(pairs)
				return true, nil
			})
		})
		if err != nil {
			return 0, nil, err
		}
	}
	return state.Version, members, nil
}

// firstInOrder takes members that are sorted by their milliseconds. It returns enough of those
// after the query's position for a page and one more, in the order of events.
func (q *memberQuery) firstInOrder(j *journal.Reader, members []engine.Member) ([]engine.Member, error) {
	type placed struct {
		engine.Position
		member engine.Member
	}
	order := event.OrderOf(q.reader.job.Spec())
	var list []placed
	for i, m := range members {
		if len(list) > q.limit && m.Time != members[i-1].Time {
			break
		}
		l, err := j.Line(m.Seq)
		if err := cmp.Or(err, q.ctx.Err()); err != nil {
			return nil, err
		}
		at := engine.Position{Time: m.Time, Nanos: l.Nanos, ID: slices.Clone(l.ID)}
		if order.Compare(at, q.after) > 0 {
			list = append(list, placed{at, m})
		}
	}
	slices.SortFunc(list, func(a, b placed) int { return order.Compare(a.Position, b.Position) })
	first := make([]engine.Member, len(list))
	for i, p := range list {
		first[i] = p.member
	}
	return first, nil
}

func noSuchRow(id row.Identity, version uint64) error {
	return fault.New(fault.NotFound, "version %d has no row with the key %q and the window %s: "+
		"take them from /results, and add as_of for a row that is gone", version, id.Key.Parts(), id.Span)
}
