package event

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Most events are flat objects of short, plain values, and reading them is the largest cost of a
// write. flatScanner reads only such objects. It declines everything else, including every mistake,
// and then jsontext decides. A fuzz test checks that the two agree.

const maxFlatProperties = 32

// flatScanner reads flat objects. It remembers the shape of the last one, which is the text between
// its values, because the next object nearly always has the same.
type flatScanner struct{ shape []flatProperty }

// flatProperty is one property of a remembered shape.
type flatProperty struct {
	// prefix is the text from the previous value up to this one, such as `,"time":`.
	prefix []byte
	// words has the first bytes of the prefix, and masks says which of their bits count.
	words, masks [2]uint64
	// slot is the property's index in found, or -1 if it is not wanted.
	slot int
}

// wordsBytes is the size of flatProperty.words.
const wordsBytes = 16

func newFlatProperty(prefix []byte, slot int) flatProperty {
	p := flatProperty{prefix: prefix, slot: slot}
	for i, c := range prefix[:min(len(prefix), wordsBytes)] {
		p.words[i/8] |= uint64(c) << (i % 8 * 8)
		p.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return p
}

// starts reports whether a text starts with the property's prefix.
func (p *flatProperty) starts(text []byte) bool {
	if len(p.prefix) > wordsBytes || len(text) < wordsBytes {
		return bytes.HasPrefix(text, p.prefix)
	}
	low := binary.LittleEndian.Uint64(text)
	high := binary.LittleEndian.Uint64(text[8:])
	return low&p.masks[0] == p.words[0] && high&p.masks[1] == p.words[1]
}

// scan reads an object at the start of text that is on one line, has no nesting or escapes and is
// all ASCII. found[i] becomes the value of its property names[i], or nil. scan returns the object's
// length, or 0 to decline. The names must be the same in every call, and text must not change
// afterwards.
func (s *flatScanner) scan(text []byte, names []string, found [][]byte) int {
	clear(found)
	at := 0
	for i := range s.shape {
		m := &s.shape[i]
		if !m.starts(text[at:]) {
			return s.learn(text, names, found)
		}
		start := at + len(m.prefix)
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

// learn is scan for an object of a new shape, which it remembers.
func (s *flatScanner) learn(text []byte, names []string, found [][]byte) int {
	if len(text) == 0 || text[0] != '{' {
		return 0
	}
	clear(found)
	// If this object is declined, the shape that was learned so far is still the start of a valid
	// one.
	s.shape = s.shape[:0]
	var seen [maxFlatProperties]uint64
	at := 1
	prefixStart := 0
	for n := range maxFlatProperties {
		at = skipSpaces(text, at)
		end := plainStringEnd(text, at)
		if end == 0 {
			return 0
		}
		name := text[at+1 : end-1]
		seen[n] = nameHash(name)
		if slices.Contains(seen[:n], seen[n]) {
			// The name may have been given twice.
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
		s.shape = append(s.shape, newFlatProperty(text[prefixStart:at], slot))
		prefixStart = end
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

// nameHash is a cheap hash, for finding a name that an object has twice.
func nameHash(name []byte) (s uint64) {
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

// plainStringEnd returns the offset after the string that starts at an offset. It returns 0 unless
// that is a string of printable ASCII without escapes.
func plainStringEnd(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	if at >= len(text) || text[at] != '"' {
		return 0
	}
	// This loop skips eight bytes at a time, up to the first quote, backslash, control or non-ASCII
	// byte. Each term of stops sets the high bit of the first byte of one of those kinds.
	at++
	for ; at+8 <= len(text); at += 8 {
		w := binary.LittleEndian.Uint64(text[at:])
		stops := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ') | w) & highs
		if stops != 0 {
			at += bits.TrailingZeros64(stops) / 8
			if text[at] == '"' {
				return at + 1
			}
			return 0
		}
	}
	for ; at < len(text) && text[at] >= ' ' && text[at] < 0x80 && text[at] != '\\'; at++ {
		if text[at] == '"' {
			return at + 1
		}
	}
	return 0
}

// scalarEnd returns the offset after the plain string, number, boolean or null that starts at an
// offset, or 0 if there is none.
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
	// If an exponent follows, the caller finds no comma there, and declines the object.
	return end
}

// digitsEnd returns the offset after the digits that start at an offset, or 0 if there are none.
func digitsEnd(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	end := at
	// This loop skips eight digits at a time. stops has the high bit of the first byte that is not
	// a digit.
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
