package store

import (
	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/row"
)

// The pairing table says which right event each sealed left event of an asof join was paired with.
// Its keys are row keys, so that it is searched as the rows are. For a window they have the time
// that the commit sealed through, as both start and end.

func (e *encoder) encodePairings(sealedThrough int64, pairings []engine.Pairing) error {
	span := row.Span{Start: sealedThrough, End: sealedThrough}
	for _, p := range pairings {
		e.key = appendRowKey(e.key[:0], row.Identity{Span: span, Key: p.Key})
		e.value = e.value[:0]
		for _, run := range p.Runs {
			e.value = codec.AppendUint(e.value, uint64(sealedThrough-run.LastLeft))
			e.value = appendRight(e.value, run.Right, engine.Member{Time: run.LastLeft})
		}
		if err := e.add(pairingTable, e.key, e.value); err != nil {
			return err
		}
	}
	return nil
}

// appendRight appends the right event of a pair, as its difference from the left one.
func appendRight(dst []byte, right, left engine.Member) []byte {
	matched := right != engine.Unmatched
	dst = codec.AppendBool(dst, matched)
	if !matched {
		return dst
	}
	dst = codec.AppendInt(dst, right.Time-left.Time)
	return codec.AppendInt(dst, int64(right.Seq-left.Seq))
}

func decodeRight(d *codec.Decoder, left engine.Member) engine.Member {
	if !d.Bool() {
		return engine.Unmatched
	}
	return engine.Member{Time: left.Time + d.Int(), Seq: left.Seq + uint64(d.Int())}
}

// RunFrom returns the first run of a key that has a left event at or after t.
func (r *Reader) RunFrom(key row.Key, t int64) (run engine.Run, found bool, err error) {
	filter := row.All
	filter.Key = key
	err = r.scanRows(pairingTable, filter, timeKey(t+1), func(stored, value []byte) (bool, error) {
		if string(stored[spanKeyBytes:]) != string(key) {
			return true, nil
		}
		d := codec.NewDecoder(value)
		for d.More() && !found {
			run.LastLeft = codec.KeyTime(stored) - int64(d.Uint())
			run.Right = decodeRight(d, engine.Member{Time: run.LastLeft})
			found = run.LastLeft >= t
		}
		return !found, d.Err()
	})
	return run, found, err
}
