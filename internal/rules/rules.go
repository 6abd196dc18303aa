// Package rules records what a job's rows depend on beside its spec and its events: the
// edition of the server's semantics, and the rules of the job's time zone.
//
// Both change over time, and what a job has stored must stay true. So a job keeps every
// set of rules that it has run under. Each line of its journal is always read under the
// rules that it was committed with, and each commit is replayed under its own.
package rules

import (
	"slices"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/zone"
)

// Edition numbers the server's semantics. The values are stored.
type Edition uint8

// These are the editions.
const (
	// First orders events by millisecond and then by the bytes of their IDs, and
	// limits an expression by its steps alone.
	First Edition = 1
	// Second orders events by nanosecond and then by the length of their IDs, and also
	// limits the work of an expression's steps.
	Second Edition = 2

	// Current is the edition that new jobs get.
	Current = Second
)

// Rules is one set of rules, and the point in a job's life at which it took over.
type Rules struct {
	Edition Edition
	Zone    zone.Zone
	// KeyZones has the rules of all zones if the job's keys name their own, and is nil otherwise.
	KeyZones *zone.Database

	// After is the last version that was committed under earlier rules.
	After uint64
	// FirstSeq is the sequence number of the first line that is read under these rules.
	FirstSeq uint64
	// Corrected is whether the version that follows After is a commit that corrected the
	// rows. Otherwise the rows of version After are the same under both sets of rules.
	Corrected bool
	// CalendarFrom is the time after which a calendar follows these rules, or instant.None. A bound
	// that either these or the earlier rules put no later stays where the earlier rules put it.
	CalendarFrom int64
	// SealedThrough is the end of the last window that was sealed under earlier rules.
	SealedThrough int64
}

// FromStart returns the rules of a job that has had no others.
func FromStart(edition Edition, z zone.Zone) Rules {
	return Rules{Edition: edition, Zone: z, CalendarFrom: instant.None, SealedThrough: instant.None}
}

// SameAs reports whether two sets of rules read all events alike.
func (r Rules) SameAs(other Rules) bool {
	sameKeyZones := r.KeyZones == nil || other.KeyZones == nil || r.KeyZones.Version == other.KeyZones.Version
	return r.Edition == other.Edition && r.Zone.Version == other.Zone.Version && sameKeyZones
}

// History is the rules that a job has run under, oldest first. It is never empty.
type History []Rules

// Latest returns the rules that are in force at the end of the history.
func (h History) Latest() Rules { return h[len(h)-1] }

// With returns the history that goes on with more rules.
func (h History) With(next Rules) History { return append(slices.Clip(h), next) }

// last returns the index of the latest rules for which tookOver is true, or 0 if there are none.
func (h History) last(tookOver func(*Rules) bool) int {
	i := len(h) - 1
	for i > 0 && !tookOver(&h[i]) {
		i--
	}
	return i
}

// OfLine returns the index of the rules that a line of the journal is read under.
func (h History) OfLine(seq uint64) int {
	return h.last(func(r *Rules) bool { return r.FirstSeq <= seq })
}

// OfCommit returns the index of the rules that a version was committed under.
func (h History) OfCommit(version uint64) int {
	return h.last(func(r *Rules) bool { return r.After < version })
}

// OfRows returns the index of the latest rules that give the rows of a version.
func (h History) OfRows(version uint64) int {
	return h.last(func(r *Rules) bool { return r.After < version || r.After == version && !r.Corrected })
}

// OfSealed returns the index of the rules that ordered the events which were sealed with a window.
func (h History) OfSealed(windowEnd int64) int {
	return h.last(func(r *Rules) bool { return r.SealedThrough < windowEnd })
}
