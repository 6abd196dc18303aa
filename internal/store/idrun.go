package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sort"
)

// idRun is the sorted index entries of a stretch of the journal, in a bucket of
// its own.
type idRun struct {
	fromSeq, toSeq uint64
	count          int
	boundedFilter
}

// The first byte of the keys in a run's bucket, in the order that they sort.
const (
	runFilter = 'a' // and the offset of this piece
	runBlock  = 'b' // and the block's last entry
	runSize   = 's' // written last: a run without it is unfinished
)

const (
	// An entry is 6 bytes of hash, then 6 of the sequence number's complement, so
	// that its bytes sort as it does.
	entryBytes = 12
	seqMask    = 1<<48 - 1

	runBlockEntries  = 336 // bbolt puts two values in a leaf, and two of these fill two pages
	filterPieceBytes = 64 << 10
)

func appendEntry(dst []byte, e idEntry) []byte {
	inverse := ^e.seq & seqMask
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, e.hash<<16|inverse>>32), uint32(inverse))
}

func entryAt(block []byte, i int) idEntry {
	b := block[i*entryBytes:][:entryBytes]
	return idEntry{hash: binary.BigEndian.Uint64(b) >> 16, seq: ^binary.BigEndian.Uint64(b[4:]) & seqMask}
}

func (run *idRun) name() []byte {
	return binary.BigEndian.AppendUint64(uintKey(run.fromSeq), run.toSeq)
}

// shelf has no Bucket if the run is not in the transaction.
func (run *idRun) shelf(r *Reader) shelf { return shelf{r.bucket(idBucket).child(run.name())} }

// finished reports whether a run is whole. One that is not may have lost its links.
func (s shelf) finished() bool { return s.bucket.Bucket != nil && s.bucket.Get([]byte{runSize}) != nil }

func (run *idRun) find(r *Reader, hash uint64, visit func(uint64) (bool, error)) (more bool, err error) {
	c := run.shelf(r).seek(appendEntry([]byte{runBlock}, idEntry{hash, seqMask}))
	for ; c.ok() && c.key[0] == runBlock; c.next() {
		block, err := c.view()
		if err != nil {
			return false, err
		}
		n := len(block) / entryBytes
		for i := sort.Search(n, func(i int) bool { return entryAt(block, i).hash >= hash }); i < n; i++ {
			if e := entryAt(block, i); e.hash != hash {
				return true, nil
			} else if !r.store.base.Load().keeps(e.seq) {
				continue
			} else if more, err := visit(e.seq); !more || err != nil {
				return false, err
			}
		}
	}
	return c.err == nil, c.err
}

func (x *idIndex) load(r *Reader) error {
	err := r.bucket(idBucket).ForEachBucket(func(name []byte) error {
		run := &idRun{fromSeq: keyUint(name), toSeq: keyUint(name[8:])}
		if finished, err := run.load(r); err != nil {
			return err
		} else if !finished {
			x.litter = append(x.litter, bytes.Clone(name))
			return nil
		} else if run.fromSeq != x.through() {
			return damaged("the ID index has a gap at line %d", x.through())
		}
		x.runs = append(x.runs, run)
		return nil
	})
	if err != nil {
		return err
	}
	d, err := r.get(metaBucket, []byte(indexedKey))
	if err == nil && d.uint() != x.through() {
		return damaged("the ID index has a gap at line %d", x.through())
	}
	return err
}

func (run *idRun) load(r *Reader) (finished bool, err error) {
	s := run.shelf(r)
	if !s.finished() {
		return false, nil
	}
	size, err := s.get([]byte{runSize})
	if err != nil {
		return false, err
	}
	d := decoder{rest: size}
	run.count = int(d.uint())
	run.filter = make(filter, 0, d.uint())
	run.highest = bytes.Clone(d.bytes())
	for c := s.seek([]byte{runFilter}); c.ok() && c.key[0] == runFilter; c.next() {
		piece, err := c.view()
		if err != nil {
			return false, err
		}
		run.filter = append(run.filter, piece...)
	}
	if len(run.filter) != cap(run.filter) {
		return false, damaged("a filter of the ID index is incomplete")
	}
	return true, d.err()
}

// runWriter makes a run from entries in order, over one transaction or many.
type runWriter struct {
	*idRun
	out          shelf // in the current transaction
	block        []byte
	filterStored int // bytes
}

func newRunWriter(w *writeTx, fromSeq, toSeq uint64, entries int) (*runWriter, error) {
	run := &runWriter{idRun: &idRun{fromSeq: fromSeq, toSeq: toSeq, boundedFilter: boundedFilter{filter: newFilter(entries)}}}
	b, err := w.bucket(idBucket).CreateBucket(run.name())
	if err != nil {
		return nil, err
	}
	run.out = shelf{b}
	return run, run.out.start()
}

func (run *runWriter) add(e idEntry) error {
	run.count++
	run.filter.add(e.hash)
	if run.block = appendEntry(run.block, e); len(run.block) < runBlockEntries*entryBytes {
		return nil
	}
	// Hashes rise, so the filter is complete up to this one's block.
	return errors.Join(run.storeBlock(), run.storeFilter(run.filter.offset(e.hash)/filterPieceBytes*filterPieceBytes))
}

func (run *runWriter) storeBlock() error {
	if len(run.block) == 0 {
		return nil
	}
	block := run.block
	run.block = block[:0]
	return run.out.put(append([]byte{runBlock}, block[len(block)-entryBytes:]...), block, false)
}

func (run *runWriter) storeFilter(upTo int) error {
	for run.filterStored < upTo {
		piece := run.filter[run.filterStored:min(run.filterStored+filterPieceBytes, upTo)]
		if err := run.out.put(append([]byte{runFilter}, uintKey(uint64(run.filterStored))...), piece, false); err != nil {
			return err
		}
		run.filterStored += len(piece)
	}
	return nil
}

func (run *runWriter) finish() error {
	size := appendBytes(appendLen(appendLen(nil, run.count), len(run.filter)), run.highest)
	return errors.Join(run.storeBlock(), run.storeFilter(len(run.filter)), run.out.put([]byte{runSize}, size, false))
}
