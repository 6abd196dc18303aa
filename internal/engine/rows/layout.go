package rows

import (
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/row"
)

// layout is how a kind of window makes rows of members.
type layout interface {
	// add and remove change a key's rows, and then its timeline.
	add(k *key, member timeline.Entry)
	remove(k *key, member timeline.Entry)
	// causesFrom returns the time from which on, until a row's end, a member can cause a change to it.
	causesFrom(w row.Span) int64
	// markTime returns a time that is among the causes of the same rows as t is.
	markTime(t int64) int64
	// sealsBefore returns the time before which a key's members have no window after this one.
	sealsBefore(w row.Span) int64

	// reach returns the times of the members that can share a row with one at t. For sessions it gives
	// only its neighbours.
	reach(t int64) row.Span
	// startsBefore returns a time before which the rows start that a member at t can change.
	startsBefore(t int64) int64
	// connects and inUseFrom are those of cold.Traits.
	connects(last, next int64) bool
	inUseFrom(latest int64) int64

	// finalAt returns a final window that a member at t is in, or would be in. It is asked before
	// a change, and only about times before the horizon.
	finalAt(name []byte, t int64, lookup *facts.Lookup) (w row.Span, found bool)
	// bornFinal returns a row that adding or removing a member at t has left ending by the
	// horizon. It is asked after the change.
	bornFinal(k *key, t int64) (w row.Span, found bool)
	// retains reports whether a member from before State.ExpiredThrough is in a row that ends after that.
	retains(name []byte, t int64, lookup *facts.Lookup) bool
}
