package job

import (
	"bytes"
	"fmt"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// journal reads a store's lines as events. It is the engine's History.
type journal struct {
	store    *store.Reader
	lines    lineReader
	revised  bool            // some input has revisions
	screened store.Screening // of the lines being applied
}

func (j *Job) newJournal(r *store.Reader) *journal {
	return &journal{store: r, lines: j.eras.Load().newLineReader(), revised: j.Spec().Revised()}
}

// Line returns a line that changed what is known of its ID.
func (h *journal) Line(seq uint64) (engine.Past, error) {
	stored, err := h.store.Line(seq)
	if err != nil {
		return engine.Past{}, err
	}
	l := engine.Past{Line: h.lines.read(stored), Version: stored.Version}
	if l.Err != nil {
		return l, fmt.Errorf("%w: version %d no longer reads: %s", store.ErrDamaged, stored.Version, l.Err.Error())
	}
	return l, nil
}

// pair returns the lines of a pair. The right one is nil if there is none.
func (h *journal) pair(p engine.Pair) (left, right *event.Line, err error) {
	l, err := h.Line(p.Left.Seq)
	if err != nil || p.Right == engine.Unmatched {
		return &l.Line, nil, err
	}
	r, err := h.Line(p.Right.Seq)
	return &l.Line, &r.Line, err
}

func (h *journal) RunFrom(key row.Key, t int64) (engine.Run, bool, error) {
	return h.store.RunFrom(key, t)
}

func (h *journal) MayKnow(lines []event.Line) []bool { return h.store.MayKnow(lines, h.screened) }

// Changes needs the job's lock, as the ID index does.
func (h *journal) Changes(id []byte, visit func(*engine.Past) bool) error {
	return h.store.IDSeqs(id, func(seq uint64) (bool, error) {
		l, err := h.Line(seq)
		if err != nil || !bytes.Equal(l.ID, id) {
			return true, err
		}
		return visit(&l), nil
	})
}

// Latest needs the job's lock too.
func (h *journal) Latest(id []byte) (latest *engine.Past, err error) {
	err = h.Changes(id, func(l *engine.Past) bool {
		if latest == nil {
			latest = l
		} else {
			latest.Operands = l.Operands
		}
		return h.revised && latest.Operands == nil
	})
	return latest, err
}

func (h *journal) Expiry(from *engine.State, through int64, floor uint64) (engine.Expiry, error) {
	return h.store.Expiry(from, through, floor)
}

func (h *journal) StateAt(version uint64) (engine.State, error) {
	c, err := h.store.Commit(version)
	if err != nil {
		return engine.Initial, err
	}
	return c.State, nil
}

func (h *journal) FinalAfter(key row.Key, t int64) (row.Span, bool, error) {
	filter := row.All
	filter.Key, filter.Span.Start = key, t
	rows, err := h.store.FinalRows(store.RowRange{Filter: filter, After: store.Beginning, Horizon: instant.Never}, 1)
	if len(rows) == 0 {
		return row.Span{}, false, err
	}
	return rows[0].Span, true, nil
}
