package function

import (
	"unsafe"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/operand"
)

// An aggregate.Args is a struct whose one field is an operand.List. The field is not exported,
// which keeps internal types out of the public API and the engine's buffers out of users' reach.
// The two functions here convert between the types at no cost. A test holds them to one layout.

// ArgsOf returns an event's operands in the form that accumulators take.
func ArgsOf(list operand.List) aggregate.Args {
	return *(*aggregate.Args)(unsafe.Pointer(&list))
}

// argument returns argument i without copying it. The caller must not keep or change its Text.
func argument(args aggregate.Args, i int) *operand.Operand {
	return (*operand.List)(unsafe.Pointer(&args)).At(i)
}
