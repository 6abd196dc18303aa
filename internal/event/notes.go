package event

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// notes is what the warnings need to know of all the lines that a reader has read.
type notes struct {
	hasPut, hasItem bool
	// unseen has the watched fields that no put has had yet.
	unseen    []watchedField
	ambiguous ambiguousTimes
}

// put notes that the current event is a put.
func (n *notes) put(current *fieldReader) {
	n.hasPut = true
	n.see(current)
}

// item notes an item of the current event.
func (n *notes) item(current *fieldReader) {
	n.hasItem = true
	n.see(current)
}

// see stops watching the fields that the current event has.
func (n *notes) see(current *fieldReader) {
	if len(n.unseen) > 0 {
		n.unseen = slices.DeleteFunc(n.unseen, func(w watchedField) bool { return current.valueOf(&w.field) != nil })
	}
}

// add takes in the notes of the lines that follow.
func (n *notes) add(later *notes) {
	n.hasPut = n.hasPut || later.hasPut
	n.hasItem = n.hasItem || later.hasItem
	n.unseen = slices.DeleteFunc(n.unseen, func(w watchedField) bool {
		return !slices.ContainsFunc(later.unseen, func(o watchedField) bool { return o.name == w.name })
	})
	n.ambiguous.repeated = cmp.Or(n.ambiguous.repeated, later.ambiguous.repeated)
	n.ambiguous.skipped = cmp.Or(n.ambiguous.skipped, later.ambiguous.skipped)
}

// warnings names the fields that the spec uses and that no put had, which is
// usually a spelling mistake, and the local times that had to be guessed at.
func (n *notes) warnings(s *inputSchema) (list []string) {
	for _, w := range n.unseen {
		couldHaveIt := s.each == nil || n.hasItem || !spec.IsOfItem(w.name)
		if n.hasPut && couldHaveIt {
			list = append(list, fmt.Sprintf("none of the events has the field %s, so %s", fault.Quote(w.name), w.consequence))
		}
	}
	return append(list, n.ambiguous.warnings(s.times.Zone)...)
}
