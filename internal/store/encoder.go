package store

import (
	"fmt"

	"github.com/errata-stream/errata/internal/engine"
)

// appended is one version as Update.Append was given it.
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
}

// newEncoder returns an encoder that gives every entry to one function.
func newEncoder(add addEntry) *encoder { return &encoder{add: add, addCompressed: add} }

// encode adds the entries that a version has in one table. For the effectTables, it uses only
// the version's effect.
func (e *encoder) encode(t table, v appended) error {
	switch t {
	case commitTable:
		return e.encodeCommit(v.commit)
	case lineTable:
		return e.encodeLines(v.commit.FirstSeq(), v.commit.State.Version, v.packed())
	case refusedTable:
		return e.encodeRefusals(v.commit, v.effect.Refusals)
	case changeTable:
		return e.encodeChanges(v.effect.State.Version, v.effect.Changes)
	case rowTable:
		return e.encodeFinalRows(v.effect.Changes)
	case memberTable:
		return e.encodeSealed(v.effect.Sealed)
	case pairingTable:
		return e.encodePairings(v.effect.State.SealedThrough, v.effect.Pairings)
	}
	return fmt.Errorf("there is no table %d", t)
}
