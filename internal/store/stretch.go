package store

import (
	"bytes"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
)

// Stretch is the part of a job's history that the commits after one state made, up to
// another, less what has expired.
type Stretch struct {
	From, To *engine.State
	// Expired is State.ExpiredThrough, of To or a later state.
	Expired       int64
	Lateness, Gap int64 // of the spec
}

// effectTables are those whose entries follow from the journal.
var effectTables = []table{changeTable, rowTable, memberTable, pairingTable}

// keyRange is from a key, and before another.
type keyRange struct{ from, before []byte }

func (k keyRange) has(key []byte) bool {
	return bytes.Compare(k.from, key) <= 0 && bytes.Compare(key, k.before) < 0
}

func (s Stretch) keys(t table) keyRange {
	after, through := max(s.From.SealedThrough, s.Expired), s.To.SealedThrough
	switch t {
	case commitTable, changeTable:
		return keyRange{uintKey(s.From.Version + 1), uintKey(s.To.Version + 1)}
	case refusedTable:
		return keyRange{uintKey(s.From.NextSeq), uintKey(s.To.NextSeq)}
	case rowTable:
		after, through = s.From.Horizon(s.Lateness), s.To.Horizon(s.Lateness)
		if s.Expired != instant.None { // an expired session is remembered for one more gap
			after = max(after, s.Expired-s.Gap)
		}
	}
	return keyRange{appendTimeKey(nil, after+1), appendTimeKey(nil, through+1)}
}

// scanRange visits about maxBytes of a range, and returns the rest. That is empty at the end.
func (r *Reader) scanRange(t table, keys keyRange, maxBytes int, visit func(key, value []byte) error) (rest keyRange, err error) {
	err = r.scan(t, keys.from, func(key, value []byte) (bool, error) {
		if !keys.has(key) {
			return false, nil
		} else if maxBytes <= 0 {
			rest = keyRange{bytes.Clone(key), keys.before}
			return false, nil
		}
		maxBytes -= len(key) + len(value)
		return true, visit(key, value)
	})
	return rest, err
}
