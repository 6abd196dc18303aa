package conformance

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tidwall/btree"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
)

// tinySizes make a few events fill every level of cold state.
var tinySizes = cold.Sizes{LeafMembers: 2, LeafBytes: 1 << 10, Parts: 2, TimesPerChunk: 3}

// memoryStore is a cold.Store that never leaves the process, and fails a test that misuses it.
type memoryStore struct {
	t           *testing.T
	entries     *btree.Map[string, []byte]
	segments    map[uint64][]byte
	lastSegment uint64
}

func newMemoryStore(t *testing.T) *memoryStore {
	return &memoryStore{t: t, entries: new(btree.Map[string, []byte]), segments: map[uint64][]byte{}}
}

func (s *memoryStore) clone() *memoryStore {
	return &memoryStore{t: s.t, entries: s.entries.Copy(), segments: maps.Clone(s.segments), lastSegment: s.lastSegment}
}

func (s *memoryStore) Get(key []byte) ([]byte, error) {
	value, _ := s.entries.Get(string(key))
	return value, nil
}

func (s *memoryStore) Scan(from []byte, visit func(key, value []byte) bool) error {
	s.entries.Ascend(string(from), func(key string, value []byte) bool { return visit([]byte(key), value) })
	return nil
}

func (s *memoryStore) Put(key, value []byte) { s.entries.Set(string(key), bytes.Clone(value)) }
func (s *memoryStore) Delete(key []byte)     { s.entries.Delete(string(key)) }

func (s *memoryStore) Segment(number uint64) ([]byte, error) {
	data, found := s.segments[number]
	if !found {
		s.t.Fatalf("segment %d is used after it was dropped", number)
	}
	return data, nil
}

func (s *memoryStore) AddSegment(data []byte) uint64 {
	s.lastSegment++
	s.segments[s.lastSegment] = bytes.Clone(data)
	return s.lastSegment
}

func (s *memoryStore) DropSegment(number uint64) {
	_, _ = s.Segment(number)
	delete(s.segments, number)
}

// openColdEngine returns a bare engine that spills at most chances, and works off its backlog in
// small steps.
func openColdEngine(t *testing.T, text string) *bareEngine {
	b := openEngine(t, text)
	b.chance = rand.New(rand.NewPCG(uint64(len(text)), uint64(*scale)))
	return b
}

// chill may seal some of a cold engine's backlog, and may spill.
func (b *bareEngine) chill() {
	if b.chance == nil {
		return
	}
	if b.chance.IntN(3) == 0 {
		b.sealSome(b.chance.IntN(40) + 1)
	}
	switch b.chance.IntN(4) {
	case 0, 1:
		b.spill()
	case 2:
		if b.engine.Status().Version > 0 { // Otherwise it may be in the middle of a checkpoint's events.
			b.engine.Cold.SpillSome(tinySizes, b.chance.IntN(60))
		}
	}
	if !b.engine.Cold.InUse() && b.store.entries.Len()+len(b.store.segments) > 0 {
		b.t.Fatalf("the engine has no cold state, and its store has %q and %d segments", b.store.entries.Keys(), len(b.store.segments))
	}
}

func (b *bareEngine) spill() {
	keepBytes := []int64{0, 1 << 10, 1 << 20}[b.chance.IntN(3)]
	check(b.t, b.engine.Cold.Spill(tinySizes, keepBytes))
}

func (b *bareEngine) sealSome(members int) {
	sealed, err := b.engine.Cold.SealSome(members)
	check(b.t, err)
	b.past.addSealed(sealed)
}

func (b *bareEngine) drain() {
	for b.engine.Cold.HasBacklog() {
		b.sealSome(20)
	}
}

// coldCheckpoint is what an engine can resume from.
type coldCheckpoint struct {
	store  *memoryStore
	header []byte
}

// activeInOrder lists the active events a few at a time, as a reader does.
func (b *bareEngine) activeInOrder() (seqs []uint64) {
	order := event.OrderOf(b.spec)
	for after := (engine.Position{Time: instant.None}); ; {
		limit := pageLimit(len(seqs))
		members, err := b.engine.ActiveEvents(after, limit)
		check(b.t, err)
		at := func(m engine.Member) engine.Position { return b.past.journal[m.Seq].Position() }
		members = slices.DeleteFunc(members, func(m engine.Member) bool { return order.Compare(at(m), after) <= 0 })
		slices.SortFunc(members, func(x, y engine.Member) int { return order.Compare(at(x), at(y)) })
		if len(members) == 0 {
			return seqs
		}
		for _, m := range members[:min(len(members), limit)] {
			seqs = append(seqs, m.Seq)
			after = at(m)
		}
	}
}

// checkActiveEvents checks that listing the active events finds each of them once.
func (b *bareEngine) checkActiveEvents() {
	listed := b.activeInOrder()
	slices.Sort(listed)
	if want := slices.Collect(b.engine.ActiveSeqs().From(0)); !slices.Equal(listed, want) {
		b.t.Fatalf("the events of the lines %v are listed, and those of %v are active", listed, want)
	}
}
