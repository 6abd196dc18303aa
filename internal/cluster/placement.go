package cluster

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// Placement uses rendezvous hashing. Every node computes the same owners from the same jobs and
// peers, so no node has to decide for the others.

// highestRanked returns the eligible peer that ranks highest for a job, or the zero peer if
// none is eligible.
func highestRanked(job string, live []peer, eligible func(peer) bool) peer {
	var winner peer
	var top uint64
	for _, m := range live {
		rank := xxh3.HashString(job + "\x00" + m.URL)
		if eligible(m) && (winner.ID == "" || rank > top) {
			winner = m
			top = rank
		}
	}
	return winner
}

// successor returns the peer that keeps a copy of a job, to take it over if its owner goes.
// It returns the zero peer if the owner is alone.
func successor(e entry, live []peer) peer {
	return highestRanked(e.Name, live, func(m peer) bool { return m.ID != e.Owner })
}

// preferredOwners returns the peer that should own each job. The jobs come oldest first, and
// each goes to the highest ranked of the peers that have the fewest so far. So loads differ by
// at most one, and a new job moves no other.
func preferredOwners(jobs []entry, live []peer) []peer {
	owners := make([]peer, len(jobs))
	var chosen []string // These peers have been given a job in the current round.
	for i, e := range jobs {
		if len(chosen) == len(live) {
			chosen = chosen[:0]
		}
		owners[i] = highestRanked(e.Name, live, func(m peer) bool { return !slices.Contains(chosen, m.ID) })
		chosen = append(chosen, owners[i].ID)
	}
	return owners
}
