package model

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// edit puts an event under an ID, or retracts the ID if put is nil.
type edit struct {
	id      string
	put     *event
	invalid bool
	// revision is nil if the line has none.
	revision *big.Rat
	// filtered is the put that this retraction stands for, or nil.
	filtered *event
	// amends is whether the edit skips the test of revisions.
	amends bool
	// isRepeat is whether the edit is a put that the input's on_repeat ignores.
	isRepeat bool
}

func (d edit) applyTo(events map[string]*event) {
	events[d.id] = d.put
	if d.put == nil {
		delete(events, d.id)
	}
}

// tombstone is the revision that a retraction left behind.
type tombstone struct {
	revision *big.Rat
	version  uint64
}

// Write carries out a write, or refuses it and changes nothing.
func (j *Job) Write(w wire.Write) (wire.Receipt, *wire.Problem) {
	return j.write(w, func(next *Job, r *wire.Receipt) *wire.Problem {
		switch w.Kind {
		case wire.Batch:
			return next.batch(w, r)
		case wire.Transaction:
			return next.commit(next.edits(w), r)
		}
		return next.advance(w)
	})
}

// write makes a commit with the options of w. change is given the job at the commit's version.
func (j *Job) write(w wire.Write, change func(next *Job, r *wire.Receipt) *wire.Problem) (wire.Receipt, *wire.Problem) {
	next := j.clone()
	next.version, next.sealings = j.version+1, append(next.sealings, 0)
	r := wire.Receipt{Version: next.version}
	next.restating = w.Restate
	if problem := change(next, &r); problem != nil {
		return wire.Receipt{}, problem
	}
	next.moveWatermarks(w.Kind != wire.Watermark && w.Kind != wire.Forget)
	next.restating = false
	if !j.spec.Restate && (w.Kind == wire.Forget || j.spec.Cleanup != "manual") {
		next.sealedAt = next.watermark
	}
	r.Watermark = next.watermark
	r.Changes = changes(j, next)
	for _, c := range r.Changes {
		r.Restated = r.Restated || j.finalAt(j.watermark, cmp.Or(c.Before, c.After).Window)
		c.Version = next.version
		next.changelog = append(next.changelog, c)
	}
	next.expire()
	if !w.DryRun {
		*j = *next
	}
	return r, nil
}

func (j *Job) edits(w wire.Write) []edit {
	edits := make([]edit, len(w.Lines))
	for i, l := range w.Lines {
		input := cmp.Or(l.Input, w.Input)
		edits[i].revision, _ = new(big.Rat).SetString(l.Revision)
		edits[i].id = wire.Name(input, l.Retract)
		if l.Put != "" {
			e, valid := j.spec.read(input, l.Put, fmt.Sprintf("~%d-%d", j.version, i+1))
			edits[i] = edit{id: e.id, put: e, invalid: !valid, revision: e.revision}
			if e.filtered {
				edits[i].put = nil
				edits[i].filtered = e
			}
		}
	}
	return edits
}

// batch treats each line as a transaction of its own.
func (j *Job) batch(w wire.Write, r *wire.Receipt) *wire.Problem {
	for i, d := range j.edits(w) {
		if j.spec.Inputs[w.Input].OnRepeat == "ignore" && cmp.Or(d.put, d.filtered) != nil && !d.invalid && j.events[d.id] != nil {
			d.isRepeat = true
		}
		problem := j.commit([]edit{d}, r)
		if problem == nil {
			continue
		}
		if problem.Code == "invalid_event" && !w.SkipInvalid {
			return problem
		}
		if problem.Code == "unknown_event" { // The event may be one that is filtered out.
			j.noteLast(d)
		}
		refusal := wire.Refusal{Line: i + 1, ID: d.id, Code: problem.Code}
		r.Refused++
		if r.Refused <= wire.MaxReceiptRefusals {
			r.Refusals = append(r.Refusals, refusal)
		}
		refusal.Version = j.version
		j.refused = append(j.refused, refusal)
	}
	return nil
}

// commit makes all of some edits to different IDs and counts them, or makes none.
func (j *Job) commit(edits []edit, r *wire.Receipt) *wire.Problem {
	if i := slices.IndexFunc(edits, func(d edit) bool { return d.invalid }); i >= 0 {
		return &wire.Problem{Code: "invalid_event", ID: edits[i].id}
	}
	var net, uncounted []edit
	reached := maps.Clone(j.inputs)
	for _, d := range edits {
		if d.filtered != nil && !j.tooFarAhead(d.filtered) {
			reach(reached, d.filtered)
		}
		switch old := j.events[d.id]; {
		case d.filtered != nil && old == nil && (j.stale(d) || d.revision == nil || d.filtered.fields["id"].text == ""):
			r.Filtered++
			if !j.stale(d) {
				uncounted = append(uncounted, d)
			}
		case d.isRepeat, j.stale(d), d.put != nil && same(old, d.put):
			r.Unchanged++
		default:
			net = append(net, d)
		}
	}
	problem := j.judge(net)
	j.inputs = reached
	if problem != nil {
		return problem
	}
	for _, d := range net {
		j.apply(d, r)
	}
	for _, d := range slices.Concat(net, uncounted) {
		j.noteLast(d)
	}
	return nil
}

// stale reports whether an edit's revision loses to the stored one.
func (j *Job) stale(d edit) bool {
	stored, winsTie := j.tombstones[d.id].revision, false
	if old := j.events[d.id]; old != nil {
		stored = old.revision
		winsTie = d.put == nil && d.filtered == nil
	}
	if stored == nil || d.revision == nil || d.amends {
		return false
	}
	order := d.revision.Cmp(stored)
	return order < 0 || order == 0 && !winsTie
}

func (j *Job) apply(d edit, r *wire.Receipt) {
	old := j.events[d.id]
	switch {
	case d.filtered != nil && old == nil:
		r.Filtered++
	case d.put == nil:
		r.Retracted++
	case old == nil:
		r.Inserted++
	default:
		r.Replaced++
	}
	change := wire.EventChange{Version: j.version, Op: "retract", Event: []byte("null")}
	switch {
	case d.put != nil:
		change.Op = "put"
		change.Event = []byte(d.put.raw)
		reach(j.inputs, d.put)
		delete(j.tombstones, d.id)
	case d.revision != nil:
		j.tombstones[d.id] = tombstone{d.revision, j.version}
	default:
		j.tombstones[d.id] = tombstone{old.revision, j.version}
	}
	if j.sealed[old] {
		j.sealings[len(j.sealings)-1]--
	}
	j.journal = append(j.journal, entry{d.id, change})
	d.applyTo(j.events)
}
