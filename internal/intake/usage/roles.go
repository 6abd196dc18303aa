package usage

import (
	"slices"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/spec"
)

// Role says how a misspelt value in a field would harm a job. It is a set of bits.
type Role uint8

// These are the roles.
const (
	// Identifies marks a field that is a part of the ID, or from which the map makes a part of the
	// ID.
	Identifies Role = 1 << iota
	// Matched marks a field that is compared by its spelling: an ID, a key or a counted value.
	Matched
	// Summed marks a field that makes a put invalid unless it is a number or null.
	Summed
)

// rolesOf returns the roles of the fields that one input's events are sent with.
func rolesOf(job *spec.Spec, input int) map[string]Role {
	in := &job.Inputs[input]
	roles := map[string]Role{}
	give := func(r Role, names ...string) {
		for _, name := range names {
			roles[name] |= r
		}
	}
	var ids []string
	if in.IDMode != spec.IDAssigned {
		ids = in.ID
	}
	give(Identifies|Matched, ids...)
	give(Matched, in.Key...)
	var grouped []string
	for _, a := range job.Aggregates {
		for i, field := range a.Fields {
			alwaysRead := i == 0 && job.Join == nil && in.Where == nil && in.Each == nil && a.Where == nil
			if field.Kind == aggregate.Text {
				grouped = append(grouped, field.Name)
			} else if field.Kind == aggregate.Number && alwaysRead {
				give(Summed, field.Name)
			}
		}
	}
	if job.Join == nil {
		give(Matched, grouped...)
	} else {
		for _, name := range slices.Concat(grouped, job.Join.Key) {
			side, field := job.SideOf(name)
			if side == input {
				give(Matched, field)
			}
		}
	}
	// What is sent for a field does not reach the job if the map overrides it.
	for _, m := range in.Map {
		delete(roles, m.Name)
	}
	for _, m := range in.Map {
		if slices.Contains(ids, m.Name) {
			give(Identifies, m.Value.Fields...)
		}
	}
	return roles
}
