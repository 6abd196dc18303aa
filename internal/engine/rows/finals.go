package rows

import (
	"slices"
	"sort"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// finals keeps the locked rows whose members are still in the table, and takes those members out
// once they are sealed.
//
// If they are few and hot, that happens in the commit that seals them. Otherwise the commit only
// counts them, and they are a backlog that is worked off in steps. A
// change to such a member is refused all the same, as one to any member of a final row is.
type finals struct {
	source  *timeline.Source
	layouts *layouts
	// leveler is nil unless the job has levels.
	leveler  *leveler
	coldKeys *coldKeys
	coldRows *coldRows
	// overlaps is whether a member can be in several rows.
	overlaps bool
	// unsealed is the hot ones of those rows, in order. The first inBacklog of them are in the backlog.
	unsealed  []finalRow
	inBacklog int
	// spare is an empty list at the start of the array that unsealed is in, to use again once that is empty.
	spare []finalRow
	// backlog counts the members that are sealed, and still in the table.
	backlog int64
	// offset is how many members of the backlog's first row have already left.
	offset int64
	// last is the last row that a step finished. Every cold row comes after it.
	last row.Identity
	// maxAtOnce is that of Table.LimitSealing.
	maxAtOnce int
}

// finalRow is a locked row whose members are still in the table.
type finalRow struct {
	rowName
	// members counts those whose last row it is, or is unknownCount.
	members int64
}

const unknownCount = -1

// add takes a row that has been locked. hasExactCount is false if the row's count may be too low.
func (f *finals) add(r *liveRow, hasExactCount bool) {
	final := finalRow{rowName: r.nameIn(r.Span), members: unknownCount}
	if hasExactCount && !f.overlaps {
		final.members = r.count
	}
	isFull := len(f.unsealed) == cap(f.unsealed)
	f.unsealed = append(f.unsealed, final)
	if isFull {
		f.spare = f.unsealed[:0]
	}
}

// ownCountOf is ownCount for one of the unsealed rows, before any of its members has left.
func (f *finals) ownCountOf(r *finalRow) int64 {
	if r.members == unknownCount {
		return f.ownCount(r.rowName)
	}
	return r.members
}

// mustDefer reports whether hot rows that end by a time have to join the backlog.
func (f *finals) mustDefer(through int64) bool {
	return f.inBacklog > 0 || f.maxAtOnce > 0 && f.endingBy(through) > f.maxAtOnce
}

// endingBy returns how many of the unsealed rows end by a time.
func (f *finals) endingBy(time int64) int {
	return sort.Search(len(f.unsealed), func(i int) bool { return f.unsealed[i].End > time })
}

// ownCount counts the members whose last row has that name.
func (f *finals) ownCount(name rowName) int64 {
	own := row.Span{Start: name.Start, End: f.layouts.of(name.key.Name).sealsBefore(name.Span)}
	return int64(name.key.members.Count(f.source, own)) + name.key.cold.Count(own)
}

// addToBacklog adds the hot rows that a state has sealed. It returns how many of their members do
// not expire at once.
func (f *finals) addToBacklog(s *core.State) (retained int64) {
	due := f.unsealed[f.inBacklog:max(f.inBacklog, f.endingBy(s.SealedThrough))]
	f.inBacklog += len(due)
	for group := range slices.Chunk(due, prefetch.Group) {
		if group[0].members == unknownCount {
			prefetchSealing(group)
		}
		for i := range group {
			own := f.ownCountOf(&group[i])
			f.backlog += own
			if group[i].End > s.ExpiredThrough {
				retained += own
			}
		}
	}
	return retained
}

// backlogFrom returns a time that is no later than the end of any row in the backlog, or
// instant.Never if there is none.
func (f *finals) backlogFrom() int64 {
	first := instant.Never
	if f.inBacklog > 0 {
		first = f.unsealed[0].End
	}
	if f.coldRows.counts[unsealed] > 0 && f.coldRows.firstEnd <= f.coldRows.reached.sealed {
		first = min(first, f.coldRows.firstEnd)
	}
	return first
}

// collector lists members as they leave their timelines.
type collector struct {
	release func([]timeline.Entry)
	sealed  []core.Sealed
	// members is the free part of an allocation that the lists of several rows share, since most
	// rows have few members. Each allocation has room for at least shared members.
	members []core.Member
	shared  int
}

func newCollector(rows int, release func([]timeline.Entry)) *collector {
	const maxSharedMembers = 1 << 12
	return &collector{release: release, sealed: make([]core.Sealed, 0, rows), shared: min(4*rows, maxSharedMembers)}
}

// take moves the first count members of a row's key into the list.
func (c *collector) take(name rowName, count int, offset int64) {
	if count == 0 {
		return
	}
	if count > cap(c.members) {
		c.members = make([]core.Member, 0, max(count, c.shared))
	}
	name.key.members.RemoveFirst(count, func(entries []timeline.Entry) {
		for i := range entries {
			c.members = append(c.members, core.Member{Time: entries[i].Time, Seq: entries[i].Seq})
		}
		c.release(entries)
	})
	c.sealed = append(c.sealed, core.Sealed{Row: name.identity(), Events: c.members, Offset: offset})
	c.members = c.members[count:]
}

// sealAll takes out the members of the rows that end by a time, while all is hot and there is no backlog.
func (f *finals) sealAll(through int64, release func([]timeline.Entry)) []core.Sealed {
	due := f.endingBy(through)
	c := newCollector(due, release)
	for names := range slices.Chunk(f.unsealed[:due], prefetch.Group) {
		prefetchSealing(names)
		for _, name := range names {
			own := row.Span{Start: instant.None, End: f.layouts.of(name.key.Name).sealsBefore(name.Span)}
			f.beforeTaking(name.key, own)
			c.take(name.rowName, name.key.members.Count(f.source, own), 0)
			f.coldKeys.dropIfEmpty(name.key)
		}
	}
	f.forget(due)
	return c.sealed
}

// beforeTaking comes before a key's members in a span leave, which are its first.
func (f *finals) beforeTaking(k *key, span row.Span) {
	if k.states != nil {
		f.coldKeys.edit.values.shared.trim(k, span.End)
	}
	if f.leveler != nil {
		f.leveler.keep(k, span.End)
	}
}

// step works off about so many members of the backlog, within a Read.
func (f *finals) step(members int, release func([]timeline.Entry)) []core.Sealed {
	const membersPerRow = 8 // A row costs about as much as this many members.
	access := f.coldKeys.access
	prefetched := 0 // This counts the first hot rows for which that has been done.
	maxRows := members/membersPerRow + 1
	coldDue := f.dueColdRows(maxRows)
	c := newCollector(min(maxRows, f.inBacklog+len(coldDue)), release)
	for ; members > 0 && (f.inBacklog > 0 || len(coldDue) > 0); members -= membersPerRow {
		isCold := len(coldDue) > 0 && (f.inBacklog == 0 || coldDue[0].Compare(f.unsealed[0].identity()) < 0)
		var id row.Identity
		var k *key
		if isCold {
			id = coldDue[0]
			k = f.coldKeys.load([]byte(id.Key))
		} else {
			if prefetched == 0 {
				prefetched = min(f.inBacklog, prefetch.Group)
				prefetchSealing(f.unsealed[:prefetched])
			}
			prefetched--
			id = f.unsealed[0].identity()
			k = f.keyOf(f.unsealed[0].rowName)
		}
		resumed := f.offset > 0
		taken, finished := f.takeFrom(c, k, id, members)
		if !finished {
			break
		}
		members -= taken
		f.last = id
		if access.InUse && len(f.coldKeys.edit.values.plan.Groups[agg.Counted]) > 0 {
			access.Delete(f.coldRows.keyOf(cold.RowStates, id))
		}
		if isCold {
			f.coldRows.take(id, 1)
			coldDue = coldDue[1:]
		} else {
			f.forget(1)
			f.inBacklog--
		}
		if resumed { // A checkpoint can be taken only between two rows, and so needs a step that ends there.
			break
		}
	}
	return c.sealed
}

// keyOf returns the key of a hot row, which may have been dropped and added again since.
func (f *finals) keyOf(name rowName) *key {
	if f.coldKeys.keys.Has(name.key) {
		return name.key
	}
	return f.coldKeys.load([]byte(name.key.Name))
}

// dueColdRows returns the first cold rows of the backlog.
func (f *finals) dueColdRows(limit int) (due []row.Identity) {
	rows := f.coldRows
	if rows.firstEnd > rows.reached.sealed {
		return nil
	}
	firstEnd := instant.Never
	rows.scan(f.last, "", func(r *coldRow) bool {
		firstEnd = min(firstEnd, r.End)
		if r.End <= rows.reached.sealed {
			due = append(due, r.Identity)
		}
		return r.End <= rows.reached.sealed && len(due) < limit
	})
	if !rows.access.Failed() {
		rows.firstEnd = firstEnd
	}
	return due
}

// takeFrom takes out about so many members of the backlog's first row, or all that it has left.
// k is the row's key, or nil if that has no state.
func (f *finals) takeFrom(c *collector, k *key, id row.Identity, wanted int) (taken int, finished bool) {
	access := f.coldKeys.access
	if k == nil || access.Failed() {
		return 0, !access.Failed()
	}
	own := row.Span{Start: instant.None, End: f.layouts.of(id.Key).sealsBefore(id.Span)}
	f.beforeTaking(k, own)
	hotBefore := f.coldKeys.thawFirst(k, own, max(wanted, core.MembersPerGroup))
	if access.Failed() {
		return 0, false
	}
	taken = k.members.Count(f.source, row.Span{Start: instant.None, End: hotBefore})
	whole := max(wanted/core.MembersPerGroup, 1) * core.MembersPerGroup
	finished = hotBefore == own.End && taken <= whole
	taken = min(taken, whole)
	c.take(rowName{Span: id.Span, key: k}, taken, f.offset)
	f.backlog -= int64(taken)
	f.offset += int64(taken)
	if finished {
		f.offset = 0
		f.coldKeys.dropIfEmpty(k)
	}
	return taken, finished
}

// takeLast takes the last of the unsealed rows out, to be made cold.
func (f *finals) takeLast() finalRow {
	last := len(f.unsealed) - 1
	name := f.unsealed[last]
	f.unsealed[last] = finalRow{}
	f.unsealed = f.unsealed[:last]
	f.inBacklog = min(f.inBacklog, last)
	if last == 0 {
		f.unsealed = nil
		f.spare = nil
	}
	return name
}

// forget drops the first of the unsealed rows.
func (f *finals) forget(count int) {
	clear(f.unsealed[:count])
	f.unsealed = f.unsealed[count:]
	if len(f.unsealed) == 0 {
		f.spare = reuse.Emptied(f.spare)
		f.unsealed = f.spare
	}
}
