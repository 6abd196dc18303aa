// Package model is Errata's semantics at their plainest: it keeps every event, and
// works out every row from scratch. It shares no code with the product.
package model

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// Job is one job at one version.
type Job struct {
	spec      *spec
	events    map[string]*event
	version   uint64
	watermark wire.Time
	// sealedAt is the watermark when events were last sealed.
	sealedAt   wire.Time
	inputs     map[string]progress
	refused    []wire.Refusal
	tombstones map[string]tombstone
	journal    []entry
	changelog  []wire.Change
	// lastPuts has each ID's last put, even if that was filtered, or has been retracted or deleted since.
	lastPuts map[string]lastPut

	// restating is whether the write in progress asks to restate.
	restating bool

	// expired is the time by which deleted rows end.
	expired wire.Time
	// deleted is those rows, without their events.
	deleted []group
	// kept is those of them that row_retention still keeps.
	kept []wire.Row
	// gone has the members that retention has deleted, which levels still depend on.
	gone []*event
	// floor is the last version that is deleted.
	floor uint64
	// keepUntil has, for each version, the expiry time that deletes it.
	keepUntil []wire.Time

	// Only in a join.
	sealed map[*event]bool
	// sealings has, for each version, how many more events it left sealed.
	sealings []int
	// held is the pairs, in sessions that are kept, whose left events are deleted.
	held []*event
}

// New returns a job with no commits.
func New(specJSON string) (*Job, error) {
	j := &Job{
		spec: &spec{}, events: map[string]*event{}, tombstones: map[string]tombstone{}, lastPuts: map[string]lastPut{},
		watermark: wire.None, sealedAt: wire.None, expired: wire.None, inputs: map[string]progress{}, sealed: map[*event]bool{},
	}
	if err := strictDecoder([]byte(specJSON)).Decode(j.spec); err != nil {
		return nil, err
	}
	if j.spec.Inputs == nil {
		j.spec.Inputs = map[string]input{"": j.spec.Input}
	}
	if j.spec.Join != nil {
		j.spec.Join.known = map[[2]*event]*event{}
	}
	for name := range j.spec.Inputs {
		j.inputs[name] = progress{wire.None, wire.None, wire.None}
		j.spec.Window.keyFields = j.spec.Inputs[name].Key
	}
	zone, err := time.LoadLocation(j.spec.Timezone)
	j.spec.Window.calendar = &calendar{zone: zone}
	return j, err
}

func (j *Job) clone() *Job {
	c := *j
	c.events = maps.Clone(j.events)
	c.refused = slices.Clone(j.refused)
	c.tombstones = maps.Clone(j.tombstones)
	c.lastPuts = maps.Clone(j.lastPuts)
	c.kept = slices.Clone(j.kept)
	c.journal = slices.Clip(j.journal)
	c.changelog = slices.Clip(j.changelog)
	c.inputs = maps.Clone(j.inputs)
	c.sealed = maps.Clone(j.sealed)
	c.sealings = slices.Clone(j.sealings)
	return &c
}

// KeyLength returns how many parts the keys of rows have.
func (j *Job) KeyLength() (n int) {
	if j.spec.Join != nil && j.spec.Join.Key != nil {
		return len(j.spec.Join.Key)
	}
	for _, in := range j.spec.Inputs {
		n = len(in.Key)
	}
	return n
}

func now() wire.Time { return wire.Time(time.Now().UnixMilli()) }

// members returns what rows are made of: the events, their items, or a join's pairs.
func (j *Job) members(events map[string]*event) (members []*event) {
	if j.spec.Join == nil {
		for _, e := range events {
			members = append(members, e.parts()...)
		}
		return members
	}
	// No write can make a pair that cannot be read, but an erasure can uncover one.
	return slices.DeleteFunc(j.pairsAndHeld(events), func(p *event) bool { return p.unreadable })
}

// pairsAndHeld returns the pairs that pass a join's where, and those that sessions hold.
func (j *Job) pairsAndHeld(events map[string]*event) []*event {
	return append(slices.DeleteFunc(j.spec.pairs(events), func(p *event) bool { return p.filtered }), j.held...)
}

func (j *Job) groups() []group {
	members := j.members(j.events)
	groups := j.spec.Window.groups(members)
	if j.spec.hasLevels() {
		groups = j.withLevels(groups, members)
	}
	return slices.DeleteFunc(groups, func(g group) bool { return g.End <= j.expired })
}

