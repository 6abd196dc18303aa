package errata

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/errata-stream/errata/internal/narrow"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// Phase says whether a row can still change.
type Phase string

// The phases, in the order that a watermark takes a row through them.
const (
	PhaseOpen    Phase = "open"
	PhaseClosing Phase = "closing"
	PhaseFinal   Phase = "final"
)

// Window is a key and a span of time, which includes Start and not End.
type Window struct {
	Key   []string  `json:"key"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// Row is one window of one key. Its Window and IDs are its identity.
type Row struct {
	Window
	// IDs names the row's event or pair, in a job with no window.
	IDs   []string `json:"ids,omitempty"`
	Phase Phase    `json:"phase"`
	// Count is the number of the row's members.
	Count int64 `json:"count"`
	// Values is an object of the aggregates by name, or with no window of the event's fields.
	// Decode its numbers into [json.Number] or a decimal type to keep them exact.
	Values json.RawMessage `json:"values"`
	// Errors says why aggregates failed, by name. Their values are null.
	Errors map[string]string `json:"errors,omitempty"`
}

// Op is what a change does.
type Op string

// Rows are inserted, updated and deleted. Events are put and retracted.
const (
	OpInsert  Op = "insert"
	OpUpdate  Op = "update"
	OpDelete  Op = "delete"
	OpPut     Op = "put"
	OpRetract Op = "retract"
)

// Change is what one commit did to one row.
type Change struct {
	// Version is that of the commit, or 0 in a dry run.
	Version uint64 `json:"version,omitempty"`
	Op      Op     `json:"op"`
	// Before is nil in an insert, and After is nil in a delete.
	Before *Row `json:"before"`
	After  *Row `json:"after"`
	// Cause is the sorted IDs of the changed events. It is empty if only the phase moved.
	Cause []string `json:"cause"`
	// Stamp is that of the commit. Only [Job.RowHistory] sets it.
	Stamp
}

// newRow returns a copy of a row that shares no memory which can be changed.
func newRow(id row.Identity, image row.Image) Row {
	r := Row{
		Window: Window{Key: id.Key.Parts(), Start: timeOf(id.Start), End: timeOf(id.End)},
		Phase:  Phase(image.Phase.String()),
		Count:  image.Count,
		Values: bytes.Clone(image.Values),
		Errors: decodeErrors(image.Errors),
	}
	_, ids := id.Key.Split()
	if ids != "" {
		r.IDs = ids.Parts()
	}
	return r
}

// decodeErrors decodes the errors of a row, which are empty or a JSON object of texts.
func decodeErrors(object []byte) (byName map[string]string) {
	if len(object) > 0 {
		_ = json.Unmarshal(object, &byName) // The engine wrote it, so it is valid.
	}
	return byName
}

func newChange(version uint64, c *row.Change) Change {
	change := Change{Version: version, Op: Op(c.Op()), Cause: append([]string{}, c.CauseIDs()...)}
	if c.Before.Phase != row.Absent {
		change.Before = new(newRow(c.Identity, c.Before))
	}
	if c.After.Phase != row.Absent {
		change.After = new(newRow(c.Identity, c.After))
	}
	return change
}

// keyPrefix encodes the first parts of the key of a job's rows.
func keyPrefix(s *spec.Spec, scope narrow.Scope, parts []string) (row.Key, error) {
	key, err := scope.Key(s, row.KeyOf(parts...))
	if err == nil && len(parts) > len(s.KeyFields()) {
		return "", wrongKeyLength(s, parts)
	}
	return key, err
}

// wholeKey encodes all the parts of the key of a job's rows.
func wholeKey(s *spec.Spec, scope narrow.Scope, parts []string) (row.Key, error) {
	key, err := keyPrefix(s, scope, parts)
	if err == nil && len(key.Parts()) < len(s.KeyFields()) {
		return "", wrongKeyLength(s, parts)
	}
	return key, err
}

func wrongKeyLength(s *spec.Spec, parts []string) error {
	return badArgument("key", "was given %d times, and the job's key has %d parts, %q: give key once for each",
		len(parts), len(s.KeyFields()), s.KeyFields())
}
