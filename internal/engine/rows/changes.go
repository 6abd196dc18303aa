package rows

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/row"
)

// Causes tells which events the command in progress has changed.
type Causes struct {
	// Marks is called at most once, and only if some emitted row was touched.
	Marks func(core.WantedMarks) []core.Mark
	// Events is where the events of the marks are stored.
	Events active.View
}

// differ makes a commit's changes of the notes of the touched rows.
type differ struct {
	edit   *editor
	phases *phases
	keys   *keyTable
	layout layout
	// spare is the memory of the last command's differences.
	spare []difference
}

// difference is a change in the making. It is small, since it gets sorted.
type difference struct {
	rowName
	// before is the note of the emitted row that had this name, and after is that of the one which
	// has it now. Either is nil if there is no such row.
	before, after *note
}

// changes implements Table.Changes, once the rows that are due have been touched.
func (d *differ) changes(watermark int64, causes Causes) []row.Change {
	diffs := d.differences(watermark)
	defer func() { d.spare = reuse.Emptied(diffs) }()
	if len(diffs) == 0 {
		return nil
	}
	marks := d.gatherMarks(diffs, causes)
	defer releaseMarks(diffs)

	changes := make([]row.Change, 0, len(diffs))
	for i := range diffs {
		if diffs[i].after == nil { // Deletes come first.
			changes = d.appendChange(changes, &diffs[i], marks, watermark)
		}
	}
	for i := range diffs {
		if i%prefetch.Group == 0 {
			prefetchResults(d.edit.source, diffs[i:min(i+prefetch.Group, len(diffs))])
		}
		if diffs[i].after != nil {
			changes = d.appendChange(changes, &diffs[i], marks, watermark)
		}
	}
	return changes
}

// appendChange appends the change of a difference, unless the row has the same phase and the same events.
func (d *differ) appendChange(changes []row.Change, diff *difference, marks *marks, watermark int64) []row.Change {
	change := row.Change{Identity: diff.identity()}
	change.Cause, change.CauseAt = marks.within(diff.key, d.layout.causes(diff.Span))
	if diff.before != nil {
		change.Before = diff.before.before
	}
	if diff.after != nil {
		r := diff.after.row
		r.reported = true
		change.After = d.edit.image(r, d.phases.at(r, watermark))
	}
	if len(change.Cause) == 0 && change.Before.Phase == change.After.Phase {
		return changes
	}
	return append(changes, change)
}

// differences returns one difference for each name that a touched row was or is emitted under,
// in the order of rows.
func (d *differ) differences(watermark int64) []difference {
	diffs := d.spare
	notes := d.edit.notes
	emit := d.edit.job.Spec.Emit
	for i := range notes {
		if i+prefetch.Group < len(notes) {
			prefetch.Line(notes[i+prefetch.Group].row)
		}
		n := &notes[i]
		r := n.row
		wasEmitted := n.before.Phase >= emit
		isEmitted := d.phases.at(r, watermark) >= emit
		if wasEmitted && isEmitted && n.span == r.Span {
			diffs = append(diffs, difference{rowName: r.nameIn(r.Span), before: n, after: n})
			continue
		}
		if wasEmitted {
			diffs = append(diffs, difference{rowName: r.nameIn(n.span), before: n})
		}
		if isEmitted {
			diffs = append(diffs, difference{rowName: r.nameIn(r.Span), after: n})
		}
	}
	sortRows(diffs, func(diff difference) rowName { return diff.rowName })
	return combineSameNames(diffs)
}

// combineSameNames makes one difference of the two of a row that was deleted and made again.
func combineSameNames(sorted []difference) []difference {
	combined := sorted[:0]
	for _, diff := range sorted {
		if len(combined) == 0 || combined[len(combined)-1].rowName != diff.rowName {
			combined = append(combined, diff)
			continue
		}
		last := &combined[len(combined)-1]
		last.before = cmp.Or(last.before, diff.before)
		last.after = cmp.Or(last.after, diff.after)
	}
	clear(sorted[len(combined):])
	return combined
}

// mark is where an event that the command changed was before it, or is after it.
type mark struct {
	time int64
	id   string
}

func (a mark) compare(b mark) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	return cmp.Compare(a.id, b.id)
}

// marks is a list of marks, and the same list's IDs. The causes of changes are slices of those, so
// they take no more memory where windows overlap.
type marks struct {
	list []mark
	ids  []string
}

// gatherMarks returns the marks of the keys that have differences. Each key's are together and
// in the order of time, where its marksFrom and marksTo say. Call releaseMarks afterwards.
func (d *differ) gatherMarks(diffs []difference, causes Causes) *marks {
	var keys []*key
	for i := range diffs {
		if i+prefetch.Group < len(diffs) {
			prefetch.Line(&diffs[i+prefetch.Group].key.wantsMarks)
		}
		if k := diffs[i].key; !k.wantsMarks {
			k.wantsMarks = true
			keys = append(keys, k)
		}
	}
	unsorted := causes.Marks(core.WantedMarks{
		Before: diffs[len(diffs)-1].End,
		ForKey: func(number uint32) bool { return d.keys.At(number).wantsMarks },
	})

	// This is a counting sort by key. marksTo is first a key's count, and then its next free place.
	for _, m := range unsorted {
		d.keys.At(m.Key).marksTo++
	}
	var total int32
	for _, k := range keys {
		k.marksFrom = total
		total += k.marksTo
		k.marksTo = k.marksFrom
	}
	all := &marks{list: make([]mark, total), ids: make([]string, total)}
	for _, m := range unsorted {
		k := d.keys.At(m.Key)
		all.list[k.marksTo] = mark{time: m.Time, id: string(causes.Events.Get(m.Event).ID())}
		k.marksTo++
	}
	for _, k := range keys {
		own := all.list[k.marksFrom:k.marksTo]
		slices.SortFunc(own, mark.compare)
		own = slices.Compact(own)
		k.marksTo = k.marksFrom + int32(len(own))
		for i := range own {
			all.ids[int(k.marksFrom)+i] = own[i].id
		}
	}
	return all
}

// releaseMarks resets what gatherMarks set in the keys.
func releaseMarks(diffs []difference) {
	for i := range diffs {
		k := diffs[i].key
		k.wantsMarks = false
		k.marksFrom = 0
		k.marksTo = 0
	}
}

// within returns the IDs of those of a key's marks that are within a span, and where they start in the list.
func (m *marks) within(k *key, times row.Span) (ids []string, at int) {
	own := m.list[k.marksFrom:k.marksTo]
	byTime := func(m mark, t int64) int { return cmp.Compare(m.time, t) }
	from, _ := slices.BinarySearchFunc(own, times.Start, byTime)
	to, _ := slices.BinarySearchFunc(own, times.End, byTime)
	if from == to {
		return nil, 0
	}
	at = int(k.marksFrom) + from
	return slices.Clip(m.ids[at:][:to-from]), at
}
