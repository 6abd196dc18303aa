package event

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Most events are flat objects of short, plain values, and reading them is the
// largest cost of a write. flatScanner reads those alone. It declines everything else,
// every mistake included, and then jsontext decides. A fuzz test holds it to that
// library.

const maxFlatMembers = 32

// flatScanner remembers the text between the values of the last object that it read,
// since the next nearly always has the same.
type flatScanner struct{ shape []flatMember }

type flatMember struct {
	lead []byte // up to the value, such as `,"time":`
	slot int    // in found, or -1
}

// scan reads an object at the start of text that is on one line, has no nesting or
// escapes and is all ASCII. found[i] becomes its member names[i], or nil. It returns
// the object's length, or 0 to decline. The names must be the same in every call, and
// text must not change afterwards.
func (s *flatScanner) scan(text []byte, names []string, found [][]byte) int {
	clear(found)
	at := 0
	for _, m := range s.shape {
		if !bytes.HasPrefix(text[at:], m.lead) {
			return s.learn(text, names, found)
		}
		start := at + len(m.lead)
		at = scalarEnd(text, start)
		if at == 0 {
			return s.learn(text, names, found)
		}
		if m.slot >= 0 {
			found[m.slot] = text[start:at:at]
		}
	}
	if at == 0 || at == len(text) || text[at] != '}' {
		return s.learn(text, names, found)
	}
	return at + 1
}

func (s *flatScanner) learn(text []byte, names []string, found [][]byte) int {
	if len(text) == 0 || text[0] != '{' {
		return 0
	}
	clear(found)
	s.shape = s.shape[:0] // what is left of a failure is still the start of a valid object
	var seen [maxFlatMembers]uint64
	for at, lead, n := 1, 0, 0; n < maxFlatMembers; n++ {
		at = skipSpaces(text, at)
		end := plainStringEnd(text, at)
		if end == 0 {
			return 0
		}
		name := text[at+1 : end-1]
		seen[n] = sketch(name)
		if slices.Contains(seen[:n], seen[n]) { // it may be a name given twice
			return 0
		}
		at = skipSpaces(text, end)
		if at == len(text) || text[at] != ':' {
			return 0
		}
		at = skipSpaces(text, at+1)
		end = scalarEnd(text, at)
		if end == 0 {
			return 0
		}
		slot := slices.IndexFunc(names, func(wanted string) bool { return string(name) == wanted })
		s.shape, lead = append(s.shape, flatMember{text[lead:at], slot}), end
		if slot >= 0 {
			found[slot] = text[at:end:end]
		}
		at = skipSpaces(text, end) + 1
		if at > len(text) || text[at-1] != ',' && text[at-1] != '}' {
			return 0
		}
		if text[at-1] == '}' {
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
	}
	if end < len(text) && text[end] == '.' {
		return digitsEnd(text, end+1)
	}
	return end // an exponent is then declined, as not a comma
}

// digitsEnd returns the offset after one or more digits, or 0.
func digitsEnd(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	end := at
	for ; end+8 <= len(text); end += 8 {
		w := binary.LittleEndian.Uint64(text[end:]) ^ ones*'0'
		if stops := ((w + ones*(0x80-10)) | w) & highs; stops != 0 {
			end += bits.TrailingZeros64(stops) / 8
			break
		}
	}
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	if end == at {
		return 0
	}
	return end
}
