package job

import (
	"bytes"
	"fmt"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// journal reads a store's lines as events. It is the engine's History.
type journal struct {
	store  *store.Reader
	schema *event.Schema
	events *event.Reader // made on first use
}

func (j *Job) newJournal(r *store.Reader) *journal { return &journal{store: r, schema: j.schema} }

// accepted returns a line that changed an event, with its ID filled in, and its version.
func (h *journal) accepted(seq uint64) (event.Line, uint64, error) {
	stored, err := h.store.Line(seq)
	if err != nil {
		return event.Line{}, 0, err
	}
	if h.events == nil {
		h.events = h.schema.NewReader()
	}
	l := h.events.Reread(stored.Form, stored.Number, stored.Raw)
	if l.Err != nil {
		return l, 0, fmt.Errorf("%w: version %d no longer reads: %s", store.ErrDamaged, stored.Version, l.Err.Error())
	}
	l.ID = l.Name(stored.Version)
	return l, stored.Version, nil
}

func (h *journal) Line(seq uint64) (event.Line, error) {
	l, _, err := h.accepted(seq)
	return l, err
}

// Current needs the job's lock, as the ID index does.
func (h *journal) Current(id []byte) (current *event.Line, err error) {
	err = h.store.IDSeqs(id, func(seq uint64) (bool, error) {
		l, err := h.Line(seq)
		if err != nil || !bytes.Equal(l.ID, id) {
			return true, err
		} else if l.Op == event.Put {
			current = new(l)
		}
		return false, nil
	})
	return current, err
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
