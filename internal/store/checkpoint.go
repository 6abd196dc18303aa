package store

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/store/coldstore"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// Checkpoint is a job's state at a version, and which lines of the journal have its active events.
//
// The checkpoints' bucket holds records without links, since a checkpoint that is lost does no
// harm: recovery starts from an earlier one. Its active events include those of the engine's backlog.
type Checkpoint struct {
	State  engine.State
	Active seqset.Set
	// Orphans are the pairs of a join that stay in an open session after their left event was sealed.
	Orphans []engine.Pair
	// Levels are what the sealed events have left to later rows, in the order of keys.
	Levels []engine.KeptLevels
	// Cold, unless it is nil, is stored in the same transaction as the checkpoint, which waits for it.
	Cold *coldstore.Snapshot

	// Only a store's base has the rest.

	// starts are those of the later eras, oldest first.
	starts []*Checkpoint
	// needed has the lines before the base that its active events, its orphans or those starts need.
	needed seqset.Set
}

func (c *Checkpoint) encode() []byte {
	dst := appendState(nil, &c.State)
	dst = codec.AppendLen(dst, len(c.Orphans))
	for _, p := range c.Orphans {
		dst = codec.AppendInt(dst, p.Left.Time)
		dst = codec.AppendUint(dst, p.Left.Seq)
		dst = appendRight(dst, p.Right, p.Left)
	}
	for i, page := range c.Active.Pages() {
		dst = codec.AppendLen(dst, i)
		dst = codec.AppendBytes(dst, bytes.TrimRight(page[:], "\x00"))
	}
	if len(c.Levels) > 0 {
		dst = codec.AppendUint(dst, levelsPage)
	}
	for _, kept := range c.Levels {
		dst = codec.AppendBytes(dst, kept.Key)
		dst = codec.AppendInt(dst, kept.Through)
		dst = codec.AppendBytes(dst, kept.State)
	}
	return dst
}

// levelsPage is the number of no page. The rest of a checkpoint after it is its levels.
const levelsPage = 1 << 62

func decodeCheckpoint(payload []byte) (*Checkpoint, error) {
	d := codec.NewDecoder(payload)
	c := &Checkpoint{State: decodeState(d)}
	for range d.Count() {
		left := engine.Member{Time: d.Int(), Seq: d.Uint()}
		p := engine.Pair{Left: left, Right: decodeRight(d, left)}
		if max(p.Left.Seq, p.Right.Seq) >= c.State.NextSeq {
			return nil, kv.Damaged("a checkpoint names a line that comes after it")
		}
		c.Orphans = append(c.Orphans, p)
	}
	for d.More() {
		page := d.Uint()
		for page == levelsPage && d.More() {
			c.Levels = append(c.Levels, engine.KeptLevels{Key: row.Key(d.Text()), Through: d.Int(), State: bytes.Clone(d.Bytes())})
		}
		if page == levelsPage {
			break
		}
		if page > c.State.NextSeq/seqset.PageSeqs {
			d.Fail()
			break
		}
		copy(c.Active.Page(page)[:], d.Bytes())
	}
	return c, d.Err()
}

// addLinesOf adds the sequence numbers of a pair's events to a set.
func addLinesOf(seqs *seqset.Set, p engine.Pair) {
	seqs.Add(p.Left.Seq)
	if p.Right != engine.Unmatched {
		seqs.Add(p.Right.Seq)
	}
}

// CheckpointLines is the usual Distance between checkpoints. Those that are kept for good are
// about as far apart, which bounds the work to reach any version.
const CheckpointLines = 1 << 18

// Distance measures a part of the journal in lines. Each commit counts as the few lines that
// replaying it costs.
func Distance(versions, lines uint64) uint64 { return 16*versions + lines }

func checkpointKey(s *engine.State) []byte { return codec.PairKey(s.Version, s.NextSeq) }

// PutCheckpoint stores a checkpoint of the latest version, and thins the older ones to about a
// distance apart. The checkpoint must not change afterwards.
func (u *Update) PutCheckpoint(c *Checkpoint, distance uint64) {
	u.storeAll = true
	u.BeginCheckpoint(c, distance)
}

// BeginCheckpoint is PutCheckpoint for a busy job: it may leave the work to later transactions.
func (u *Update) BeginCheckpoint(c *Checkpoint, distance uint64) {
	u.ids.addFrozen(u.store.ids.Freeze(c.State.NextSeq))
	u.keys.addFrozen(u.store.keys.FreezeNoted())
	u.addAction(func(w *writeTx) error {
		w.waiting = append(w.waiting, waitingCheckpoint{c, distance})
		return w.storeFrozen()
	})
}

