package rows

import (
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/keytable"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// A key or a row costs about as much to spill as this many members.
const membersPerKey = 12

// spiller makes a table's members and rows cold, a key at a time.
type spiller struct {
	table   *Table
	freezer cold.Freezer
	// waiting are the keys that the current pass has yet to spill, in order. They may have been dropped since.
	waiting []*key
	// entry is memory that is used again for each key.
	entry []byte
}

func needsSpill(k *key) bool { return k.members.Len() > 0 || k.dirty || !k.rows.isEmpty() }

// beginPass lists the keys to spill. Sealing goes through the keys by name too, and so reads the pages
// of each pass in their order.
func (s *spiller) beginPass() { s.waiting = s.table.keys.Sorted(needsSpill) }

// spillSome does about so much of the current pass, counted in members, and begins one if there is none.
// If a whole pass would be no more than that, it does nothing and returns false.
func (s *spiller) spillSome(work int) (worked bool) {
	if len(s.waiting) == 0 {
		s.beginPass()
		if (len(s.waiting)+len(s.table.finals.unsealed))*membersPerKey+s.table.members.Len() <= work {
			s.waiting = nil
			return false
		}
	}
	s.spillWaiting(work, func(*key) {})
	return true
}

// spillAll spills every key. It keeps those loaded that were used since the last time, up to so many
// bytes, so that their next members need no read.
func (s *spiller) spillAll(keepBytes int64) {
	t := s.table
	keepOrUnload := func(k *key) {
		size := keytable.KeyBytes + k.cold.Bytes()
		if k.stored && k.used && size <= keepBytes {
			keepBytes -= size
			k.used = false
		} else {
			t.coldKeys.unload(k)
		}
	}
	clean := slices.DeleteFunc(slices.Collect(t.keys.All()), needsSpill)
	s.beginPass()
	s.spillWaiting(math.MaxInt, keepOrUnload)
	for keys := range slices.Chunk(clean, prefetch.Group) {
		prefetchDirectories(keys)
		for _, k := range keys {
			keepOrUnload(k)
		}
	}
	t.keys.Shrink()
}

// spillWaiting does about so much of the current pass, and shows each key to spilled.
func (s *spiller) spillWaiting(work int, spilled func(*key)) {
	t := s.table
	f := &t.finals
	for ; len(f.unsealed) > 0 && work > 0; work -= membersPerKey {
		name := f.takeLast()
		t.coldRows.put(&coldRow{Identity: name.identity(), count: 1, own: f.ownCount(name.rowName)})
	}
	for len(s.waiting) > 0 && work > 0 {
		keys := s.waiting[:min(len(s.waiting), prefetch.Group, work/membersPerKey+1)]
		s.waiting = s.waiting[len(keys):]
		prefetchSpilling(t.edit.source, keys)
		for _, k := range keys {
			if t.keys.Has(k) && needsSpill(k) {
				work -= s.spillKey(k)
				spilled(k)
			}
		}
		clear(keys)
	}
	if len(s.waiting) == 0 {
		s.waiting = nil
	}
}

// spillKey returns its work, counted in members.
func (s *spiller) spillKey(k *key) (work int) {
	t := s.table
	work = k.members.Len() + membersPerKey
	t.coldKeys.bytes -= k.cold.Bytes()
	if k.cold == nil {
		k.cold = cold.NewDirectory()
	}
	for r := range k.rows.all() {
		s.spillRow(r)
		t.phases.set(r, row.Absent, t.job.State.Watermark)
		t.edit.release(r)
		work += membersPerKey / 2
	}
	if k.states != nil {
		t.values.shared.releaseAll(k)
	}
	k.rows = rowSet{last: instant.None}
	k.recent = nil
	k.coveredFrom = instant.Never
	s.adapt(k)
	s.freezer.Freeze(&k.members, k.cold)
	k.dirty = false
	if t.coldKeys.isEmpty(k) {
		t.coldKeys.forget(k)
	} else {
		s.entry = cold.AppendDirectory(s.entry[:0], k.cold)
		t.coldKeys.store(k, s.entry)
	}
	t.coldKeys.bound(k)
	t.coldKeys.bytes += k.cold.Bytes()
	return work
}

// adapt gives the freezer the traits of a key, unless all keys have the same.
func (s *spiller) adapt(k *key) {
	t := s.table
	if t.layouts.byCalendar == nil && t.leveler == nil {
		return
	}
	layout := t.layouts.of(k.Name)
	s.freezer.Connects = layout.connects
	s.freezer.InUseFrom = func(latest int64) int64 {
		if k.cold.First() < t.values.kept.of(k.Name).Through { // An archive must not mix members that are in the kept levels with others.
			return instant.None
		}
		return layout.inUseFrom(latest)
	}
}

func (s *spiller) spillRow(r *liveRow) {
	t := s.table
	image := t.values.image(r, r.phase)
	spilled := coldRow{Identity: r.identity(), count: image.Count, own: image.Count, result: image.Result}
	if t.layouts.of(r.key.Name).sealsBefore(r.Span) != r.End {
		spilled.own = t.finals.ownCount(r.nameIn(r.Span))
	}
	t.coldRows.put(&spilled)
	r.key.cold.Rows = append(r.key.cold.Rows, r.Span)
	if states := s.marshalCounted(r); states != nil {
		t.access.Put(t.coldRows.keyOf(cold.RowStates, spilled.Identity), states)
	}
}

// marshalCounted returns the Counted state to store with a row, or nil if it is to be made of the row's members.
func (s *spiller) marshalCounted(r *liveRow) []byte {
	values := s.table.values
	// Sessions that merge or split move members between their states, so such a session needs its members hot.
	if len(values.plan.Groups[agg.Counted]) == 0 || s.table.edit.filesByStart || values.plan.NeedsMembers() {
		return nil
	}
	set := values.countedState(r)
	if values.shared != nil && !values.shared.isWorthStoring(r, set) {
		return nil
	}
	return set.Marshal()
}
