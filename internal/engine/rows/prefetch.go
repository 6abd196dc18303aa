package rows

import (
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
)

// Each function here takes at most prefetch.Group items, and changes no result. Each of its
// loops follows one more pointer than the loop before.

// PrefetchAdds starts to load what adding the events of some lines to a table will need. For
// each line it stores a guess for Table.KeyNumber.
func PrefetchAdds(t *Table, lines []event.Line, guesses *[prefetch.Group]uint32) {
	var hashes [prefetch.Group]index.Hash
	for i := range lines {
		hashes[i] = index.HashOf(lines[i].Key)
		t.keys.Prefetch(hashes[i])
	}
	var keys [prefetch.Group]*key
	for i := range lines {
		guesses[i] = t.keys.Guess(hashes[i])
		keys[i] = t.keys.At(guesses[i])
		prefetchKey(keys[i])
	}
	rows := make([]*liveRow, 0, prefetch.Group)
	covering := make([]*key, 0, prefetch.Group)
	thawing := make([]*cold.Directory, 0, prefetch.Group)
	for i, k := range keys[:len(lines)] {
		if k == nil {
			continue
		}
		k.members.PrefetchInsert()
		if lines[i].Time < k.readyFrom {
			prefetch.Line(k.cold)
			thawing = append(thawing, k.cold)
		}
		switch {
		case t.values.lazy && lines[i].Time >= k.uncovered.Start:
			prefetch.Line(&k.rows)
			covering = append(covering, k)
		case !t.values.lazy && k.recent != nil:
			prefetch.Line(k.recent)
			rows = append(rows, k.recent)
		}
	}
	for _, k := range covering {
		prefetch.Ends(k.rows.few)
	}
	for _, d := range thawing {
		d.PrefetchParts()
	}
	prefetchFollowingRows(rows)
}

// PrefetchRemovals starts to load what removing some members from a table will need.
func PrefetchRemovals(t *Table, members []active.Ref) {
	var keys [prefetch.Group]*key
	for i, ref := range members {
		keys[i] = t.keys.At(t.members.Get(ref).Key())
	}
	prefetchKeyContents(keys[:len(members)])
}

// prefetchFollowingRows follows the rows of overlapping windows, one link further in each pass.
func prefetchFollowingRows(rows []*liveRow) {
	const maxLinks = 16
	for pass := 0; pass < maxLinks && len(rows) > 0; pass++ {
		further := rows[:0]
		for _, r := range rows {
			if r.next != nil {
				prefetch.Line(r.next)
				further = append(further, r.next)
			}
		}
		rows = further
	}
}

// prefetchKey is for the fields of a key that adding a member needs. k may be nil.
func prefetchKey(k *key) {
	if k != nil {
		prefetch.Line(&k.Name)
		prefetch.Line(&k.readyFrom)
	}
}

// prefetchKeyContents is for reading the members and rows of some keys.
func prefetchKeyContents(keys []*key) {
	for _, k := range keys {
		prefetch.All(k)
	}
	for _, k := range keys {
		k.members.Prefetch()
		prefetch.Ends(k.rows.few)
		if k.cold != nil {
			prefetch.All(k.cold)
		}
	}
}

// prefetchResults is for computing the results of some differences' rows.
func prefetchResults(source *timeline.Source, diffs []*difference) {
	if !prefetch.Enabled {
		return
	}
	for _, d := range diffs {
		if d.after != nil {
			prefetch.Line(d.after.row)
			prefetch.Line(&d.after.row.result)
		}
	}
	keys := make([]*key, 0, prefetch.Group)
	for _, d := range diffs {
		if d.after != nil && !d.after.row.fresh {
			keys = append(keys, d.key)
		}
	}
	prefetchKeyContents(keys)
	for _, d := range diffs {
		if d.after != nil && !d.after.row.fresh && d.after.row.merged == nil {
			d.key.members.PrefetchEvents(source, d.Span)
		}
	}
	for _, k := range keys {
		k.cold.PrefetchParts()
	}
	for _, k := range keys {
		k.cold.PrefetchPartials()
	}
}

// prefetchSettling is for settling the rows of some notes.
func prefetchSettling(notes []note) {
	if !prefetch.Enabled {
		return
	}
	for i := range notes {
		prefetch.Line(notes[i].row)
		prefetch.Line(&notes[i].row.result)
	}
	for i := range notes {
		prefetch.Line(&notes[i].row.key.Name)
		prefetch.Line(&notes[i].row.key.rows)
	}
	for i := range notes {
		prefetch.Ends(notes[i].row.key.rows.few)
	}
}

// prefetchSealing is for sealing the members of some rows.
func prefetchSealing(names []finalRow) {
	if !prefetch.Enabled {
		return
	}
	var keys [prefetch.Group]*key
	for i, name := range names {
		keys[i] = name.key
	}
	prefetchKeyContents(keys[:len(names)])
}

// prefetchDirectories is for weighing the directories of some keys.
func prefetchDirectories(keys []*key) {
	for _, k := range keys {
		prefetch.Line(&k.cold)
	}
	for _, k := range keys {
		if k.cold != nil {
			prefetch.All(k.cold)
		}
	}
}

// prefetchSpilling is for spilling some keys.
func prefetchSpilling(source *timeline.Source, keys []*key) {
	if !prefetch.Enabled {
		return
	}
	for _, k := range keys {
		prefetch.All(k)
	}
	for _, k := range keys {
		k.members.Prefetch()
		prefetch.Ends(k.rows.few)
		prefetch.Line(k.cold)
	}
	for _, k := range keys {
		k.members.PrefetchEvents(source, row.Always)
		k.cold.PrefetchParts()
		for i := range k.rows.few {
			prefetch.All(k.rows.few[i].row)
		}
	}
	for _, k := range keys {
		k.cold.PrefetchPartials()
	}
}
