package cold

import (
	"cmp"
	"slices"
	"sort"
	"unsafe"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Kind is what a segment holds. The values are stored.
type Kind uint8

// The kinds, which the package's comment describes.
const (
	Leaf Kind = iota
	Group
	Archive
)

// Part describes one segment.
type Part struct {
	// First and Last are the times of the earliest and the latest member.
	First, Last int64
	// minSeq and maxSeq bound the members' sequence numbers.
	minSeq, maxSeq uint64
	Count          int64
	segment        uint64
	// Partial is the members' merged aggregates, marshaled. It is nil if they cannot be marshaled, and
	// in an archive unless Traits.MergesArchives is set.
	Partial []byte
	Kind    Kind
}

// Overlaps reports whether a part may have a member within a span.
func (p *Part) Overlaps(span row.Span) bool { return p.First < span.End && p.Last >= span.Start }

// Covers reports whether a part may have a member at a time.
func (p *Part) Covers(time int64) bool { return p.First <= time && time <= p.Last }

// MayHave reports whether a part may have the member with a time and a sequence number.
func (p *Part) MayHave(time int64, seq uint64) bool {
	return p.Covers(time) && p.minSeq <= seq && seq <= p.maxSeq
}

// Row names a cold row that was not final when it was spilled.
type Row = row.Span

// Directory is the cold members and rows of one key.
type Directory struct {
	// Last is no earlier than any cold member, ArchivedThrough than any archived one, and RowsThrough
	// than the end of any of Rows. With them, most new members need look at neither list.
	Last, ArchivedThrough, RowsThrough int64
	// Parts are in the order of their First.
	Parts []Part
	// Rows are in the order of their ends.
	Rows []Row
	// partialBytes is the memory of the parts' partial aggregates.
	partialBytes int
}

// NewDirectory returns an empty directory.
func NewDirectory() *Directory {
	d := new(Directory)
	d.update()
	return d
}

// IsEmpty reports whether a directory, which may be nil, has nothing.
func (d *Directory) IsEmpty() bool { return d == nil || len(d.Parts)+len(d.Rows) == 0 }

// update puts the lists in order and sets the bounds, after the lists have changed.
func (d *Directory) update() {
	slices.SortStableFunc(d.Parts, func(a, b Part) int { return cmp.Compare(a.First, b.First) })
	slices.SortFunc(d.Rows, func(a, b Row) int { return cmp.Compare(a.End, b.End) })
	d.Last = instant.None
	d.ArchivedThrough = instant.None
	d.partialBytes = 0
	for i := range d.Parts {
		p := &d.Parts[i]
		d.Last = max(d.Last, p.Last)
		d.partialBytes += cap(p.Partial)
		if p.Kind == Archive {
			d.ArchivedThrough = max(d.ArchivedThrough, p.Last)
		}
	}
	d.boundRows()
}

func (d *Directory) boundRows() {
	d.RowsThrough = instant.None
	if n := len(d.Rows); n > 0 {
		d.RowsThrough = d.Rows[n-1].End
	}
}

// First returns the time of the earliest member of a directory that may be nil, or instant.Never.
func (d *Directory) First() int64 {
	if d == nil || len(d.Parts) == 0 {
		return instant.Never
	}
	return d.Parts[0].First
}

// Find returns the first part that passes a test, or nil. The directory may be nil.
func (d *Directory) Find(passes func(*Part) bool) *Part {
	for i := 0; d != nil && i < len(d.Parts); i++ {
		if passes(&d.Parts[i]) {
			return &d.Parts[i]
		}
	}
	return nil
}

// Within returns the parts that start within a span. The directory may be nil.
func (d *Directory) Within(span row.Span) []Part {
	if d == nil || span.Start > d.Last {
		return nil
	}
	from := sort.Search(len(d.Parts), func(i int) bool { return d.Parts[i].First >= span.Start })
	to := sort.Search(len(d.Parts), func(i int) bool { return d.Parts[i].First >= span.End })
	return d.Parts[from:max(from, to)]
}

// Count returns the number of members within a span that no part reaches out of.
func (d *Directory) Count(span row.Span) (count int64) {
	parts := d.Within(span)
	for i := range parts {
		count += parts[i].Count
	}
	return count
}

// Around returns the time of the last member before a time and of the first at or after it, or
// instant.None and instant.Never. It cannot if a part has members on both sides.
func (d *Directory) Around(time int64) (earlier, later int64, known bool) {
	earlier = instant.None
	for i := 0; d != nil && i < len(d.Parts); i++ {
		p := &d.Parts[i]
		switch {
		case p.First >= time:
			return earlier, p.First, true
		case p.Last >= time:
			return 0, 0, false
		}
		earlier = max(earlier, p.Last)
	}
	return earlier, instant.Never, true
}

// RowsAfter returns the rows that end after a time.
func (d *Directory) RowsAfter(time int64) []Row {
	if d == nil || time >= d.RowsThrough {
		return nil
	}
	return d.Rows[sort.Search(len(d.Rows), func(i int) bool { return d.Rows[i].End > time }):]
}

// DeleteRows deletes the rows that pass a test.
func (d *Directory) DeleteRows(passes func(Row) bool) {
	d.Rows = slices.DeleteFunc(d.Rows, passes)
	d.boundRows()
}

// PrefetchParts starts to load the parts and rows of a directory, which may be nil.
func (d *Directory) PrefetchParts() {
	for i := 0; d != nil && i < len(d.Parts); i++ {
		prefetch.All(&d.Parts[i])
	}
	if d != nil {
		prefetch.Ends(d.Rows)
	}
}

// PrefetchPartials follows PrefetchParts, and starts to load the parts' partial aggregates.
func (d *Directory) PrefetchPartials() {
	for i := 0; d != nil && i < len(d.Parts); i++ {
		prefetch.Ends(d.Parts[i].Partial)
	}
}

// Bytes estimates the memory of a directory, which may be nil.
func (d *Directory) Bytes() int64 {
	if d == nil {
		return 0
	}
	return int64(int(unsafe.Sizeof(*d)) + cap(d.Parts)*int(unsafe.Sizeof(Part{})) + cap(d.Rows)*int(unsafe.Sizeof(Row{})) + d.partialBytes)
}

// AppendDirectory appends the stored form of a directory, which may be nil.
func AppendDirectory(dst []byte, d *Directory) []byte {
	if d == nil {
		d = new(Directory)
	}
	dst = codec.AppendLen(dst, len(d.Parts))
	var time int64
	for i := range d.Parts {
		p := &d.Parts[i]
		dst = append(dst, byte(p.Kind))
		dst = codec.AppendInt(dst, p.First-time)
		dst = codec.AppendInt(dst, p.Last-p.First)
		dst = codec.AppendUint(dst, p.minSeq)
		dst = codec.AppendUint(dst, p.maxSeq-p.minSeq)
		dst = codec.AppendInt(dst, p.Count)
		dst = codec.AppendUint(dst, p.segment)
		dst = codec.AppendBool(dst, p.Partial != nil)
		dst = codec.AppendBytes(dst, p.Partial)
		time = p.First
	}
	dst = codec.AppendLen(dst, len(d.Rows))
	for _, r := range d.Rows {
		dst = codec.AppendInt(dst, r.End-time)
		dst = codec.AppendInt(dst, r.End-r.Start)
		time = r.End
	}
	return dst
}

// DecodeDirectory reads what AppendDirectory wrote. The partials share the decoder's memory.
func DecodeDirectory(in *codec.Decoder) *Directory {
	d := &Directory{Parts: make([]Part, in.Count())}
	var time int64
	for i := range d.Parts {
		p := &d.Parts[i]
		p.Kind = Kind(in.Uint())
		p.First = time + in.Int()
		p.Last = p.First + in.Int()
		p.minSeq = in.Uint()
		p.maxSeq = p.minSeq + in.Uint()
		p.Count = in.Int()
		p.segment = in.Uint()
		hasPartial := in.Bool()
		if partial := in.Bytes(); hasPartial {
			p.Partial = partial
		}
		time = p.First
	}
	d.Rows = make([]Row, in.Count())
	for i := range d.Rows {
		time += in.Int()
		d.Rows[i] = Row{Start: time - in.Int(), End: time}
	}
	d.update()
	return d
}
