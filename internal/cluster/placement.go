package cluster

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// Every node works out the same places from the same jobs and members, so none has to
// decide for the others.

// best returns the member that ranks highest for a job among those that are eligible.
func best(job string, live []member, eligible func(member) bool) (winner member) {
	var top uint64
	for _, m := range live {
		if rank := xxh3.HashString(job + "\x00" + m.URL); eligible(m) && (winner.ID == "" || rank > top) {
			winner, top = m, rank
		}
	}
	return winner
}

// heir returns the member that keeps a copy of a job, to take it over if its owner goes.
func heir(e entry, live []member) member {
	return best(e.Name, live, func(m member) bool { return m.ID != e.Owner })
}

// homes returns the member that should own each job, given oldest first. Each goes to the
// best of those with the fewest so far, so loads differ by at most one, and a new job moves
// no other.
func homes(jobs []entry, live []member) []member {
	list := make([]member, len(jobs))
	var full []string
	for i, e := range jobs {
		if len(full) == len(live) {
			full = full[:0]
		}
		list[i] = best(e.Name, live, func(m member) bool { return !slices.Contains(full, m.ID) })
		full = append(full, list[i].ID)
	}
	return list
}
