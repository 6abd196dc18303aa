package coldstore

import (
	"slices"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// op puts one block. If it has no payload, it makes garbage of some files instead.
type op struct {
	id      blockID
	payload []byte
	gone    numbers
}

// queue is the changes to the bucket that are not known to be stored.
type queue struct {
	// ops are those that no batch has, and sent is the batches. Both are oldest first.
	ops  []op
	sent []*Batch
	// added counts all the ops that there have been.
	added uint64
	// unstored has the blocks of both lists, and bytes is their size.
	unstored map[blockID][]byte
	bytes    int64
}

func (q *queue) put(id blockID, payload []byte) {
	q.ops = append(q.ops, op{id: id, payload: payload})
	q.added++
	q.unstored[id] = payload
	q.bytes += int64(cap(payload))
}

func (q *queue) delete(gone numbers) {
	q.ops = append(q.ops, op{gone: gone})
	q.added++
}

func (q *queue) take(bytes int, garbage *Garbage) *Batch {
	count := 0
	for ; count < len(q.ops) && bytes > 0; count++ {
		bytes -= len(q.ops[count].payload)
	}
	if count == 0 {
		return nil
	}
	b := &Batch{ops: slices.Clone(q.ops[:count]), garbage: garbage}
	clear(q.ops[:count])
	q.ops = q.ops[count:]
	b.Through = q.added - uint64(len(q.ops))
	q.sent = append(q.sent, b)
	return b
}

// collect frees the blocks of the batches that are stored.
func (q *queue) collect() {
	for len(q.sent) > 0 && q.sent[0].stored.Load() {
		for _, o := range q.sent[0].ops {
			if o.payload != nil {
				delete(q.unstored, o.id)
				q.bytes -= int64(cap(o.payload))
			}
		}
		q.sent = slices.Delete(q.sent, 0, 1)
	}
}

// Batch is some changes to the bucket. Its methods may be called from any goroutine.
type Batch struct {
	// Through counts the changes of this batch and of all before it.
	Through uint64
	ops     []op
	garbage *Garbage
	stored  atomic.Bool
}

// Write makes the changes in a write transaction.
func (b *Batch) Write(bucket kv.Bucket) error {
	for _, o := range b.ops {
		var err error
		switch {
		case o.payload != nil:
			err = putBlock(bucket, o.id, o.payload, record.Plain)
		case o.gone.from == manifestFile: // It must be gone before any file that it names.
			err = bucket.Delete(blockID{file: manifestFile}.key())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Stored says that the transaction has committed.
func (b *Batch) Stored() {
	for _, o := range b.ops {
		if o.payload == nil {
			b.garbage.add(numbers{max(o.gone.from, manifestFile+1), o.gone.end})
		}
	}
	b.stored.Store(true)
}

func putBlock(bucket kv.Bucket, id blockID, payload []byte, how record.Compression) error {
	key := id.key()
	return bucket.Put(key, record.Encode(key, nil, payload, how))
}
