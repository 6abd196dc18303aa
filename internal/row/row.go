// Package row holds a job's output: rows, their order, and changes to them.
package row

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/instant"
)

// Span is the half-open time range [Start, End), in milliseconds.
type Span struct{ Start, End int64 }

// Always is the span that holds every time.
var Always = Span{Start: instant.None, End: instant.Never}

// Overlaps reports whether some time is in both spans.
func (s Span) Overlaps(o Span) bool { return s.Start < o.End && o.Start < s.End }

// Holds reports whether t is in the span.
func (s Span) Holds(t int64) bool { return s.Start <= t && t < s.End }

func (s Span) String() string {
	return "[" + instant.Format(s.Start) + ", " + instant.Format(s.End) + ")"
}

// Identity tells a row from the others.
type Identity struct {
	Span
	Key Key
}

// Compare orders rows by end, start and key.
func (a Identity) Compare(b Identity) int {
	switch {
	case a.End != b.End:
		return cmp.Compare(a.End, b.End)
	case a.Start != b.Start:
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Compare(a.Key, b.Key)
}

// Phase says how settled a row is. The values are stored.
type Phase uint8

// The phases, in the order that a watermark takes a row through them.
const (
	Absent Phase = iota // there is no row
	Open
	Closing
	Final
)

var phaseNames = []string{"absent", "open", "closing", "final"}

func (p Phase) String() string { return phaseNames[p] }

// ParsePhase returns Absent for a name that is no row's phase.
func ParsePhase(name string) Phase { return Phase(max(slices.Index(phaseNames, name), 0)) }

// Image is what a row holds at one version.
type Image struct {
	Phase Phase
	Count int64
	Result
}

// Result is JSON objects by aggregate, each on one line and never modified.
type Result struct {
	Values []byte
	Errors []byte // why values are null; empty if none failed
}

// Row is one key's result in one window.
type Row struct {
	Identity
	Image
}

// Change is the net difference that one commit made to one row.
type Change struct {
	Identity
	Before, After Image
	Cause         []string // event IDs, sorted
}

// Op returns "insert", "update" or "delete".
func (c *Change) Op() string {
	switch {
	case c.Before.Phase == Absent:
		return "insert"
	case c.After.Phase == Absent:
		return "delete"
	}
	return "update"
}

// Filter selects rows.
type Filter struct {
	Key      Key   // the first parts of the key
	Span     Span  // overlaps the row
	MinPhase Phase // with MaxPhase, an inclusive range
	MaxPhase Phase
}

// All selects every row.
var All = Filter{Span: Always, MinPhase: Open, MaxPhase: Final}

// Matches reports whether the filter selects such a row.
func (f Filter) Matches(id Identity, phase Phase) bool {
	return f.MinPhase <= phase && phase <= f.MaxPhase && f.Span.Overlaps(id.Span) && id.Key.HasPrefix(f.Key)
}

// Clone returns a copy that shares no memory.
func (r Result) Clone() Result { return Result{bytes.Clone(r.Values), bytes.Clone(r.Errors)} }
