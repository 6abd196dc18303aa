package cold

import (
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/row"
)

// Traits says how a kind of timeline may be cut into parts.
type Traits struct {
	// Connects reports whether a member at next is surely in the same rows as one at the earlier or
	// equal time last, whatever other members there are.
	Connects func(last, next int64) bool
	// Ordered is whether parts must stay apart from each other and from hot members, so that they
	// can be read in order.
	Ordered bool
	// InUseFrom returns the time from which members are not archived, given that of the key's latest
	// one. They are those in the rows that the next member is likely to be in.
	InUseFrom func(latest int64) int64
	// MergesArchives is whether an archive has partial aggregates too, since rows depend on all earlier members.
	MergesArchives bool
}

// Sizes says how large segments and directories get. Tests make them tiny, to reach every level.
type Sizes struct {
	// LeafMembers and LeafBytes end a leaf. They bound what one correction reads and makes hot, except
	// that an ordered leaf never ends within a millisecond.
	LeafMembers, LeafBytes int
	// Parts is the most parts that one connected run keeps, and the most runs and archives that a
	// directory keeps, before some are put together.
	Parts int
	// TimesPerChunk is how many events one chunk of Times lists.
	TimesPerChunk int
}

// DefaultSizes are those of a server.
var DefaultSizes = Sizes{LeafMembers: 128, LeafBytes: 16 << 10, Parts: 8, TimesPerChunk: 2048}

// Freezer makes hot members cold.
type Freezer struct {
	Access  *Access
	Members active.View
	Source  *timeline.Source
	// Partials marshals the merged aggregates of parts.
	Partials *agg.Partials
	Traits
	Sizes
	// Evict is shown each member that has become cold. If it is nil, the owner frees them all at once.
	Evict func(*timeline.Entry)

	// leaf is the part of the leaf that is being filled, and data its segment.
	leaf    Part
	data    []byte
	lastSeq uint64
}

// Freeze copies a key's hot members into its directory, and empties their tree.
func (f *Freezer) Freeze(hot *timeline.Tree, d *Directory) {
	old := d.Parts
	for entry := range hot.In(f.Source, row.Always) {
		passesOld := false
		for len(old) > 0 && old[0].First <= entry.Time {
			if invariant.Enabled && f.Ordered {
				invariant.Check(old[0].Last < entry.Time, "cold 3", "a hot member at %d is within a part", entry.Time)
			}
			old = old[1:]
			passesOld = true
		}
		if f.leaf.Count > 0 && (f.Ordered && passesOld || f.endsLeaf(entry.Time)) {
			d.Parts = append(d.Parts, f.finishLeaf())
		}
		f.add(&entry)
		if f.Evict != nil {
			f.Evict(&entry)
		}
	}
	if f.leaf.Count > 0 {
		d.Parts = append(d.Parts, f.finishLeaf())
	}
	*hot = timeline.Tree{}
	d.update()
	c := compactor{Freezer: f, directory: d}
	c.run()
}

// endsLeaf reports whether a member at a time cannot be added to the leaf that is being filled.
func (f *Freezer) endsLeaf(time int64) bool {
	if time == f.leaf.Last && f.Ordered {
		return false
	}
	isFull := f.leaf.Count >= int64(f.LeafMembers) || len(f.data) >= f.LeafBytes
	return isFull || !f.Connects(f.leaf.Last, time)
}

func (f *Freezer) add(entry *timeline.Entry) {
	if f.leaf.Count == 0 {
		f.leaf = Part{First: entry.Time, minSeq: entry.Seq}
		f.data = f.data[:0]
		f.lastSeq = 0
		f.Partials.Reset()
	}
	f.data = appendMember(f.data, f.Members.Get(entry.Ref), f.leaf.Last, f.lastSeq)
	f.Partials.Add(f.Source.Operands(entry))
	f.lastSeq = entry.Seq
	f.leaf.Last = entry.Time
	f.leaf.minSeq = min(f.leaf.minSeq, entry.Seq)
	f.leaf.maxSeq = max(f.leaf.maxSeq, entry.Seq)
	f.leaf.Count++
}

func (f *Freezer) finishLeaf() Part {
	leaf := f.leaf
	leaf.segment = f.Access.store.AddSegment(f.data)
	leaf.Partial = f.Partials.Marshal()
	f.leaf = Part{}
	return leaf
}

// compactor shortens one directory, by putting neighbouring parts together.
type compactor struct {
	*Freezer
	directory *Directory
}

// item is neighbouring parts that stay together: one part, or a connected run of them.
type item []Part

func (it item) count() (count int64) {
	for i := range it {
		count += it[i].Count
	}
	return count
}

