package store

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/engine"
)

// Audit compares what a replay of the journal makes with what is stored.
type Audit struct {
	store   *Store
	effects []*engine.Commit // since the last Compare
	ids     uint64           // a sum over the entries that the ID index should have
}

// NewAudit starts an audit from the store's base.
func (s *Store) NewAudit() *Audit { return &Audit{store: s} }

func (e idEntry) digest() uint64 { return xxh3.Hash(appendEntry(nil, e)) }

// NoteID takes a line that changed an event.
func (a *Audit) NoteID(id []byte, seq uint64) {
	if seq < a.store.IndexedThrough() {
		a.ids += idEntry{a.store.hash(id), seq}.digest()
	}
}

// Note takes the next commit and what the replay made of it. active gives the checkpoint
// of that version.
func (a *Audit) Note(r *Reader, c *Commit, effect *engine.Commit, active func() *Checkpoint) error {
	a.effects = append(a.effects, effect)
	version := c.State.Version
	if c.Changes != len(effect.Changes) {
		return damaged("version %d has %d changes, and its replay makes %d", version, c.Changes, len(effect.Changes))
	}
	if c.IdempotencyKey != "" {
		if stored, err := r.versionByKey(c.IdempotencyKey); err != nil || stored < version {
			return errors.Join(damaged("the idempotency key of version %d is missing", version), err)
		}
	}
	refusals, err := r.Refusals(c.FirstSeq(), c.State.NextSeq, math.MaxInt)
	if refused := slices.DeleteFunc(slices.Clone(c.Outcomes), func(o engine.Outcome) bool { return o != engine.Refused }); err != nil || len(refused) != len(refusals) {
		return errors.Join(damaged("the refused list of version %d is wrong", version), err)
	}
	key := checkpointKey(&c.State)
	if value := r.bucket(checkpointBucket).Get(key); value != nil {
		if stored, err := readCheckpoint(key, value); err == nil && !bytes.Equal(stored.encode(), active().encode()) {
			return damaged("the checkpoint of version %d differs from its replay", version)
		}
	}
	return nil
}

// Compare takes the stretch of the commits that were noted since the last call.
func (a *Audit) Compare(r *Reader, s Stretch) error {
	var made, stored [tableCount]xxh3.Hasher
	var keys [tableCount]keyRange
	for _, t := range effectTables {
		keys[t] = s.keys(t)
	}
	sum := func(h *xxh3.Hasher, key, value []byte) error {
		_, err := h.Write(appendBytes(appendBytes(nil, key), value))
		return err
	}
	e := encoder{add: func(t table, key, value []byte) error {
		if !keys[t].has(key) {
			return nil
		}
		return sum(&made[t], key, value)
	}}
	for _, effect := range a.effects {
		if err := e.appendEffect(effect); err != nil {
			return err
		}
	}
	a.effects = nil
	for _, t := range effectTables {
		if _, err := r.scanRange(t, keys[t], math.MaxInt, func(key, value []byte) error { return sum(&stored[t], key, value) }); err != nil {
			return err
		} else if made[t].Sum128() != stored[t].Sum128() {
			return damaged("the %s of versions %d to %d differ from their replay", tableBuckets[t], s.From.Version+1, s.To.Version)
		}
	}
	return nil
}

// Finish checks the ID index and every record, and returns how many checkpoints are
// damaged. Those do no harm.
func (a *Audit) Finish(r *Reader) (badCheckpoints int, err error) {
	for _, name := range shelfNames() {
		c := r.shelf(name).seek(nil)
		for c.ok() {
			c.next()
		}
		if c.err != nil {
			return 0, c.err
		}
	}
	if err := a.checkIDs(r); err != nil {
		return 0, err
	}
	err = r.bucket(checkpointBucket).ForEach(func(key, value []byte) error {
		if _, err := readCheckpoint(key, value); err != nil {
			badCheckpoints++
		}
		return nil
	})
	for problem := range r.tx.Check() {
		if err == nil {
			err = damaged("%v", problem)
		}
	}
	return badCheckpoints, err
}

func (a *Audit) checkIDs(r *Reader) error {
	var sum uint64
	first := a.store.Base().State.NextSeq
	for _, run := range a.store.ids.runs {
		head := &runHead{run: run, nextKey: []byte{runBlock}}
		more, err := head.advance(r)
		for ; more; more, err = head.advance(r) {
			if p := newProbe(head.entry.hash); head.entry.seq >= first && run.filter.mayHave(&p) {
				sum += head.entry.digest()
			}
		}
		if err != nil {
			return err
		}
	}
	if sum != a.ids {
		return damaged("the ID index differs from the journal")
	}
	return nil
}
