package store

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/store/idindex"
	"github.com/errata-stream/errata/internal/store/kv"
)

// Audit compares what a replay of the journal makes with what is stored. The caller gives each
// commit's lines to NoteID, its sealed members to NoteSealed and then the commit to Note. It calls
// Compare after every few, and ends with Finish. The store must not be written meanwhile.
type Audit struct {
	store *Store
	// effects are those that were noted since the last Compare.
	effects []*engine.Commit
	ids     *idindex.Audit

	// expired is the time by which the rows end whose members the current era need not list.
	expired int64
	// lastListed is the last key of that era's member table.
	lastListed []byte
	// members digests the lists of members since the last Compare, which can be too long to keep.
	members entryDigest
	// A checkpoint may have sealed events among its active ones, and must have those that the file does
	// not list yet. sealed has all that the replay has sealed, and unlisted has those.
	sealed, unlisted seqset.Set
}

// NewAudit starts an audit of a store, from its base on. BeginEra must follow.
func (s *Store) NewAudit() *Audit { return &Audit{store: s, ids: s.ids.NewAudit()} }

// BeginEra comes before the commits of the reader's era. Retention has taken what ends by a time.
func (a *Audit) BeginEra(r *Reader, expired int64) (err error) {
	a.expired = expired
	a.sealed = seqset.Set{}
	a.unlisted = seqset.Set{}
	a.lastListed, err = lastKey(r.tx, memberTable.bucket(r.era))
	return err
}

// NoteSealed takes the next lists of sealed members.
func (a *Audit) NoteSealed(sealed []engine.Sealed) error {
	addAll := func(to *seqset.Set, lists []engine.Sealed) {
		for _, list := range lists {
			for i := 0; i < len(list.Events) && (to == &a.sealed || list.Row.End > a.expired); i++ {
				to.Add(list.Events[i].Seq)
			}
		}
	}
	addAll(&a.sealed, sealed)
	addAll(&a.unlisted, notListed(sealed, a.lastListed))
	return newEncoder(func(_ table, key, value []byte) error {
		if codec.KeyTime(key) <= a.expired || bytes.Compare(key, a.lastListed) > 0 {
			return nil
		}
		return a.members.add(key, value)
	}).encodeSealed(sealed)
}

// NoteID takes a line that changed an event.
func (a *Audit) NoteID(id []byte, seq uint64) { a.ids.Note(id, seq) }

// Note takes the next commit and what the replay made of it. replayed returns the replay's
// checkpoint of that version, and is called only if one is stored.
func (a *Audit) Note(r *Reader, c *Commit, effect *engine.Commit, replayed func() (*Checkpoint, error)) error {
	a.effects = append(a.effects, effect)
	version := c.State.Version
	if c.Changes != effect.Changes.Len() {
		return kv.Damaged("version %d has %d changes, and its replay makes %d", version, c.Changes, effect.Changes.Len())
	}
	if c.IdempotencyKey != "" {
		if latest, err := r.CommitByKey(c.IdempotencyKey, version-1); err != nil || latest == nil {
			return errors.Join(kv.Damaged("the idempotency key of version %d is missing", version), err)
		}
	}
	refusals, err := r.Refusals(c.FirstSeq(), c.State.NextSeq, math.MaxInt)
	if err != nil || len(refusals) != countRefused(c) {
		return errors.Join(kv.Damaged("the refused list of version %d is wrong", version), err)
	}
	return a.compareCheckpoint(r.tx, &c.State, replayed)
}

func countRefused(c *Commit) (count int) {
	for _, outcome := range c.Outcomes {
		if outcome == engine.Refused {
			count++
		}
	}
	return count
}

// compareCheckpoint compares the checkpoint of a state with its replay, if a sound one is stored.
func (a *Audit) compareCheckpoint(tx kv.Tx, state *engine.State, replayed func() (*Checkpoint, error)) error {
	key := checkpointKey(state)
	value, err := tx.Bucket(checkpointBucket).Get(key)
	if err != nil || value == nil {
		return err
	}
	stored, damage := readCheckpoint(key, value)
	want, err := replayed()
	if damage != nil || err != nil {
		return err
	}
	want.Active.AddAll(a.unlisted.From(0))
	want.Active.AddCommon(&stored.Active, &a.sealed)
	if !bytes.Equal(stored.encode(), want.encode()) {
		return kv.Damaged("the checkpoint of version %d differs from its replay", state.Version)
	}
	return nil
}

// Compare checks the tables that follow from the journal. It takes the stretch of the commits that
// were noted since the last call.
func (a *Audit) Compare(r *Reader, s Stretch) error {
	effects := a.effects
	a.effects = nil
	if s.From.Version < a.store.Lineage.LastErasure() { // An erasure may drop the sessions that have expired.
		s.Gap = 0
	}
	for _, t := range effectTables {
		if slices.Contains(eraTables, t) && s.To.Version < a.store.Lineage.LastErasure() {
			a.members = entryDigest{}
			continue // An erasure leaves nothing locked or sealed before it that has not expired.
		}
		keys := s.keys(t)
		var replayed, stored entryDigest
		if t == memberTable {
			replayed = a.members
			a.members = entryDigest{}
		}
		e := newEncoder(func(_ table, key, value []byte) error {
			if t == memberTable || !keys.has(key) {
				return nil
			}
			return replayed.add(key, value)
		})
		for _, effect := range effects {
			if err := e.encode(t, appended{effect: effect}); err != nil {
				return err
			}
		}
		if _, err := r.scanRange(t, keys, math.MaxInt, stored.add); err != nil {
			return err
		}
		if replayed.hash.Sum128() != stored.hash.Sum128() {
			return kv.Damaged("the %s of versions %d to %d differ from their replay", tableBuckets[t], s.From.Version+1, s.To.Version)
		}
	}
	return nil
}

// entryDigest is a hash of a sequence of entries.
type entryDigest struct {
	hash    xxh3.Hasher
	scratch []byte
}

func (d *entryDigest) add(key, value []byte) error {
	d.scratch = codec.AppendBytes(d.scratch[:0], key)
	d.scratch = codec.AppendBytes(d.scratch, value)
	_, err := d.hash.Write(d.scratch)
	return err
}

// Finish checks every record, the ID index and the file's pages. It returns how many checkpoints
// are damaged, which does no harm.
func (a *Audit) Finish(r *Reader) (damagedCheckpoints int, err error) {
	if err := r.begin(); err != nil {
		return 0, err
	}
	names := slices.DeleteFunc(slices.Clone(listBuckets), r.lacks)
	for era := 1; era <= a.store.Lineage.Era(); era++ {
		names = append(names, bucketsOfEra(era)...)
	}
	for _, name := range names {
		if err := listIn(r.tx, name).Check(); err != nil {
			return 0, err
		}
	}
	if err := a.ids.Check(r.tx.Bucket(idBucket), a.store.Base().State.NextSeq); err != nil {
		return 0, err
	}
	if err := a.store.keys.NewAudit().CheckRecords(r.tx.Bucket(keyBucket)); err != nil {
		return 0, err
	}
	damagedCheckpoints, err = countDamagedCheckpoints(r.tx)
	if err != nil {
		return 0, err
	}
	return damagedCheckpoints, r.tx.Check()
}

func countDamagedCheckpoints(tx kv.Tx) (count int, err error) {
	cursor := tx.Bucket(checkpointBucket).Cursor()
	key, value, err := cursor.First()
	for ; err == nil && key != nil; key, value, err = cursor.Next() {
		if _, err := readCheckpoint(key, value); err != nil {
			count++
		}
	}
	return count, err
}
