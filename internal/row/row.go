// Package row defines a job's output: rows, their order, and changes to them.
package row

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/instant"
)

// Span is the half-open time range [Start, End), in milliseconds.
type Span struct{ Start, End int64 }

// Always is the span that contains every time.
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

// These are the phases, in the order that a watermark takes a row through them.
const (
	// Absent means that there is no row.
	Absent Phase = iota
	Open
	Closing
	Final
)

var phaseNames = []string{"absent", "open", "closing", "final"}

func (p Phase) String() string { return phaseNames[p] }

// ParsePhase returns the phase that has a name, or Absent if there is none.
func ParsePhase(name string) Phase { return Phase(max(slices.Index(phaseNames, name), 0)) }

// Image is the content of a row at one version.
type Image struct {
	Phase Phase
	Count int64
	Result
}

// Result has a row's values and errors. Each is a JSON object by aggregate, on one line, and is
// never modified.
type Result struct {
	Values []byte
	// Errors says why values are null. It is empty if no aggregate failed.
	Errors []byte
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
	// Cause has the IDs of the events that caused the change, in any order and perhaps with repeats.
	// The changes of overlapping windows share its memory, so it must not be changed.
	Cause []string
	// CauseAt is where Cause starts in the list that an engine made for the whole commit.
	CauseAt int
}

// CauseIDs returns the IDs of Cause, sorted and each once. The result must not be changed either.
func (c *Change) CauseIDs() []string {
	for i := 1; i < len(c.Cause); i++ {
		if c.Cause[i-1] >= c.Cause[i] {
			ids := slices.Clone(c.Cause)
			slices.Sort(ids)
			return slices.Compact(ids)
		}
	}
	return c.Cause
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
	// Key is the first parts of the row's key.
	Key Key
	// Span must overlap the row's window.
	Span Span
	// The row's phase must be from MinPhase to MaxPhase, inclusive.
	MinPhase Phase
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

// EndOf returns an identity that comes after every row which ends by a time, and before all others.
func EndOf(time int64) Identity { return Identity{Span: Span{Start: instant.Never, End: time}} }
