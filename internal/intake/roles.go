package intake

import (
	"slices"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/spec"
)

// role says which misspelt values would harm a job in a field. Several can hold at once.
type role uint8

const (
	// A field that identifies is a part of the ID, or the map makes a part of the ID of it.
	identifies role = 1 << iota
	// A field that is matched is compared by its spelling: it is an ID, a key or a counted value.
	matched
	// A field that is summed makes every put invalid in which it is not a number or null.
	summed
)

// rolesOf returns the roles of the fields that one input's events are sent with.
func rolesOf(job *spec.Spec, input int) map[string]role {
	in, roles := &job.Inputs[input], map[string]role{}
	give := func(r role, names ...string) {
		for _, name := range names {
			roles[name] |= r
		}
	}
	var ids []string
	if in.IDMode != spec.IDAssigned {
		ids = in.ID
	}
	give(identifies|matched, ids...)
	give(matched, in.Key...)
	var grouped []string
	for _, a := range job.Aggregates {
		for i, field := range a.Fields {
			alwaysRead := i == 0 && job.Join == nil && in.Where == nil && a.Where == nil
			if field.Kind == aggregate.Text {
				grouped = append(grouped, field.Name)
			} else if field.Kind == aggregate.Number && alwaysRead {
				give(summed, field.Name)
			}
		}
	}
	if job.Join == nil {
		give(matched, grouped...)
	} else {
		for _, name := range slices.Concat(grouped, job.Join.Key) {
			side, field := job.SideOf(name)
			if side == input {
				give(matched, field)
			}
		}
	}
	// What is sent for a field does not reach the job if the map overrides it.
	for _, m := range in.Map {
		delete(roles, m.Name)
	}
	for _, m := range in.Map {
		if slices.Contains(ids, m.Name) {
			give(identifies, m.Value.Fields...)
		}
	}
	return roles
}
