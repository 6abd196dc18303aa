package facts

import (
	"slices"

	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
)

// Lookup reads a Set during one call of the engine, and notes the questions that it does not
// answer. For those it returns a stand-in, so that the engine can go on and find all its
// questions in one run. A caller that must know compares Misses before and after.
type Lookup struct {
	// Exhaustive asks the engine's checks to look up even what the state in memory settles,
	// since earlier lines of the command could change that state. Only Foresee sets it.
	Exhaustive bool

	set     *Set
	access  *cold.Access
	missing Questions
	misses  int
}

// NewLookup returns a lookup that has missed nothing yet.
func NewLookup(set *Set, access *cold.Access) *Lookup { return &Lookup{set: set, access: access} }

// Misses returns how many times a question had no answer, or a thaw was postponed.
func (l *Lookup) Misses() int { return l.misses + l.access.Postponed() }

// Err returns the unanswered questions about a job and a command's lines as a *Missing,
// or nil if there were none.
func (l *Lookup) Err(job *core.Job, lines []event.Line) error {
	if l.Misses() == 0 {
		return nil
	}
	return &Missing{Questions: l.missing, Lines: lines, Job: *job}
}

// find returns the answer to a question, or adds the question to a list of missing ones.
func find[Q comparable, A any](l *Lookup, answers map[Q]A, missing *[]Q, question Q) (answer A, answered bool) {
	answer, answered = answers[question]
	if !answered {
		*missing = append(*missing, question)
		l.misses++
	}
	return answer, answered
}

// MayBeKnown reports whether the journal may have a change to the ID of a line.
func (l *Lookup) MayBeKnown(line int) bool { return l.set.MayBeKnown == nil || l.set.MayBeKnown[line] }

// IsNew reports whether the ID of a line is surely new to the journal, and is in no other line.
func (l *Lookup) IsNew(line int) bool { return l.set.IsNew != nil && l.set.IsNew[line] }

// AllNew reports whether IsNew is true of every line.
func (l *Lookup) AllNew() bool { return l.set.IsNew != nil && !slices.Contains(l.set.IsNew, false) }

// Latest returns the journal's last change to the ID of a line, or nil. The stand-in is nil.
func (l *Lookup) Latest(line int) *Record {
	if !l.MayBeKnown(line) {
		return nil
	}
	record, _ := find(l, l.set.Latest, &l.missing.Latest, Latest{line})
	return record
}

// SameText reports whether a line puts an event equal to the journal's at seq. The stand-in is true.
func (l *Lookup) SameText(seq uint64, line int) bool {
	same, answered := find(l, l.set.SameText, &l.missing.SameText, SameText{seq, line})
	return same || !answered
}

// LastPlace returns the place of the journal's last change of a kind to an ID, or the zero
// place, which is also the stand-in.
func (l *Lookup) LastPlace(question LastPlace) event.Place {
	place, _ := find(l, l.set.LastPlace, &l.missing.LastPlace, question)
	return place
}

// FinalAfter returns the first final row of a key that ends after t. The stand-in is that
// there is one, with an empty span: the engine must never stage a change to a final row.
func (l *Lookup) FinalAfter(key row.Key, t int64) (span row.Span, found bool) {
	final, answered := find(l, l.set.FinalAfter, &l.missing.FinalAfter, FinalAfter{key, t})
	return final.Span, final.Found || !answered
}

// RunFrom returns the first run of a key that has a sealed left event at or after t.
// The stand-in is that there is none.
func (l *Lookup) RunFrom(key row.Key, t int64) SealedRun {
	run, _ := find(l, l.set.RunFrom, &l.missing.RunFrom, RunFrom{key, t})
	return run
}

// Expiry returns what retention deletes. It has no stand-in.
func (l *Lookup) Expiry(question Expiry) (expired core.Expiry, answered bool) {
	return find(l, l.set.Expiry, &l.missing.Expiry, question)
}

// LastBefore returns the last version whose watermark is before a time. It has no stand-in.
func (l *Lookup) LastBefore(question LastBefore) (last Version, answered bool) {
	return find(l, l.set.LastBefore, &l.missing.LastBefore, question)
}

// VersionOf returns the version that has a line. It has no stand-in.
func (l *Lookup) VersionOf(question VersionOf) (version Version, answered bool) {
	return find(l, l.set.VersionOf, &l.missing.VersionOf, question)
}
