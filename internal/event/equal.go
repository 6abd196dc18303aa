package event

import (
	"bytes"

	"github.com/errata-stream/errata/internal/num"
)

// Equal reports whether two valid events have the same fields and values: in any
// order, and numbers by value. A "_op" beside the fields is not one of them.
func Equal(a, b []byte) bool {
	return bytes.Equal(a, b) || equalObjects(a, b, true)
}

func equalValues(a, b []byte) bool {
	switch {
	case bytes.Equal(a, b):
		return true
	case isNumber(a) && isNumber(b):
		x, errX := num.Parse(a)
		y, errY := num.Parse(b)
		return errX == nil && errY == nil && x.Cmp(y) == 0
	case a[0] != b[0]:
		return false
	case a[0] == '"':
		return bytes.Equal(unquote(a), unquote(b))
	case a[0] == '{':
		return equalObjects(a, b, false)
	}
	return equalArrays(a, b)
}

func equalObjects(a, b []byte, top bool) bool {
	unmatched := map[string][]byte{}
	for name, value := range members(a) {
		if !top || string(name) != "_op" {
			unmatched[string(name)] = value
		}
	}
	for name, value := range members(b) {
		if top && string(name) == "_op" {
			continue
		} else if other, ok := unmatched[string(name)]; !ok || !equalValues(other, value) {
			return false
		}
		delete(unmatched, string(name))
	}
	return len(unmatched) == 0
}

func equalArrays(a, b []byte) bool {
	var unmatched [][]byte
	for _, value := range members(a) {
		unmatched = append(unmatched, value)
	}
	for _, value := range members(b) {
		if len(unmatched) == 0 || !equalValues(unmatched[0], value) {
			return false
		}
		unmatched = unmatched[1:]
	}
	return len(unmatched) == 0
}
