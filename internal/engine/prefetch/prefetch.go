// Package prefetch asks the processor for memory ahead of its use. It changes no result.
package prefetch

import "unsafe"

// Line starts to load the cache line that holds *p, and does not wait. p may be nil.
func Line[T any](p *T) { line(unsafe.Pointer(p)) }

// Ends is Line for the first and last items of a list.
func Ends[T any](list []T) {
	if len(list) > 0 {
		line(unsafe.Pointer(&list[0]))
		line(unsafe.Pointer(&list[len(list)-1]))
	}
}

// All is Line for each line of a struct. p must not be nil.
func All[T any](p *T) {
	const lineBytes = 64
	size := unsafe.Sizeof(*p)
	for offset := uintptr(0); offset < size-1; offset += lineBytes {
		line(unsafe.Add(unsafe.Pointer(p), offset))
	}
	line(unsafe.Add(unsafe.Pointer(p), size-1))
}
