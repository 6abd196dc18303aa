package store

import "github.com/errata-stream/errata/internal/event"

// Screening is what the stored part of the index says of some lines' IDs.
type Screening struct {
	store   *Store
	through uint64 // in the journal
	known   []bool
}

// Screen does the most of MayKnow ahead. It may be called at any time.
func (s *Store) Screen(lines []event.Line) Screening {
	runs, _ := s.parts()
	sc := Screening{store: s, known: make([]bool, len(lines))}
	var filters []boundedFilter
	for _, run := range runs {
		filters, sc.through = append(filters, run.boundedFilter), run.toSeq
	}
	s.markKnown(filters, lines, sc.known)
	return sc
}

// MayKnow gives false for the lines whose IDs surely have no entries. It takes the
// lines' Screening, or the zero one.
func (r *Reader) MayKnow(lines []event.Line, sc Screening) []bool {
	if sc.store != r.store {
		sc = Screening{known: make([]bool, len(lines))}
	}
	runs, frozen := r.store.parts()
	filters := []boundedFilter{r.store.ids.recent.boundedFilter}
	for _, part := range frozen {
		filters = append(filters, part.boundedFilter)
	}
	for _, run := range runs {
		if run.toSeq > sc.through {
			filters = append(filters, run.boundedFilter)
		}
	}
	r.store.markKnown(filters, lines, sc.known)
	return sc.known
}

// boundedFilter is a filter of IDs, and the highest of them by compareIDs.
type boundedFilter struct {
	filter  filter
	highest []byte
}

// markKnown asks one filter about many IDs at a time, so that the waits for memory overlap.
func (s *Store) markKnown(filters []boundedFilter, lines []event.Line, known []bool) {
	space := make([]probe, 0, min(probesPerPass, len(lines)))
	for from := 0; from < len(lines); from += probesPerPass {
		pass, probes := lines[from:min(from+probesPerPass, len(lines))], space
		var lowest []byte
		for i := range pass {
			if l := &pass[i]; l.Op != event.Put { // seldom of a new ID, so asking would not help
				known[from+i] = true
			} else if l.ID != nil && (lowest == nil || compareIDs(l.ID, lowest) < 0) {
				lowest = l.ID
			}
		}
		for _, f := range filters {
			if lowest == nil || compareIDs(lowest, f.highest) > 0 {
				continue
			}
			for i := len(probes); i < len(pass); i++ {
				probes = append(probes, newProbe(s.hash(pass[i].ID)))
			}
			f.filter.markAll(probes, known[from:])
		}
	}
}
