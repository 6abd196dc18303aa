package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// lastPut is the last put of an ID.
type lastPut struct {
	*event
	// version is that of the ID's last change.
	version     uint64
	isRetracted bool
}

// noteLast takes an edit that says what its ID is from now on, to a job without a filter.
func (j *Job) noteLast(d edit) {
	if put := cmp.Or(d.put, d.filtered); put != nil {
		j.lastPuts[d.id] = lastPut{event: put, version: j.version}
	} else if last, exists := j.lastPuts[d.id]; exists {
		j.lastPuts[d.id] = lastPut{event: last.event, version: j.version, isRetracted: true}
	}
}

// reread returns an event as a spec reads a text under its ID.
func (s *spec) reread(e *event, raw string) (_ *event, valid bool) {
	return s.read(e.input, raw, strings.TrimPrefix(e.id, wire.Name(e.input, "")))
}

// Amend carries out an amendment as one transaction, or refuses it and changes nothing.
func (j *Job) Amend(a wire.Amendment) (wire.Receipt, *wire.Problem) {
	var edits []edit
	for _, e := range slices.SortedFunc(maps.Values(j.events), byTimeAndID) {
		isInRange := e.input == a.Input && a.From <= e.time && e.time < a.To && slices.Equal(e.key[:len(a.Key)], a.Key)
		if isInRange && conditions[a.Where].holds(e.fields) {
			edits = append(edits, j.amended(e, a))
		}
	}
	options := wire.Write{DryRun: a.DryRun, Restate: a.Restate}
	return j.write(options, func(next *Job, r *wire.Receipt) *wire.Problem { return next.commit(edits, r) })
}

func (j *Job) amended(e *event, a wire.Amendment) edit {
	d := edit{id: e.id, revision: e.revision, amends: true}
	if a.Field == "" {
		return d
	}
	compute := constant(a.Value)
	if compute == nil {
		compute = mappings[a.Value]
	}
	sent := maps.Clone(e.sent)
	sent[a.Field] = compute(e.fields)
	put, valid := j.spec.reread(e, sent.json())
	d.invalid = !valid
	if put.filtered {
		d.filtered = put
	} else {
		d.put = put
	}
	return d
}

// SetRestate changes whether the job allows restatements, which changes no row.
func (j *Job) SetRestate(allows bool) {
	changed := *j.spec
	changed.Restate = allows
	j.spec = &changed
	j.endRewrite()
}

// Migrate gives the job another spec, and computes its rows from each ID's last put. It leaves out the
// events and pairs that the spec cannot read, and reports whether there are none.
func (j *Job) Migrate(specJSON string) (next *Job, isReadable bool, _ error) {
	fresh, err := New(specJSON)
	if err != nil {
		return nil, false, err
	}
	next = j.clone()
	next.spec, next.events, next.sealed = fresh.spec, fresh.events, fresh.sealed
	next.expired, next.deleted, next.kept, next.held = wire.None, nil, nil, nil
	next.inputs = fresh.inputs
	for name, p := range j.inputs {
		if _, stays := next.inputs[name]; stays {
			next.inputs[name] = p
		} else {
			next.forget(func(id string) bool { return strings.HasPrefix(id, wire.Name(name, "")) })
		}
	}
	isReadable = next.rereadAll()
	next.endRewrite()
	if next.spec.Retention != nil && next.watermark != wire.None {
		next.sealSources(next.rowsExpired() + next.spec.Lateness.ms())
		next.expireThrough(next.rowsExpired())
		next.kept = nil
	}
	return next, isReadable, nil
}

// rereadAll makes events of the last puts, and reports whether they and their pairs can all be read.
func (j *Job) rereadAll() (isReadable bool) {
	isReadable = true
	for id, last := range j.lastPuts {
		e, valid := j.spec.reread(last.event, last.raw)
		switch {
		case last.isRetracted:
		case !valid:
			isReadable = false
		case !e.filtered:
			j.events[id] = e
			delete(j.tombstones, id)
		case last.version > j.floor:
			j.tombstones[id] = tombstone{e.revision, last.version}
		}
	}
	return isReadable && (j.spec.Join == nil || !slices.ContainsFunc(j.pairsAndHeld(j.events), func(p *event) bool { return p.unreadable }))
}

// forget deletes all that the job knows of some IDs.
func (j *Job) forget(matches func(id string) bool) {
	maps.DeleteFunc(j.events, func(id string, _ *event) bool { return matches(id) })
	maps.DeleteFunc(j.tombstones, func(id string, _ tombstone) bool { return matches(id) })
	maps.DeleteFunc(j.lastPuts, func(id string, _ lastPut) bool { return matches(id) })
}

// Erase removes the IDs whose last put matches, and returns how many those are.
func (j *Job) Erase(x wire.Erasure) (events int) {
	erased := map[string]bool{}
	for id, last := range j.lastPuts {
		e, _ := j.spec.reread(last.event, last.raw)
		if (x.IDs == nil || slices.Contains(x.IDs, id)) && slices.Equal(e.key[:len(x.Key)], x.Key) && conditions[x.Where].holds(e.fields) {
			erased[id] = true
		}
	}
	isOnlyByID := x.Key == nil && x.Where == ""
	j.forget(func(id string) bool { return erased[id] || isOnlyByID && slices.Contains(x.IDs, id) })
	j.held = slices.DeleteFunc(slices.Clone(j.held), func(p *event) bool {
		return slices.ContainsFunc(p.ids(), func(id string) bool { return erased[id] })
	})
	if x.IDs == nil && x.Where == "" {
		j.kept = slices.DeleteFunc(j.kept, func(r wire.Row) bool { return slices.Equal(r.Key[:len(x.Key)], x.Key) })
	}
	j.Step()
	return len(erased)
}

// Step makes a commit without lines, in which no watermark moves.
func (j *Job) Step() {
	j.version++
	j.sealings = append(j.sealings, 0)
	j.expire()
}

// endRewrite takes a version, in which nothing expires.
func (j *Job) endRewrite() {
	j.version++
	j.sealings = append(j.sealings, 0)
	j.noteKeepUntil()
}
