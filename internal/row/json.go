package row

import (
	"cmp"
	"strconv"
	"time"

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
func (r Row) AppendJSON(dst []byte) []byte { return r.AppendJSONWith(dst, nil) }

// AppendJSONWith is AppendJSON for one of many rows. windows may be nil.
func (r Row) AppendJSONWith(dst []byte, windows *WindowTexts) []byte {
	if r.Phase == Absent {
		return append(dst, "null"...)
	}
	dst = r.appendIdentity(dst, windows)
	return r.appendImage(dst)
}

// AppendKeyJSON appends the members of a row's JSON that tell it from the others, as an object.
func (r *Identity) AppendKeyJSON(dst []byte) []byte { return append(r.appendIdentity(dst, nil), '}') }

// appendIdentity appends the first half of a row's JSON: the opening brace, the key and the window.
func (r *Identity) appendIdentity(dst []byte, windows *WindowTexts) []byte {
	key, ids := r.Key.Split()
	dst = append(dst, `{"key":`...)
	dst = key.AppendJSON(dst)
	dst = windows.appendText(dst, r.Span)
	if ids != "" {
		dst = append(dst, `,"ids":`...)
		dst = ids.AppendJSON(dst)
	}
	return dst
}

// WindowTexts remembers the JSON of the last window, since a list of changes has many in a row of one.
// The zero value is ready to use.
type WindowTexts struct {
	// Zone is the one that bounds are written in, or nil for UTC.
	Zone *time.Location
	last Span
	text []byte
}

// appendText appends the members of a row's JSON that have its window. The receiver may be nil.
func (t *WindowTexts) appendText(dst []byte, w Span) []byte {
	if t == nil {
		return appendWindow(dst, w, time.UTC)
	}
	if t.text == nil || t.last != w {
		t.text = appendWindow(t.text[:0], w, cmp.Or(t.Zone, time.UTC))
		t.last = w
	}
	return append(dst, t.text...)
}

func appendWindow(dst []byte, w Span, zone *time.Location) []byte {
	dst = append(dst, `,"start":"`...)
	dst = instant.AppendIn(dst, w.Start, zone)
	dst = append(dst, `","end":"`...)
	dst = instant.AppendIn(dst, w.End, zone)
	return append(dst, '"')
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
func (c *Change) AppendJSON(dst []byte) []byte { return c.AppendJSONWith(dst, nil) }

// AppendJSONWith is AppendJSON for one of many changes. windows may be nil.
func (c *Change) AppendJSONWith(dst []byte, windows *WindowTexts) []byte {
	dst = append(dst, `{"op":"`...)
	dst = append(dst, c.Op()...)
	dst = append(dst, `","before":`...)
	var identity []byte // Both rows have the same, so its text is rendered once and copied.
	if c.Before.Phase == Absent {
		dst = append(dst, "null"...)
	} else {
		start := len(dst)
		dst = c.appendIdentity(dst, windows)
		identity = dst[start:]
		dst = c.Before.appendImage(dst)
	}
	dst = append(dst, `,"after":`...)
	switch {
	case c.After.Phase == Absent:
		dst = append(dst, "null"...)
	case identity == nil:
		dst = c.After.appendImage(c.appendIdentity(dst, windows))
	default:
		dst = c.After.appendImage(append(dst, identity...))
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
