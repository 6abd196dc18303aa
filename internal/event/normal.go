package event

import (
	"bytes"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
)

// Equal reports whether two valid events have the same fields and values. It ignores the order of
// fields, compares numbers by value, and does not count "_op" as a field.
func Equal(a, b []byte) bool {
	normal := func(event []byte) []byte {
		fields := fieldsOf(event)
		delete(fields, "_op")
		return appendNormalFields(nil, fields)
	}
	return bytes.Equal(a, b) || bytes.Equal(normal(a), normal(b))
}

// fieldsOf returns the properties of a valid JSON object, by name.
func fieldsOf(object []byte) map[string][]byte {
	fields := map[string][]byte{}
	for name, value := range entries(object) {
		fields[string(name)] = value
	}
	return fields
}

// appendNormal appends valid JSON in normal form, which equal values share: it has no spaces, its
// names are sorted, and its numbers have no exponents. A number beyond the limits stays as written.
func appendNormal(dst, value []byte) []byte {
	switch {
	case value[0] == '{':
		return appendNormalFields(dst, fieldsOf(value))
	case value[0] == '[':
		dst = append(dst, '[')
		for _, item := range entries(value) {
			if dst[len(dst)-1] != '[' {
				dst = append(dst, ',')
			}
			dst = appendNormal(dst, item)
		}
		return append(dst, ']')
	case value[0] == '"':
		return row.AppendText(dst, unquote(value))
	case isNumber(value):
		if d, err := num.Parse(value); err == nil {
			return d.Append(dst)
		}
	}
	return append(dst, value...)
}

// appendNormalFields appends an object with the given properties, in normal form.
func appendNormalFields(dst []byte, fields map[string][]byte) []byte {
	dst = append(dst, '{')
	for i, name := range slices.Sorted(maps.Keys(fields)) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = row.AppendText(dst, name)
		dst = append(dst, ':')
		dst = appendNormal(dst, fields[name])
	}
	return append(dst, '}')
}
