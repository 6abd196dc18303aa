package job

import (
	"cmp"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/spec"
)

// surroundings implements task.Surroundings.
type surroundings struct{ jobs *directory }

func (s surroundings) ParseSpec(text []byte) (*spec.Spec, error) {
	return s.jobs.config.ParseSpec(text)
}

func (s surroundings) CheckSpec(next, present *spec.Spec) error {
	return cmp.Or(s.jobs.config.services().CheckSinks(next, present), s.jobs.checkLateness(next), intake.CheckMessageFields(present, next))
}

func (s surroundings) Readers(job string) (readers []upstream.Job, _ error) {
	g, err := s.jobs.graph()
	for _, name := range g.readersOf(job) {
		readers = append(readers, s.jobs.upstream(name))
	}
	return readers, err
}

func (s surroundings) Forks(job string) (forks []string) {
	copies := graph{}
	for fork, origin := range s.jobs.origins() {
		copies[fork] = []string{origin}
	}
	for _, name := range slices.Sorted(maps.Keys(copies)) {
		if name != job && copies.reads(name, job) {
			forks = append(forks, name)
		}
	}
	return forks
}
