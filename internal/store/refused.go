package store

import (
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

// Refusal is a refused line and the reason. The line itself is in the journal.
type Refusal struct {
	Seq               uint64
	Line              int
	Code              fault.Code
	ID, Field, Detail string
}

// NewRefusal returns what is stored of a commit's refusal.
func NewRefusal(c *Commit, r engine.Refusal) Refusal {
	return Refusal{
		Seq: c.FirstSeq() + uint64(r.Index), Line: r.Err.Line,
		Code: r.Err.Code, ID: r.Err.ID, Field: r.Err.Field, Detail: r.Err.Detail,
	}
}

func (w *encoder) appendRefusals(c *Commit, refusals []engine.Refusal) error {
	for _, refusal := range refusals {
		r := NewRefusal(c, refusal)
		w.value = appendBytes(appendLen(w.value[:0], r.Line), r.Code)
		w.value = appendBytes(appendBytes(appendBytes(w.value, r.ID), r.Field), r.Detail)
		if err := w.add(refusedTable, uintKey(r.Seq), w.value); err != nil {
			return err
		}
	}
	return nil
}

// Refusals returns the first refusals whose sequence numbers are in [from, to).
func (r *Reader) Refusals(from, to uint64, limit int) (list []Refusal, err error) {
	err = r.scan(refusedTable, uintKey(from), func(key, value []byte) (bool, error) {
		if keyUint(key) >= to {
			return false, nil
		}
		d := decoder{rest: value}
		list = append(list, Refusal{
			Seq: keyUint(key), Line: int(d.uint()), Code: fault.Code(d.bytes()),
			ID: string(d.bytes()), Field: string(d.bytes()), Detail: string(d.bytes()),
		})
		return len(list) < limit, d.err()
	})
	return list, err
}
