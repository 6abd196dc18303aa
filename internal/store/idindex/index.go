// Package idindex finds the lines of a journal that changed the event with a given ID. The store
// has a second such index, of the versions that came with each idempotency key.
//
// Every put of an ID that is not active asks the index, and the answer is nearly always "none".
// So that answer comes from Bloom filters in memory, and the disk is read only after a hit.
//
// The index is a small log-structured merge tree. An entry is the hash of an ID and the sequence
// number of a line, and it passes through these places:
//
//	Note -> the open buffer -> Freeze -> a frozen buffer -> a run -> larger runs
//	        (in memory)                  (in memory)        (in the file, sorted)
//
// The job's writer notes entries and freezes buffers, through the Index. The goroutine that
// persists updates turns frozen buffers into runs and merges runs, through the Writer. It does a
// bounded amount with each transaction, so no write waits for a whole run. Buffers are never
// stored as such: after a restart the journal's lines from Through on are noted again.
//
// A lookup runs beside those transactions, so it needs the runs that its own snapshot of the file
// has. A run that is written and not yet committed is not there, and nor is one that has been
// merged and deleted. Each transaction therefore leaves a generation, which is its number and its
// list of runs, and a Snapshot follows the generations up to the number of the reader's.
//
// # Invariants
//
//  1. Lines are noted in rising order.
//  2. The runs, the frozen buffers and the open buffer cover the journal in that order, with no
//     gap and no overlap. So a lookup that asks them in reverse meets each line once, latest first.
//  3. A run's entries are of lines within its range, and are sorted by hash and then latest first.
//  4. The filter of a run or buffer has the hash of each of its entries. So a miss is final.
//  5. A run is deleted only once the latest generation no longer lists it. Readers of an earlier
//     generation have an earlier snapshot of the file, which still holds the run.
//  6. A generation is linked before its transaction commits, and generations rise in number. So a
//     Snapshot that was taken before a read transaction began can reach that transaction's runs.
//  7. The line of every active event has an entry. So an ID that misses names no active event.
package idindex

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv"
)

// entry says that a line changed an event whose ID has a hash.
type entry struct{ hash, seq uint64 }

// compare is the order of a run: by hash, and then the latest line first.
func (a entry) compare(b entry) int {
	if a.hash != b.hash {
		return cmp.Compare(a.hash, b.hash)
	}
	return cmp.Compare(b.seq, a.seq)
}

// summary is what stays in memory of a run or buffer, to rule IDs out.
type summary struct {
	// filter is nil in an empty buffer.
	filter bloom.Filter
	// highest is the highest ID by compareIDs.
	highest []byte
}

// compareIDs is the order in which counters and time-based IDs rise: by length, and then by bytes.
// Such an ID is usually above all that are known, and then no filter need be asked.
func compareIDs(a, b []byte) int {
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return bytes.Compare(a, b)
}

// generation is the runs that the file has after one transaction.
type generation struct {
	txID uint64
	// runs is in order, oldest first. Neither the list nor its runs change.
	runs []*run
	// next is set by Writer.Stage.
	next atomic.Pointer[generation]
}

// Index is the part of the index that is in memory. Screen, Through, Snapshot and Snapshot.Find may
// be called from any goroutine. Its other methods belong to the job's writer.
type Index struct {
	seed bloom.Seed

	// mu guards the three fields below, and the open buffer's entries. Only the job's writer changes
	// those, so it reads them without the lock.
	// The list of frozen buffers is replaced or appended to, and never overwritten.
	mu   sync.Mutex
	open *buffer
	// frozen is the buffers that are not among the committed runs, oldest first.
	frozen []*Frozen
	// committed is the latest generation that is known to be in the file.
	committed *generation
	// filterBytes is the size of the filters of its runs.
	filterBytes atomic.Int64
	// noted is empty, except within NoteAll.
	noted []entry
}

// Through returns the sequence number that the committed runs reach up to.
func (x *Index) Through() uint64 { return through(x.Snapshot().generation.runs) }

// Note adds the entry of a line that changed the event with an ID. It does not keep id.
func (x *Index) Note(id []byte, seq uint64) {
	x.NoteAll(func(note func([]byte, uint64)) { note(id, seq) })
}

// NoteAll is Note for each of the lines that a function gives to note.
func (x *Index) NoteAll(lines func(note func(id []byte, seq uint64))) {
	x.mu.Lock()
	defer x.mu.Unlock()
	lines(x.note)
	x.addNoted()
}

// Bytes estimates the memory of the index.
func (x *Index) Bytes() int64 {
	const bufferedEntryBytes = 22
	return x.filterBytes.Load() + int64(x.open.count)*bufferedEntryBytes
}

func (x *Index) note(id []byte, seq uint64) {
	if compareIDs(id, x.open.highest) > 0 {
		x.open.highest = append(x.open.highest[:0], id...)
	}
	x.noted = append(x.noted, entry{x.seed.Hash(id), seq})
	if len(x.noted) == prefetch.Group {
		x.addNoted()
	}
}

