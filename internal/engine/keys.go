package engine

import (
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// keyState exists for as long as its key has an active event.
type keyState struct {
	keyLabel
	// On a grid: from the first window of a time up to missing, each window has its row.
	coveredFrom int64
	missing     row.Span
	recent      *liveRow // saves a search: on a grid where the last event fell, else the last session; may be stale or nil
	rows        rowSet
	events      timeline.Tree

	// While causes are gathered: the key's part of the list of marks.
	wantsMarks         bool
	marksFrom, marksTo int32
}

func (k *keyState) begin() { k.coveredFrom, k.rows.last = instant.Never, instant.None }

func (e *Engine) dropIfEmpty(k *keyState) {
	if k.events.Len() == 0 {
		e.keys.drop(k)
	}
}
