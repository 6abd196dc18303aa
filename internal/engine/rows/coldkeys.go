package rows

import (
	"bytes"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// coldKeys loads the directories of keys, and thaws their members and rows.
type coldKeys struct {
	job     *core.Job
	access  *cold.Access
	thawer  cold.Thawer
	keys    *keyTable
	layouts *layouts
	edit    *editor
	phases  *phases
	rows    *coldRows
	ordered bool
	// hasLevels is whether a member can change all later rows of its key, and those need all earlier members.
	hasLevels bool

	// stored counts the keys that have an entry in the store, and unloaded those of them that are not in memory.
	stored, unloaded int64
	// bytes is the memory of the directories.
	bytes int64
	// entryKey is the memory of the last result of entryKeyOf.
	entryKey []byte
}

func (c *coldKeys) entryKeyOf(name row.Key) []byte {
	c.entryKey = append(c.entryKey[:0], cold.RowKeys)
	c.entryKey = append(c.entryKey, name...)
	return c.entryKey
}

// load returns a key with its directory, or nil if it has no state. It is for use within a Read.
func (c *coldKeys) load(name []byte) *key {
	if k := c.keys.Find(name); k != nil || c.unloaded == 0 {
		return k
	}
	value := c.access.Get(c.entryKeyOf(row.Key(name)))
	if value == nil {
		return nil
	}
	d := c.decode(value)
	if c.access.Failed() {
		return nil
	}
	k := c.keys.FindOrAdd(name)
	k.cold = d
	k.stored = true
	c.bound(k)
	c.unloaded--
	c.bytes += d.Bytes()
	return k
}

func (c *coldKeys) decode(value []byte) *cold.Directory {
	in := codec.NewDecoder(value)
	d := cold.DecodeDirectory(in)
	c.access.Fail(in.Err())
	return d
}

// change runs work on a key's directory, unless the key has none.
func (c *coldKeys) change(k *key, work func(cold.Timeline)) {
	if k.cold == nil {
		return
	}
	c.bytes -= k.cold.Bytes()
	work(cold.Timeline{Hot: &k.members, Cold: k.cold, Key: k.Number})
	locked := c.rows.reached.locked
	k.cold.DeleteRows(func(r cold.Row) bool { return r.End <= locked }) // Locked rows are never thawed.
	k.dirty = true
	if k.cold.IsEmpty() {
		c.forget(k)
	}
	c.bound(k)
	c.bytes += k.cold.Bytes()
}

// bound sets a key's readyFrom, after its directory has changed.
func (c *coldKeys) bound(k *key) {
	d := k.cold
	k.readyFrom = instant.None
	if d == nil {
		return
	}
	k.readyFrom = d.RowsThrough
	if c.ordered {
		k.readyFrom = max(k.readyFrom, d.Last+1)
	}
	if d.ArchivedThrough != instant.None {
		k.readyFrom = max(k.readyFrom, c.layouts.of(k.Name).reach(d.ArchivedThrough).End)
	}
	if c.hasLevels && d.Find(func(p *cold.Part) bool { return p.Partial == nil }) != nil {
		k.readyFrom = instant.Never
	}
}

// store puts a key's directory in the store, in its stored form.
func (c *coldKeys) store(k *key, directory []byte) {
	c.access.Put(c.entryKeyOf(k.Name), directory)
	if !k.stored {
		k.stored = true
		c.stored++
	}
}

// unload drops a key that has just been spilled from memory.
func (c *coldKeys) unload(k *key) {
	if k.stored {
		c.unloaded++
	}
	c.bytes -= k.cold.Bytes()
	c.keys.Drop(k)
}

// forget removes a key's directory, which is empty.
func (c *coldKeys) forget(k *key) {
	k.cold = nil
	if k.stored {
		c.access.Delete(c.entryKeyOf(k.Name))
		k.stored = false
		c.stored--
	}
}

// isEmpty reports whether a key has no members and no carried rows.
func (c *coldKeys) isEmpty(k *key) bool {
	if k.members.Len() > 0 || k.cold != nil && len(k.cold.Parts) > 0 {
		return false
	}
	return c.job.Spec.Window.Carry == 0 || k.rows.isEmpty() && len(k.cold.RowsAfter(c.rows.reached.locked)) == 0
}

// expand expands the parts of a key that pass a test, within a Read.
func (c *coldKeys) expand(k *key, passes func(*cold.Part) bool) {
	if k.cold.Find(passes) != nil {
		c.change(k, func(line cold.Timeline) { c.thawer.Expand(line, passes) })
	}
}

func (c *coldKeys) dropIfEmpty(k *key) {
	if !c.isEmpty(k) {
		return
	}
	if k.states != nil {
		c.edit.values.shared.releaseAll(k)
	}
	c.bytes -= k.cold.Bytes()
	c.forget(k)
	c.keys.Drop(k)
}

// ready implements Table.Ready.
func (c *coldKeys) ready(name []byte, t int64, seq uint64) bool {
	k := c.keys.Find(name)
	if k == nil && c.unloaded == 0 || k != nil && c.isReady(k, t, seq) {
		return true
	}
	if !c.access.IsReading() {
		name := bytes.Clone(name)
		c.access.Postpone(func() { c.ready(name, t, seq) })
		return false
	}
	k = c.load(name)
	if k == nil && !c.access.Failed() {
		// The key is added though it is empty, as a note that the store does not have it.
		c.keys.FindOrAdd(name)
	}
	if k != nil && !c.isReady(k, t, seq) {
		c.change(k, func(line cold.Timeline) {
			c.thawer.Expand(line, c.partsNeededBy(k, t, seq))
			for _, w := range slices.Clone(c.rowsNeededBy(k, t)) {
				c.thawRow(k, line, w)
			}
		})
	}
	return !c.access.Failed()
}

func (c *coldKeys) isReady(k *key, t int64, seq uint64) bool {
	k.used = true
	d := k.cold
	if d == nil || t >= k.readyFrom && seq == cold.NotCold {
		return true
	}
	if len(c.rowsNeededBy(k, t)) > 0 {
		return false
	}
	return d.Find(c.partsNeededBy(k, t, seq)) == nil
}

// partsNeededBy returns the test for the parts that must be expanded before a member is added or removed.
func (c *coldKeys) partsNeededBy(k *key, t int64, seq uint64) func(*cold.Part) bool {
	reach := c.layouts.of(k.Name).reach(t)
	if c.hasLevels {
		reach.End = instant.Never
	}
	return func(p *cold.Part) bool {
		if c.hasLevels && p.Partial == nil {
			return true
		}
		if p.Kind == cold.Archive {
			return p.Overlaps(reach)
		}
		return c.ordered && p.Covers(t) || p.MayHave(t, seq)
	}
}

// rowsNeededBy returns the cold rows, in a key's directory, that a member at a time can change.
func (c *coldKeys) rowsNeededBy(k *key, t int64) []cold.Row {
	rows := k.cold.RowsAfter(max(t, c.rows.reached.locked))
	if len(rows) == 0 || c.hasLevels {
		return rows
	}
	startsBefore := c.layouts.of(k.Name).startsBefore(t)
	count := 0
	for count < len(rows) && rows[count].Start < startsBefore {
		count++
	}
	return rows[:count]
}

// thawRow makes a row hot. If its aggregates were not stored, so must its members be.
func (c *coldKeys) thawRow(k *key, line cold.Timeline, w row.Span) {
	id := row.Identity{Span: w, Key: k.Name}
	values := c.edit.values
	group := values.plan.Groups[agg.Counted]
	var states []byte
	if len(group) > 0 && !values.plan.NeedsMembers() {
		states = c.access.Get(c.rows.keyOf(cold.RowStates, id))
	}
	needsAll := len(group) > 0 && states == nil || values.plan.NeedsMembers()
	c.thawer.Expand(line, func(p *cold.Part) bool {
		return p.Overlaps(w) && (needsAll || p.Partial == nil || p.Kind == cold.Archive)
	})
	counted := values.owned.NewSet()
	if states != nil {
		counted = group.NewSet()
		c.access.Fail(counted.Unmarshal(states))
	}
	if c.access.Failed() {
		return
	}
	if states != nil {
		c.access.Delete(c.rows.keyOf(cold.RowStates, id))
	} else if len(counted) > 0 {
		for member := range k.members.In(c.edit.source, w) {
			group.Add(counted, c.edit.source.Operands(&member))
		}
	}
	if states != nil && values.shared != nil {
		values.shared.fix(k, w, counted)
		counted = nil
	}
	k.cold.DeleteRows(func(r cold.Row) bool { return r == w })
	k.recent = nil
	r := c.edit.file(k, w, counted)
	r.count = values.trueCount(r)
	r.carried = r.count == 0
	c.phases.set(r, c.rows.take(id, r.count), c.job.State.Watermark)
	values.reweigh(r)
}

// thawFirst is cold.Thawer.ExpandFirst for a key.
func (c *coldKeys) thawFirst(k *key, span row.Span, count int) (hotBefore int64) {
	hotBefore = span.End
	if k.cold.Find(func(p *cold.Part) bool { return p.Overlaps(span) }) != nil {
		c.change(k, func(line cold.Timeline) { hotBefore = c.thawer.ExpandFirst(line, span, count) })
	}
	return hotBefore
}

// rowsAfter returns a key's first cold rows that end after a time: at least count, if it has as many.
func (c *coldKeys) rowsAfter(k *key, time int64, count int) []cold.Row {
	time = max(time, c.rows.reached.locked)
	from := c.layouts.of(k.Name).reach(max(time, instant.Min)).Start
	for !c.access.Failed() {
		rows := k.cold.RowsAfter(time)
		rows = rows[:min(len(rows), count)]
		// The rows of an archive overlap it, so they end after its first member.
		next := k.cold.Find(func(p *cold.Part) bool { return p.Kind == cold.Archive && p.Last >= from })
		if next == nil || len(rows) == count && rows[count-1].End <= next.First {
			return rows
		}
		archive := *next
		c.change(k, func(line cold.Timeline) {
			c.thawer.Expand(line, func(p *cold.Part) bool {
				return p.Kind == cold.Archive && p.First == archive.First && p.Last == archive.Last
			})
		})
	}
	return nil
}

// walk visits the cold members within a span whose keys have a prefix.
func (c *coldKeys) walk(prefix row.Key, span row.Span, visit func(*cold.Member)) {
	for k := range c.keys.All() {
		if k.cold != nil && k.Name.HasPrefix(prefix) {
			c.thawer.Walk(k.cold, span, visit)
		}
	}
	if c.unloaded == 0 {
		return
	}
	first := bytes.Clone(c.entryKeyOf(prefix))
	c.access.Scan(first, func(entryKey, value []byte) bool {
		if !bytes.HasPrefix(entryKey, first) {
			return false
		}
		if c.keys.Find(entryKey[1:]) == nil {
			c.thawer.Walk(c.decode(value), span, visit)
		}
		return true
	})
}