func (j *Job) finalAt(watermark wire.Time, w wire.Window) bool {
	return watermark >= w.End+j.spec.Lateness.ms()
}

// protects reports whether the write in progress may not change a window.
func (j *Job) protects(w wire.Window) bool {
	if j.restating {
		return w.End <= j.expired
	}
	return j.finalAt(j.watermark, w)
}

func (j *Job) phase(g group) string {
	switch n := j.spec.Trigger.Count; {
	case j.finalAt(j.watermark, g.Window):
		return "final"
	case j.watermark >= g.End, n > 0 && len(g.events) >= n:
		return "closing"
	}
	return "open"
}

// Results returns every row, in row order.
func (j *Job) Results() []wire.Row { return slices.Concat(j.kept, j.computedRows()) }

// computedRows returns the rows that have their events.
func (j *Job) computedRows() []wire.Row {
	var rows []wire.Row
	for _, g := range j.groups() {
		r := j.spec.Aggregates.row(g)
		r.Phase = j.phase(g)
		rows = append(rows, r)
	}
	return rows
}

// active returns the events that have a window which was not final at the last sealing.
// A join has rules of its own.
func (j *Job) active() map[*event]bool {
	active := map[*event]bool{}
	if j.spec.Join != nil {
		for _, e := range j.events {
			if !j.sealed[e] {
				active[e] = true
			}
		}
		return active
	}
	for _, g := range j.groups() {
		if !j.finalAt(j.sealedAt, g.Window) {
			for _, e := range g.events {
				active[e.sources()[0]] = true
			}
		}
	}
	return active
}

// sealedMembers counts the members of a job without a join whose rows were all final at the last sealing.
func (j *Job) sealedMembers() (count int) {
	isSealed := map[*event]bool{}
	for _, g := range j.groups() {
		for _, e := range g.events {
			isSealed[e] = j.finalAt(j.sealedAt, g.Window)
		}
	}
	for _, sealed := range isSealed {
		if sealed {
			count++
		}
	}
	return count
}

// Members returns a row's events; with no window, those of all rows with that key and span.
func (j *Job) Members(w wire.Window) ([]wire.Member, *wire.Problem) {
	var events []*event
	exists := false
	for _, g := range j.groups() {
		g.IDs = w.IDs
		if rowOrder(g.Window, w) != 0 {
			continue
		}
		exists = true
		for _, e := range g.events {
			events = append(events, e.sources()...)
		}
	}
	slices.SortFunc(events, byTimeAndID)
	var members []wire.Member
	active := j.active()
	for _, e := range slices.Compact(events) {
		members = append(members, wire.Member{ID: e.id, Time: e.time, Key: e.key, Sealed: !active[e], Event: []byte(e.raw)})
	}
	if !exists {
		return nil, &wire.Problem{Code: "not_found"}
	}
	return members, nil
}

// Refused returns the refused list.
func (j *Job) Refused() []wire.Refusal {
	return slices.DeleteFunc(slices.Clone(j.refused), func(r wire.Refusal) bool { return r.Version <= j.floor })
}

// Status returns the job's counts.
func (j *Job) Status() wire.Status {
	s := wire.Status{Version: j.version, Watermark: j.watermark, Active: len(j.active()), Refused: len(j.refused)}
	s.Sealed = j.sealedMembers()
	if j.spec.Join != nil {
		s.Sealed = j.sealedCount()
	}
	s.Rows.Final = len(j.kept)
	counts := map[string]*int{"open": &s.Rows.Open, "closing": &s.Rows.Closing, "final": &s.Rows.Final}
	for _, g := range j.groups() {
		*counts[j.phase(g)]++
	}
	return s
}

// Probe returns what would become of a new event, whose fields are unknown.
func (j *Job) Probe(input string, key []string, t wire.Time) wire.Probe {
	p := wire.Probe{WithinLateness: t+j.spec.Lateness.ms() >= j.watermark}
	e := &event{id: wire.Name(input, fmt.Sprintf("~%d-0", j.version+1)), input: input, key: key, time: t}
	if problem := j.clone().commit([]edit{{id: e.id, put: e}}, &wire.Receipt{}); problem != nil && problem.Code != "invalid_event" {
		p.Code = problem.Code
	}
	return p
}
