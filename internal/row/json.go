package row

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/instant"
)

// AppendText appends text as a JSON string, with U+FFFD for bytes that are not UTF-8.
func AppendText[T ~string | ~[]byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // The error only reports such bytes.
	return dst
}

// AppendJSON appends a key that has no IDs as an array of strings.
func (k Key) AppendJSON(dst []byte) []byte {
	dst = append(dst, '[')
	for k != "" {
		var part string
		part, k = k.Cut()
		dst = AppendText(dst, part)
		if k != "" {
			dst = append(dst, ',')
		}
	}
	return append(dst, ']')
}

// AppendJSON appends the row on one line, or null if it is Absent.
func (r Row) AppendJSON(dst []byte) []byte {
	if r.Phase == Absent {
		return append(dst, "null"...)
	}
	dst = r.appendIdentity(dst)
	return r.appendImage(dst)
}

// appendIdentity appends the first half of a row's JSON: the opening brace, the key and the window.
func (r *Identity) appendIdentity(dst []byte) []byte {
	key, ids := r.Key.Split()
	dst = append(dst, `{"key":`...)
	dst = key.AppendJSON(dst)
	dst = append(dst, `,"start":`...)
	dst = instant.AppendJSON(dst, r.Start)
	dst = append(dst, `,"end":`...)
	dst = instant.AppendJSON(dst, r.End)
	if ids != "" {
		dst = append(dst, `,"ids":`...)
		dst = ids.AppendJSON(dst)
	}
	return dst
}

// appendImage appends the second half of a row's JSON, with the closing brace.
func (r *Image) appendImage(dst []byte) []byte {
	dst = append(dst, `,"phase":"`...)
	dst = append(dst, r.Phase.String()...)
	dst = append(dst, `","count":`...)
	dst = strconv.AppendInt(dst, r.Count, 10)
	dst = append(dst, `,"values":`...)
	dst = append(dst, r.Values...)
	if len(r.Errors) > 0 {
		dst = append(dst, `,"errors":`...)
		dst = append(dst, r.Errors...)
	}
	return append(dst, '}')
}

// AppendJSON appends the change on one line.
func (c *Change) AppendJSON(dst []byte) []byte {
	dst = append(dst, `{"op":"`...)
	dst = append(dst, c.Op()...)
	dst = append(dst, `","before":`...)
	if c.Before.Phase == Absent || c.After.Phase == Absent {
		dst = Row{c.Identity, c.Before}.AppendJSON(dst)
		dst = append(dst, `,"after":`...)
		dst = Row{c.Identity, c.After}.AppendJSON(dst)
	} else {
		// Both rows have the same identity, so its text is rendered once and copied.
		start := len(dst)
		dst = c.appendIdentity(dst)
		identity := dst[start:]
		dst = c.Before.appendImage(dst)
		dst = append(dst, `,"after":`...)
		dst = append(dst, identity...)
		dst = c.After.appendImage(dst)
	}
	dst = append(dst, `,"cause":`...)
	dst = appendTexts(dst, c.CauseIDs())
	return append(dst, '}')
}

func appendTexts(dst []byte, texts []string) []byte {
	dst = append(dst, '[')
	for i, text := range texts {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendText(dst, text)
	}
	return append(dst, ']')
}
