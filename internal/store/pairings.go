package store

import (
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/row"
)

// An asof join's pairings are filed as rows are, with the time that they were sealed
// through for a window.

func (e *encoder) appendPairings(sealedThrough int64, pairings []engine.Pairing) error {
	for _, p := range pairings {
		e.key = appendRowKey(e.key[:0], row.Identity{Span: row.Span{Start: sealedThrough, End: sealedThrough}, Key: p.Key})
		e.value = e.value[:0]
		for _, run := range p.Runs {
			e.value = appendRight(appendUint(e.value, uint64(sealedThrough-run.LastLeft)), run.Right, engine.Member{Time: run.LastLeft})
		}
		if err := e.add(pairingTable, e.key, e.value); err != nil {
			return err
		}
	}
	return nil
}

// appendRight appends the right event of a pair, as steps from the left one.
func appendRight(dst []byte, right, left engine.Member) []byte {
	if right == engine.Unmatched {
		return append(dst, 0)
	}
	return appendInt(appendInt(append(dst, 1), right.Time-left.Time), int64(right.Seq-left.Seq))
}

func (d *decoder) right(left engine.Member) engine.Member {
	if d.uint() == 0 {
		return engine.Unmatched
	}
	return engine.Member{Time: left.Time + d.int(), Seq: left.Seq + uint64(d.int())}
}

// RunFrom returns the first run of a key that has a left event at or after t.
func (r *Reader) RunFrom(key row.Key, t int64) (run engine.Run, found bool, err error) {
	filter := row.All
	filter.Key = key
	err = r.scanRows(pairingTable, filter, appendTimeKey(nil, t+1), func(stored, value []byte) (bool, error) {
		d := decoder{rest: value}
		for string(stored[spanKeyBytes:]) == string(key) && d.more() && !found {
			run.LastLeft = keyTime(stored) - int64(d.uint())
			run.Right, found = d.right(engine.Member{Time: run.LastLeft}), run.LastLeft >= t
		}
		return !found, d.err()
	})
	return run, found, err
}
