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
//
// It works within a Read, and thaws cold events only a few at a time, just before it takes them out.
type sealer struct {
	sides  *sides
	cold   *coldSides
	commit *core.Commit
	// keptFrom is the time of the first left event that stays.
	keptFrom int64
	// release frees events in the ledger.
	release func([]timeline.Entry)
}

func (s *sealer) run() {
	for more := true; more; {
		var loaded []*key
		loaded, more = s.cold.loadDue(s.keptFrom)
		s.sealDueKeys()
		for i := 0; i < len(loaded) && !s.cold.access.Failed(); i++ {
			s.cold.putBack(loaded[i])
		}
	}
	s.sides.keys.Shrink()
	slices.SortFunc(s.commit.Pairings, func(a, b core.Pairing) int { return cmp.Compare(a.Key, b.Key) })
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
}

func (s *sealer) sealKey(k *key) {
	if s.sides.spec.Type == spec.AsOf && k.matchable {
		s.sealAsOf(k)
	} else {
		s.sealBefore(k, &k.lefts, s.keptFrom)
		s.sealBefore(k, &k.rights, s.keptFrom-s.sides.spec.Before)
	}
	s.sides.toSeal.ScheduleBy(k, s.sides.dueOf(k))
	s.sides.dropIfEmpty(k)
}

// sealBefore seals a side's events that are before a time.
func (s *sealer) sealBefore(k *key, own *side, time int64) {
	for hotBefore := instant.None; hotBefore < time && !s.cold.access.Failed(); {
		hotBefore = s.cold.thawFirst(k, own, time)
		own.RemoveBefore(s.sides.source, hotBefore, s.take)
	}
}

// sealAsOf also notes what the left events were paired with, which decides whether a right event
// can later be backdated among them.
func (s *sealer) sealAsOf(k *key) {
	source := s.sides.source
	var runs []core.Run
	for more := k.lefts.first(source) < s.keptFrom; more && !s.cold.access.Failed(); {
		hotBefore := min(s.cold.thawFirst(k, &k.lefts, s.keptFrom), s.cold.thawFirst(k, &k.rights, s.keptFrom))
		var partner timeline.Entry
		k.lefts.RemoveBefore(source, hotBefore, func(lefts []timeline.Entry) {
			for _, left := range lefts {
				partner = s.sides.latestRight(k, left)
				right := core.Member{Time: partner.Time, Seq: partner.Seq}
				if len(runs) == 0 || runs[len(runs)-1].Right != right {
					runs = append(runs, core.Run{Right: right})
				}
				runs[len(runs)-1].LastLeft = left.Time
			}
			s.take(lefts)
		})
		more = k.lefts.first(source) < s.keptFrom
		if more { // The next left event is paired with the last hot right one, or with a later one.
			partner, _ = k.rights.Around(source, hotBefore)
		}
		if partner.Ref != 0 {
			k.rights.RemoveEarlier(source, partner, s.take)
		}
	}
	if len(runs) > 0 {
		s.commit.Pairings = append(s.commit.Pairings, core.Pairing{Key: k.Name, Runs: runs})
	}
}

// take counts and frees events that have left their timeline.
func (s *sealer) take(entries []timeline.Entry) {
	s.release(entries)
	s.commit.SealedSources += int64(len(entries))
}
