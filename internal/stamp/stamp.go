// Package stamp says when a commit was made, by whom and why.
package stamp

import (
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Stamp is the audit record of one commit.
type Stamp struct {
	// At is the server's clock, or instant.None if that is not known.
	At int64
	// By and Reason are empty if the write gave none.
	By, Reason string
	// Restated is whether the commit changed a final row.
	Restated bool
}

// None is the stamp of a snapshot, and of a commit that retention has deleted.
var None = Stamp{At: instant.None}

// AppendFields appends the stamp to a JSON object that has a field already.
func (s Stamp) AppendFields(dst []byte) []byte {
	dst = instant.AppendJSON(append(dst, `,"at":`...), s.At)
	dst = appendTextOrNull(append(dst, `,"by":`...), s.By)
	dst = appendTextOrNull(append(dst, `,"reason":`...), s.Reason)
	if s.Restated {
		dst = append(dst, `,"restated":true`...)
	}
	return dst
}

func appendTextOrNull(dst []byte, text string) []byte {
	if text == "" {
		return append(dst, "null"...)
	}
	return row.AppendText(dst, text)
}
