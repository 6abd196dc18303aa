package coldstore

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// ErrDamaged marks cold state that fails its checks. It is also a kv.ErrDamaged, but the journal
// can give that state again.
var ErrDamaged = errors.New("its cold state cannot be read")

// asDamage marks an error as ErrDamaged if it is a kv.ErrDamaged.
func asDamage(err error) error {
	if errors.Is(err, kv.ErrDamaged) && !errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

// blockBytes is the size that a block passes only with a single entry or segment. Reading one of those
// costs a block. bbolt puts at least two values in a leaf, and two blocks of this size just fill two pages.
const blockBytes = 4000

// View runs read on the bucket in one read transaction.
type View func(read func(kv.Bucket) error) error

// file names some blocks, which are numbered from 0.
type file struct {
	number uint64
	blocks int
}

// blockID names a block.
type blockID struct {
	file  uint64
	block int
}

func (id blockID) key() []byte { return codec.PairKey(id.file, uint64(id.block)) }

// Files is the files of one bucket. It and its States are for one goroutine at a time.
type Files struct {
	Garbage *Garbage

	view View
	seed bloom.Seed
	// nextNumber is that of the next new file.
	nextNumber uint64
	queue      queue

	// A manifest that is stored, or is about to be, may name the files below pinnedBelow. pinned are
	// those of them that have been deleted since the last Snapshot.
	pinnedBelow uint64
	pinned      []file
	// snapshots are those that are not known to be stored, oldest first.
	snapshots []*Snapshot
}

// New returns the files of an empty bucket.
func New(view View, seed bloom.Seed) *Files {
	return &Files{Garbage: new(Garbage), view: view, seed: seed, nextNumber: manifestFile + 1, queue: queue{unstored: map[blockID][]byte{}}}
}

// Bytes returns the memory of the blocks that have yet to be stored.
func (f *Files) Bytes() int64 { return f.queue.bytes }

func (f *Files) create() file {
	f.nextNumber++
	return file{number: f.nextNumber - 1}
}

// append adds a block to a file. It keeps the payload.
func (f *Files) append(to *file, payload []byte) {
	f.queue.put(blockID{to.number, to.blocks}, payload)
	to.blocks++
}

// delete deletes a file, as soon as no manifest names it.
func (f *Files) delete(gone file) {
	if gone.number < f.pinnedBelow {
		f.pinned = append(f.pinned, gone)
	} else {
		f.queue.delete(numbers{gone.number, gone.number + 1})
	}
}

// borrow shows a block to look, which must neither change nor keep it. Blocks are not compressed, so
// this copies nothing, and the system's cache of the file is the only one.
func (f *Files) borrow(id blockID, look func(payload []byte) error) error {
	if payload, found := f.queue.unstored[id]; found {
		return asDamage(look(payload))
	}
	return asDamage(f.view(func(bucket kv.Bucket) error {
		payload, err := borrowBlock(bucket, id)
		if err == nil && payload == nil {
			err = kv.Damaged("block %d of file %d is missing", id.block, id.file)
		}
		if err != nil {
			return err
		}
		return look(payload)
	}))
}

// read returns a block in memory of its own.
func (f *Files) read(id blockID) (payload []byte, _ error) {
	err := f.borrow(id, func(stored []byte) error {
		payload = bytes.Clone(stored)
		return nil
	})
	return payload, err
}

// borrowBlock returns a block until the transaction ends, or nil if there is none.
func borrowBlock(bucket kv.Bucket, id blockID) ([]byte, error) {
	key := id.key()
	value, err := bucket.Get(key)
	if err != nil || value == nil {
		return nil, err
	}
	stored, err := record.Decode(key, value)
	if err != nil {
		return nil, err
	}
	return stored.Borrow()
}

// NextBatch takes about so many bytes of work from the queue, or returns nil if there is none.
func (f *Files) NextBatch(bytes int) *Batch {
	f.Collect()
	return f.queue.take(bytes, f.Garbage)
}

// IsSettled reports whether NextBatch has nothing to give.
func (f *Files) IsSettled() bool {
	f.Collect()
	return len(f.queue.ops) == 0
}

// Collect frees what only waited for a batch or a snapshot to be stored.
func (f *Files) Collect() {
	f.queue.collect()
	for len(f.snapshots) > 0 && f.snapshots[0].stored.Load() {
		s := f.snapshots[0]
		f.snapshots = slices.Delete(f.snapshots, 0, 1)
		unpinned := s.unpins
		if len(f.snapshots) == 0 && s.state == nil {
			unpinned = append(unpinned, f.pinned...)
			f.pinned = nil
			f.pinnedBelow = 0
		}
		for _, gone := range unpinned {
			f.queue.delete(numbers{gone.number, gone.number + 1})
		}
	}
}
