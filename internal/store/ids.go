package store

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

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
	recent recentIDs
	// A transaction that is being written out may change the runs, while the next
	// is prepared. It holds mu to do so, and replaces the slice.
	mu     sync.Mutex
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
func (s *Store) NoteID(id []byte, seq uint64) { s.ids.recent.add(s.entryOf(id, seq)) }

func (s *Store) entryOf(id []byte, seq uint64) idEntry {
	if recent := &s.ids.recent; compareIDs(id, recent.highest) > 0 {
		recent.highest = append(recent.highest[:0], id...)
	}
	return idEntry{s.hash(id), seq}
}

// noteIDs is NoteID for a commit, in passes that let the waits for memory overlap.
func (w *Writer) noteIDs(c *Commit, lines []event.Line) {
	recent := &w.store.ids.recent
	entries := make([]idEntry, 0, min(probesPerPass, len(lines)))
	for i := range lines {
		if c.Outcomes[i].Changed() {
			entries = append(entries, w.store.entryOf(lines[i].Name(c.State.Version), c.FirstSeq()+uint64(i)))
		}
		if len(entries) < cap(entries) && i < len(lines)-1 {
			continue
		}
		for k := 0; k < len(entries) && recent.filter != nil; k++ {
			recent.warmed += recent.filter[recent.filter.offset(entries[k].hash)]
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
	r.ready()
	x := &r.store.ids
	p := newProbe(r.store.hash(id))
	if x.recent.filter != nil && x.recent.filter.mayHave(&p) {
		for _, e := range slices.Backward(x.recent.buckets[bucketOf(p.hash)]) {
			if e.hash != p.hash {
				continue
			} else if more, err := visit(e.seq); !more || err != nil {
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

// compareIDs is the order in which counters and time-based IDs rise. Each part of the
// index knows its highest ID, and need not be asked about those above it.
func compareIDs(a, b []byte) int {
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return bytes.Compare(a, b)
}

// MayKnow gives false for the lines whose IDs surely have no entries. It asks one
// filter about many IDs at a time, so that the waits for memory overlap.
func (r *Reader) MayKnow(lines []event.Line) []bool {
	x, known := &r.store.ids, make([]bool, len(lines))
	x.mu.Lock()
	runs := x.runs
	x.mu.Unlock()
	space := make([]probe, 0, min(probesPerPass, len(lines)))
	for from := 0; from < len(lines); from += probesPerPass {
		pass, probes := lines[from:min(from+probesPerPass, len(lines))], space
		var lowest []byte
		for i := range pass {
			// What is not a put is seldom of a new ID, so asking would not help.
			if known[from+i] = pass[i].Op != event.Put; !known[from+i] && pass[i].ID != nil && (lowest == nil || compareIDs(pass[i].ID, lowest) < 0) {
				lowest = pass[i].ID
			}
		}
		ask := func(f filter, highest []byte) {
			if lowest == nil || compareIDs(lowest, highest) > 0 {
				return
			}
			for i := len(probes); i < len(pass); i++ {
				probes = append(probes, newProbe(r.store.hash(pass[i].ID)))
			}
			f.markAll(probes, known[from:])
		}
		ask(x.recent.filter, x.recent.highest)
		for _, run := range runs {
			ask(run.filter, run.highest)
		}
	}
	return known
}

// flush stores the recent part as a run that reaches up to a sequence number.
func (x *idIndex) flush(w *Writer, toSeq uint64) error {
	if w.ready(); x.recent.count == 0 {
		return nil
	}
	out, err := newRunWriter(w, x.through(), toSeq, x.recent.count)
	if err != nil {
		return err
	}
	out.highest = bytes.Clone(x.recent.highest)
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
	return x.merge(w)
}

// recentIDs is entries in the order that they came, in buckets by their hashes' high
// bits. A bucket is searched only after a hit in the filter, and is small enough to
// sort within the cache.
type recentIDs struct {
	buckets [1 << bucketBits][]idEntry
	filter  filter
	count   int
	lastSeq uint64
	highest []byte // ID, by compareIDs
	warmed  byte   // keeps the compiler from dropping the loads that warm the cache
}

const bucketBits = 8

func bucketOf(hash uint64) uint64 { return hash >> (hashBits - bucketBits) }

func (t *recentIDs) add(e idEntry) {
	if t.count*filterBytesPerItem >= len(t.filter) {
		t.filter = newFilter(max(2*t.count, min(4*t.count, maxRecentIDs), 64))
		for _, bucket := range t.buckets {
			for _, old := range bucket {
				t.filter.add(old.hash)
			}
		}
	}
	bucket := &t.buckets[bucketOf(e.hash)]
	*bucket, t.count, t.lastSeq = append(*bucket, e), t.count+1, e.seq
	t.filter.add(e.hash)
}

// drain hands over the entries in order and empties the table.
func (t *recentIDs) drain(emit func(idEntry) error) error {
	var sorted []idEntry
	for i, bucket := range t.buckets {
		sorted, t.buckets[i] = sortBucket(sorted, bucket), bucket[:0]
		for _, e := range sorted {
			if err := emit(e); err != nil {
				return err
			}
		}
	}
	if clear(t.filter); t.count < CheckpointLines/2 { // a slow job gives the memory back
		*t = recentIDs{}
	}
	t.count, t.highest = 0, nil
	return nil
}

// sortBucket deals the entries out by their hashes' next bits, which leaves about one
// to a pile, and then sorts the piles.
func sortBucket(dst, bucket []idEntry) []idEntry {
	const pileBits = 11
	dst = append(dst[:0], bucket...)
	if len(bucket) < 1<<pileBits/32 {
		slices.SortFunc(dst, idEntry.compare)
		return dst
	}
	pileOf := func(e idEntry) uint64 { return e.hash >> (hashBits - bucketBits - pileBits) % (1 << pileBits) }
	var next [1<<pileBits + 1]int32
	for _, e := range bucket {
		next[pileOf(e)+1]++
	}
	for pile := range 1 << pileBits {
		next[pile+1] += next[pile]
	}
	for _, e := range bucket {
		dst[next[pileOf(e)]] = e
		next[pileOf(e)]++
	}
	start := int32(0)
	for _, end := range next[:1<<pileBits] {
		if end-start > 1 {
			slices.SortFunc(dst[start:end], idEntry.compare)
		}
		start = end
	}
	return dst
}
