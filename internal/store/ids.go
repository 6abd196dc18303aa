package store

import (
	"bytes"
	"cmp"

	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/event"
)

// idIndex finds the journal lines that changed the event with a given ID. Every
// put of an ID that is not active asks it, and the answer is nearly always "none",
// so that answer comes from memory: from a filter of the recent changes, and one
// for each sorted run of older ones.
//
// The index is derived from the journal. The recent part is not stored; recovery
// notes it again.
type idIndex struct {
	recent *recentIDs
	// Only Persist uses the rest. It replaces the slice of runs, and never changes it in place.
	runs   []*idRun     // oldest first; together they cover the journal up to through()
	frozen []*frozenIDs // oldest first
	merges []*idMerge
	litter [][]byte // runs to delete: the inputs of a merge, or a run that was interrupted
}

// idEntry says that a line changed an event whose ID has that hash.
type idEntry struct{ hash, seq uint64 }

// compare puts the latest change of an ID first.
func (a idEntry) compare(b idEntry) int {
	if a.hash != b.hash {
		return cmp.Compare(a.hash, b.hash)
	}
	return cmp.Compare(b.seq, a.seq)
}

// maxRecentIDs bounds the memory and the recovery time of the recent part.
const maxRecentIDs = CheckpointLines + CheckpointLines/4

func (x *idIndex) through() uint64 {
	if len(x.runs) == 0 {
		return 0
	}
	return x.runs[len(x.runs)-1].toSeq
}

// IndexedThrough returns the sequence number from which on NoteID must be told of
// each changing line of the journal, after Open.
func (s *Store) IndexedThrough() uint64 {
	runs, _ := s.parts()
	return (&idIndex{runs: runs}).through()
}

// NoteID notes that a line changed an event. Lines come in rising order.
func (s *Store) NoteID(id []byte, seq uint64) { s.ids.recent.add(s.entryOf(id, seq)) }

func (s *Store) entryOf(id []byte, seq uint64) idEntry {
	if recent := s.ids.recent; compareIDs(id, recent.highest) > 0 {
		recent.highest = append(recent.highest[:0], id...)
	}
	return idEntry{s.hash(id), seq}
}

// noteIDs is NoteID for a commit, in passes that let the waits for memory overlap.
func (w *Update) noteIDs(c *Commit, lines []event.Line) {
	recent := w.store.ids.recent
	entries := make([]idEntry, 0, min(probesPerPass, len(lines)))
	for i := range lines {
		if c.Outcomes[i].Changed() {
			entries = append(entries, w.store.entryOf(lines[i].Name(c.State.Version), c.FirstSeq()+uint64(i)))
		}
		if len(entries) < cap(entries) && i < len(lines)-1 {
			continue
		}
		for k := 0; k < len(entries) && recent.filter != nil; k++ {
			prefetch.Line(&recent.filter[recent.filter.offset(entries[k].hash)])
		}
		for _, e := range entries {
			recent.add(e)
		}
		w.addedIDs, entries = w.addedIDs+len(entries), entries[:0]
	}
}

// IDSeqs visits, latest first, the lines that changed the event with an ID. A few
// may belong to other IDs, so the caller checks each.
func (r *Reader) IDSeqs(id []byte, visit func(seq uint64) (more bool, err error)) error {
	if err := r.begin(); err != nil {
		return err
	}
	p := newProbe(r.store.hash(id))
	more, err := r.recent.find(&p, visit)
	for i := len(r.frozen) - 1; i >= 0 && more; i-- {
		more, err = r.frozen[i].find(&p, visit)
	}
	for i := len(r.runs) - 1; i >= 0 && more; i-- {
		if r.runs[i].filter.mayHave(&p) {
			more, err = r.runs[i].find(r, p.hash, visit)
		}
	}
	return err
}

// notIn returns the frozen parts that come after some runs.
func notIn(runs []*idRun, frozen []*frozenIDs) []*frozenIDs {
	for len(runs) > 0 && len(frozen) > 0 && frozen[0].toSeq <= runs[len(runs)-1].toSeq {
		frozen = frozen[1:]
	}
	return frozen
}

func (s *Store) parts() ([]*idRun, []*frozenIDs) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs, s.frozen
}

// compareIDs is the order in which counters and time-based IDs rise. Each part of the
// index knows its highest ID, and need not be asked about those above it.
func compareIDs(a, b []byte) int {
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return bytes.Compare(a, b)
}

// maintain does the index's upkeep at the end of a write transaction.
func (x *idIndex) maintain(w *writeTx) error {
	if err := x.storeFrozen(w, storeSteps(w)); err != nil {
		return err
	} else if err := x.merge(w); err != nil {
		return err
	}
	return x.sweep(w)
}

// sweep deletes some litter. bbolt reads every page that it frees, so a large run goes
// a little at a time.
func (x *idIndex) sweep(w *writeTx) error {
	const blocksPerMerged = 8
	for budget := blocksPerMerged * mergeSteps(w) / runBlockEntries; budget > 0 && len(x.litter) > 0; x.litter = x.litter[1:] {
		b := w.bucket(idBucket).child(x.litter[0])
		var doomed [][]byte
		c := b.Cursor()
		key, _ := c.First()
		for ; key != nil && budget > 0; key, _ = c.Next() {
			doomed, budget = append(doomed, key), budget-1
		}
		if key != nil {
			return deleteAll(b, doomed)
		} else if err := w.bucket(idBucket).DeleteBucket(x.litter[0]); err != nil {
			return err
		}
	}
	return nil
}
