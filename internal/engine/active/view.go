package active

import (
	"iter"

	"github.com/errata-stream/errata/internal/engine/index"
)

// View reads a Set, and cannot change it. The part of the engine that owns a set gives the
// other parts only a View. Each method is that of the Set.
type View struct{ set *Set }

// View returns a view of the set, which shows its later changes too.
func (s *Set) View() View { return View{s} }

// Len returns the number of indexed events.
func (v View) Len() int { return v.set.Len() }

// Get returns a stored event.
func (v View) Get(ref Ref) Event { return v.set.Get(ref) }

// Find returns the indexed event with that ID, or 0.
func (v View) Find(id ID) Ref { return v.set.Find(id) }

// FindAt returns the indexed event with that ID and time, or 0.
func (v View) FindAt(id ID, time int64) Ref { return v.set.FindAt(id, time) }

// All yields the stored events in no particular order.
func (v View) All() iter.Seq[Event] { return v.set.All() }

// Prefetch starts to load an event.
func (v View) Prefetch(ref Ref) { v.set.Prefetch(ref) }

// Guess returns an event that very likely has the ID with that hash, or 0.
func (v View) Guess(hash index.Hash) Ref { return v.set.Guess(hash) }
