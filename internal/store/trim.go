package store

import (
	"errors"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Retention frees the journal up to a checkpoint, the base, once every event that
// was sealed by then has expired. Of the lines before the base, only those of its
// active events can still be needed, and they stay until a later base lets them go.

const baseKey = "base"

// ErrTrimmed means that retention freed what a read of an earlier version needed.
var ErrTrimmed = errors.New("retention has deleted this part of the journal")

func (r *Reader) loadBase() error {
	base := &Checkpoint{State: engine.Initial}
	d, err := r.get(metaBucket, []byte(baseKey))
	if d.more() {
		base, err = decodeCheckpoint(d.rest)
	}
	r.store.base.Store(base)
	return err
}

// Base returns the checkpoint that the journal starts from.
func (s *Store) Base() *Checkpoint { return s.base.Load() }

// PutBase makes a checkpoint the start of the journal.
func (u *Update) PutBase(c *Checkpoint) {
	u.addStep(func(w *writeTx) error { return w.putBase(c) })
}

func (w *writeTx) putBase(c *Checkpoint) error {
	w.store.base.Store(c)
	return w.shelf(metaBucket).put([]byte(baseKey), c.encode(), true)
}

func (c *Checkpoint) keeps(seq uint64) bool {
	return seq >= c.State.NextSeq || c.Active.Has(seq) || c.heldSeqs.Has(seq)
}

// Expiry is that of an engine.History.
func (r *Reader) Expiry(from *engine.State, through int64, floor uint64) (engine.Expiry, error) {
	gone := engine.Expiry{Floor: from.Floor, FloorSeq: from.FloorSeq, HeldUntil: instant.None}
	first := appendTimeKey(nil, from.ExpiredThrough+1)
	rowsErr := r.scan(rowTable, first, func(key, _ []byte) (bool, error) {
		if keyTime(key) <= through {
			gone.Rows++
		}
		return keyTime(key) <= through, nil
	})
	eventsErr := r.scan(memberTable, first, func(key, value []byte) (bool, error) {
		if keyTime(key) > through {
			return false, nil
		}
		group, err := decodeMembers(0, value)
		gone.Events += uint64(len(group))
		return true, err
	})
	commitsErr := r.Commits(from.Floor+1, func(c *Commit) (bool, error) {
		if c.State.KeepUntil > through && c.State.Version > floor {
			gone.HeldUntil = c.State.KeepUntil
			return false, nil
		}
		if c.State.KeepUntil != instant.None { // commits from before the job had any time go with the first that has one
			gone.Floor, gone.FloorSeq = c.State.Version, c.State.NextSeq
		}
		gone.Sources += c.SealedSources
		return true, nil
	})
	return gone, errors.Join(rowsErr, eventsErr, commitsErr)
}

// Trim frees the rows that end by a time with their members, and the journal up to
// the last checkpoint at or before a version.
func (u *Update) Trim(rowsThrough int64, floor uint64) {
	u.addStep(func(w *writeTx) error { return w.trimNow(rowsThrough, floor) })
}

func (w *writeTx) trimNow(rowsThrough int64, floor uint64) error {
	end := appendRowKey(nil, row.Identity{Span: row.Span{End: rowsThrough + 1, Start: instant.None}})
	var err error
	for _, bucket := range [...]string{
		tableBuckets[rowTable], indexBuckets[rowTable], tableBuckets[memberTable], tableBuckets[pairingTable], indexBuckets[pairingTable],
	} {
		err = errors.Join(err, w.shelf(bucket).drop(end, nil))
	}
	old := w.store.base.Load()
	if err != nil {
		return err
	}
	base, _, err := w.Checkpoint(floor)
	if err != nil || base.State.Version <= old.State.Version {
		return err
	}
	if err := w.dropIdempotencyKeys(old.State.Version+1, base.State.Version); err != nil {
		return err
	}
	var first uint64 // no more than the first line of the next block
	needed := func(key []byte) bool {
		defer func() { first = keyUint(key) + 1 }()
		return base.Active.HasIn(first, keyUint(key)) || base.heldSeqs.HasIn(first, keyUint(key))
	}
	nextVersion, nextSeq := uintKey(base.State.Version+1), uintKey(base.State.NextSeq)
	return errors.Join(
		w.shelf(tableBuckets[commitTable]).drop(nextVersion, nil), w.shelf(tableBuckets[changeTable]).drop(nextVersion, nil),
		w.shelf(tableBuckets[lineTable]).drop(nextSeq, needed), w.shelf(tableBuckets[refusedTable]).drop(nextSeq, nil),
		w.dropCheckpoints(nextVersion), w.putBase(base))
}

func (w *writeTx) dropIdempotencyKeys(from, through uint64) error {
	if err := w.flush(commitTable); err != nil {
		return err
	}
	return w.Commits(from, func(c *Commit) (bool, error) {
		if c.IdempotencyKey == "" {
			return c.State.Version < through, nil
		}
		version, err := w.versionByKey(c.IdempotencyKey)
		if err == nil && version == c.State.Version { // else it has been used again
			err = w.shelf(idempotencyBucket).delete(idempotencyKey(c.IdempotencyKey))
		}
		return c.State.Version < through, err
	})
}
