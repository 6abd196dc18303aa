package join

import (
	"bytes"
	"math"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// coldSides spills the events of a join's keys, and thaws those that an edit can be paired with.
// A key is either in memory, with the directories of its sides, or in the store, and never in both.
type coldSides struct {
	sides  *sides
	access *cold.Access
	thawer cold.Thawer
	// freezer has the sizes of the last spill. grid is nil with sessions and with no window.
	freezer cold.Freezer
	grid    window.Grid
	// value is memory that is used again for each key that is stored.
	value []byte

	// stored counts the keys in the store, and firstDue is no later than the due time of any of them.
	stored, firstDue int64
	// directories counts those of the keys in memory, and bytes is their memory.
	directories, bytes int64
	// waiting are the keys that spillSome has yet to come to. They may have been dropped since.
	waiting []*key
}

// side is a key's events of one input.
type side struct {
	timeline.Tree
	// cold is nil if all are hot.
	cold *cold.Directory
}

// first returns the time of a side's first event, or instant.Never.
func (s *side) first(source *timeline.Source) int64 {
	_, hot := s.Around(source, instant.None)
	return min(hot.Time, s.cold.First())
}

// isHotIn reports whether all of a side's events within a span are hot.
func (s *side) isHotIn(span row.Span) bool {
	return s.cold == nil || span.Start > s.cold.Last || s.cold.Find(overlaps(span)) == nil
}

func overlaps(span row.Span) func(*cold.Part) bool {
	return func(p *cold.Part) bool { return p.Overlaps(span) }
}

// through returns the span from one time through another, which may be instant.Never.
func through(first, last int64) row.Span {
	return row.Span{Start: first, End: min(last, instant.Never-1) + 1}
}

// around returns the times of a side's last event before a millisecond and of its first one after
// it, hot or cold. If that millisecond is within a part, it returns the millisecond twice.
func (s *side) around(source *timeline.Source, t int64) (earlier, later int64) {
	if !s.isHotIn(through(t, t)) {
		return t, t
	}
	earlier, later, _ = s.cold.Around(t)
	hotEarlier, _ := s.Around(source, t)
	_, hotLater := s.Around(source, t+1)
	return max(earlier, hotEarlier.Time), min(later, hotLater.Time)
}

func keyEntry(name []byte) []byte { return append([]byte{cold.JoinKeys}, name...) }

func dueEntry(due int64, name row.Key) []byte {
	return append(codec.AppendTimeKey([]byte{cold.JoinDues}, due), name...)
}

// load returns a key, which it adds if the store does not have it either. It is for use within a
// Read, and returns nil if that fails.
func (c *coldSides) load(name []byte) *key {
	if k := c.sides.keys.Find(name); k != nil {
		return k
	}
	value := c.access.Get(keyEntry(name))
	var lefts, rights *cold.Directory
	if value != nil {
		in := codec.NewDecoder(value)
		lefts = cold.DecodeDirectory(in)
		rights = cold.DecodeDirectory(in)
		c.access.Fail(in.Err())
	}
	if c.access.Failed() {
		return nil
	}
	k := c.sides.keys.FindOrAdd(name)
	if value == nil {
		return k
	}
	c.attach(&k.lefts, lefts)
	c.attach(&k.rights, rights)
	due := c.sides.dueOf(k)
	c.access.Delete(keyEntry(name))
	if due != instant.Never {
		c.access.Delete(dueEntry(due, k.Name))
	}
	c.stored--
	c.sides.toSeal.ScheduleBy(k, due)
	return k
}

// attach gives a side a directory, unless that is empty.
func (c *coldSides) attach(s *side, d *cold.Directory) {
	if !d.IsEmpty() {
		s.cold = d
		c.directories++
		c.bytes += d.Bytes()
	}
}

// change runs work on one side of a key, unless it is all hot.
func (c *coldSides) change(k *key, s *side, work func(cold.Timeline)) {
	d := s.cold
	if d == nil {
		return
	}
	s.cold = nil
	c.directories--
	c.bytes -= d.Bytes()
	work(cold.Timeline{Hot: &s.Tree, Cold: d, Key: k.numberOf(s)})
	c.attach(s, d)
}

// needs returns the spans of a key's two sides that must be hot. They may grow once they are.
type needs func(k *key) (lefts, rights row.Span)

// ready reports whether all is hot that is needed of a key. Within a Read it thaws what is lacking,
// and otherwise it postpones that.
func (c *coldSides) ready(name []byte, needed needs) bool {
	k := c.sides.keys.Find(name)
	if k == nil && c.stored == 0 || k != nil && isReady(k, needed) {
		return true
	}
	if !c.access.IsReading() {
		name := bytes.Clone(name)
		c.access.Postpone(func() { c.ready(name, needed) })
		return false
	}
	k = c.load(name)
	for !c.access.Failed() && !isReady(k, needed) {
		lefts, rights := needed(k)
		c.change(k, &k.lefts, func(line cold.Timeline) { c.thawer.Expand(line, overlaps(lefts)) })
		c.change(k, &k.rights, func(line cold.Timeline) { c.thawer.Expand(line, overlaps(rights)) })
	}
	return !c.access.Failed()
}

func isReady(k *key, needed needs) bool {
	if k.lefts.cold == nil && k.rights.cold == nil {
		return true
	}
	lefts, rights := needed(k)
	return k.lefts.isHotIn(lefts) && k.rights.isHotIn(rights)
}

// nothing is a span that no part overlaps.
var nothing = row.Span{Start: instant.Never, End: instant.None}

// readyToEdit is ready for adding or removing an event at a time. That takes the events which it can
// be paired with, and the right events whose place it can take in a pair.
func (c *coldSides) readyToEdit(name []byte, t int64, isRight bool) bool {
	join, source := c.sides.spec, c.sides.source
	return !c.access.InUse || c.ready(name, func(k *key) (lefts, rights row.Span) {
		own := through(t, t)
		switch {
		case !k.matchable && isRight:
			return nothing, own
		case !k.matchable:
			return own, nothing
		case join.Type == spec.AsOf:
			earlier, later := k.rights.around(source, t)
			if isRight {
				return through(t, later), through(earlier, later)
			}
			return own, through(earlier, t)
		case !isRight:
			return own, through(t-join.Before, t+join.After)
		case join.Type == spec.Left:
			own = through(t-join.Before-join.After, t+join.Before+join.After)
		}
		return through(t-join.After, t+join.Before), own
	})
}

// readyForNextLeft is ready for finding the first left event at or after a time, and its partner.
func (c *coldSides) readyForNextLeft(name []byte, t int64) bool {
	source := c.sides.source
	return !c.access.InUse || c.ready(name, func(k *key) (lefts, rights row.Span) {
		_, next := k.lefts.around(source, t-1)
		if next == instant.Never {
			return nothing, nothing
		}
		earlier, _ := k.rights.around(source, next)
		return through(t-1, next), through(earlier, next)
	})
}

// thawFirst makes some of a side's first events before a time hot, within a Read. It returns a time
// before which the side has no cold event.
func (c *coldSides) thawFirst(k *key, s *side, before int64) (hotBefore int64) {
	const eventsPerStep = 4096
	hotBefore = before
	if span := (row.Span{Start: instant.None, End: before}); !s.isHotIn(span) {
		c.change(k, s, func(line cold.Timeline) { hotBefore = c.thawer.ExpandFirst(line, span, eventsPerStep) })
	}
	return hotBefore
}

// loadDue loads some of the keys that are due before a time, within a Read. It reports whether more may be.
func (c *coldSides) loadDue(before int64) (loaded []*key, more bool) {
	const keysPerStep = 1024
	if c.stored == 0 || c.firstDue >= before {
		return nil, false
	}
	var names [][]byte
	next := instant.Never
	c.access.Scan(dueEntry(c.firstDue, ""), func(entry, _ []byte) bool {
		due := codec.KeyTime(entry[1:])
		if due >= before || len(names) == keysPerStep {
			next = due
			return false
		}
		names = append(names, bytes.Clone(entry[1+codec.UintKeyBytes:]))
		return true
	})
	for _, name := range names {
		loaded = append(loaded, c.load(name))
	}
	if c.access.Failed() {
		return nil, false
	}
	c.firstDue = next
	return loaded, next < before
}

// walk visits the cold events within a span, within a Read, and leaves them cold.
func (c *coldSides) walk(span row.Span, visit func(name row.Key, isRight bool, ev *cold.Member)) {
	walkKey := func(name row.Key, lefts, rights *cold.Directory) {
		c.thawer.Walk(lefts, span, func(ev *cold.Member) { visit(name, false, ev) })
		c.thawer.Walk(rights, span, func(ev *cold.Member) { visit(name, true, ev) })
	}
	for k := range c.sides.keys.All() {
		walkKey(k.Name, k.lefts.cold, k.rights.cold)
	}
	if c.stored == 0 {
		return
	}
	c.access.Scan(keyEntry(nil), func(entry, value []byte) bool {
		in := codec.NewDecoder(value)
		walkKey(row.Key(entry[1:]), cold.DecodeDirectory(in), cold.DecodeDirectory(in))
		c.access.Fail(in.Err())
		return true
	})
}

// A key costs about as much to spill as this many events.
const eventsPerKey = 12

// spillSome moves some keys to the store, as rows.Table.SpillSome does.
func (c *coldSides) spillSome(sizes cold.Sizes, work int, evict func(*timeline.Entry)) (worked bool) {
	if len(c.waiting) == 0 {
		c.beginPass()
		if len(c.waiting)*eventsPerKey+c.sides.events.Len() <= work {
			c.waiting = nil
			return false
		}
	}
	c.spillWaiting(sizes, work, evict)
	return true
}

// spillAll moves every key to the store. The ledger must then free the events.
func (c *coldSides) spillAll(sizes cold.Sizes) {
	c.beginPass()
	c.spillWaiting(sizes, math.MaxInt, nil)
	c.waiting = nil
}

func (c *coldSides) beginPass() { c.waiting = c.sides.keys.Sorted(func(*key) bool { return true }) }

func (c *coldSides) spillWaiting(sizes cold.Sizes, work int, evict func(*timeline.Entry)) {
	c.freezer.Sizes = sizes
	for ; len(c.waiting) > 0 && work > 0; c.waiting = c.waiting[1:] {
		if k := c.waiting[0]; c.sides.keys.Has(k) {
			work -= k.lefts.Len() + k.rights.Len() + eventsPerKey
			c.spillKey(k, evict)
		}
	}
	c.sides.keys.Shrink()
}

// spillKey moves a key to the store. evict is as in cold.Freezer.
func (c *coldSides) spillKey(k *key, evict func(*timeline.Entry)) {
	if !k.isEmpty() {
		c.freezer.Evict = evict
		c.value = c.freeze(c.value[:0], &k.lefts, 0)
		c.value = c.freeze(c.value, &k.rights, c.sides.spec.Before)
		c.store(k, c.value)
	}
	c.sides.toSeal.Cancel(k)
	c.sides.keys.Drop(k)
}

// putBack moves a key to the store that was loaded only to be sealed, unless nothing is left of it.
func (c *coldSides) putBack(k *key) {
	if c.sides.keys.Has(k) {
		c.spillKey(k, func(entry *timeline.Entry) { c.thawer.Members.Retire(entry.Ref, entry.Hash) })
	}
}

// freeze makes a side cold, which is about to leave memory, and appends its directory. Its events are
// sealed with the left events that are later by so many milliseconds.
func (c *coldSides) freeze(dst []byte, s *side, later int64) []byte {
	// A leaf ends where sealing may, so that sealing thaws no event that stays.
	c.freezer.Connects = func(last, next int64) bool {
		return c.grid == nil || c.grid.LastEnd(last+later) == c.grid.LastEnd(next+later)
	}
	if s.cold == nil {
		s.cold = cold.NewDirectory()
	} else {
		c.directories--
		c.bytes -= s.cold.Bytes()
	}
	c.freezer.Freeze(&s.Tree, s.cold)
	return cold.AppendDirectory(dst, s.cold)
}

func (c *coldSides) store(k *key, directories []byte) {
	c.access.Put(keyEntry([]byte(k.Name)), directories)
	c.stored++
	if due := c.sides.dueOf(k); due != instant.Never {
		c.access.Put(dueEntry(due, k.Name), []byte{0})
		c.firstDue = min(c.firstDue, due)
	}
}
