package store

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strconv"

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
// can still be needed, and those that a later era starts with. They stay until a later base lets them go.

func loadBase(tx kv.Tx, lineage *Lineage) (*Checkpoint, error) {
	base := &Checkpoint{State: engine.Initial}
	payload, err := getMeta(tx, baseKey)
	if len(payload) > 0 {
		base, err = decodeCheckpoint(payload)
	}
	if err != nil {
		return nil, err
	}
	var starts []*Checkpoint
	for _, m := range lineage.Migrations[lineage.EraOf(base.State.Version):] {
		payload, err := getMeta(tx, startKey(m.Version))
		if err != nil {
			return nil, err
		}
		start, err := decodeCheckpoint(payload)
		if err != nil {
			return nil, err
		}
		starts = append(starts, start)
	}
	return base.AsBase(starts), nil
}

// startKey returns the key in the meta bucket of the start of the era that begins with a version.
func startKey(version uint64) string { return "start-" + strconv.FormatUint(version, 10) }

// AsBase returns the checkpoint as the base of a journal whose eras have some starts.
func (c *Checkpoint) AsBase(starts []*Checkpoint) *Checkpoint {
	base := &Checkpoint{State: c.State, Active: c.Active, Orphans: c.Orphans, Levels: c.Levels, needed: c.Active.Clone()}
	for _, p := range c.Orphans {
		addLinesOf(&base.needed, p)
	}
	for _, start := range starts {
		if start.State.Version <= c.State.Version {
			continue
		}
		base.starts = append(base.starts, start)
		for seq := range start.Active.From(0) {
			if seq >= c.State.NextSeq {
				break
			}
			base.needed.Add(seq)
		}
	}
	return base
}

// Starts returns the starts of the eras after a base.
func (c *Checkpoint) Starts() []*Checkpoint { return c.starts }

// StartOf returns the start of a version's era if that comes after a base, and else the base.
func (c *Checkpoint) StartOf(version uint64) *Checkpoint {
	for _, start := range slices.Backward(c.starts) {
		if start.State.Version <= version {
			return start
		}
	}
	return c
}

// EarlierLines yields the sequence numbers, from one on, of the lines before a base that its journal has.
func (c *Checkpoint) EarlierLines(from uint64) iter.Seq[uint64] { return c.needed.From(from) }

// Base returns the checkpoint that the journal starts from. It may be called from any goroutine.
func (s *Store) Base() *Checkpoint { return s.base.Load() }

// PutBase makes a checkpoint the start of the journal, once the update is persisted.
func (u *Update) PutBase(c *Checkpoint) {
	u.addAction(func(w *writeTx) error { return w.putBase(c) })
}

func (w *writeTx) putBase(c *Checkpoint) error {
	starts := w.store.Base().starts
	w.store.base.Store(c.AsBase(starts))
	meta := listIn(w.tx, metaBucket)
	for _, start := range starts {
		if start.State.Version > c.State.Version {
			break
		}
		if err := meta.Delete([]byte(startKey(start.State.Version))); err != nil {
			return err
		}
	}
	return meta.Put([]byte(baseKey), c.encode(), record.S2)
}

// PutStart stores the checkpoint that an era starts from, in place of any that it had.
func (u *Update) PutStart(c *Checkpoint) {
	u.addAction(func(w *writeTx) error {
		base := w.store.Base()
		starts := slices.DeleteFunc(slices.Clone(base.starts), func(old *Checkpoint) bool { return old.State.Version == c.State.Version })
		starts = append(starts, c)
		slices.SortFunc(starts, func(a, b *Checkpoint) int { return cmp.Compare(a.State.Version, b.State.Version) })
		w.store.base.Store(base.AsBase(starts))
		return listIn(w.tx, metaBucket).Put([]byte(startKey(c.State.Version)), c.encode(), record.S2)
	})
}

// needs reports whether a journal that has this base must have a line.
func (c *Checkpoint) needs(seq uint64) bool { return seq >= c.State.NextSeq || c.needed.Has(seq) }

// retained is needs, in the form that the ID index takes.
func (c *Checkpoint) retained() idindex.Retained {
	return idindex.Retained{From: c.State.NextSeq, Older: c.needs}
}

// CountRows counts the locked rows that end after one time and by another.
func (r *Reader) CountRows(after, through int64) (count uint64, _ error) {
	err := r.scan(rowTable, timeKey(after+1), func(key, _ []byte) (bool, error) {
		if codec.KeyTime(key) > through {
			return false, nil
		}
		count++
		return true, nil
	})
	return count, err
}

// Expiry counts what leaves a state when retention reaches a time: the members of the rows that end by
// then, and the commits that expire with them. The commits up to floor expire in any case. The rows
// themselves leave through a time of their own.
func (r *Reader) Expiry(from *engine.State, through, rowsThrough int64, floor uint64) (engine.Expiry, error) {
	rows, rowsErr := r.CountRows(from.RowsExpiredThrough, rowsThrough)
	gone := engine.Expiry{Rows: rows, Floor: from.Floor, FloorSeq: from.FloorSeq, NextKeepUntil: instant.None}
	first := timeKey(from.ExpiredThrough + 1)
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
		if c.State.Version > r.store.Lineage.FirstVersion(r.era) { // An era starts with nothing sealed.
			gone.Sources += c.SealedSources
		}
		return true, nil
	})
	return gone, errors.Join(rowsErr, membersErr, commitsErr)
}

// Trim frees the rows that end by one time, the members of those that end by another, and the journal up
// to the last checkpoint at or before a version. Only whole blocks are freed.
func (u *Update) Trim(rowsThrough, membersThrough int64, floor uint64) {
	u.addAction(func(w *writeTx) error {
		if err := w.trimJournal(floor); err != nil {
			return err
		}
		lineage := &w.store.Lineage
		for era := range lineage.Era() + 1 {
			through := [tableCount]int64{rowTable: rowsThrough, memberTable: membersThrough, pairingTable: membersThrough}
			for _, t := range eraTables {
				if era < lineage.EraOf(w.store.Base().State.Version) { // No version of the era is left.
					through[t] = instant.Never - 1
				}
				if err := trimTable(w.tx, t, era, through[t]); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// trimTable frees the blocks of one of the eraTables that have only rows which end by a time.
func trimTable(tx kv.Tx, t table, era int, through int64) error {
	end := appendRowKey(nil, row.Identity{Span: row.Span{End: through + 1, Start: instant.None}})
	if err := listIn(tx, t.bucket(era)).DeleteBefore(end, nil); err != nil || !t.hasSummaries() {
		return err
	}
	return listIn(tx, t.summaryBucket(era)).DeleteBefore(end, nil)
}

// trimJournal makes the last checkpoint at or before a version the base, if it is a later one.
func (w *writeTx) trimJournal(floor uint64) error {
	old := w.store.Base()
	base, _, err := w.reader.Checkpoint(floor)
	if err != nil || base.State.Version <= old.State.Version {
		return err
	}
	base = base.AsBase(old.starts)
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
		return base.needed.HasIn(first, last)
	}
}
