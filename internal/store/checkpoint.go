package store

import (
	"bytes"
	"encoding/binary"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/seqset"
)

// Checkpoint is a job's state at a version, and which lines of the journal hold
// its active events.
type Checkpoint struct {
	State  engine.State
	Active seqset.Set
	Held   []engine.Pair // see Engine.HeldPairs

	heldSeqs seqset.Set // once decoded
}

func (c *Checkpoint) encode() []byte {
	dst := appendLen(appendState(nil, &c.State), len(c.Held))
	for _, p := range c.Held {
		dst = appendRight(appendUint(appendInt(dst, p.Left.Time), p.Left.Seq), p.Right, p.Left)
	}
	return appendSeqSet(dst, &c.Active)
}

func decodeCheckpoint(payload []byte) (*Checkpoint, error) {
	d := decoder{rest: payload}
	c := &Checkpoint{State: d.state()}
	for range d.count() {
		left := engine.Member{Time: d.int(), Seq: d.uint()}
		p := engine.Pair{Left: left, Right: d.right(left)}
		if max(p.Left.Seq, p.Right.Seq) >= c.State.NextSeq {
			return nil, damaged("a checkpoint names a line that comes after it")
		}
		c.Held = append(c.Held, p)
		if c.heldSeqs.Add(left.Seq); p.Right != engine.Unmatched {
			c.heldSeqs.Add(p.Right.Seq)
		}
	}
	c.Active = d.seqSet(c.State.NextSeq)
	return c, d.err()
}

func appendSeqSet(dst []byte, s *seqset.Set) []byte {
	for i, page := range s.Pages() {
		dst = appendBytes(appendLen(dst, i), bytes.TrimRight(page[:], "\x00"))
	}
	return dst
}

// seqSet reads to the end, a set of numbers below a bound.
func (d *decoder) seqSet(bound uint64) (s seqset.Set) {
	for d.more() {
		if i := d.uint(); i <= bound/seqset.PageSeqs {
			copy(s.Page(i)[:], d.bytes())
		} else {
			d.fail()
		}
	}
	return s
}

// CheckpointLines is the usual distance between checkpoints. Those that are kept for
// good are about as far apart, which bounds the work to reach any version.
const CheckpointLines = 1 << 18

// Distance measures the journal from one point to another in lines, with each commit
// as the few lines that replaying it costs.
func Distance(versions, lines uint64) uint64 { return 16*versions + lines }

// checkpointKey is the version and then the next sequence number.
func checkpointKey(s *engine.State) []byte {
	return binary.BigEndian.AppendUint64(uintKey(s.Version), s.NextSeq)
}

// PutCheckpoint stores a checkpoint of the latest version, and thins the older ones
// to about a distance apart.
func (u *Update) PutCheckpoint(c *Checkpoint, distance uint64) {
	u.storeAll = true
	u.BeginCheckpoint(c, distance)
}

// BeginCheckpoint is PutCheckpoint, but may leave the work to the next transactions. Recovery
// notes IDs only from a checkpoint on, so one is stored only once the ID index has reached it.
func (u *Update) BeginCheckpoint(c *Checkpoint, distance uint64) {
	u.freeze(c.State.NextSeq)
	u.addStep(func(w *writeTx) error {
		return w.store.ids.onceStored(w, c.State.NextSeq, func(w *writeTx) error { return w.putCheckpointNow(c, distance) })
	})
}

func (w *writeTx) putCheckpointNow(c *Checkpoint, distance uint64) error {
	b, key := w.bucket(checkpointBucket), checkpointKey(&c.State) // no shelf: one that is lost does no harm
	releasePages(w.tx)
	if err := b.Put(key, encodeRecord(key, nil, c.encode(), true)); err != nil {
		return err
	}
	// The newest two always stay. The third goes if it is close to the fourth.
	cursor := b.Cursor()
	cursor.Last()
	if second, _ := cursor.Prev(); second == nil {
		return nil
	}
	third, _ := cursor.Prev()
	if third == nil {
		return nil
	}
	fourth, _ := cursor.Prev()
	if fourth == nil {
		fourth = checkpointKey(&w.store.base.Load().State)
	}
	if Distance(keyUint(third)-keyUint(fourth), keyUint(third[8:])-keyUint(fourth[8:])) < distance/2 {
		return b.Delete(third)
	}
	return nil
}

// Checkpoint returns the latest sound checkpoint at or before a version, if need
// be the base, and how many damaged ones it passed over.
func (r *Reader) Checkpoint(version uint64) (c *Checkpoint, passed int, err error) {
	if err := r.begin(); err != nil {
		return nil, 0, err
	}
	cursor := r.bucket(checkpointBucket).Cursor()
	key, value := cursor.Seek(uintKey(version))
	if key == nil {
		key, value = cursor.Last()
	}
	for ; key != nil; key, value = cursor.Prev() {
		if keyUint(key) > version {
			continue
		} else if c, err := readCheckpoint(key, value); err == nil {
			return c, passed, nil
		}
		passed++
	}
	return r.store.base.Load(), passed, nil
}

func readCheckpoint(key, value []byte) (*Checkpoint, error) {
	r, err := decodeRecord(key, value)
	if err != nil {
		return nil, err
	}
	payload, err := r.payload()
	if err != nil {
		return nil, err
	}
	return decodeCheckpoint(payload)
}

func (w *writeTx) dropCheckpoints(before []byte) error {
	var doomed [][]byte
	b := w.bucket(checkpointBucket)
	c := b.Cursor()
	for key, _ := c.First(); key != nil && bytes.Compare(key, before) < 0; key, _ = c.Next() {
		doomed = append(doomed, key)
	}
	return deleteAll(b, doomed)
}
