// Package model is Errata's semantics at their plainest: it keeps every event, and
// works out every row from scratch. It shares no code with the product.
package model

import (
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
	sealedAt  wire.Time // the watermark when events were last sealed
	highest   wire.Time
	refused   []wire.Refusal
}

// New returns a job with no commits.
func New(specJSON string) (*Job, error) {
	j := &Job{spec: &spec{}, events: map[string]*event{}, watermark: wire.None, sealedAt: wire.None, highest: wire.None}
	return j, strictDecoder([]byte(specJSON)).Decode(j.spec)
}

func (j *Job) clone() *Job {
	c := *j
	c.events, c.refused = maps.Clone(j.events), slices.Clone(j.refused)
	return &c
}

func now() wire.Time { return wire.Time(time.Now().UnixMilli()) }

func (j *Job) groups() []group { return j.spec.Window.groups(slices.Collect(maps.Values(j.events))) }

func (j *Job) finalAt(watermark wire.Time, w wire.Window) bool {
	return watermark >= w.End+j.spec.Lateness.ms()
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
func (j *Job) Results() []wire.Row {
	var rows []wire.Row
	for _, g := range j.groups() {
		rows = append(rows, wire.Row{Window: g.Window, Phase: j.phase(g), Count: len(g.events), Values: j.spec.Aggregates.over(g.events)})
	}
	return rows
}

// active returns the events that have a window which was not final at the last sealing.
func (j *Job) active() map[*event]bool {
	active := map[*event]bool{}
	for _, g := range j.groups() {
		if !j.finalAt(j.sealedAt, g.Window) {
			for _, e := range g.events {
				active[e] = true
			}
		}
	}
	return active
}

// Members returns a row's events.
func (j *Job) Members(w wire.Window) ([]wire.Member, *wire.Problem) {
	groups, active := j.groups(), j.active()
	i := slices.IndexFunc(groups, func(g group) bool { return rowOrder(g.Window, w) == 0 })
	if i < 0 {
		return nil, &wire.Problem{Code: "not_found"}
	}
	var members []wire.Member
	for _, e := range groups[i].events {
		members = append(members, wire.Member{ID: e.id, Time: e.time, Key: e.key, Sealed: !active[e], Event: []byte(e.raw)})
	}
	return members, nil
}

// Refused returns the refused list.
func (j *Job) Refused() []wire.Refusal { return j.refused }

// Status returns the job's counts.
func (j *Job) Status() wire.Status {
	s := wire.Status{Version: j.version, Watermark: j.watermark, Active: len(j.active()), Refused: len(j.refused)}
	s.Sealed = len(j.events) - s.Active
	counts := map[string]*int{"open": &s.Rows.Open, "closing": &s.Rows.Closing, "final": &s.Rows.Final}
	for _, g := range j.groups() {
		*counts[j.phase(g)]++
	}
	return s
}

// Probe returns what would become of a new event.
func (j *Job) Probe(key []string, t wire.Time) wire.Probe {
	p := wire.Probe{WithinLateness: t+j.spec.Lateness.ms() >= j.watermark}
	if problem := j.clone().commit([]edit{{put: &event{key: key, time: t}}}, &wire.Receipt{}); problem != nil {
		p.Code = problem.Code
	}
	return p
}
