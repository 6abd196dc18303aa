package job

import (
	"context"
	"sort"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Members returns the first events of a row after a position, at a version, or at
// the latest one for nil. With no window, it is of all the rows of that key and time.
func (j *Job) Members(ctx context.Context, id row.Identity, version *uint64, after engine.Position, limit int) (EventPage, error) {
	if j.Spec().Join != nil || j.Spec().Window.Type == spec.NoWindow {
		return j.sortedMembers(ctx, id, version, after, limit)
	}
	return j.rowMembers(ctx, id, version, after, limit)
}

func (j *Job) rowMembers(ctx context.Context, id row.Identity, version *uint64, after engine.Position, limit int) (page EventPage, err error) {
	var state engine.State
	var live bool
	var active []engine.Member
	err = j.at(ctx, version, func(e *engine.Engine) error {
		state, live, active = e.Status().State, e.HasLiveRow(id), e.Members(id, after, limit+1)
		return nil
	})
	if err != nil {
		return page, err
	}
	page.Version = state.Version
	err = j.view(func(h *journal) error {
		if err := j.checkRow(h, id, &state, live); err != nil {
			return err
		}
		// A row's sealed events are all earlier than its active ones.
		sealed, err := j.sealedMembers(h, id, state.SealedThrough, after, limit+1)
		if err != nil {
			return err
		}
		return page.fill(ctx, h, append(sealed, active...), len(sealed), limit)
	})
	return page, err
}

// checkRow refuses a row that a state, in which it may be live, does not have.
func (j *Job) checkRow(h *journal, id row.Identity, state *engine.State, live bool) (err error) {
	exists := live
	if !live && j.head.Load().ExpiredThrough < id.End && id.End <= state.Horizon(j.Spec().Lateness) {
		exists, err = h.store.HasFinalRow(id)
	}
	if err == nil && !exists {
		return noSuchRow(id, state.Version)
	}
	return err
}

func noSuchRow(id row.Identity, version uint64) error {
	return fault.New(fault.NotFound, "version %d has no row with the key %q and the window %s: "+
		"take them from /results, and add as_of for a row that is gone", version, id.Key.Parts(), id.Span)
}

// sealedMembers returns at least limit of a row's sealed events after a position,
// if it has as many. They stay in the order that they were sealed in, as the row's values do.
func (j *Job) sealedMembers(h *journal, id row.Identity, sealedThrough int64, after engine.Position, limit int) (members []engine.Member, err error) {
	all := *j.eras.Load()
	err = j.eachSealed(h, id, sealedThrough, after.Time, func(filedUnder row.Span, pairs []engine.Pair) (bool, error) {
		group := make([]engine.Member, len(pairs))
		for i, p := range pairs {
			group[i] = p.Left
		}
		group, err := dropThrough(h, event.OrderOf(all[all.history().OfSealed(filedUnder.End)].spec), group, after)
		members = append(members, group...)
		return len(members) < limit, err
	})
	return members, err
}

// eachSealed visits a row's sealed members in groups, from about a time on. They are filed
// under their last windows, which on a grid may be later ones than the row's.
func (j *Job) eachSealed(h *journal, id row.Identity, sealedThrough, from int64, visit func(row.Span, []engine.Pair) (more bool, err error)) error {
	more, grid := true, window.NewGrid(j.Spec())
	for w := id.Span; w.Start < id.End && w.End <= sealedThrough && more; w = grid.Next(w) {
		err := h.store.Sealed(row.Identity{Span: w, Key: id.Key}, from, func(group []engine.Pair) (_ bool, err error) {
			inRow := sort.Search(len(group), func(i int) bool { return group[i].Left.Time >= id.End })
			more, err = visit(w, group[:inRow])
			return more && inRow == len(group), err
		})
		if err != nil || grid == nil {
			return err
		}
	}
	return nil
}

// dropThrough returns the members that come after a position. IDs are only in the
// journal, so it reads as few as it can.
func dropThrough(h *journal, order event.Order, members []engine.Member, after engine.Position) (rest []engine.Member, err error) {
	first := sort.Search(len(members), func(i int) bool {
		if members[i].Time != after.Time || err != nil {
			return members[i].Time > after.Time
		}
		l, lineErr := h.Line(members[i].Seq)
		err = lineErr
		return order.Compare(l.Position(), after) > 0
	})
	return members[first:], err
}
