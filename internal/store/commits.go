package store

import (
	"fmt"
	"math"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/stamp"
	"github.com/errata-stream/errata/internal/store/kv"
)

// Commit is what the journal keeps of one version, apart from its lines.
type Commit struct {
	// These fields are the command's.
	Kind            engine.Kind
	To, Now         int64
	Inputs, Idle    engine.InputSet
	Restate, Amends bool
	IdempotencyKey  string
	// Fingerprint identifies the request that the key came with.
	Fingerprint []byte
	Warnings    []string
	// By and Reason are empty if the write gave none.
	By, Reason string
	// IsUndated is whether Now only stands in for a clock that an export left out.
	IsUndated bool

	// These fields are what came of it.
	State engine.State
	// Outcomes has one for each line.
	Outcomes []engine.Outcome
	// Changes counts the changes that the commit added to the changelog.
	Changes int
	// SealedSources is, in a join, how many more of the inputs' events are sealed.
	SealedSources int64
	// Restated is whether the commit changed a final row.
	Restated bool
	// Adopted has, in order, the indexes of the lines that changed nothing then, and that a later
	// migration has taken into account. The ID index has them too.
	Adopted []int
}

// IsAdopted reports whether the line at an index is among Adopted.
func (c *Commit) IsAdopted(line int) bool {
	_, found := slices.BinarySearch(c.Adopted, line)
	return found
}

// FirstSeq returns the sequence number of the commit's first line.
func (c *Commit) FirstSeq() uint64 { return c.State.NextSeq - uint64(len(c.Outcomes)) }

// Stamp says when the commit was made, by whom and why.
func (c *Commit) Stamp() stamp.Stamp {
	if c.Kind == engine.Carry { // It stands for many commits, and its clock is only a bound on their events.
		return stamp.None
	}
	s := stamp.Stamp{At: c.Now, By: c.By, Reason: c.Reason, Restated: c.Restated}
	if c.IsUndated {
		s.At = instant.None
	}
	return s
}

// These are the tags of a commit's optional fields, which a commit that lacks them does not pay for.
const (
	byTag       = 1
	reasonTag   = 2
	undatedTag  = 3
	restateTag  = 4
	restatedTag = 5
	amendsTag   = 6
	adoptedTag  = 7
)

func appendOptional(dst []byte, tag uint64, text string) []byte {
	if text == "" {
		return dst
	}
	return codec.AppendBytes(codec.AppendUint(dst, tag), text)
}

// appendFlag appends an optional field that is empty, and tells by being there.
func appendFlag(dst []byte, tag uint64, isSet bool) []byte {
	if !isSet {
		return dst
	}
	return codec.AppendBytes(codec.AppendUint(dst, tag), "")
}

func appendCommit(dst []byte, c *Commit) []byte {
	dst = append(dst, byte(c.Kind))
	dst = codec.AppendInt(dst, c.To)
	dst = codec.AppendInt(dst, c.Now)
	dst = codec.AppendUint(dst, uint64(c.Inputs))
	dst = codec.AppendUint(dst, uint64(c.Idle))
	dst = codec.AppendBytes(dst, c.IdempotencyKey)
	dst = codec.AppendBytes(dst, c.Fingerprint)
	dst = codec.AppendStrings(dst, c.Warnings)
	dst = appendState(dst, &c.State)
	dst = codec.AppendLen(dst, c.Changes)
	dst = codec.AppendInt(dst, c.SealedSources)
	dst = codec.AppendLen(dst, len(c.Outcomes))
	for _, outcome := range c.Outcomes {
		dst = append(dst, byte(outcome))
	}
	dst = appendOptional(dst, byTag, c.By)
	dst = appendOptional(dst, reasonTag, c.Reason)
	dst = appendFlag(dst, undatedTag, c.IsUndated)
	dst = appendFlag(dst, restateTag, c.Restate)
	dst = appendFlag(dst, restatedTag, c.Restated)
	dst = appendFlag(dst, amendsTag, c.Amends)
	return appendOptional(dst, adoptedTag, encodeAdopted(c.Adopted))
}

// encodeAdopted writes each index as its step from the one before.
func encodeAdopted(indexes []int) string {
	var text []byte
	last := 0
	for _, index := range indexes {
		text = codec.AppendLen(text, index-last)
		last = index
	}
	return string(text)
}

