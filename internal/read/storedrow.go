package read

import (
	"sort"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/writer"
)

// storedRow reads what the file has of one row at one version, within a read transaction.
type storedRow struct {
	job     writer.Era
	journal *journal.Reader
	id      row.Identity
	// state is that of the version which is read.
	state *engine.State
}

// checkExists refuses a row that the version does not have. live is whether the engine has it.
func (s *storedRow) checkExists(live bool) error {
	if live {
		return nil
	}
	head := s.job.Head()
	if s.id.End <= head.RowsExpiredThrough || s.id.End > s.state.LockedThrough(s.job.Spec().Lateness) {
		return noSuchRow(s.id, s.state.Version)
	}
	final, err := s.journal.Store.HasFinalRow(s.id)
	switch {
	case err != nil:
		return err
	case !final:
		return noSuchRow(s.id, s.state.Version)
	case s.id.End <= head.ExpiredThrough:
		return fault.New(fault.CursorExpired, "retention has deleted the row's events, and row_retention keeps only the row")
	}
	return nil
}

// sealedAfter returns at least limit of the row's sealed events after a position, if it has as
// many. They stay in the order of the rules that they were sealed under, as the row's values do.
func (s *storedRow) sealedAfter(after engine.Position, limit int) ([]engine.Member, error) {
	specs := s.job.Specs()
	var members []engine.Member
	err := s.eachSealed(after.Time, func(filedUnder row.Span, pairs []engine.Pair) (bool, error) {
		order := event.OrderOf(specs.ByRules[specs.History().OfSealed(filedUnder.End)].Spec)
		first, err := s.firstAfter(pairs, order, after)
		for _, p := range pairs[first:] {
			members = append(members, p.Left)
		}
		return len(members) < limit, err
	})
	return members, err
}

// firstAfter returns the index of the first pair whose left event comes after a position. Only
// the journal has the events' IDs, so it reads as few lines as it can.
func (s *storedRow) firstAfter(pairs []engine.Pair, order event.Order, after engine.Position) (int, error) {
	var failure error
	first := sort.Search(len(pairs), func(i int) bool {
		member := pairs[i].Left
		if member.Time != after.Time || failure != nil {
			return member.Time > after.Time
		}
		var l resolve.Past
		l, failure = s.journal.Line(member.Seq)
		return order.Compare(l.Position(), after) > 0
	})
	return first, failure
}

// eachSealed visits the row's sealed members in groups, from about a time on. An event is filed
// under its last window, which among overlapping windows may be a later one than the row's.
func (s *storedRow) eachSealed(from int64, visit func(filedUnder row.Span, pairs []engine.Pair) (more bool, err error)) error {
	job := s.job.Spec()
	grid := window.NewGridOf(job, job.CalendarOf(s.id.Key))
	more := true
	for w := s.id.Span; more && w.Start < s.id.End && w.End <= s.state.SealedThrough; w = grid.Next(w) {
		err := s.journal.Store.Sealed(row.Identity{Span: w, Key: s.id.Key}, from, func(group []engine.Pair) (_ bool, err error) {
			inRow := sort.Search(len(group), func(i int) bool { return group[i].Left.Time >= s.id.End })
			more, err = visit(w, group[:inRow])
			return more && inRow == len(group), err
		})
		if err != nil || grid == nil { // Sessions have no grid, and never overlap.
			return err
		}
	}
	return nil
}
