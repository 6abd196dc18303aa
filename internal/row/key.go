package row

import (
	"strings"
)

// Key is a list of texts, encoded so that keys compare part by part as strings
// do, and a key's first parts are its string prefix. Each part ends in a 0 byte;
// inside a part, 0 and 1 are written as 1 1 and 1 2.
//
// In a job with no window, a row's key goes on with the byte 255, which no text has,
// and its event's ID, or those of a pair's events, as more parts.
type Key string

const (
	partEnd = 0
	escape  = 1
	idsMark = "\xff"
)

// AppendPart appends one more part to an encoded key.
func AppendPart(key, part []byte) []byte {
	for _, c := range part {
		if c <= escape {
			key = append(key, escape)
			c++
		}
		key = append(key, c)
	}
	return append(key, partEnd)
}

// AppendID appends an event's ID to a whole encoded key.
func AppendID(key, id []byte) []byte { return AppendPart(append(key, idsMark...), id) }

// AppendIDs is AppendID for IDs that are already encoded as parts.
func AppendIDs(key, ids []byte) []byte { return append(append(key, idsMark...), ids...) }

// HasEmptyPart reports whether any part of a key that has no IDs is "".
func (k Key) HasEmptyPart() bool {
	return strings.HasPrefix(string(k), "\x00") || strings.Contains(string(k), "\x00\x00")
}

// Split returns the key proper, and any IDs that follow it.
func (k Key) Split() (key, ids Key) {
	before, after, _ := strings.Cut(string(k), idsMark)
	return Key(before), Key(after)
}

// KeyOf encodes parts.
func KeyOf(parts ...string) Key {
	var key []byte
	for _, part := range parts {
		key = AppendPart(key, []byte(part))
	}
	return Key(key)
}

var unescape = strings.NewReplacer("\x01\x01", "\x00", "\x01\x02", "\x01")

// Cut returns the first part of a key that has one, and the key of the others.
func (k Key) Cut() (string, Key) {
	part, rest, _ := strings.Cut(string(k), "\x00")
	if strings.IndexByte(part, escape) >= 0 {
		part = unescape.Replace(part)
	}
	return part, Key(rest)
}

// Parts decodes k, without any IDs. The result is never nil.
func (k Key) Parts() []string {
	parts := []string{}
	k, _ = k.Split()
	for k != "" {
		var part string
		part, k = k.Cut()
		parts = append(parts, part)
	}
	return parts
}

// HasPrefix reports whether k starts with the parts of prefix.
func (k Key) HasPrefix(prefix Key) bool { return strings.HasPrefix(string(k), string(prefix)) }