func (c *compactor) run() {
	d := c.directory
	if len(d.Parts) <= c.Parts {
		return
	}
	runs := c.connectedRuns(d.Parts)
	for i, run := range runs {
		if len(run) > c.Parts {
			runs[i] = slices.Concat(c.shorten(singles(run), c.group)...)
		}
	}
	inUseFrom := c.InUseFrom(d.Last)
	old := slices.IndexFunc(runs, func(run item) bool { return bounds(run).Last >= inUseFrom })
	if old < 0 {
		old = len(runs)
	}
	d.Parts = slices.Concat(append(c.shorten(runs[:old:old], c.archive), runs[old:]...)...)
	d.update()
}

// connectedRuns cuts parts into the longest runs that are connected. An archive is a run by itself.
func (c *compactor) connectedRuns(parts []Part) (runs []item) {
	from := 0
	last := instant.None
	for i := range parts {
		p := &parts[i]
		if i > from && (p.Kind == Archive || parts[from].Kind == Archive || p.First > last && !c.Connects(last, p.First)) {
			runs = append(runs, parts[from:i])
			from = i
		}
		last = max(last, p.Last)
	}
	return append(runs, parts[from:])
}

func singles(parts []Part) []item {
	items := make([]item, len(parts))
	for i := range parts {
		items[i] = parts[i : i+1]
	}
	return items
}

// shorten puts neighbouring items together until few are left, or combine returns nil for all.
// It takes those with the fewest members first, so that no member is ever many levels deep.
func (c *compactor) shorten(items []item, combine func([]Part) item) []item {
	wide := 2 * c.Parts
	for len(items) > 2*wide {
		var combined []item
		for some := range slices.Chunk(items, wide) {
			if one := combine(slices.Concat(some...)); one != nil {
				some = []item{one}
			}
			combined = append(combined, some...)
		}
		if len(combined) == len(items) {
			break
		}
		items = combined
	}
	narrow := max(c.Parts/2, 2)
	for len(items) > c.Parts {
		at := lightest(items, narrow)
		one := combine(slices.Concat(items[at : at+narrow]...))
		if one == nil { // A run that is connected from its first part on has a connected start.
			at = 0
			one = combine(slices.Concat(items[:narrow]...))
		}
		items = slices.Replace(items, at, at+narrow, one)
	}
	return items
}

// lightest returns where the neighbours of a length start that have the fewest members.
func lightest(items []item, length int) (at int) {
	var sum, least int64
	for i, it := range items {
		sum += it.count()
		if i >= length {
			sum -= items[i-length].count()
		}
		if i == length-1 || i >= length && sum < least {
			at = i + 1 - length
			least = sum
		}
	}
	return at
}

// bounds returns a part that has the bounds and the count of some parts together.
func bounds(parts []Part) Part {
	whole := Part{First: parts[0].First, Last: parts[0].Last, minSeq: parts[0].minSeq}
	for i := range parts {
		p := &parts[i]
		whole.Last = max(whole.Last, p.Last)
		whole.minSeq = min(whole.minSeq, p.minSeq)
		whole.maxSeq = max(whole.maxSeq, p.maxSeq)
		whole.Count += p.Count
	}
	return whole
}

// group returns the group of some parts, or nil if they are connected only through others.
func (c *compactor) group(parts []Part) item {
	if len(c.connectedRuns(parts)) > 1 {
		return nil
	}
	group := c.store(Group, &Directory{Parts: parts})
	group.Partial = c.merge(parts)
	return item{group}
}

// merge returns the partial aggregates of some parts together.
func (c *compactor) merge(parts []Part) []byte {
	c.Partials.Reset()
	for i := range parts {
		c.Partials.Merge(parts[i].Partial)
	}
	return c.Partials.Marshal()
}

// archive returns the archive of some whole runs. It takes the rows that those are in along.
func (c *compactor) archive(parts []Part) item {
	whole := bounds(parts)
	inner := &Directory{Parts: parts}
	c.directory.DeleteRows(func(r Row) bool {
		if whole.Overlaps(r) {
			inner.Rows = append(inner.Rows, r)
		}
		return whole.Overlaps(r)
	})
	archive := c.store(Archive, inner)
	if c.MergesArchives {
		archive.Partial = c.merge(parts)
	}
	return item{archive}
}

func (c *compactor) store(kind Kind, inner *Directory) Part {
	part := bounds(inner.Parts)
	part.Kind = kind
	c.data = AppendDirectory(c.data[:0], inner)
	part.segment = c.Access.store.AddSegment(c.data)
	return part
}
