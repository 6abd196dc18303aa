package rows

import (
	"slices"
	"sort"

	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// finals keeps the names of the final rows whose members are still in memory, and seals those members.
type finals struct {
	source *timeline.Source
	keys   *keyTable
	layout layout
	// unsealed is in the order of rows.
	unsealed []rowName
}

// seal implements Table.Seal.
func (f *finals) seal(through int64, release func([]timeline.Entry)) []core.Sealed {
	due := sort.Search(len(f.unsealed), func(i int) bool { return f.unsealed[i].End > through })
	sealed := make([]core.Sealed, 0, due)
	// Most rows have few members, so the lists of several rows are parts of one allocation.
	const maxSharedMembers = 1 << 12
	sharedMembers := min(4*due, maxSharedMembers)
	var members []core.Member
	collect := func(entries []timeline.Entry) {
		for i := range entries {
			members = append(members, core.Member{Time: entries[i].Time, Seq: entries[i].Seq})
		}
		release(entries)
	}
	for names := range slices.Chunk(f.unsealed[:due], prefetch.Group) {
		prefetchSealing(names)
		for _, name := range names {
			before := f.layout.sealsBefore(name.Span)
			count := name.key.members.Count(f.source, row.Span{Start: instant.None, End: before})
			if count > cap(members) {
				members = make([]core.Member, 0, max(count, sharedMembers))
			}
			name.key.members.RemoveBefore(f.source, before, collect)
			if count > 0 {
				sealed = append(sealed, core.Sealed{Row: name.identity(), Events: members})
				members = members[count:]
			}
			dropIfEmpty(f.keys, name.key)
		}
	}
	f.keys.Shrink()
	f.forget(due)
	return sealed
}

// forget drops the first of the unsealed rows.
func (f *finals) forget(count int) {
	if count == len(f.unsealed) {
		f.unsealed = reuse.Emptied(f.unsealed)
		return
	}
	clear(f.unsealed[:count])
	f.unsealed = f.unsealed[count:]
}
