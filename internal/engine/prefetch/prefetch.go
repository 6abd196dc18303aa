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
