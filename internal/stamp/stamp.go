// Package stamp says when a commit was made, by whom and why.
package stamp

import (
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Stamp is a commit's.
type Stamp struct {
	// At is the server's clock, or instant.None if that is not known.
	At int64
	// By and Reason are empty if the write gave none.
	By, Reason string
}

// None is the stamp of a snapshot, and of a commit that retention has deleted.
var None = Stamp{At: instant.None}

// AppendFields appends the stamp to a JSON object that has a field already.
func (s Stamp) AppendFields(dst []byte) []byte {
	dst = instant.AppendJSON(append(dst, `,"at":`...), s.At)
	dst = appendTextOrNull(append(dst, `,"by":`...), s.By)
	return appendTextOrNull(append(dst, `,"reason":`...), s.Reason)
}

func appendTextOrNull(dst []byte, text string) []byte {
	if text == "" {
		return append(dst, "null"...)
	}
	return row.AppendText(dst, text)
}
