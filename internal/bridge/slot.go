package bridge

// Slot lets a type of package errata carry a value that only this module can reach. The type
// embeds a Slot under an unexported name. It thereby has the Slot's unexported methods, which
// [Get] and [Set] call, and which no program outside the module can name.
type Slot[T any] struct {
	_     [0]func() // This keeps the embedding type from being comparable, so it can gain any field.
	value T
}

func (s *Slot[T]) get() T { return s.value }

func (s *Slot[T]) set(value T) { s.value = value }

// Get returns the value in the Slot that holder embeds.
func Get[T any](holder interface{ get() T }) T { return holder.get() }

// Set puts a value in the Slot that holder embeds.
func Set[T any](holder interface{ set(T) }, value T) { holder.set(value) }
