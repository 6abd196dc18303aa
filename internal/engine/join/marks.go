package join

import (
	"cmp"
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
)

// marker finds the events that caused a command's changes to pairs.
type marker struct {
	job    *core.Job
	events active.View
	wanted core.WantedMarks
	// restored maps each event that the command put back as it was to the earlier copy of it.
	restored map[active.Ref]active.Ref
	// removed has the events from before the command that it retracted, or replaced by others.
	removed map[active.Ref]bool
}

func newMarker(job *core.Job, events active.View, edits iter.Seq[core.NetEdit], wanted core.WantedMarks) *marker {
	m := &marker{job: job, events: events, wanted: wanted, restored: map[active.Ref]active.Ref{}, removed: map[active.Ref]bool{}}
	for e := range edits {
		switch {
		case e.Restored:
			m.restored[e.After] = e.Before
		case e.Before != 0:
			m.removed[e.Before] = true
		}
	}
	return m
}

// isChanged reports whether the command added or removed an event on the whole. ref may be 0.
func (m *marker) isChanged(ref active.Ref) bool {
	return ref != 0 && (m.job.IsStaged(m.events.Get(ref).Seq()) || m.removed[ref])
}

// marksOf returns the marks of the pairs that a log changes on the whole. It overwrites the log.
func (m *marker) marksOf(log []pairChange) (marks []core.Mark) {
	changes := slices.DeleteFunc(log, func(c pairChange) bool { return m.events.Get(c.left).Time() >= m.wanted.Before })
	if len(m.restored) > 0 {
		for i := range changes {
			c := &changes[i]
			c.left = cmp.Or(m.restored[c.left], c.left)
			c.right = cmp.Or(m.restored[c.right], c.right)
		}
	}
	changes = net(changes)
	for len(changes) > 0 {
		count := 1
		for count < len(changes) && changes[count].left == changes[0].left {
			count++
		}
		marks = m.appendMarks(marks, changes[:count])
		changes = changes[count:]
	}
	return marks
}

// appendMarks appends the marks of one left event's changed pairs. A pair is marked with its
// changed events. One that has none gave way to another pair of its left event, or took that one's
// place, and is marked with the changed right events of those.
func (m *marker) appendMarks(marks []core.Mark, changes []pairChange) []core.Mark {
	time := m.events.Get(changes[0].left).Time()
	for _, c := range changes {
		if c.rowKey == 0 || !m.wanted.ForKey(c.rowKey) {
			continue
		}
		markIfChanged := func(ref active.Ref) {
			if m.isChanged(ref) {
				marks = append(marks, core.Mark{Time: time, Key: c.rowKey, Event: ref})
			}
		}
		before := len(marks)
		markIfChanged(c.left)
		markIfChanged(c.right)
		if len(marks) > before {
			continue
		}
		for _, other := range changes {
			markIfChanged(other.right)
		}
	}
	return marks
}
