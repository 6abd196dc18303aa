// Package prefetch asks the processor for memory ahead of its use. It changes no result.
//
// A large job spends most of its time waiting for memory: each event is in another part of the
// ID table, and has another key. So before a group of items is worked on, short passes ask for
// what each item will need, one pointer deeper in each pass, and the waits overlap.
//
// The build tag noprefetch turns it all off, so that a benchmark can show what it gains:
//
//	go test -run '^$' -bench Apply ./internal/resolve
//	go test -run '^$' -bench Apply -tags noprefetch ./internal/resolve
package prefetch

import "unsafe"

// Group is how many items to prefetch for at a time: few enough to stay in the cache.
const Group = 64

// Line starts to load the cache line that holds *p, and does not wait. p may be nil.
func Line[T any](p *T) {
	if Enabled {
		line(unsafe.Pointer(p))
	}
}

// Ends is Line for the first and last items of a list.
func Ends[T any](list []T) {
	if Enabled && len(list) > 0 {
		line(unsafe.Pointer(&list[0]))
		line(unsafe.Pointer(&list[len(list)-1]))
	}
}

// All is Line for each cache line of a struct. p must not be nil.
func All[T any](p *T) {
	if !Enabled {
		return
	}
	const lineBytes = 64
	size := unsafe.Sizeof(*p)
	line(unsafe.Pointer(p))
	for offset := lineBytes - uintptr(unsafe.Pointer(p))%lineBytes; offset < size; offset += lineBytes {
		line(unsafe.Add(unsafe.Pointer(p), offset))
	}
}
