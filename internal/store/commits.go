package store

import (
	"slices"

	"github.com/errata-stream/errata/internal/engine"
)

// Commit is the journal's record of one version: the command apart from its lines,
// and what came of it.
type Commit struct {
	Kind           engine.Kind
	To, Now        int64
	Inputs, Idle   engine.InputSet
	IdempotencyKey string
	Fingerprint    []byte // of the request that the key came with
	Warnings       []string

	State         engine.State
	Outcomes      []engine.Outcome
	Changes       int
	SealedSources int64
}

// FirstSeq returns the sequence number of the commit's first line.
func (c *Commit) FirstSeq() uint64 { return c.State.NextSeq - uint64(len(c.Outcomes)) }

// withTables is added to a state's number of inputs, which is less, if each input is followed by its table.
const withTables = 64

func appendState(dst []byte, s *engine.State) []byte {
	dst = appendUint(appendUint(dst, s.Version), s.NextSeq)
	dst = appendInt(appendInt(appendInt(dst, s.Watermark), s.Highest), s.SealedThrough)
	dst = appendUint(appendUint(appendUint(dst, s.SealedEvents), s.RefusedEvents), s.FinalRows)
	dst = appendInt(appendUint(appendUint(appendInt(dst, s.ExpiredThrough), s.Floor), s.FloorSeq), s.KeepUntil)
	hasTables := slices.ContainsFunc(s.Inputs, func(in engine.InputState) bool { return in.Table != "" })
	if hasTables {
		dst = appendLen(dst, len(s.Inputs)+withTables)
	} else {
		dst = appendLen(dst, len(s.Inputs))
	}
	for _, in := range s.Inputs {
		dst = appendUint(appendInt(appendInt(dst, in.Watermark), in.Highest), in.Cursor)
		if hasTables {
			dst = appendBytes(dst, in.Table)
		}
	}
	return dst
}

func (d *decoder) state() engine.State {
	s := engine.State{
		Version: d.uint(), NextSeq: d.uint(),
		Watermark: d.int(), Highest: d.int(), SealedThrough: d.int(),
		SealedEvents: d.uint(), RefusedEvents: d.uint(), FinalRows: d.uint(),
		ExpiredThrough: d.int(), Floor: d.uint(), FloorSeq: d.uint(), KeepUntil: d.int(),
	}
	inputs := d.uint()
	for range inputs % withTables {
		in := engine.InputState{Watermark: d.int(), Highest: d.int(), Cursor: d.uint()}
		if inputs >= withTables {
			in.Table = string(d.bytes())
		}
		s.Inputs = append(s.Inputs, in)
	}
	return s
}

func appendCommit(dst []byte, c *Commit) []byte {
	dst = appendInt(appendInt(append(dst, byte(c.Kind)), c.To), c.Now)
	dst = appendUint(appendUint(dst, uint64(c.Inputs)), uint64(c.Idle))
	dst = appendStrings(appendBytes(appendBytes(dst, c.IdempotencyKey), c.Fingerprint), c.Warnings)
	dst = appendLen(appendInt(appendLen(appendState(dst, &c.State), c.Changes), c.SealedSources), len(c.Outcomes))
	for _, outcome := range c.Outcomes {
		dst = append(dst, byte(outcome))
	}
	return dst
}

func decodeCommit(value []byte) (*Commit, error) {
	d := decoder{rest: value}
	c := &Commit{
		Kind: engine.Kind(d.uint()), To: d.int(), Now: d.int(), Inputs: engine.InputSet(d.uint()), Idle: engine.InputSet(d.uint()),
		IdempotencyKey: string(d.bytes()), Fingerprint: d.bytes(), Warnings: d.strings(),
		State: d.state(), Changes: int(d.uint()), SealedSources: d.int(),
	}
	outcomes := d.bytes()
	c.Outcomes = make([]engine.Outcome, len(outcomes))
	for i, outcome := range outcomes {
		if c.Outcomes[i] = engine.Outcome(outcome); c.Outcomes[i] > engine.Noted {
			d.fail()
		}
	}
	return c, d.err()
}

func (w *writeTx) appendVersion(v version) error {
	c := v.commit
	if err := w.appendRecord(c); err != nil {
		return err
	} else if err := w.appendLines(c.FirstSeq(), c.State.Version, v.packed(), w.addPacked); err != nil {
		return err
	} else if err := w.appendRefusals(c, v.effect.Refusals); err != nil {
		return err
	}
	return w.appendEffect(v.effect)
}

func (e *encoder) appendCommit(c *Commit) error {
	e.value = appendCommit(e.value[:0], c)
	return e.add(commitTable, uintKey(c.State.Version), e.value)
}

func (w *writeTx) appendRecord(c *Commit) error {
	if err := w.appendCommit(c); err != nil || c.IdempotencyKey == "" {
		return err
	}
	return w.shelf(idempotencyBucket).put(idempotencyKey(c.IdempotencyKey), appendUint(nil, c.State.Version), false)
}

// idempotencyKey keeps any text below endKey.
func idempotencyKey(text string) []byte { return append([]byte{'k'}, text...) }

// Commits visits the commits from a version on, until visit returns false.
func (r *Reader) Commits(from uint64, visit func(*Commit) (more bool, err error)) error {
	if from <= r.store.base.Load().State.Version {
		return ErrTrimmed
	}
	next := from
	return r.scan(commitTable, uintKey(from), func(_, value []byte) (bool, error) {
		c, err := decodeCommit(value)
		if err != nil {
			return false, err
		} else if c.State.Version != next {
			return false, damaged("version %d is missing", next)
		}
		next++
		return visit(c)
	})
}

// Commit returns the commit of a version that exists.
func (r *Reader) Commit(version uint64) (found *Commit, err error) {
	err = r.Commits(version, func(c *Commit) (bool, error) {
		found = c
		return false, nil
	})
	if err == nil && found == nil {
		err = damaged("version %d is missing", version)
	}
	return found, err
}

// LastState returns the state of the latest version.
func (r *Reader) LastState() (engine.State, error) {
	if err := r.begin(); err != nil {
		return engine.Initial, err
	}
	for _, u := range slices.Backward(r.pending) {
		if versions := u.memtable.versions; len(versions) > 0 {
			return versions[len(versions)-1].commit.State, nil
		}
	}
	last := r.shelf(tableBuckets[commitTable]).last()
	if base := r.store.Base(); !last.ok() || keyUint(last.key) <= base.State.Version {
		return base.State, last.err
	}
	c, err := r.Commit(keyUint(last.key))
	if err != nil {
		return engine.Initial, err
	}
	return c.State, nil
}

func (r *Reader) versionByKey(key string) (uint64, error) {
	if err := r.begin(); err != nil {
		return 0, err
	}
	for _, u := range slices.Backward(r.pending) {
		if version, found := u.memtable.byKey[key]; found {
			return version, nil
		}
	}
	d, err := r.get(idempotencyBucket, idempotencyKey(key))
	return d.uint(), err
}

// CommitByKey returns the commit after a version that came with an idempotency key, or nil.
func (r *Reader) CommitByKey(key string, after uint64) (found *Commit, err error) {
	version, err := r.versionByKey(key)
	if err != nil || version <= after {
		return found, err
	}
	return r.Commit(version)
}
