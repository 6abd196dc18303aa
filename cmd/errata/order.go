package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// inChainOrder returns the names of some jobs, each after those among them that it reads.
func inChainOrder(specs map[string]*spec.Spec) (ordered []string, _ error) {
	left := slices.Sorted(maps.Keys(specs))
	for len(left) > 0 {
		next := slices.IndexFunc(left, func(name string) bool {
			return !slices.ContainsFunc(specs[name].Upstreams(), func(from string) bool { return slices.Contains(left, from) })
		})
		if next < 0 {
			return nil, fault.New(fault.InvalidSpec, "some of these jobs read their own rows, by a cycle: %s", strings.Join(left, ", "))
		}
		ordered = append(ordered, left[next])
		left = slices.Delete(left, next, next+1)
	}
	return ordered, nil
}