// decodeAdopted leaves out what lies past a commit's lines.
func decodeAdopted(text string, lines int) (indexes []int) {
	index := 0
	for d := codec.NewDecoder([]byte(text)); d.More(); {
		index += int(d.Uint() % math.MaxInt32)
		if index >= lines {
			break
		}
		indexes = append(indexes, index)
	}
	return indexes
}

func decodeCommit(value []byte) (*Commit, error) {
	d := codec.NewDecoder(value)
	c := &Commit{
		Kind:           engine.Kind(d.Uint()),
		To:             d.Int(),
		Now:            d.Int(),
		Inputs:         engine.InputSet(d.Uint()),
		Idle:           engine.InputSet(d.Uint()),
		IdempotencyKey: d.Text(),
		Fingerprint:    d.Bytes(),
		Warnings:       d.Strings(),
		State:          decodeState(d),
		Changes:        int(d.Uint()),
		SealedSources:  d.Int(),
	}
	outcomes := d.Bytes()
	c.Outcomes = make([]engine.Outcome, len(outcomes))
	for i, outcome := range outcomes {
		c.Outcomes[i] = engine.Outcome(outcome)
		if c.Outcomes[i] > engine.Erased {
			d.Fail()
		}
	}
	isKnown := c.Kind <= engine.Upgrade
	for isKnown && d.More() {
		isKnown = c.setOptional(d.Uint(), d.Text())
	}
	if !isKnown {
		return nil, fmt.Errorf("version %d has a kind or a field that this server does not know: %w", c.State.Version, ErrNewerFormat)
	}
	return c, d.Err()
}

// setOptional sets the field of a tag, and reports whether there is one.
func (c *Commit) setOptional(tag uint64, text string) (isKnown bool) {
	switch tag {
	case byTag:
		c.By = text
	case reasonTag:
		c.Reason = text
	case undatedTag:
		c.IsUndated = true
	case restateTag:
		c.Restate = true
	case restatedTag:
		c.Restated = true
	case amendsTag:
		c.Amends = true
	case adoptedTag:
		c.Adopted = decodeAdopted(text, len(c.Outcomes))
	default:
		return false
	}
	return true
}

func (e *encoder) encodeCommit(c *Commit) error {
	e.value = appendCommit(e.value[:0], c)
	return e.add(commitTable, codec.UintKey(c.State.Version), e.value)
}

func errMissingVersion(version uint64) error { return kv.Damaged("version %d is missing", version) }

// Commits visits the commits from a version on, until visit returns false.
func (r *Reader) Commits(from uint64, visit func(*Commit) (more bool, err error)) error {
	if err := r.begin(); err != nil { // The base must be no older than the snapshot.
		return err
	}
	if from <= r.store.Base().State.Version {
		return ErrTrimmed
	}
	next := from
	return r.scan(commitTable, codec.UintKey(from), func(_, value []byte) (bool, error) {
		c, err := decodeCommit(value)
		if err != nil {
			return false, err
		}
		if c.State.Version != next {
			return false, errMissingVersion(next)
		}
		next++
		return visit(c)
	})
}

// Commit returns the commit of a version, which must exist.
func (r *Reader) Commit(version uint64) (found *Commit, err error) {
	err = r.Commits(version, func(c *Commit) (bool, error) {
		found = c
		return false, nil
	})
	if err == nil && found == nil {
		return nil, errMissingVersion(version)
	}
	return found, err
}

// LastState returns the state of the latest version.
func (r *Reader) LastState() (engine.State, error) {
	if err := r.begin(); err != nil {
		return engine.Initial, err
	}
	for _, u := range slices.Backward(r.pending) {
		for _, v := range slices.Backward(u.memtable.versions) {
			if v.commit != nil {
				return v.commit.State, nil
			}
		}
	}
	base := r.store.Base()
	last := listIn(r.tx, tableBuckets[commitTable]).Last()
	if !last.Valid() || codec.KeyUint(last.Key) <= base.State.Version {
		return base.State, last.Err
	}
	c, err := r.Commit(codec.KeyUint(last.Key))
	if err != nil {
		return engine.Initial, err
	}
	return c.State, nil
}
