package event

import (
	"bytes"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
)

// Equal reports whether two valid events have the same fields and values: in any
// order, and numbers by value. A "_op" beside the fields is not one of them.
func Equal(a, b []byte) bool {
	normal := func(event []byte) []byte {
		fields := fieldsOf(event)
		delete(fields, "_op")
		return appendNormalFields(nil, fields)
	}
	return bytes.Equal(a, b) || bytes.Equal(normal(a), normal(b))
}

func fieldsOf(object []byte) map[string][]byte {
	fields := map[string][]byte{}
	for name, value := range members(object) {
		fields[string(name)] = value
	}
	return fields
}

// appendNormal appends valid JSON in the form that equal values share: no spaces,
// names sorted and numbers plain. A number past the limits stays as written.
func appendNormal(dst, value []byte) []byte {
	switch {
	case value[0] == '{':
		return appendNormalFields(dst, fieldsOf(value))
	case value[0] == '[':
		dst = append(dst, '[')
		for _, item := range members(value) {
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

func appendNormalFields(dst []byte, fields map[string][]byte) []byte {
	dst = append(dst, '{')
	for i, name := range slices.Sorted(maps.Keys(fields)) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendNormal(append(row.AppendText(dst, name), ':'), fields[name])
	}
	return append(dst, '}')
}
