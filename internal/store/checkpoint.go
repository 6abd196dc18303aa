package store

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/errata-stream/errata/internal/engine"
)

// Checkpoint is a job's state at a version, and which lines of the journal hold
// its active events.
type Checkpoint struct {
	State engine.State
	pages []*seqPage // by sequence number, nil where none is set
}

const pageSeqs = 1 << 15

type seqPage [pageSeqs / 8]byte

// NewCheckpoint notes the sequence numbers of the events that are active in a state.
func NewCheckpoint(state engine.State, active iter.Seq[uint64]) *Checkpoint {
	c := &Checkpoint{State: state, pages: make([]*seqPage, state.NextSeq/pageSeqs+1)}
	for seq := range active {
		page := &c.pages[seq/pageSeqs]
		if *page == nil {
			*page = new(seqPage)
		}
		(*page)[seq%pageSeqs/8] |= 1 << (seq % 8)
	}
	return c
}

// ActiveSeqs yields the sequence numbers in rising order.
func (c *Checkpoint) ActiveSeqs() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i, page := range c.pages {
			for at := 0; page != nil && at < len(page); at += 8 {
				for word := binary.LittleEndian.Uint64(page[at:]); word != 0; word &= word - 1 {
					if !yield(uint64(i)*pageSeqs + uint64(8*at+bits.TrailingZeros64(word))) {
						return
					}
				}
			}
		}
	}
}

func (c *Checkpoint) encode() []byte {
	payload := appendState(nil, &c.State)
	for i, page := range c.pages {
		if page != nil {
			payload = appendBytes(appendLen(payload, i), bytes.TrimRight(page[:], "\x00"))
		}
	}
	return payload
}

func decodeCheckpoint(key, record []byte) (*Checkpoint, error) {
	payload, err := decodeRecord(key, record)
	if err != nil {
		return nil, err
	}
	d := decoder{rest: payload}
	c := &Checkpoint{State: d.state()}
	c.pages = make([]*seqPage, c.State.NextSeq/pageSeqs+1)
	for d.more() {
		if i := d.uint(); i < uint64(len(c.pages)) {
			c.pages[i] = new(seqPage)
			copy(c.pages[i][:], d.bytes())
		} else {
			d.fail()
		}
	}
	return c, d.err()
}

// How far apart checkpoints are, at most, in lines and commits. Those that are kept
// for good are about as far apart, which bounds the work to reach any version.
const (
	CheckpointLines   = 1 << 18
	CheckpointCommits = 1 << 14
)

// checkpointKey is the version and then the next sequence number.
func checkpointKey(s *engine.State) []byte {
	return binary.BigEndian.AppendUint64(uintKey(s.Version), s.NextSeq)
}

// PutCheckpoint stores a checkpoint of the latest version.
func (w *Writer) PutCheckpoint(c *Checkpoint) error {
	w.dirty = true
	b := w.bucket(checkpointBucket)
	if err := put(b, checkpointKey(&c.State), c.encode(), true); err != nil {
		return err
	}
	if err := w.store.ids.flush(w, c.State.NextSeq); err != nil {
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
		fourth = checkpointKey(&engine.Initial)
	}
	if keyUint(third)-keyUint(fourth) < CheckpointCommits/2 && keyUint(third[8:])-keyUint(fourth[8:]) < CheckpointLines/2 {
		return b.Delete(third)
	}
	return nil
}

// Checkpoint returns the latest sound checkpoint at or before a version, if need
// be that of the new job, and how many damaged ones it passed over.
func (r *Reader) Checkpoint(version uint64) (c *Checkpoint, passed int) {
	cursor := r.bucket(checkpointBucket).Cursor()
	key, record := cursor.Seek(uintKey(version))
	if key == nil {
		key, record = cursor.Last()
	}
	for ; key != nil; key, record = cursor.Prev() {
		if keyUint(key) > version {
			continue
		} else if c, err := decodeCheckpoint(key, record); err == nil {
			return c, passed
		}
		passed++
	}
	return &Checkpoint{State: engine.Initial}, passed
}
