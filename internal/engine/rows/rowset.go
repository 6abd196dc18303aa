package rows

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/instant"
)

// rowSet is a key's live rows, by editor.slot. Nearly all keys have few, and a slice
// of those is quicker to reach than a tree.
type rowSet struct {
	// The rows are in few, in order, until there are too many. From then on they are in many.
	few  []filedRow
	many *btree.Map[int64, *liveRow]
	// last is at least the highest slot in use.
	last int64
}

type filedRow struct {
	slot int64
	row  *liveRow
}

const maxFewRows = 48

// through returns how many of the few are filed at or before a slot.
func (s *rowSet) through(slot int64) int {
	n := len(s.few)
	for n > 0 && s.few[n-1].slot > slot {
		n--
	}
	return n
}

// floor returns the last row that is filed at or before a slot. If there is none, its row is nil.
func (s *rowSet) floor(slot int64) (found filedRow) {
	if s.many != nil {
		s.many.Descend(slot, func(slot int64, r *liveRow) bool {
			found = filedRow{slot, r}
			return false
		})
	} else if n := s.through(slot); n > 0 {
		found = s.few[n-1]
	}
	return found
}

// get returns the row at a slot, or nil.
func (s *rowSet) get(slot int64) *liveRow {
	if slot > s.last {
		return nil
	}
	if found := s.floor(slot); found.slot == slot {
		return found.row
	}
	return nil
}

// add files a row at a slot that is free.
func (s *rowSet) add(slot int64, r *liveRow) {
	if len(s.few) == maxFewRows {
		s.many = new(btree.Map[int64, *liveRow])
		for _, f := range s.few {
			s.many.Load(f.slot, f.row)
		}
		s.few = nil
	}
	switch {
	case s.many != nil:
		s.many.Set(slot, r)
	case slot > s.last || len(s.few) == 0:
		s.few = append(s.few, filedRow{slot, r})
	default:
		s.few = slices.Insert(s.few, s.through(slot), filedRow{slot, r})
	}
	s.last = max(s.last, slot)
}

// remove frees a slot that is in use.
func (s *rowSet) remove(slot int64) {
	if s.many != nil {
		s.many.Delete(slot)
		return
	}
	at := 0
	for s.few[at].slot != slot {
		at++
	}
	s.few = slices.Delete(s.few, at, at+1)
}

func (s *rowSet) isEmpty() bool { return len(s.few) == 0 && (s.many == nil || s.many.Len() == 0) }

// firstAfter returns the first row that is filed after a slot, or nil.
func (s *rowSet) firstAfter(slot int64) *liveRow {
	for r := range s.after(slot) {
		return r
	}
	return nil
}

// all yields the rows in order.
func (s *rowSet) all() iter.Seq[*liveRow] { return s.after(instant.None) }

// after yields, in order, the rows that are filed after a slot.
func (s *rowSet) after(slot int64) iter.Seq[*liveRow] {
	return func(yield func(*liveRow) bool) {
		if s.many != nil {
			s.many.Ascend(slot+1, func(_ int64, r *liveRow) bool { return yield(r) })
		}
		for _, f := range s.few[s.through(slot):] {
			if !yield(f.row) {
				return
			}
		}
	}
}