// waitingCheckpoint is a checkpoint that has been begun. Recovery notes IDs and keys only from a
// checkpoint on, so it is stored only once the indexes' runs have all that comes before it.
type waitingCheckpoint struct {
	*Checkpoint
	distance uint64
}

func (w *writeTx) isReadyFor(c *Checkpoint) bool {
	s := &c.State
	hasCold := c.Cold == nil || c.Cold.After <= w.coldThrough
	return hasCold && w.ids.HasStored(s.NextSeq) && w.keys.HasStored(s.Version+1)
}

// putReadyCheckpoints stores the waiting checkpoints that the indexes and the cold state have reached.
func (w *writeTx) putReadyCheckpoints() error {
	for len(w.waiting) > 0 && w.isReadyFor(w.waiting[0].Checkpoint) {
		c := w.waiting[0]
		w.waiting = slices.Delete(w.waiting, 0, 1)
		w.tx.ReleaseMemory() // A checkpoint comes seldom enough, and after much has been read.
		bucket := w.tx.Bucket(checkpointBucket)
		key := checkpointKey(&c.State)
		payload := c.encode()
		if err := bucket.Put(key, record.Encode(key, nil, payload, record.S2)); err != nil {
			return err
		}
		if c.Cold != nil {
			w.onCommit = append(w.onCommit, c.Cold.Stored)
			if err := c.Cold.Write(w.tx.Bucket(coldBucket), xxh3.Hash(payload)); err != nil {
				return err
			}
		}
		if err := thinCheckpoints(bucket, w.store.Base(), c.distance); err != nil {
			return err
		}
	}
	return nil
}

// thinCheckpoints follows the storing of a checkpoint. The newest two always stay, and the third
// is deleted if it is within half a distance of the one before it.
func thinCheckpoints(bucket kv.Bucket, base *Checkpoint, distance uint64) error {
	var newest [][]byte
	cursor := bucket.Cursor()
	key, _, err := cursor.Last()
	for err == nil && len(key) == codec.PairKeyBytes && len(newest) < 4 {
		newest = append(newest, key)
		key, _, err = cursor.Prev()
	}
	if err != nil || len(newest) < 3 {
		return err
	}
	newest = append(newest, checkpointKey(&base.State))
	version, seq := codec.KeyPair(newest[2])
	versionBefore, seqBefore := codec.KeyPair(newest[3])
	if Distance(version-versionBefore, seq-seqBefore) >= distance/2 {
		return nil
	}
	return bucket.Delete(newest[2])
}

// Checkpoint returns the latest sound checkpoint of a version's era at or before that version, and how
// many damaged ones it passed over. If there is none it returns the era's start, or else the base,
// which may be of a later version.
func (r *Reader) Checkpoint(version uint64) (c *Checkpoint, passed int, err error) {
	if err := r.begin(); err != nil {
		return nil, 0, err
	}
	start := r.store.Base().StartOf(version)
	cursor := r.tx.Bucket(checkpointBucket).Cursor()
	key, value, err := cursor.Seek(codec.UintKey(version))
	if err == nil && key == nil {
		key, value, err = cursor.Last()
	}
	for ; err == nil && key != nil; key, value, err = cursor.Prev() {
		if len(key) == codec.PairKeyBytes && codec.KeyUint(key) > version {
			continue
		}
		c, damage := readCheckpoint(key, value)
		if damage != nil {
			passed++
			continue
		}
		if c.State.Version < start.State.Version {
			break
		}
		return c, passed, nil
	}
	return start, passed, err
}

// readCheckpoint checks and decodes what the checkpoints' bucket has under a key.
func readCheckpoint(key, value []byte) (*Checkpoint, error) {
	stored, err := record.Decode(key, value)
	if err != nil {
		return nil, err
	}
	payload, err := stored.Payload()
	if err != nil {
		return nil, err
	}
	return decodeCheckpoint(payload)
}

// deleteCheckpoints deletes the checkpoints whose keys are below one.
func deleteCheckpoints(bucket kv.Bucket, end []byte) error {
	keys, _, err := kv.KeysWhile(bucket, func(key []byte) bool { return bytes.Compare(key, end) < 0 })
	if err != nil {
		return err
	}
	return kv.DeleteAll(bucket, keys)
}
