package coldstore

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// op puts one block. If it has no payload, it deletes the first blocks that a file has left.
type op struct {
	id      blockID
	payload []byte
	deletes int
}

// cost returns the work of an op, as the bytes that could be written in the same time.
func (o *op) cost() int { return len(o.payload) + o.deletes*blockBytes/8 }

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

// delete deletes a file in steps, since bbolt reads every page that it frees.
func (q *queue) delete(gone file) {
	const blocksPerOp = 256
	for left := gone.blocks; left > 0; left -= blocksPerOp {
		q.ops = append(q.ops, op{id: blockID{file: gone.number}, deletes: min(left, blocksPerOp)})
		q.added++
	}
}

func (q *queue) take(cost int) *Batch {
	count := 0
	for ; count < len(q.ops) && cost > 0; count++ {
		cost -= q.ops[count].cost()
	}
	if count == 0 {
		return nil
	}
	b := &Batch{ops: slices.Clone(q.ops[:count])}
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
	stored  atomic.Bool
}

// Write makes the changes in a write transaction.
func (b *Batch) Write(bucket kv.Bucket) error {
	for _, o := range b.ops {
		var err error
		if o.payload == nil {
			err = deleteFirst(bucket, o.id.file, o.deletes)
		} else {
			err = putBlock(bucket, o.id, o.payload, record.Plain)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Stored says that the transaction has committed.
func (b *Batch) Stored() { b.stored.Store(true) }

func putBlock(bucket kv.Bucket, id blockID, payload []byte, how record.Compression) error {
	key := id.key()
	return bucket.Put(key, record.Encode(key, nil, payload, how))
}

// deleteFirst deletes the first blocks that a file has left.
func deleteFirst(bucket kv.Bucket, number uint64, count int) error {
	prefix := codec.UintKey(number)
	var keys [][]byte
	cursor := bucket.Cursor()
	key, _, err := cursor.Seek(prefix)
	for ; err == nil && bytes.HasPrefix(key, prefix) && len(keys) < count; key, _, err = cursor.Next() {
		keys = append(keys, key)
	}
	if err != nil {
		return err
	}
	return kv.DeleteAll(bucket, keys)
}
