package store

import (
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
)

// appended is one version as Update.Append was given it. That of Update.AppendSealed has only an effect.
type appended struct {
	commit *Commit
	packed func() []Chunk
	effect *engine.Commit
}

// addEntry takes the next entry of a table. It must not keep the key or the value.
type addEntry func(t table, key, value []byte) error

// encoder turns a version into the entries of tables. The same entries go to the file, to a
// memtable and to an audit. Each table's own file has the method for its entries.
type encoder struct {
	add addEntry
	// addCompressed takes the entries whose values are already compressed.
	addCompressed addEntry
	// key and value are memory that is used again for each entry.
	key, value []byte
	// shared is the last result of causesOf, and sharedBy is what that was given.
	shared   *sharedCauses
	sharedBy *engine.Commit
}

// newEncoder returns an encoder that gives every entry to one function.
func newEncoder(add addEntry) *encoder { return &encoder{add: add, addCompressed: add} }

// causesOf returns the shared causes of a commit, or nil if each of its changes has its own.
func (e *encoder) causesOf(effect *engine.Commit) *sharedCauses {
	if !effect.SharesCauses {
		return nil
	}
	if e.sharedBy != effect {
		e.shared = shareCauses(effect.Changes.Hot)
		e.sharedBy = effect
	}
	return e.shared
}

// encode adds the entries that a version has in one table. For the effectTables, it uses only
// the version's effect.
func (e *encoder) encode(t table, v appended) error {
	if v.commit == nil && !slices.Contains(effectTables, t) {
		return nil
	}
	switch t {
	case commitTable:
		return e.encodeCommit(v.commit)
	case lineTable:
		return e.encodeLines(v.commit.FirstSeq(), v.commit.State.Version, v.packed())
	case refusedTable:
		return e.encodeRefusals(v.commit, v.effect.Refusals)
	case changeTable:
		return e.encodeChanges(v.effect.State.Version, &v.effect.Changes, e.causesOf(v.effect))
	case causeTable:
		return e.encodeCauses(v.effect.State.Version, e.causesOf(v.effect))
	case rowTable:
		return e.encodeLockedRows(v.effect)
	case memberTable:
		return e.encodeSealed(v.effect.Sealed)
	case pairingTable:
		return e.encodePairings(v.effect.State.SealedThrough, v.effect.Pairings)
	}
	return fmt.Errorf("there is no table %d", t)
}
