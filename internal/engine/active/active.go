// Package active holds a job's active events in pointer-free memory, and finds
// them by ID.
package active

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/errata-stream/errata/internal/engine/index"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/event"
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
	sizeAt     = 26 // The size of the operands takes 3 bytes.
	nanosAt    = 29 // The nanoseconds take 3 bytes.
	headerSize = 32
)

var le = binary.LittleEndian

func uint24(b []byte) uint32 { return uint32(le.Uint16(b)) | uint32(b[2])<<16 }

func putUint24(b []byte, n uint32) {
	le.PutUint16(b, uint16(n))
	b[2] = byte(n >> 16)
}

// Hash returns the hash of the event's ID.
func (e Event) Hash() index.Hash { return index.Hash(le.Uint32(e[hashAt:])) }

// Key returns the number that the engine gave to the event's key.
func (e Event) Key() uint32 { return le.Uint32(e[keyAt:]) }

// Time returns the event's time.
func (e Event) Time() int64 { return int64(le.Uint64(e[timeAt:])) }

// Nanos returns the rest of the event's time, as an instant.Reading has it.
func (e Event) Nanos() int32 { return int32(uint24(e[nanosAt:])) }

// Position returns the event's place in the order of events.
func (e Event) Position() event.Position {
	return event.Position{Time: e.Time(), Nanos: e.Nanos(), ID: e.ID()}
}

// Seq returns the position in the journal of the line that put the event.
func (e Event) Seq() uint64 { return le.Uint64(e[seqAt:]) }

func (e Event) idEnd() int { return headerSize + int(le.Uint16(e[idLenAt:])) }

// ID returns the event's ID.
func (e Event) ID() []byte { return e[headerSize:e.idEnd()] }

// Operands returns the event's packed operands.
func (e Event) Operands() []byte { return e[e.idEnd():][:uint24(e[sizeAt:])] }

// Set holds events. One can be found by ID from Index until Unindex, and read
// from Store until Free.
type Set struct {
	slab     slab
	byID     index.Table
	retired  retiredQueue
	deferral deferral
}

// NewSet returns an empty set.
func NewSet() *Set {
	return &Set{slab: slab{pages: make([]page, 1), classes: map[int32]*class{}}, byID: index.New()}
}

// Clear frees all the events.
func (s *Set) Clear() { *s = *NewSet() }

// Len returns the number of indexed events.
func (s *Set) Len() int { return s.byID.Len() + s.deferral.count - s.retired.count }

// Bytes returns the size of the stored events.
func (s *Set) Bytes() int64 { return s.slab.bytes }

// Footprint estimates the memory of the events, with their shares of the tables and trees that
// refer to them.
func (s *Set) Footprint() int64 {
	const overheadBytes = 72
	return s.Bytes() + int64(s.Len())*overheadBytes
}

// ID is an event's ID and its hash.
type ID struct {
	Text []byte
	Hash index.Hash
}

// IDOf hashes an ID.
func IDOf(text []byte) ID { return ID{text, index.HashOf(text)} }

// Store copies an event into the set. Its operands must take less than 16 MiB.
func (s *Set) Store(id ID, key uint32, time int64, nanos int32, seq uint64, operands []byte) Ref {
	s.keepPace()
	ref, e := s.slab.alloc(headerSize + len(id.Text) + len(operands))
	le.PutUint32(e[hashAt:], uint32(id.Hash))
	le.PutUint32(e[keyAt:], key)
	le.PutUint64(e[timeAt:], uint64(time))
	le.PutUint64(e[seqAt:], seq)
	le.PutUint16(e[idLenAt:], uint16(len(id.Text)))
	putUint24(e[sizeAt:], uint32(len(operands)))
	putUint24(e[nanosAt:], uint32(nanos))
	copy(e[headerSize+copy(e[headerSize:], id.Text):], operands)
	return ref
}

// Get returns a stored event.
func (s *Set) Get(ref Ref) Event { return s.slab.get(ref) }

// Free forgets an event that is not indexed.
func (s *Set) Free(ref Ref) {
	s.slab.retire(ref)
	s.slab.release(ref)
}

// Find returns the indexed event with that ID, or 0.
func (s *Set) Find(id ID) Ref {
	s.beginSearch()
	return s.FindAgain(id)
}

// FindAgain is Find, but it overlooks the events that were given to IndexLazily since the last Find.
func (s *Set) FindAgain(id ID) Ref {
	for ref := range s.byID.Under(id.Hash) {
		if bytes.Equal(s.Get(Ref(ref)).ID(), id.Text) && !s.slab.isRetired(Ref(ref)) {
			return Ref(ref)
		}
	}
	return 0
}

// FindAt is Find for a set in which events at different times may share an ID.
func (s *Set) FindAt(id ID, time int64) Ref {
	s.beginSearch()
	for ref := range s.byID.Under(id.Hash) {
		if e := s.Get(Ref(ref)); e.Time() == time && bytes.Equal(e.ID(), id.Text) && !s.slab.isRetired(Ref(ref)) {
			return Ref(ref)
		}
	}
	return 0
}

// Index lets an event, whose ID has that hash, be found.
func (s *Set) Index(ref Ref, hash index.Hash) { s.byID.Add(hash, uint32(ref)) }

// Unindex undoes Index or IndexLazily.
func (s *Set) Unindex(ref Ref, hash index.Hash) {
	if !s.cancelDeferral(ref) {
		s.byID.Remove(hash, uint32(ref))
	}
}

// All yields the stored events in no particular order.
func (s *Set) All() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for i := range s.slab.pages {
			p := &s.slab.pages[i]
			for word, taken := range p.taken {
				for taken &^= p.retired[word]; taken != 0; taken &= taken - 1 {
					if !yield(p.slot(int32(64*word + bits.TrailingZeros64(taken)))) {
						return
					}
				}
			}
		}
	}
}

// PrefetchID prepares for a use of an ID.
func (s *Set) PrefetchID(hash index.Hash) { s.byID.Prefetch(hash) }

// Guess returns an event that very likely has an ID, or 0, and reads none.
func (s *Set) Guess(hash index.Hash) Ref {
	for ref := range s.byID.Under(hash) {
		if !s.slab.isRetired(Ref(ref)) {
			return Ref(ref)
		}
	}
	return 0
}

// Prefetch prepares for reading an event.
func (s *Set) Prefetch(ref Ref) { prefetch.Ends(s.Get(ref)) }
