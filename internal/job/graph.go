package job

import (
	"maps"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// graph has every job, with the jobs that it has an input from.
type graph map[string][]string

// upstreamsOf returns the jobs that a spec has an input from. The spec is nil if its file never opened.
func upstreamsOf(s *spec.Spec) []string {
	if s == nil {
		return nil
	}
	return s.Upstreams()
}

// checkInputs refuses a new job's input from a job that is missing, or that reads the new one.
func (g graph) checkInputs(name string, s *spec.Spec) error {
	for i := range s.Inputs {
		in := &s.Inputs[i]
		_, exists := g[in.From]
		switch {
		case in.From == "":
		case g.reads(in.From, name):
			return fault.InField(fault.InvalidSpec, in.Path("from"), "makes a cycle: job %s would read its own rows", name)
		case !exists:
			return fault.InField(fault.InvalidSpec, in.Path("from"), "there is no job %s: create it first", fault.Quote(in.From))
		}
	}
	return nil
}

// reads reports whether a job is another, or gets its events from it by any chain.
func (g graph) reads(reader, source string) bool {
	seen := map[string]bool{}
	for queue := []string{reader}; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if name == source {
			return true
		}
		if !seen[name] {
			seen[name] = true
			queue = append(queue, g[name]...)
		}
	}
	return false
}

// readersOf returns the jobs that have an input from one, by name.
func (g graph) readersOf(name string) (readers []string) {
	for _, reader := range slices.Sorted(maps.Keys(g)) {
		if slices.Contains(g[reader], name) {
			readers = append(readers, reader)
		}
	}
	return readers
}

// checkUnread refuses to delete a job that another has an input from.
func (g graph) checkUnread(name string) error {
	readers := g.readersOf(name)
	if len(readers) == 0 {
		return nil
	}
	return fault.New(fault.JobInUse, "job %s is an input of %s: delete the jobs that read it first", name, strings.Join(readers, ", "))
}
