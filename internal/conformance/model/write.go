package model

import (
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// edit puts an event under an ID, or retracts the ID if put is nil.
type edit struct {
	id      string
	put     *event
	invalid bool
}

// Write carries out a write, or refuses it and changes nothing.
func (j *Job) Write(w wire.Write) (wire.Receipt, *wire.Problem) {
	next := j.clone()
	next.version++
	r := wire.Receipt{Version: next.version}
	var problem *wire.Problem
	switch w.Kind {
	case wire.Batch:
		problem = next.batch(w, &r)
	case wire.Transaction:
		problem = next.commit(next.edits(w.Lines), &r)
	case wire.Watermark, wire.Forget:
		if next.watermark = w.To; w.To < j.watermark {
			problem = &wire.Problem{Code: "watermark_regression"}
		}
	}
	if problem != nil {
		return wire.Receipt{}, problem
	}
	if auto := j.spec.Input.Watermark; auto != nil && len(w.Lines) > 0 && next.highest != wire.None {
		next.watermark = max(next.watermark, min(next.highest, now())-auto.Delay.ms())
	}
	if w.Kind == wire.Forget || j.spec.Cleanup != "manual" {
		next.sealedAt = next.watermark
	}
	r.Watermark, r.Changes = next.watermark, changes(j, next)
	if !w.DryRun {
		*j = *next
	}
	return r, nil
}

func (j *Job) edits(lines []wire.Line) []edit {
	edits := make([]edit, len(lines))
	for i, l := range lines {
		if edits[i].id = l.Retract; l.Put != "" {
			e, valid := j.spec.read(l.Put, fmt.Sprintf("~%d-%d", j.version, i+1))
			edits[i] = edit{id: e.id, put: e, invalid: !valid}
		}
	}
	return edits
}

// batch treats each line as a transaction of its own.
func (j *Job) batch(w wire.Write, r *wire.Receipt) *wire.Problem {
	for i, d := range j.edits(w.Lines) {
		problem := j.commit([]edit{d}, r)
		if problem == nil {
			continue
		} else if problem.Code == "invalid_event" && !w.SkipInvalid {
			return problem
		}
		refusal := wire.Refusal{Line: i + 1, ID: d.id, Code: problem.Code}
		if r.Refused++; r.Refused <= wire.MaxReceiptRefusals {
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
	net := slices.DeleteFunc(slices.Clone(edits), func(d edit) bool { return d.put != nil && same(j.events[d.id], d.put) })
	if problem := j.judge(net); problem != nil {
		return problem
	}
	r.Unchanged += len(edits) - len(net)
	for _, d := range net {
		switch {
		case d.put == nil:
			r.Retracted++
			delete(j.events, d.id)
			continue
		case j.events[d.id] == nil:
			r.Inserted++
		default:
			r.Replaced++
		}
		j.events[d.id], j.highest = d.put, max(j.highest, d.put.time)
	}
	return nil
}
