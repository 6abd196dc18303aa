package store

import (
	"bytes"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
)

// Stretch is a part of a job's history: what the commits after one state and up to another stored,
// less what has expired.
type Stretch struct {
	From, To *engine.State
	// Expired is the ExpiredThrough of To, or of a later state.
	Expired int64
	// Lateness and Gap are those of the job's spec.
	Lateness, Gap int64
	// KeptRowsAfter, unless it is nil, adds the rows that end after it and have outlasted their events.
	KeptRowsAfter *int64
}

// keyRange is the keys from one on, and before another.
type keyRange struct{ from, before []byte }

func (k keyRange) has(key []byte) bool {
	return bytes.Compare(k.from, key) <= 0 && bytes.Compare(key, k.before) < 0
}

// keys returns the range that the stretch has of a table other than the lines.
func (s Stretch) keys(t table) keyRange {
	switch t {
	case commitTable, changeTable, causeTable:
		return keyRange{codec.UintKey(s.From.Version + 1), codec.UintKey(s.To.Version + 1)}
	case refusedTable:
		return keyRange{codec.UintKey(s.From.NextSeq), codec.UintKey(s.To.NextSeq)}
	case rowTable:
		after := s.From.LockedThrough(s.Lateness)
		if s.Expired != instant.None { // An expired session is remembered for one more gap.
			after = max(after, s.Expired-s.Gap)
		}
		if s.KeptRowsAfter != nil {
			after = min(after, *s.KeptRowsAfter)
		}
		return keyRange{timeKey(after + 1), timeKey(s.To.LockedThrough(s.Lateness) + 1)}
	default:
		after := max(s.From.SealedThrough, s.Expired)
		return keyRange{timeKey(after + 1), timeKey(s.To.SealedThrough + 1)}
	}
}

// scanRange visits about maxBytes of a range, and returns the rest. At the end that is the zero range.
func (r *Reader) scanRange(t table, keys keyRange, maxBytes int, visit func(key, value []byte) error) (rest keyRange, err error) {
	err = r.scan(t, keys.from, func(key, value []byte) (bool, error) {
		if !keys.has(key) {
			return false, nil
		}
		if maxBytes <= 0 {
			rest = keyRange{bytes.Clone(key), keys.before}
			return false, nil
		}
		maxBytes -= len(key) + len(value)
		return true, visit(key, value)
	})
	return rest, err
}
