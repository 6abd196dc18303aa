// Package narrow is what a token with a key sees of a job. Two jobs that differ only in other keys' events must look
// the same to it, but for versions, assigned IDs, commit times, the watermark and phases. That goes for errors and
// cursors too. What cannot be made so is refused.
package narrow

import (
	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/stamp"
)

// Scope is the part of one job that a caller sees. The zero value is all of it.
//
// A migration may change the job's key at any time, so each method is given the spec or the reader that its data is from.
type Scope struct {
	key row.Key
	// parts counts those of the key, and binding is that under which it is the caller's.
	parts   int
	binding auth.Binding
}

var (
	errUnbound     = fault.New(fault.Forbidden, "the token's key is of an earlier job of this name, or of other key fields: ask for a new token")
	errWholeEvents = fault.InField(fault.Forbidden, "key", "cannot narrow this job, since it has no window, and its rows show events that count under other keys too")
)

// ScopeOf returns the scope of a caller with a key in a job, which is bound as given.
func ScopeOf(caller *auth.Token, job string, now auth.Binding) (Scope, error) {
	s := Scope{key: row.KeyOf(caller.Key...), parts: len(caller.Key), binding: caller.Bindings[job]}
	return s, s.CheckBinding(now)
}

// CheckBinding refuses a job that is no longer bound as it was for a narrow scope.
func (s Scope) CheckBinding(now auth.Binding) error {
	now.Since = s.binding.Since
	if now != s.binding {
		return errUnbound
	}
	return nil
}

// IsNarrow reports whether the scope is less than the whole job.
func (s Scope) IsNarrow() bool { return s.parts > 0 }

// OfAnyKey returns what the scope has in common with those of other keys, which is enough for Changelog.
func (s Scope) OfAnyKey() Scope { return Scope{parts: s.parts, binding: s.binding} }

// Check refuses a spec under which the key is not the caller's.
func (s Scope) Check(job *spec.Spec) error {
	if !s.IsNarrow() {
		return nil
	}
	if job.KeyMeaning() != s.binding.KeyMeaning {
		return errUnbound
	}
	return s.checkNarrowable(job)
}

// checkNarrowable refuses a job whose rows cannot be narrowed to the parts of the key.
func (s Scope) checkNarrowable(job *spec.Spec) error {
	if fields := job.KeyFields(); s.parts > len(fields) {
		return fault.InField(fault.InvalidRequest, "key", "has %d parts, and the job's has %d, %q", s.parts, len(fields), fields)
	}
	if job.Window.Type == spec.NoWindow && s.belonging(job) != spec.Wholly {
		return errWholeEvents
	}
	return nil
}

// belonging returns how a job's events stand to the key.
func (s Scope) belonging(job *spec.Spec) spec.Belonging {
	if s.binding.HasMixedEvents {
		return spec.Regrouped
	}
	return job.BelongingTo(s.parts)
}

// CheckVersion refuses a version from before the scope's. It takes nil for the latest.
func (s Scope) CheckVersion(version *uint64) error {
	if version != nil && *version < s.binding.Since {
		return errUnbound
	}
	return nil
}

// Key returns the key to read for one that is asked for. That is the caller's own, if the one asked for is wider.
func (s Scope) Key(job *spec.Spec, asked row.Key) (row.Key, error) {
	switch err := s.Check(job); {
	case err != nil:
		return "", err
	case asked.HasPrefix(s.key):
		return asked, nil
	case s.key.HasPrefix(asked):
		return s.key, nil
	}
	return "", fault.InField(fault.Forbidden, "key", "must start with %q, which is the token's", s.key.Parts())
}

// CheckQuery refuses a query where it could reach the fields of other keys' events or items.
func (s Scope) CheckQuery(job *spec.Spec) error {
	if s.IsNarrow() && s.belonging(job) != spec.Wholly {
		return fault.New(fault.Forbidden, "a token with a key cannot query this job, whose events count under other keys too: read its results")
	}
	return nil
}

// checkEvents refuses to show events where none is the caller's alone.
func (s Scope) checkEvents(job *spec.Spec) error {
	if err := s.Check(job); err != nil {
		return err
	}
	if s.belonging(job) == spec.Regrouped {
		return fault.New(fault.Forbidden, "a token with a key cannot read the events of this job, which count under other keys too: read its results")
	}
	return nil
}

// firstVersion returns the version since which the key has been the caller's.
func (s Scope) firstVersion(r *read.Reader) uint64 {
	if !s.IsNarrow() {
		return 0
	}
	specs := r.Specs()
	era := specs.Era
	for era > 0 && s.Check(specs.InEra(era-1).Latest().Spec) == nil {
		era--
	}
	return max(specs.Lineage.FirstVersion(era), s.binding.Since)
}

// CheckUnbroken is read.Reader.CheckUnbroken, and does not say what has broken the changelog.
func (s Scope) CheckUnbroken(r *read.Reader, after uint64) error {
	broken := r.CheckUnbroken(after)
	if !s.IsNarrow() {
		return broken
	}
	if err := s.Check(r.Spec()); err != nil {
		return err
	}
	if broken != nil || after < s.firstVersion(r) {
		return fault.New(fault.CursorExpired, "the changelog cannot go on from version %d: start again from a snapshot", after)
	}
	return nil
}

// Changelog is read.Reader.Changelog. The entries still have the changes of all keys, of which the caller may be sent its own.
func (s Scope) Changelog(r *read.Reader, from read.Position) ([]read.Entry, read.Position, error) {
	if err := s.CheckUnbroken(r, from.Version-1); err != nil {
		return nil, from, err
	}
	entries, next, err := r.Changelog(from)
	if !s.IsNarrow() {
		return entries, next, err
	}
	showsCauses := s.showsCauses(r)
	for i := range entries {
		entries[i].Stamp = bare(entries[i].Stamp)
		for j := 0; j < len(entries[i].Changes) && !showsCauses; j++ {
			entries[i].Changes[j].Cause = nil
		}
	}
	return entries, next, err
}

// showsCauses reports whether each event that changes one of the caller's rows is the caller's alone.
func (s Scope) showsCauses(r *read.Reader) bool {
	return !s.IsNarrow() || s.belonging(r.Spec()) == spec.Wholly
}

// bare returns only the time of a stamp. One commit may change many keys, and the rest may be about any of them.
func bare(made stamp.Stamp) stamp.Stamp { return stamp.Stamp{At: made.At} }
