// Package reuse keeps the memory of a list from one command for the next.
package reuse

// maxItems bounds what a list keeps, so that one huge command does not take its memory for good.
const maxItems = 1 << 17

// Emptied returns a list with no items, in the memory of the given one unless that is large.
func Emptied[T any](list []T) []T {
	if cap(list) > maxItems {
		return nil
	}
	clear(list)
	return list[:0]
}
