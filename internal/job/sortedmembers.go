package job

import (
	"cmp"
	"context"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// sortedMembers lists the events on both sides of a row's pairs, each once, or the events of
// several rows that have no window. Nothing holds those in order, so each page visits them all.
func (j *Job) sortedMembers(ctx context.Context, id row.Identity, version *uint64, after engine.Position, limit int) (page EventPage, err error) {
	rows := []row.Identity{id}
	if j.Spec().Window.Type == spec.NoWindow {
		if rows, version, err = j.windowlessRows(ctx, id, version); err != nil {
			return page, err
		}
	}
	var members []engine.Member
	if page.Version, members, err = j.sourcesOf(ctx, rows, version); err != nil {
		return page, err
	}
	members = slices.DeleteFunc(members, func(m engine.Member) bool { return m == engine.Unmatched || m.Time < after.Time })
	slices.SortFunc(members, func(a, b engine.Member) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Seq, b.Seq)) })
	err = j.view(func(h *journal) error {
		members, err := firstInOrder(ctx, h, event.OrderOf(j.Spec()), slices.Compact(members), after, limit+1)
		if err != nil {
			return err
		}
		return page.fill(ctx, h, members, 0, limit)
	})
	if err != nil {
		return page, err
	}
	return page, j.at(ctx, version, func(e *engine.Engine) error {
		for i := range page.Events {
			page.Events[i].Sealed = !e.IsActiveAt([]byte(page.Events[i].ID), page.Events[i].Time)
		}
		return nil
	})
}

// windowlessRows returns the rows that a key has at one time, and their version.
func (j *Job) windowlessRows(ctx context.Context, id row.Identity, version *uint64) (ids []row.Identity, _ *uint64, err error) {
	filter := row.All
	filter.Key, filter.Span = id.Key, id.Span
	listing, err := j.Results(ctx, filter, version)
	if err != nil {
		return nil, nil, err
	}
	for rows, err := range listing.All() {
		if err != nil {
			return nil, nil, err
		}
		for _, r := range rows {
			ids = append(ids, r.Identity)
		}
	}
	if len(ids) == 0 || id.End != id.Start+1 {
		return nil, nil, noSuchRow(id, listing.Version)
	}
	return ids, &listing.Version, nil
}

// sourcesOf returns both sides of each pair of some rows.
func (j *Job) sourcesOf(ctx context.Context, rows []row.Identity, version *uint64) (_ uint64, members []engine.Member, err error) {
	collect := func(pairs []engine.Pair) {
		for _, p := range pairs {
			members = append(members, p.Left, p.Right)
		}
	}
	var state engine.State
	live := make([]bool, len(rows))
	err = j.at(ctx, version, func(e *engine.Engine) error {
		state = e.Status().State
		for i, id := range rows {
			live[i] = e.HasLiveRow(id)
			collect(e.Pairs(id))
		}
		return nil
	})
	for i := 0; i < len(rows) && err == nil; i++ {
		err = j.view(func(h *journal) error {
			if err := j.checkRow(h, rows[i], &state, live[i]); err != nil {
				return err
			}
			return j.eachSealed(h, rows[i], state.SealedThrough, instant.None, func(_ row.Span, pairs []engine.Pair) (bool, error) {
				collect(pairs)
				return true, nil
			})
		})
	}
	return state.Version, members, err
}

// firstInOrder takes members in time order, and returns at least the first limit after a
// position, in the order of events.
func firstInOrder(ctx context.Context, h *journal, order event.Order, members []engine.Member, after engine.Position, limit int) (first []engine.Member, err error) {
	type placed struct {
		engine.Position
		seq uint64
	}
	var list []placed
	for i, m := range members {
		if len(list) >= limit && m.Time != members[i-1].Time {
			break
		}
		l, err := h.Line(m.Seq)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		} else if at := (engine.Position{Time: m.Time, Nanos: l.Nanos, ID: slices.Clone(l.ID)}); order.Compare(at, after) > 0 {
			list = append(list, placed{at, m.Seq})
		}
	}
	slices.SortFunc(list, func(a, b placed) int { return order.Compare(a.Position, b.Position) })
	for _, p := range list {
		first = append(first, engine.Member{Time: p.Time, Seq: p.seq})
	}
	return first, nil
}
