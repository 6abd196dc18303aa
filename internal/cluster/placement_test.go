package cluster

import (
	"fmt"
	"maps"
	"slices"
	"testing"
)

func TestJobsSpreadEvenlyAndANewOneMovesNoOther(t *testing.T) {
	var live []peer
	for nodes := 1; nodes <= 5; nodes++ {
		live = append(live, peer{ID: fmt.Sprint(nodes), URL: fmt.Sprint("http://node", nodes)})
		var jobs []entry
		var before []peer
		for n := range 40 {
			jobs = append(jobs, entry{Name: fmt.Sprint("job", n)})
			now, loads := preferredOwners(jobs, live), map[string]int{}
			for _, m := range now {
				loads[m.ID]++
			}
			if most := slices.Max(slices.Collect(maps.Values(loads))); most > n/nodes+1 {
				t.Fatalf("%d jobs on %d nodes: %v", n+1, nodes, loads)
			} else if !slices.Equal(now[:n], before) {
				t.Fatalf("job %d moved others from %v to %v", n+1, before, now)
			}
			before = now
			if owned := (entry{Name: jobs[n].Name, Owner: now[n].ID}); successor(owned, live).ID == owned.Owner {
				t.Fatalf("the owner of %+v is its successor", owned)
			}
		}
	}
}
