package store

import (
	"cmp"
	"math/bits"
	"slices"
)

// idIndex finds the journal lines that changed the event with a given ID. Every
// put of an ID that is not active asks it, and the answer is nearly always "none",
// so that answer comes from memory: from a hash table of the recent changes, and
// from a filter for each sorted run of older ones.
//
// The index is derived from the journal. The recent part is not stored; recovery
// notes it again.
type idIndex struct {
	recent recentIDs
	runs   []*idRun // oldest first; together they cover the journal up to through()
	merges []*idMerge
	litter [][]byte // runs that an interrupted merge left unfinished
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
func (s *Store) IndexedThrough() uint64 { return s.ids.through() }

// NoteID notes that a line changed an event. Lines come in rising order.
func (s *Store) NoteID(id []byte, seq uint64) { s.ids.recent.add(idEntry{s.hash(id), seq}) }

// IDSeqs visits, latest first, the lines that changed the event with an ID. A few
// may belong to other IDs, so the caller checks each.
func (r *Reader) IDSeqs(id []byte, visit func(seq uint64) (more bool, err error)) error {
	x := &r.store.ids
	p := newProbe(r.store.hash(id))
	for link := x.recent.head(p.hash); link != 0; link = x.recent.links[link-1] {
		if e := x.recent.entries[link-1]; e.hash == p.hash {
			if more, err := visit(e.seq); !more || err != nil {
				return err
			}
		}
	}
	for _, run := range slices.Backward(x.runs) {
		if run.filter.mayHave(&p) {
			if more, err := run.find(r, p.hash, visit); !more || err != nil {
				return err
			}
		}
	}
	return nil
}

// flush stores the recent part as a run that reaches up to a sequence number.
func (x *idIndex) flush(w *Writer, toSeq uint64) error {
	if len(x.recent.entries) == 0 {
		return nil
	}
	out, err := newRunWriter(w, x.through(), toSeq, len(x.recent.entries))
	if err != nil {
		return err
	}
	if err := x.recent.drain(out.add); err != nil {
		return err
	}
	x.runs = append(x.runs, out.idRun)
	return out.finish()
}

// maintain does the index's upkeep at the end of a write transaction.
func (x *idIndex) maintain(w *Writer) error {
	for _, name := range x.litter {
		if err := w.bucket(idBucket).DeleteBucket(name); err != nil {
			return err
		}
	}
	x.litter = nil
	if n := len(x.recent.entries); n >= maxRecentIDs {
		if err := x.flush(w, x.recent.entries[n-1].seq+1); err != nil {
			return err
		}
	}
	return x.merge(w)
}

// recentIDs is a hash table with chains. Buckets go by a hash's high bits, so
// walking them in order all but sorts the entries.
type recentIDs struct {
	entries []idEntry
	links   []uint32 // one more than the index of the next older entry in the bucket, or 0
	heads   []uint32
	shift   int
}

func (t *recentIDs) head(hash uint64) uint32 {
	if t.heads == nil {
		return 0
	}
	return t.heads[hash>>t.shift]
}

func (t *recentIDs) add(e idEntry) {
	if len(t.entries) >= len(t.heads) {
		t.heads = make([]uint32, max(64, 4*len(t.heads)))
		t.shift = hashBits - bits.TrailingZeros(uint(len(t.heads)))
		t.links = t.links[:0]
		for _, old := range t.entries {
			t.link(old.hash)
		}
	}
	t.entries = append(t.entries, e)
	t.link(e.hash)
}

func (t *recentIDs) link(hash uint64) {
	head := &t.heads[hash>>t.shift]
	t.links = append(t.links, *head)
	*head = uint32(len(t.links))
}

// drain hands over the entries in order and empties the table.
func (t *recentIDs) drain(emit func(idEntry) error) error {
	var bucket []idEntry
	for _, link := range t.heads {
		for bucket = bucket[:0]; link != 0; link = t.links[link-1] {
			bucket = append(bucket, t.entries[link-1])
		}
		if len(bucket) > 1 {
			slices.SortFunc(bucket, idEntry.compare)
		}
		for _, e := range bucket {
			if err := emit(e); err != nil {
				return err
			}
		}
	}
	if len(t.entries) < CheckpointLines/2 { // a slow job gives the memory back
		*t = recentIDs{}
	}
	clear(t.heads)
	t.entries, t.links = t.entries[:0], t.links[:0]
	return nil
}
