package cold

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/seqset"
)

// Times finds events by their times alone, whatever their keys. While any state is cold, it lists
// every active event. It sorts them in batches as they come, and stores them in chunks. An event stays
// listed after it has been replaced or sealed, so a reader checks each against the set of active ones.
type Times struct {
	access *Access
	sizes  Sizes
	chunks []timeChunk
	// recent are the events that are in no chunk yet.
	recent []core.Member
}

// timeChunk describes a segment that lists some events in the order of time.
type timeChunk struct {
	first, last    int64
	minSeq, maxSeq uint64
	segment        uint64
}

// NewTimes returns an empty index.
func NewTimes(access *Access) *Times { return &Times{access: access, sizes: DefaultSizes} }

// Bytes estimates the memory of the index.
func (t *Times) Bytes() int64 {
	return int64(cap(t.chunks)*int(unsafe.Sizeof(timeChunk{})) + cap(t.recent)*int(unsafe.Sizeof(core.Member{})))
}

func compareMembers(a, b core.Member) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return cmp.Compare(a.Seq, b.Seq)
}

// Add lists an event.
func (t *Times) Add(ev active.Event) {
	const chunksPerBatch = 16
	t.recent = append(t.recent, core.Member{Time: ev.Time(), Seq: ev.Seq()})
	if len(t.recent) >= chunksPerBatch*t.sizes.TimesPerChunk {
		t.storeRecent()
	}
}

// Flush stores all events in chunks, which have some sizes from now on. It drops the chunks that have
// no active event.
func (t *Times) Flush(seqs *seqset.Set, sizes Sizes) {
	t.sizes = sizes
	t.storeRecent()
	t.drop(func(c timeChunk) bool { return !seqs.HasIn(c.minSeq, c.maxSeq) })
}

func (t *Times) storeRecent() {
	slices.SortFunc(t.recent, compareMembers)
	var data []byte
	for members := range slices.Chunk(t.recent, t.sizes.TimesPerChunk) {
		c := timeChunk{first: members[0].Time, last: members[len(members)-1].Time, minSeq: members[0].Seq}
		var before core.Member
		data = data[:0]
		for _, m := range members {
			data = codec.AppendInt(data, m.Time-before.Time)
			data = codec.AppendInt(data, int64(m.Seq-before.Seq))
			c.minSeq = min(c.minSeq, m.Seq)
			c.maxSeq = max(c.maxSeq, m.Seq)
			before = m
		}
		c.segment = t.access.store.AddSegment(data)
		t.chunks = append(t.chunks, c)
	}
	t.recent = t.recent[:0]
}

// Clear drops all the chunks. It follows the last cold event.
func (t *Times) Clear() {
	t.drop(func(timeChunk) bool { return true })
	t.chunks = nil
	t.recent = nil
}

func (t *Times) drop(passes func(timeChunk) bool) {
	t.chunks = slices.DeleteFunc(t.chunks, func(c timeChunk) bool {
		if !passes(c) {
			return false
		}
		t.access.store.DropSegment(c.segment)
		return true
	})
}

// Visit visits the listed events that are active, from a time through the one that last gives, which
// may fall as it goes. It is for use within a Read.
func (t *Times) Visit(from int64, last func() int64, seqs *seqset.Set, visit func(core.Member)) {
	// offer reports whether an event is active.
	offer := func(m core.Member) bool {
		isActive := seqs.Has(m.Seq)
		if isActive && from <= m.Time && m.Time <= last() {
			visit(m)
		}
		return isActive
	}
	for _, m := range t.recent {
		offer(m)
	}
	slices.SortFunc(t.chunks, func(a, b timeChunk) int { return cmp.Compare(a.first, b.first) })
	dead := map[uint64]bool{}
	for _, c := range t.chunks {
		if c.first > last() || t.access.Failed() {
			break
		}
		if c.last < from {
			continue
		}
		in := codec.NewDecoder(t.access.segment(c.segment))
		var m core.Member
		hasActive := false
		for in.More() {
			m.Time += in.Int()
			m.Seq += uint64(in.Int())
			hasActive = offer(m) || hasActive
		}
		t.access.Fail(in.Err())
		dead[c.segment] = !hasActive && !t.access.Failed()
	}
	t.drop(func(c timeChunk) bool { return dead[c.segment] })
}

// Append appends what a checkpoint keeps of the index, after Flush.
func (t *Times) Append(dst []byte) []byte {
	dst = codec.AppendLen(dst, len(t.chunks))
	var before int64
	for _, c := range t.chunks {
		dst = codec.AppendInt(dst, c.first-before)
		dst = codec.AppendInt(dst, c.last-c.first)
		dst = codec.AppendUint(dst, c.minSeq)
		dst = codec.AppendUint(dst, c.maxSeq-c.minSeq)
		dst = codec.AppendUint(dst, c.segment)
		before = c.first
	}
	return dst
}

// Decode reads what Append wrote.
func (t *Times) Decode(in *codec.Decoder) {
	t.chunks = make([]timeChunk, in.Count())
	var before int64
	for i := range t.chunks {
		c := &t.chunks[i]
		c.first = before + in.Int()
		c.last = c.first + in.Int()
		c.minSeq = in.Uint()
		c.maxSeq = c.minSeq + in.Uint()
		c.segment = in.Uint()
		before = c.first
	}
}
