package event

import (
	"encoding/binary"
	"math/bits"
)

// Most events are flat objects of short, plain values, and reading them is the
// largest cost of a write. scanFlat reads those alone. It declines everything else,
// every mistake included, and then jsontext decides. A fuzz test holds it to that
// library.

const maxFlatMembers = 32

// scanFlat reads an object at the start of text that is on one line, has no nesting
// or escapes and is all ASCII. found[i] becomes its member names[i], or nil. It
// returns the object's length, or 0 to decline.
func scanFlat(text []byte, names []string, found [][]byte) int {
	if len(text) == 0 || text[0] != '{' {
		return 0
	}
	clear(found)
	var seen [maxFlatMembers]uint64
	for at, n := 1, 0; n < maxFlatMembers; n++ {
		at = skipSpaces(text, at)
		end := plainStringEnd(text, at)
		if end == 0 {
			return 0
		}
		name := text[at+1 : end-1]
		seen[n] = sketch(name)
		for _, earlier := range seen[:n] {
			if earlier == seen[n] { // it may be a name given twice
				return 0
			}
		}
		if at = skipSpaces(text, end); at == len(text) || text[at] != ':' {
			return 0
		}
		at = skipSpaces(text, at+1)
		if end = scalarEnd(text, at); end == 0 {
			return 0
		}
		for i, wanted := range names {
			if len(name) == len(wanted) && (len(name) == 0 || name[0] == wanted[0]) && string(name) == wanted {
				found[i] = text[at:end:end]
				break
			}
		}
		if at = skipSpaces(text, end) + 1; at > len(text) || text[at-1] != ',' && text[at-1] != '}' {
			return 0
		} else if text[at-1] == '}' {
			return at
		}
	}
	return 0
}

// sketch is equal for equal names, and seldom for others.
func sketch(name []byte) (s uint64) {
	for _, c := range name {
		s = s*131 + uint64(c)
	}
	return s
}

func skipSpaces(text []byte, at int) int {
	for at < len(text) && text[at] == ' ' {
		at++
	}
	return at
}

// plainStringEnd returns the offset after the string at an offset, or 0.
func plainStringEnd(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	if at >= len(text) || text[at] != '"' {
		return 0
	}
	// Eight bytes at a time, up to the first quote, backslash, control or non-ASCII byte.
	for at++; at+8 <= len(text); at += 8 {
		w := binary.LittleEndian.Uint64(text[at:])
		if stops := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ') | w) & highs; stops != 0 {
			at += bits.TrailingZeros64(stops) / 8
			break
		}
	}
	for ; at < len(text) && text[at] >= ' ' && text[at] < 0x80 && text[at] != '\\'; at++ {
		if text[at] == '"' {
			return at + 1
		}
	}
	return 0
}

// scalarEnd returns the offset after the value at an offset, or 0.
func scalarEnd(text []byte, at int) int {
	switch {
	case at == len(text):
		return 0
	case text[at] == '"':
		return plainStringEnd(text, at)
	case text[at] > '9':
		for _, word := range [...]string{"null", "true", "false"} {
			if end := at + len(word); end <= len(text) && string(text[at:end]) == word {
				return end
			}
		}
		return 0
	}
	if text[at] == '-' {
		at++
	}
	end := digitsEnd(text, at)
	if end == 0 || text[at] == '0' && end > at+1 {
		return 0
	} else if end < len(text) && text[end] == '.' {
		return digitsEnd(text, end+1)
	}
	return end // an exponent is then declined, as not a comma
}

// digitsEnd returns the offset after one or more digits, or 0.
func digitsEnd(text []byte, at int) int {
	end := at
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	if end == at {
		return 0
	}
	return end
}
