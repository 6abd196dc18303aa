package errata

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/errata-stream/errata/internal/stamp"
)

// Stamp says when a commit was made, by whom and why.
type Stamp struct {
	// At is nil in a snapshot and in a dry run, and if the commit has expired or was imported without it.
	At *time.Time `json:"at,omitempty"`
	// By and Reason are those of the write's options.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Restated says that the commit changed a final row.
	Restated bool `json:"restated,omitempty"`
}

func newStamp(s stamp.Stamp) Stamp {
	return Stamp{At: optionalTime(s.At), By: s.By, Reason: s.Reason, Restated: s.Restated}
}

const maxStampTextBytes = 1024

// checkStampText refuses a text that a stamp cannot have.
func checkStampText(name, text string) error {
	if len(text) > maxStampTextBytes {
		return badArgument(name, "has %d bytes, and the limit is %d", len(text), maxStampTextBytes)
	}
	if !utf8.ValidString(text) {
		return badArgument(name, "is not UTF-8")
	}
	return nil
}

// VersionAt returns the last version that was committed at or before a time, for use as an AsOf. It
// is 0 if the first commit came later. If the commits of that time have expired, the error has
// [CodeCursorExpired].
func (j *Job) VersionAt(ctx context.Context, at time.Time) (uint64, error) {
	return call(ctx, j.db, func() (uint64, error) { return j.job.Reader().VersionAt(boundOf(at)) })
}
