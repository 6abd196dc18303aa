package store

import (
	"errors"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store/idindex"
	"github.com/errata-stream/errata/internal/store/kv"
	"github.com/errata-stream/errata/internal/store/record"
)

// Retention frees the journal up to a checkpoint, the base, once every event that was sealed by
// then has expired. Of the lines before the base, only those of its active events and orphan pairs
// can still be needed. They stay until a later base lets them go.

func loadBase(tx kv.Tx) (*Checkpoint, error) {
	payload, err := getMeta(tx, baseKey)
	if err != nil {
		return nil, err
	}
	if len(payload) == 0 {
		return &Checkpoint{State: engine.Initial}, nil
	}
	return decodeCheckpoint(payload)
}

// Base returns the checkpoint that the journal starts from. It may be called from any goroutine.
func (s *Store) Base() *Checkpoint { return s.base.Load() }

// PutBase makes a checkpoint the start of the journal, once the update is persisted.
func (u *Update) PutBase(c *Checkpoint) {
	u.addAction(func(w *writeTx) error { return w.putBase(c) })
}

func (w *writeTx) putBase(c *Checkpoint) error {
	w.store.base.Store(c)
	return listIn(w.tx, metaBucket).Put([]byte(baseKey), c.encode(), record.S2)
}

// needs reports whether a journal that starts from this checkpoint must have a line.
func (c *Checkpoint) needs(seq uint64) bool {
	return seq >= c.State.NextSeq || c.Active.Has(seq) || c.orphanSeqs.Has(seq)
}

// retained is needs, in the form that the ID index takes.
func (c *Checkpoint) retained() idindex.Retained {
	return idindex.Retained{From: c.State.NextSeq, Older: c.needs}
}

// Expiry counts what leaves a state when retention reaches a time: the rows that end by then, their
// members, and the commits that expire with them. The commits up to floor expire in any case.
func (r *Reader) Expiry(from *engine.State, through int64, floor uint64) (engine.Expiry, error) {
	gone := engine.Expiry{Floor: from.Floor, FloorSeq: from.FloorSeq, NextKeepUntil: instant.None}
	first := timeKey(from.ExpiredThrough + 1)
	rowsErr := r.scan(rowTable, first, func(key, _ []byte) (bool, error) {
		if codec.KeyTime(key) > through {
			return false, nil
		}
		gone.Rows++
		return true, nil
	})
	membersErr := r.scan(memberTable, first, func(key, value []byte) (bool, error) {
		if codec.KeyTime(key) > through {
			return false, nil
		}
		group, err := decodeGroup(0, value)
		gone.Events += uint64(len(group))
		return true, err
	})
	commitsErr := r.Commits(from.Floor+1, func(c *Commit) (bool, error) {
		if c.State.KeepUntil > through && c.State.Version > floor {
			gone.NextKeepUntil = c.State.KeepUntil
			return false, nil
		}
		// The commits from before the job had any time expire with the first that has one.
		if c.State.KeepUntil != instant.None {
			gone.Floor = c.State.Version
			gone.FloorSeq = c.State.NextSeq
		}
		gone.Sources += c.SealedSources
		return true, nil
	})
	return gone, errors.Join(rowsErr, membersErr, commitsErr)
}

// Trim frees the rows that end by a time, with their members, and the journal up to the last
// checkpoint at or before a version. Only whole blocks are freed.
func (u *Update) Trim(rowsThrough int64, floor uint64) {
	u.addAction(func(w *writeTx) error {
		if err := trimRows(w.tx, rowsThrough); err != nil {
			return err
		}
		return w.trimJournal(floor)
	})
}

func trimRows(tx kv.Tx, through int64) error {
	end := appendRowKey(nil, row.Identity{Span: row.Span{End: through + 1, Start: instant.None}})
	for _, t := range [...]table{rowTable, memberTable, pairingTable} {
		if err := listIn(tx, tableBuckets[t]).DeleteBefore(end, nil); err != nil {
			return err
		}
		if !t.hasSummaries() {
			continue
		}
		if err := listIn(tx, summaryBuckets[t]).DeleteBefore(end, nil); err != nil {
			return err
		}
	}
	return nil
}

// trimJournal makes the last checkpoint at or before a version the base, if it is a later one.
func (w *writeTx) trimJournal(floor uint64) error {
	old := w.store.Base()
	base, _, err := w.reader.Checkpoint(floor)
	if err != nil || base.State.Version <= old.State.Version {
		return err
	}
	if err := w.deleteOldKeys(old.State.Version+1, base.State.Version); err != nil {
		return err
	}
	nextVersion := codec.UintKey(base.State.Version + 1)
	nextSeq := codec.UintKey(base.State.NextSeq)
	return errors.Join(
		listIn(w.tx, tableBuckets[commitTable]).DeleteBefore(nextVersion, nil),
		listIn(w.tx, tableBuckets[changeTable]).DeleteBefore(nextVersion, nil),
		listIn(w.tx, tableBuckets[causeTable]).DeleteBefore(nextVersion, nil),
		listIn(w.tx, tableBuckets[lineTable]).DeleteBefore(nextSeq, blocksNeededBy(base)),
		listIn(w.tx, tableBuckets[refusedTable]).DeleteBefore(nextSeq, nil),
		deleteCheckpoints(w.tx.Bucket(checkpointBucket), nextVersion),
		w.putBase(base),
	)
}

// blocksNeededBy returns a function that is given the keys of the blocks of lines in order, and
// reports whether each block may have a line that a base needs.
func blocksNeededBy(base *Checkpoint) func(key []byte) bool {
	var next uint64 // This is the sequence number after the block before.
	return func(key []byte) bool {
		if len(key) != codec.UintKeyBytes {
			return true // The key is damaged. A block that stays is read, and fails its checksum.
		}
		first := next
		last := codec.KeyUint(key)
		next = last + 1
		return base.Active.HasIn(first, last) || base.orphanSeqs.HasIn(first, last)
	}
}
