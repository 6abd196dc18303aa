package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// A left event is sealed with its last window, and a right one with the last left
// event that it could match. An asof join cannot know which that is, so it seals a
// right event once a sealed left one is paired with a later.

// retains reports whether an event from before State.ExpiredThrough is active, or could
// be in a pair whose left event has not expired.
func (j *joiner) retains(l *Past, past History) (bool, error) {
	keptFrom := j.engine.layout.keptFrom(j.engine.state.ExpiredThrough)
	switch {
	case l.Time >= keptFrom || j.engine.IsActiveAt(l.ID, l.Time):
		return true, nil
	case !j.isRight(l.Input):
		return false, nil
	case j.Type != spec.AsOf:
		return l.Time+j.Before >= keptFrom, nil
	}
	// Of the left events that are kept, only the first run can have so old a right one.
	run, found, err := past.RunFrom(row.Key(l.Key), keptFrom)
	if !found || err != nil || run.Right.Time != l.Time {
		return false, err
	}
	right, err := past.Line(run.Right.Seq)
	return bytes.Equal(right.ID, l.ID), err
}

func (j *joiner) rightDue(k *joinKey, t int64) int64 {
	if j.Type == spec.AsOf && k.matchable || t == instant.Never {
		return instant.Never
	}
	return t + j.Before
}

// seal takes the events that a commit's state has sealed out of memory. Their pairs
// stay for as long as their rows do.
func (j *joiner) seal(c *Commit) {
	if c.State.SealedThrough == instant.None {
		return
	}
	keptFrom := j.engine.layout.keptFrom(c.State.SealedThrough)
	collect := func(entries []timeline.Entry) {
		for i := range entries {
			j.engine.retire(&entries[i])
		}
		c.SealedSources += int64(len(entries))
	}
	var due []*joinKey
	for t := j.timers.first(); t.due < keptFrom; t = j.timers.first() {
		due = append(due, j.timers.ring(t)...)
	}
	for keys := range slices.Chunk(due, warmRun) {
		warmJoinKeys(keys)
		for _, k := range keys {
			j.sealKey(c, k, keptFrom, collect)
		}
	}
	j.engine.events.Shrink()
	j.keys.byName.Shrink()
	slices.SortFunc(c.Pairings, func(a, b Pairing) int { return cmp.Compare(a.Key, b.Key) })
}

func (j *joiner) sealKey(c *Commit, k *joinKey, keptFrom int64, collect func([]timeline.Entry)) {
	if j.Type == spec.AsOf && k.matchable {
		j.sealAsOf(c, k, keptFrom, collect)
	} else {
		k.lefts.RemoveBefore(j.source, keptFrom, collect)
		k.rights.RemoveBefore(j.source, keptFrom-j.Before, collect)
	}
	_, left := k.lefts.Around(j.source, instant.None)
	_, right := k.rights.Around(j.source, instant.None)
	j.timers.ringBy(k, min(left.Time, j.rightDue(k, right.Time)))
	j.dropIfEmpty(k)
}

// sealAsOf also notes what the left events were paired with, which decides whether a
// right event can be backdated among them.
func (j *joiner) sealAsOf(c *Commit, k *joinKey, keptFrom int64, collect func([]timeline.Entry)) {
	var runs []Run
	var last timeline.Entry
	k.lefts.RemoveBefore(j.source, keptFrom, func(lefts []timeline.Entry) {
		collect(lefts)
		for _, left := range lefts {
			right := j.latestRight(k, left)
			if len(runs) == 0 || right.Ref != last.Ref {
				runs, last = append(runs, Run{Right: Member{right.Time, right.Seq}}), right
			}
			runs[len(runs)-1].LastLeft = left.Time
		}
	})
	if len(runs) > 0 {
		c.Pairings = append(c.Pairings, Pairing{k.name, runs})
	}
	if last.Ref != 0 {
		k.rights.RemoveEarlier(j.source, last, collect)
	}
}
