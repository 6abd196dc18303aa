package row

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/instant"
)

// AppendText appends text as a JSON string, with U+FFFD for bytes that are not UTF-8.
func AppendText[T ~string | ~[]byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // the error only reports such bytes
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
	return r.appendEnd(r.appendStart(dst))
}

// appendStart appends the first half of a row.
func (r *Identity) appendStart(dst []byte) []byte {
	key, ids := r.Key.Split()
	dst = key.AppendJSON(append(dst, `{"key":`...))
	dst = instant.AppendJSON(append(dst, `,"start":`...), r.Start)
	dst = instant.AppendJSON(append(dst, `,"end":`...), r.End)
	if ids != "" {
		dst = ids.AppendJSON(append(dst, `,"ids":`...))
	}
	return dst
}

func (r *Image) appendEnd(dst []byte) []byte {
	dst = append(append(dst, `,"phase":"`...), r.Phase.String()...)
	dst = strconv.AppendInt(append(dst, `","count":`...), r.Count, 10)
	dst = append(append(dst, `,"values":`...), r.Values...)
	if len(r.Errors) > 0 {
		dst = append(append(dst, `,"errors":`...), r.Errors...)
	}
	return append(dst, '}')
}

// AppendJSON appends the change on one line.
func (c *Change) AppendJSON(dst []byte) []byte {
	dst = append(append(dst, `{"op":"`...), c.Op()...)
	dst = append(dst, `","before":`...)
	if c.Before.Phase == Absent || c.After.Phase == Absent {
		dst = Row{c.Identity, c.Before}.AppendJSON(dst)
		dst = Row{c.Identity, c.After}.AppendJSON(append(dst, `,"after":`...))
	} else {
		at := len(dst)
		dst = c.appendStart(dst)
		start := dst[at:]
		dst = append(c.Before.appendEnd(dst), `,"after":`...)
		dst = c.After.appendEnd(append(dst, start...))
	}
	dst = appendTexts(append(dst, `,"cause":`...), c.Cause)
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
