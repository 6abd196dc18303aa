package idindex

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// run is the sorted entries of the lines from fromSeq up to toSeq. They are a record.List in a
// bucket of their own, inside the index's bucket.
type run struct {
	summary
	fromSeq, toSeq uint64
	count          int
}

// through returns the sequence number that some runs reach up to.
func through(runs []*run) uint64 {
	if len(runs) == 0 {
		return 0
	}
	return runs[len(runs)-1].toSeq
}

// The first byte of each kind of key in a run's bucket, in the order that they sort.
const (
	// filterTag is followed by the offset of a piece of the filter.
	filterTag = 'a'
	// blockTag is followed by the last entry of a block.
	blockTag = 'b'
	// footerTag stands alone. A run without a footer is unfinished, or has been merged.
	footerTag = 's'
)

var footerKey = []byte{footerTag}

const (
	// A stored entry is 6 bytes of the hash and 6 of the sequence number's complement, so that
	// its bytes sort as entry.compare does.
	entryBytes = 12
	maxSeq     = 1<<48 - 1

	// bbolt puts at least two values in a leaf, and two blocks of this size just fill two pages.
	blockEntries     = 336
	filterPieceBytes = 64 << 10
)

func appendEntry(dst []byte, e entry) []byte {
	complement := ^e.seq & maxSeq
	dst = binary.BigEndian.AppendUint64(dst, e.hash<<16|complement>>32)
	return binary.BigEndian.AppendUint32(dst, uint32(complement))
}

// entryAt returns the ith entry of a block.
func entryAt(block []byte, i int) entry {
	b := block[i*entryBytes:][:entryBytes]
	return entry{hash: binary.BigEndian.Uint64(b) >> 16, seq: ^binary.BigEndian.Uint64(b[4:]) & maxSeq}
}

// name returns the name of the run's bucket.
func (r *run) name() []byte { return codec.PairKey(r.fromSeq, r.toSeq) }

// list returns the run's records, given the index's bucket.
func (r *run) list(runs kv.Bucket) record.List { return record.ListIn(runs.Bucket(r.name())) }

// find visits the retained lines under a hash, latest first, and reports whether visit wants more.
func (r *run) find(runs kv.Bucket, retained Retained, probe *bloom.Probe, visit Visitor) (more bool, err error) {
	if !r.filter.MayHave(probe) {
		return true, nil
	}
	c := r.list(runs).Seek(appendEntry([]byte{blockTag}, entry{probe.Hash, maxSeq}))
	for ; c.Valid() && c.Key[0] == blockTag; c.Next() {
		block, err := c.Borrow()
		if err != nil {
			return false, err
		}
		count := len(block) / entryBytes
		first := sort.Search(count, func(i int) bool { return entryAt(block, i).hash >= probe.Hash })
		for i := first; i < count; i++ {
			e := entryAt(block, i)
			if e.hash != probe.Hash {
				return true, nil
			}
			if !retained.has(e.seq) {
				continue
			}
			if more, err := visit(e.seq); !more || err != nil {
				return false, err
			}
		}
	}
	return c.Err == nil, c.Err
}

// loadRun reads the summary of the run in a bucket. It returns nil if the run has no footer.
func loadRun(runs kv.Bucket, name []byte) (*run, error) {
	if len(name) != codec.PairKeyBytes {
		return nil, kv.Damaged("a run of the ID index has a malformed name")
	}
	// A run without a footer may be partly deleted, so it cannot be read as a list.
	if footer, err := runs.Bucket(name).Get(footerKey); footer == nil || err != nil {
		return nil, err
	}
	r := new(run)
	r.fromSeq, r.toSeq = codec.KeyPair(name)
	list := r.list(runs)
	footer, err := list.Get(footerKey)
	if err != nil {
		return nil, err
	}
	d := codec.NewDecoder(footer)
	r.count = int(d.Uint())
	r.filter = make(bloom.Filter, 0, d.Uint())
	r.highest = d.Bytes()
	for c := list.Seek([]byte{filterTag}); c.Valid() && c.Key[0] == filterTag; c.Next() {
		piece, err := c.Borrow()
		if err != nil {
			return nil, err
		}
		r.filter = append(r.filter, piece...)
	}
	if len(r.filter) != cap(r.filter) {
		return nil, kv.Damaged("a filter of the ID index is incomplete")
	}
	return r, d.Err()
}

