package rows

import (
	"cmp"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/row"
)

// mark is where an event that the command changed was before it, or is after it.
type mark struct {
	// time is that of the event, or another that is in the same rows.
	time int64
	id   string
}

func (a mark) compare(b mark) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	return strings.Compare(a.id, b.id)
}

// marks is a list of marks, and the same list's IDs. The causes of changes are slices of those, so
// they take no more memory where windows overlap. Each key's marks are together.
type marks struct {
	list []mark
	ids  []string
	// byKey has an entry for each key that has a difference, at the key's marksAt less one.
	byKey []keyMarks
	// unsorted is what the marks were made of.
	unsorted []core.Mark
}

// keyMarks bounds one key's part of the list.
type keyMarks struct {
	key      *key
	from, to int32
	isSorted bool
}

// gather lists the marks of the keys that have differences. Call release afterwards.
func (m *marks) gather(diffs []difference, causes Causes, keys *keyTable, layout layout) {
	for i := range diffs {
		if i+prefetch.Group < len(diffs) {
			prefetch.Line(&diffs[i+prefetch.Group].key.marksAt)
		}
		if k := diffs[i].key; k.marksAt == 0 {
			m.byKey = append(m.byKey, keyMarks{key: k})
			k.marksAt = int32(len(m.byKey))
		}
	}
	m.unsorted = causes.Marks(core.WantedMarks{
		Before: diffs[len(diffs)-1].End,
		ForKey: func(number uint32) bool { return keys.At(number).marksAt != 0 },
		Spare:  m.unsorted,
	})

	// This is a counting sort by key. A key's to is first its count, and then its next free place.
	idBytes := 0
	for _, found := range m.unsorted {
		m.of(keys.At(found.Key)).to++
		idBytes += len(causes.Events.Get(found.Event).ID())
	}
	var total int32
	for i := range m.byKey {
		own := &m.byKey[i]
		own.from = total
		total += own.to
		own.to = own.from
	}
	m.list = slices.Grow(m.list, int(total))[:total]
	m.ids = make([]string, total)
	var texts strings.Builder // All the IDs share one allocation.
	texts.Grow(idBytes)
	for _, found := range m.unsorted {
		start := texts.Len()
		texts.Write(causes.Events.Get(found.Event).ID())
		own := m.of(keys.At(found.Key))
		m.list[own.to] = mark{time: layout.markTime(found.Time), id: texts.String()[start:]}
		own.to++
	}
}

func (m *marks) of(k *key) *keyMarks { return &m.byKey[k.marksAt-1] }

// release resets what gather set in the keys, and empties the list.
func (m *marks) release() {
	for i := range m.byKey {
		m.byKey[i].key.marksAt = 0
	}
	*m = marks{list: reuse.Emptied(m.list), byKey: reuse.Emptied(m.byKey), unsorted: reuse.Emptied(m.unsorted)}
}

// within returns the IDs of those of a key's marks that are within a span, and where they start in the
// list. It may be called for different keys at once.
func (m *marks) within(k *key, times row.Span) (ids []string, at int) {
	own := m.of(k)
	if own.from == own.to {
		return nil, 0
	}
	if !own.isSorted {
		m.sort(own)
	}
	list := m.list[own.from:own.to]
	from := marksBefore(list, times.Start)
	to := marksBefore(list, times.End)
	if from == to {
		return nil, 0
	}
	at = int(own.from) + from
	return slices.Clip(m.ids[at:][:to-from]), at
}

// lastBefore is within for the latest of a key's marks that are before a time. within must have been called for the key.
func (m *marks) lastBefore(k *key, time int64) (ids []string, at int) {
	own := m.of(k)
	list := m.list[own.from:own.to]
	count := marksBefore(list, time)
	if count == 0 {
		return nil, 0
	}
	return m.within(k, row.Span{Start: list[count-1].time, End: time})
}

func marksBefore(sorted []mark, time int64) int {
	count, _ := slices.BinarySearchFunc(sorted, time, func(m mark, t int64) int { return cmp.Compare(m.time, t) })
	return count
}

func (m *marks) sort(own *keyMarks) {
	list := m.list[own.from:own.to]
	slices.SortFunc(list, mark.compare)
	list = slices.Compact(list)
	own.to = own.from + int32(len(list))
	own.isSorted = true
	for i := range list {
		m.ids[int(own.from)+i] = list[i].id
	}
}