// addNoted adds a group of entries to the open buffer.
func (x *Index) addNoted() {
	for _, e := range x.noted {
		x.open.prefetch(e)
	}
	for _, e := range x.noted {
		x.open.add(e)
	}
	x.noted = x.noted[:0]
}

// Freeze closes the open buffer, to be stored as the run that reaches up to a sequence number.
// The result must be given to Writer.Enqueue. It is nil if the buffer is empty.
func (x *Index) Freeze(toSeq uint64) *Frozen {
	if x.open.count == 0 {
		return nil
	}
	if invariant.Enabled {
		invariant.Check(x.open.lastSeq < toSeq, "ID index 2", "line %d is frozen into a run that ends before %d", x.open.lastSeq, toSeq)
	}
	frozen := &Frozen{buffer: x.open, toSeq: toSeq}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.frozen = append(x.frozen, frozen)
	x.open = &buffer{expected: frozen.count, lastSeq: toSeq}
	return frozen
}

// FreezeIfFull is Freeze once the open buffer has MaxBuffered entries, and otherwise returns nil.
func (x *Index) FreezeIfFull() *Frozen {
	if x.open.count < MaxBuffered {
		return nil
	}
	return x.FreezeNoted()
}

// FreezeNoted is Freeze for a run that ends with the last entry.
func (x *Index) FreezeNoted() *Frozen { return x.Freeze(x.open.lastSeq + 1) }

// Snapshot is the runs and buffers that together make the index.
type Snapshot struct {
	index      *Index
	generation *generation
	frozen     []*Frozen
	open       *buffer
}

// Snapshot returns the index as of the last transaction that is known to be committed. To look up
// IDs in a read transaction, take the snapshot first, then begin the transaction, then call At.
func (x *Index) Snapshot() Snapshot {
	x.mu.Lock()
	defer x.mu.Unlock()
	return Snapshot{index: x, generation: x.committed, frozen: x.frozen, open: x.open}
}

// At returns the snapshot that goes with a read transaction.
func (s Snapshot) At(txID uint64) Snapshot {
	if invariant.Enabled {
		invariant.Check(s.generation.txID <= txID, "ID index 6", "generation %d is used with transaction %d", s.generation.txID, txID)
	}
	for {
		next := s.generation.next.Load()
		if next == nil || next.txID > txID {
			break
		}
		s.generation = next
	}
	s.frozen = notStoredIn(s.generation.runs, s.frozen)
	if invariant.Enabled {
		checkCoverage(s.generation.runs, s.frozen)
	}
	return s
}

// notStoredIn returns the frozen buffers that come after some runs.
func notStoredIn(runs []*run, frozen []*Frozen) []*Frozen {
	for len(frozen) > 0 && frozen[0].toSeq <= through(runs) {
		frozen = frozen[1:]
	}
	return frozen
}

// checkCoverage checks invariant 2.
func checkCoverage(runs []*run, frozen []*Frozen) {
	var end uint64
	for _, r := range runs {
		invariant.Check(r.fromSeq == end, "ID index 2", "a run starts at %d, and the one before ends at %d", r.fromSeq, end)
		end = r.toSeq
	}
	for _, f := range frozen {
		invariant.Check(f.firstSeq >= end, "ID index 2", "a frozen buffer has line %d, and what is before it ends at %d", f.firstSeq, end)
		end = f.toSeq
	}
}

// Retained says which lines the journal still has. The entries of other lines are passed over by
// lookups, and dropped by merges.
type Retained struct {
	// From is the line from which on all are retained.
	From uint64
	// Older reports whether an earlier line is retained.
	Older func(seq uint64) bool
}

func (r Retained) has(seq uint64) bool { return seq >= r.From || r.Older(seq) }

// Visitor is given sequence numbers until it returns false or an error.
type Visitor func(seq uint64) (more bool, err error)

// Find visits, latest first, the lines whose IDs have the same hash as id. runs is the index's
// bucket, in the transaction that was given to At.
func (s Snapshot) Find(runs kv.Bucket, retained Retained, id []byte, visit Visitor) error {
	return s.findHash(runs, retained, s.index.seed.Hash(id), visit)
}

func (s Snapshot) findHash(runs kv.Bucket, retained Retained, hash uint64, visit Visitor) error {
	probe := bloom.NewProbe(hash)
	s.index.mu.Lock()
	recent := s.open.candidates(&probe)
	s.index.mu.Unlock()
	if more, err := findIn(recent, &probe, visit); !more || err != nil {
		return err
	}
	for _, frozen := range slices.Backward(s.frozen) {
		if more, err := findIn(frozen.candidates(&probe), &probe, visit); !more || err != nil {
			return err
		}
	}
	for _, r := range slices.Backward(s.generation.runs) {
		if more, err := r.find(runs, retained, &probe, visit); !more || err != nil {
			return err
		}
	}
	return nil
}