// runReader reads a run's entries in order, over one transaction or many.
type runReader struct {
	run *run
	// entry is the one that next read last.
	entry entry
	// rest is the entries after it in its block.
	rest []byte
	// nextKey is where to seek for the next block.
	nextKey []byte
}

func newRunReader(r *run) *runReader { return &runReader{run: r, nextKey: []byte{blockTag}} }

// next reads the next entry, and reports whether there was one.
func (r *runReader) next(runs kv.Bucket) (found bool, err error) {
	if len(r.rest) == 0 {
		c := r.run.list(runs).Seek(r.nextKey)
		if !c.Valid() || c.Key[0] != blockTag {
			return false, c.Err
		}
		r.rest, err = c.Payload()
		if err != nil {
			return false, err
		}
		r.nextKey = append(bytes.Clone(c.Key), 0)
	}
	r.entry = entryAt(r.rest, 0)
	r.rest = r.rest[entryBytes:]
	return true, nil
}

// runBuilder stores a run from entries in order, over one transaction or many.
type runBuilder struct {
	run *run
	// list is the run's records in the current transaction. resume sets it.
	list record.List
	// block is the entries that are not yet stored.
	block []byte
	// filterStored counts the bytes of the filter that are stored.
	filterStored int
	// last is the entry that was added last. It is kept only to check invariants.
	last entry
}

// newRunBuilder makes the bucket of a run that will have at most so many entries.
func newRunBuilder(runs kv.Bucket, r *run, entries int) (*runBuilder, error) {
	if err := runs.CreateBucket(r.name()); err != nil {
		return nil, err
	}
	r.filter = bloom.New(entries)
	b := &runBuilder{run: r}
	b.resume(runs)
	return b, b.list.Init()
}

// resume must be called in each later transaction, before add or finish.
func (b *runBuilder) resume(runs kv.Bucket) { b.list = b.run.list(runs) }

func (b *runBuilder) add(e entry) error {
	if invariant.Enabled {
		b.checkNext(e)
	}
	b.run.count++
	b.run.filter.Add(e.hash)
	b.block = appendEntry(b.block, e)
	if len(b.block) < blockEntries*entryBytes {
		return nil
	}
	if err := b.storeBlock(); err != nil {
		return err
	}
	// Hashes rise, so the pieces of the filter before this hash's piece are complete.
	return b.storeFilter(b.run.filter.Offset(e.hash) / filterPieceBytes * filterPieceBytes)
}

// checkNext checks invariant 3.
func (b *runBuilder) checkNext(e entry) {
	r := b.run
	if e.seq < r.fromSeq || e.seq >= r.toSeq || r.count > 0 && b.last.compare(e) >= 0 {
		invariant.Check(false, "ID index 3", "entry %v follows %v in the run from %d to %d", e, b.last, r.fromSeq, r.toSeq)
	}
	b.last = e
}

func (b *runBuilder) storeBlock() error {
	block := b.block
	if len(block) == 0 {
		return nil
	}
	b.block = block[:0]
	key := append([]byte{blockTag}, block[len(block)-entryBytes:]...)
	return b.list.Put(key, block, record.Plain)
}

// storeFilter stores the pieces of the filter up to an offset.
func (b *runBuilder) storeFilter(upTo int) error {
	for b.filterStored < upTo {
		piece := b.run.filter[b.filterStored:min(b.filterStored+filterPieceBytes, upTo)]
		key := append([]byte{filterTag}, codec.UintKey(uint64(b.filterStored))...)
		if err := b.list.Put(key, piece, record.Plain); err != nil {
			return err
		}
		b.filterStored += len(piece)
	}
	return nil
}

// finish stores the rest of the run, and its footer.
func (b *runBuilder) finish() error {
	if err := b.storeBlock(); err != nil {
		return err
	}
	if err := b.storeFilter(len(b.run.filter)); err != nil {
		return err
	}
	footer := codec.AppendLen(nil, b.run.count)
	footer = codec.AppendLen(footer, len(b.run.filter))
	footer = codec.AppendBytes(footer, b.run.highest)
	return b.list.Put(footerKey, footer, record.Plain)
}

// checkFilterHas checks invariant 4 for one entry.
func (s *summary) checkFilterHas(e entry) {
	probe := bloom.NewProbe(e.hash)
	if !s.filter.MayHave(&probe) {
		invariant.Check(false, "ID index 4", "a filter lacks the entry of line %d", e.seq)
	}
}
