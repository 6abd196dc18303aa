package cold

import (
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/row"
)

// Member is a member as a leaf has it.
type Member struct {
	Time         int64
	Nanos        int32
	Seq          uint64
	ID, Operands []byte
}

// NotCold stands for the sequence number of a member that is known not to be cold.
const NotCold = math.MaxUint64

// MemberOf returns a hot member in the same form. It shares the event's memory.
func MemberOf(ev active.Event) Member {
	return Member{Time: ev.Time(), Nanos: ev.Nanos(), Seq: ev.Seq(), ID: ev.ID(), Operands: ev.Operands()}
}

func appendMember(dst []byte, m active.Event, beforeTime int64, beforeSeq uint64) []byte {
	dst = codec.AppendInt(dst, m.Time()-beforeTime)
	dst = codec.AppendUint(dst, uint64(m.Nanos()))
	dst = codec.AppendInt(dst, int64(m.Seq()-beforeSeq))
	dst = codec.AppendBytes(dst, m.ID())
	return codec.AppendBytes(dst, m.Operands())
}

// Thawer reads segments, and makes their members hot.
type Thawer struct {
	Access *Access
	// Members is where hot members are stored, and Source is that of their timelines.
	Members *active.Set
	Source  *timeline.Source
}

// Timeline is all the members of one key, or of one side of a join's key.
type Timeline struct {
	Hot  *timeline.Tree
	Cold *Directory
	// Key is the number that the members are stored under.
	Key uint32
}

// Expand replaces parts by what they hold, until none is left that is wanted.
func (t Thawer) Expand(line Timeline, wanted func(*Part) bool) {
	for !t.Access.Failed() && line.Cold.Find(wanted) != nil {
		d := line.Cold
		parts := d.Parts
		d.Parts = nil
		for i := range parts {
			expanded := wanted(&parts[i]) && t.expandOne(line, &parts[i])
			if !expanded {
				d.Parts = append(d.Parts, parts[i])
			}
		}
		d.update()
	}
}

// expandOne adds what a part holds to a timeline, and reports whether it could.
func (t Thawer) expandOne(line Timeline, p *Part) bool {
	var inner *Directory
	if p.Kind == Leaf {
		t.readLeaf(p, func(m *Member) {
			id := active.IDOf(m.ID)
			ref := t.Members.Store(id, line.Key, m.Time, m.Nanos, m.Seq, m.Operands)
			t.Members.Index(ref, id.Hash)
			line.Hot.Insert(t.Source, timeline.EntryOf(ref, t.Members.Get(ref)))
		})
	} else {
		inner = t.readDirectory(p)
	}
	if t.Access.Failed() {
		return false
	}
	if inner != nil {
		line.Cold.Parts = append(line.Cold.Parts, inner.Parts...)
		line.Cold.Rows = append(line.Cold.Rows, inner.Rows...)
	}
	t.Access.store.DropSegment(p.segment)
	return true
}

// ExpandFirst makes the first members of a span hot: at least count of them, if it has as many. It
// returns a time before which the span has no cold member.
func (t Thawer) ExpandFirst(line Timeline, span row.Span, count int) (hotBefore int64) {
	inSpan := func(p *Part) bool { return p.Overlaps(span) }
	for !t.Access.Failed() {
		first := line.Cold.Find(inSpan)
		if first == nil {
			return span.End
		}
		hot := 0
		if first.First > span.Start {
			hot = line.Hot.Count(t.Source, row.Span{Start: span.Start, End: first.First})
		}
		if hot >= count {
			return first.First
		}
		// The parts that follow are expanded along with the first, for as long as all their members are wanted.
		var through int64
		lacking := int64(count - hot)
		for i := 0; i < len(line.Cold.Parts) && lacking > 0; i++ {
			if p := &line.Cold.Parts[i]; inSpan(p) {
				through = p.First
				lacking -= p.Count
			}
		}
		t.Expand(line, func(p *Part) bool { return inSpan(p) && p.First <= through })
	}
	return span.Start
}

// Walk visits the cold members within a span, in no particular order, and leaves them cold.
func (t Thawer) Walk(d *Directory, span row.Span, visit func(*Member)) {
	for i := 0; d != nil && i < len(d.Parts) && !t.Access.Failed(); i++ {
		switch p := &d.Parts[i]; {
		case !p.Overlaps(span):
		case p.Kind != Leaf:
			t.Walk(t.readDirectory(p), span, visit)
		default:
			t.readLeaf(p, func(m *Member) {
				if span.Holds(m.Time) {
					visit(m)
				}
			})
		}
	}
}

// readLeaf visits a leaf's members in order, or none if it cannot be read.
func (t Thawer) readLeaf(p *Part, visit func(*Member)) {
	in := codec.NewDecoder(t.Access.segment(p.segment))
	members := slices.Grow([]Member(nil), int(min(p.Count, int64(len(in.Rest())))))
	var m Member
	for in.More() {
		m.Time += in.Int()
		m.Nanos = int32(in.Uint())
		m.Seq += uint64(in.Int())
		m.ID = in.Bytes()
		m.Operands = in.Bytes()
		members = append(members, m)
	}
	if int64(len(members)) != p.Count {
		in.Fail()
	}
	t.Access.Fail(in.Err())
	for i := 0; i < len(members) && !t.Access.Failed(); i++ {
		visit(&members[i])
	}
}

func (t Thawer) readDirectory(p *Part) *Directory {
	in := codec.NewDecoder(t.Access.segment(p.segment))
	d := DecodeDirectory(in)
	t.Access.Fail(in.Err())
	return d
}
