package store

import (
	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

// Refusal says why a line was refused. The line itself is in the journal.
type Refusal struct {
	Seq uint64
	// Line is the line's number in its request.
	Line              int
	Code              fault.Code
	ID, Field, Detail string
	// Place says where the line's record is in its source. It is "" if the line came in another way.
	Place string
}

// NewRefusal returns what is stored of a commit's refusal.
func NewRefusal(c *Commit, r engine.Refusal) Refusal {
	return Refusal{
		Seq:    c.FirstSeq() + uint64(r.Index),
		Line:   r.Err.Line,
		Code:   r.Err.Code,
		ID:     r.Err.ID,
		Field:  r.Err.Field,
		Detail: r.Err.Detail,
		Place:  r.Place,
	}
}

func (e *encoder) encodeRefusals(c *Commit, refusals []engine.Refusal) error {
	for _, refusal := range refusals {
		if err := e.encodeRefusal(NewRefusal(c, refusal)); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) encodeRefusal(r Refusal) error {
	e.value = codec.AppendLen(e.value[:0], r.Line)
	e.value = codec.AppendBytes(e.value, r.Code)
	e.value = codec.AppendBytes(e.value, r.ID)
	e.value = codec.AppendBytes(e.value, r.Field)
	e.value = codec.AppendBytes(e.value, r.Detail)
	if r.Place != "" {
		e.value = codec.AppendBytes(e.value, r.Place)
	}
	return e.add(refusedTable, codec.UintKey(r.Seq), e.value)
}

// Refusals returns the first refusals whose sequence numbers are at least from and below to.
func (r *Reader) Refusals(from, to uint64, limit int) (list []Refusal, err error) {
	err = r.scan(refusedTable, codec.UintKey(from), func(key, value []byte) (bool, error) {
		seq := codec.KeyUint(key)
		if seq >= to {
			return false, nil
		}
		d := codec.NewDecoder(value)
		refusal := Refusal{
			Seq:    seq,
			Line:   int(d.Uint()),
			Code:   fault.Code(d.Bytes()),
			ID:     d.Text(),
			Field:  d.Text(),
			Detail: d.Text(),
		}
		if d.More() {
			refusal.Place = d.Text()
		}
		list = append(list, refusal)
		return len(list) < limit, d.Err()
	})
	return list, err
}
