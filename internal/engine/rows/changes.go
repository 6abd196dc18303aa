package rows

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/parallel"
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
	// layout is the table's common one, which serves for the causes of all keys.
	layout layout
	// workers compute results. The first is the table's own, and the others are made when first needed.
	workers []*values

	// These three are memory that is used again for each command.
	spare  []difference
	marks  marks
	pieces [shards][]*difference
}

const (
	// shards is how many sets the keys are dealt into, to be worked on side by side.
	shards = 32
	// minSharedDifferences is how many differences it takes for that to pay.
	minSharedDifferences = 512
)

// difference is a change in the making. It is small, since it gets sorted.
type difference struct {
	rowName
	// before is the note of the emitted row that had this name, and after is that of the one which
	// has it now. Either is nil if there is no such row.
	before, after *note
	// causesFrom is the layout's.
	causesFrom int64
	// change is where the change goes in the commit's list.
	change int32
	shard  uint8
}

// changes implements Table.Changes, once the rows that are due have been touched.
func (d *differ) changes(watermark int64, causes Causes) []row.Change {
	diffs := d.differences(watermark)
	defer func() { d.spare = reuse.Emptied(diffs) }()
	if len(diffs) == 0 {
		return nil
	}
	d.marks.gather(diffs, causes, d.keys, d.layout)
	defer d.marks.release()

	workers := d.workersFor(len(diffs))
	pieces := d.deal(diffs, len(workers) > 1)
	changes := make([]row.Change, len(diffs))
	parallel.Do(len(pieces), len(workers), func(piece, worker int) {
		values := workers[worker]
		for group := range slices.Chunk(pieces[piece], prefetch.Group) {
			prefetchResults(values.source, group)
			for _, diff := range group {
				d.fill(&changes[diff.change], diff, values, watermark)
			}
		}
		pieces[piece] = reuse.Emptied(pieces[piece])
	})
	return withoutIdle(changes)
}

// workersFor returns those that share the work on so many differences.
func (d *differ) workersFor(diffs int) []*values {
	own := d.workers[0]
	// Users' aggregates are promised one call at a time.
	if diffs < minSharedDifferences || own.plan.Custom {
		return d.workers[:1]
	}
	count := parallel.Workers()
	for len(d.workers) < count {
		d.workers = append(d.workers, own.clone())
	}
	return d.workers[:count]
}

// deal gives each difference its place among the changes, where deletes come first. It returns the
// differences as one piece, or in a piece for each shard.
func (d *differ) deal(diffs []difference, byShard bool) [][]*difference {
	var nextDelete, nextOther int32
	for i := range diffs {
		if diffs[i].after == nil {
			nextOther++
		}
	}
	pieces := d.pieces[:1]
	if byShard {
		pieces = d.pieces[:]
	}
	for i := range diffs {
		diff := &diffs[i]
		next := &nextOther
		if diff.after == nil {
			next = &nextDelete
		}
		diff.causesFrom = d.layout.causesFrom(diff.Span)
		diff.change = *next
		*next++
		piece := &pieces[int(diff.shard)%len(pieces)]
		*piece = append(*piece, diff)
	}
	return pieces
}

// fill makes the change of a difference. It touches nothing of other keys.
func (d *differ) fill(change *row.Change, diff *difference, values *values, watermark int64) {
	change.Identity = diff.identity()
	change.Cause, change.CauseAt = d.marks.within(diff.key, row.Span{Start: diff.causesFrom, End: diff.End})
	if diff.before != nil {
		change.Before = diff.before.before
	}
	if diff.after != nil {
		r := diff.after.row
		r.reported = true
		change.After = values.image(r, d.phases.at(r, watermark))
	}
	if values.plan.HasLevels() && len(change.Cause) == 0 && !differsOnlyInPhase(change) {
		change.Cause, change.CauseAt = d.marks.lastBefore(diff.key, diff.causesFrom)
	}
}

func differsOnlyInPhase(c *row.Change) bool {
	before := c.Before
	before.Phase = c.After.Phase
	return c.Before.Phase != row.Absent && c.After.Phase != row.Absent && before.Equal(c.After)
}

// withoutIdle takes out the changes of the rows that have the same phase and the same events.
func withoutIdle(changes []row.Change) []row.Change {
	kept := 0
	for i := range changes {
		c := &changes[i]
		if len(c.Cause) == 0 && c.Before.Phase == c.After.Phase {
			continue
		}
		if kept < i {
			changes[kept] = *c
		}
		kept++
	}
	return changes[:kept]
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
			diffs = append(diffs, difference{rowName: r.nameIn(r.Span), shard: r.shard, before: n, after: n})
			continue
		}
		if wasEmitted {
			diffs = append(diffs, difference{rowName: r.nameIn(n.span), shard: r.shard, before: n})
		}
		if isEmitted {
			diffs = append(diffs, difference{rowName: r.nameIn(r.Span), shard: r.shard, after: n})
		}
	}
	sortRows(diffs, func(diff *difference) rowName { return diff.rowName })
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
