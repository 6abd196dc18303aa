package join

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// sealer takes the events that one commit seals out of the sides. Their pairs stay for as long as
// their rows do.
//
// A left event is sealed with its last window, and a right one with the last left event that it
// could match. An asof join cannot know which that is, so it seals a right event once a sealed
// left one is paired with a later right one.
type sealer struct {
	sides  *sides
	commit *core.Commit
	// keptFrom is the time of the first left event that stays.
	keptFrom int64
	// release frees events in the ledger.
	release func([]timeline.Entry)
}

func (s *sealer) sealDueKeys() {
	var due []*key
	for {
		keys := s.sides.toSeal.PopThrough(s.keptFrom - 1)
		if keys == nil {
			break
		}
		due = append(due, keys...)
	}
	for keys := range slices.Chunk(due, prefetch.Group) {
		prefetchKeys(keys)
		for _, k := range keys {
			s.sealKey(k)
		}
	}
	s.sides.keys.Shrink()
	slices.SortFunc(s.commit.Pairings, func(a, b core.Pairing) int { return cmp.Compare(a.Key, b.Key) })
}

func (s *sealer) sealKey(k *key) {
	source := s.sides.source
	if s.sides.spec.Type == spec.AsOf && k.matchable {
		s.sealAsOf(k)
	} else {
		k.lefts.RemoveBefore(source, s.keptFrom, s.take)
		k.rights.RemoveBefore(source, s.keptFrom-s.sides.spec.Before, s.take)
	}
	_, firstLeft := k.lefts.Around(source, instant.None)
	_, firstRight := k.rights.Around(source, instant.None)
	s.sides.toSeal.ScheduleBy(k, min(firstLeft.Time, s.sides.rightDue(k, firstRight.Time)))
	s.sides.dropIfEmpty(k)
}

// sealAsOf also notes what the left events were paired with, which decides whether a right event
// can later be backdated among them.
func (s *sealer) sealAsOf(k *key) {
	var runs []core.Run
	var lastPartner timeline.Entry
	k.lefts.RemoveBefore(s.sides.source, s.keptFrom, func(lefts []timeline.Entry) {
		for _, left := range lefts {
			partner := s.sides.latestRight(k, left)
			if len(runs) == 0 || partner.Ref != lastPartner.Ref {
				runs = append(runs, core.Run{Right: core.Member{Time: partner.Time, Seq: partner.Seq}})
				lastPartner = partner
			}
			runs[len(runs)-1].LastLeft = left.Time
		}
		s.take(lefts)
	})
	if len(runs) > 0 {
		s.commit.Pairings = append(s.commit.Pairings, core.Pairing{Key: k.Name, Runs: runs})
	}
	if lastPartner.Ref != 0 {
		k.rights.RemoveEarlier(s.sides.source, lastPartner, s.take)
	}
}

// take counts and frees events that have left their timeline.
func (s *sealer) take(entries []timeline.Entry) {
	s.release(entries)
	s.commit.SealedSources += int64(len(entries))
}
