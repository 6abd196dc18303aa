// Package active holds a job's active events in pointer-free memory, and finds
// them by ID.
package active

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"iter"
)

// Event is a view of one stored event, valid until it is freed.
type Event []byte

// The layout of an Event. The ID and the operands follow the header.
const (
	hashAt     = 0
	keyAt      = 4
	timeAt     = 8
	seqAt      = 16
	idLenAt    = 24
	flagsAt    = 26 // one byte, then three for the length of the operands
	headerSize = 30

	flagIndexed = 1
)

var le = binary.LittleEndian

// Key returns the number that the engine gave to the event's key.
func (e Event) Key() uint32 { return le.Uint32(e[keyAt:]) }

// Time returns the event's time.
func (e Event) Time() int64 { return int64(le.Uint64(e[timeAt:])) }

// Seq returns the position in the journal of the line that put the event.
func (e Event) Seq() uint64 { return le.Uint64(e[seqAt:]) }

func (e Event) idEnd() int { return headerSize + int(le.Uint16(e[idLenAt:])) }

// ID returns the event's ID.
func (e Event) ID() []byte { return e[headerSize:e.idEnd()] }

// Operands returns the event's packed operands.
func (e Event) Operands() []byte { return e[e.idEnd():][:le.Uint32(e[flagsAt:])>>8] }

const minTableSlots = 16

// Set holds events. One can be found by ID from Index until Unindex, and read
// from Store until Free.
type Set struct {
	slab slab
	seed maphash.Seed
	// table is open addressing with linear probing: a hash above a Ref, or 0.
	table   []uint64
	indexed int
	warmed  uint64 // keeps the compiler from dropping the loads that warm the cache
}

// NewSet returns an empty set.
func NewSet() *Set {
	return &Set{
		slab:  slab{pages: make([]page, 1), classes: map[int32]*class{}},
		seed:  maphash.MakeSeed(),
		table: make([]uint64, minTableSlots),
	}
}

// Len returns the number of indexed events.
func (s *Set) Len() int { return s.indexed }

// Bytes returns the memory that the set holds.
func (s *Set) Bytes() int64 { return s.slab.bytes + 8*int64(len(s.table)) }

func (s *Set) hash(id []byte) uint32 { return uint32(maphash.Bytes(s.seed, id)) }

// Store copies an event into the set.
func (s *Set) Store(id []byte, key uint32, time int64, seq uint64, operands []byte) Ref {
	ref, e := s.slab.alloc(headerSize + len(id) + len(operands))
	le.PutUint32(e[hashAt:], s.hash(id))
	le.PutUint32(e[keyAt:], key)
	le.PutUint64(e[timeAt:], uint64(time))
	le.PutUint64(e[seqAt:], seq)
	le.PutUint16(e[idLenAt:], uint16(len(id)))
	le.PutUint32(e[flagsAt:], uint32(len(operands))<<8)
	copy(e[headerSize+copy(e[headerSize:], id):], operands)
	return ref
}

// Get returns a stored event.
func (s *Set) Get(ref Ref) Event { return s.slab.get(ref) }

// Free forgets an event that is not indexed.
func (s *Set) Free(ref Ref) { s.slab.release(ref) }

// Find returns the indexed event with that ID, or 0.
func (s *Set) Find(id []byte) Ref {
	hash, mask := s.hash(id), uint32(len(s.table)-1)
	for i := hash & mask; s.table[i] != 0; i = (i + 1) & mask {
		if entry := s.table[i]; uint32(entry>>32) == hash && bytes.Equal(s.Get(Ref(entry)).ID(), id) {
			return Ref(entry)
		}
	}
	return 0
}

// mark sets an event's flags and returns its table entry.
func (s *Set) mark(ref Ref, flags byte) uint64 {
	e := s.Get(ref)
	e[flagsAt] = flags
	return uint64(le.Uint32(e[hashAt:]))<<32 | uint64(ref)
}

// Index makes an event the one with its ID, which no other may be.
func (s *Set) Index(ref Ref) {
	if s.indexed++; s.indexed > len(s.table)/8*5 {
		s.resize(2 * len(s.table))
	}
	s.place(s.mark(ref, flagIndexed))
}

func (s *Set) place(entry uint64) {
	mask := uint32(len(s.table) - 1)
	i := uint32(entry>>32) & mask
	for s.table[i] != 0 {
		i = (i + 1) & mask
	}
	s.table[i] = entry
}

func (s *Set) resize(slots int) {
	old := s.table
	s.table = make([]uint64, slots)
	for _, entry := range old {
		if entry != 0 {
			s.place(entry)
		}
	}
}

// Unindex undoes Index.
func (s *Set) Unindex(ref Ref) {
	entry, mask := s.mark(ref, 0), uint32(len(s.table)-1)
	hole := uint32(entry>>32) & mask
	for s.table[hole] != entry {
		hole = (hole + 1) & mask
	}
	// Move back each later entry that the hole would cut off from its home.
	for i := (hole + 1) & mask; s.table[i] != 0; i = (i + 1) & mask {
		if home := uint32(s.table[i]>>32) & mask; (i-home)&mask >= (i-hole)&mask {
			s.table[hole], hole = s.table[i], i
		}
	}
	s.table[hole] = 0
	if s.indexed--; s.indexed < len(s.table)/16 && len(s.table) > minTableSlots {
		s.resize(len(s.table) / 2)
	}
}

// All yields the indexed events in no particular order.
func (s *Set) All() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for i := range s.slab.pages {
			p := &s.slab.pages[i]
			for slot := range p.fresh {
				if e := p.slot(slot); e[flagsAt] == flagIndexed && !yield(e) {
					return
				}
			}
		}
	}
}

// WarmIDs reads the parts of the table that finding some IDs will.
func (s *Set) WarmIDs(ids [][]byte) {
	hashes := make([]uint32, 0, 128)
	for _, id := range ids {
		hashes = append(hashes, s.hash(id))
	}
	for _, hash := range hashes {
		s.warmed += s.table[hash&uint32(len(s.table)-1)]
	}
}

// Warm reads the memory of some events.
func (s *Set) Warm(refs []Ref) {
	for _, ref := range refs {
		e := s.Get(ref)
		s.warmed += uint64(e[0]) + uint64(e[len(e)-1])
	}
}

// Drop is Unindex and Free for many events, whose memory it reads ahead.
func (s *Set) Drop(refs []Ref) {
	for _, ref := range refs {
		s.warmed += s.table[le.Uint32(s.Get(ref)[hashAt:])&uint32(len(s.table)-1)]
	}
	for _, ref := range refs {
		s.Unindex(ref)
		s.Free(ref)
	}
}
