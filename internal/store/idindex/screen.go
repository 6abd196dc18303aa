package idindex

import (
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv"
)

// idsPerPass is how many IDs are put to one filter before the next filter is asked.
const idsPerPass = 256

// Screening is what the runs' filters said of some lines' IDs. The zero value has asked none.
type Screening struct {
	index *Index
	// through is the sequence number that the runs which were asked reached up to.
	through uint64
	// known says for each line whether its ID may have entries.
	known []bool
}

// Screen does most of the work of MayKnow ahead, on any goroutine, so that the job's writer need
// not. It asks only the runs, whose filters never change.
func (x *Index) Screen(lines []event.Line) Screening {
	runs := x.Snapshot().generation.runs
	screening := Screening{index: x, through: through(runs), known: make([]bool, len(lines))}
	x.markKnown(appendSummaries(nil, runs, 0), lines, screening.known)
	return screening
}

// HasFewHits reports whether some of the lines may be known, and so few that the filters alone may have
// caused that. Each filter adds false hits, so a large index has some in every large batch.
func (s Screening) HasFewHits() bool {
	const linesPerHit = 16
	hits := 0
	for _, known := range s.known {
		if known {
			hits++
		}
	}
	return hits > 0 && hits <= len(s.known)/linesPerHit
}

// Confirm takes the false hits out of the screening of some lines, by reading the runs. runs is as for Find.
func (s Snapshot) Confirm(runs kv.Bucket, lines []event.Line, screening Screening) error {
	for i, known := range screening.known {
		if !known || lines[i].Op != event.Put {
			continue
		}
		found := false
		err := s.Find(runs, Retained{}, lines[i].ID, func(uint64) (bool, error) {
			found = true
			return false, nil
		})
		if err != nil {
			return err
		}
		screening.known[i] = found
	}
	return nil
}

// MayKnow returns false for each line whose ID surely has no entries. It asks whatever the lines'
// screening has not, and returns that screening's own slice.
func (x *Index) MayKnow(lines []event.Line, screening Screening) []bool {
	if screening.index != x { // It is the zero one, or the job has been loaded again since.
		screening = Screening{known: make([]bool, len(lines))}
	}
	s := x.Snapshot()
	summaries := []summary{s.open.summary}
	for _, frozen := range s.frozen {
		summaries = append(summaries, frozen.summary)
	}
	summaries = appendSummaries(summaries, s.generation.runs, screening.through)
	x.markKnown(summaries, lines, screening.known)
	return screening.known
}

// appendSummaries appends the summaries of the runs that reach beyond a sequence number.
func appendSummaries(summaries []summary, runs []*run, beyond uint64) []summary {
	for _, r := range runs {
		if r.toSeq > beyond {
			summaries = append(summaries, r.summary)
		}
	}
	return summaries
}

// markKnown sets known[i] if any of the summaries may have the ID of lines[i].
func (x *Index) markKnown(summaries []summary, lines []event.Line, known []bool) {
	probes := make([]bloom.Probe, 0, min(idsPerPass, len(lines)))
	for from := 0; from < len(lines); from += idsPerPass {
		to := min(from+idsPerPass, len(lines))
		x.markPass(summaries, lines[from:to], known[from:to], probes)
	}
}

// markPass is markKnown for one pass of lines. probes is empty, with room for them.
func (x *Index) markPass(summaries []summary, lines []event.Line, known []bool, probes []bloom.Probe) {
	var lowest []byte
	for i := range lines {
		l := &lines[i]
		switch {
		case l.Op != event.Put: // Its ID is seldom new, so asking would not save a lookup.
			known[i] = true
		case l.ID != nil && (lowest == nil || compareIDs(l.ID, lowest) < 0):
			lowest = l.ID
		}
	}
	if lowest == nil {
		return
	}
	for _, s := range summaries {
		if s.filter == nil || compareIDs(lowest, s.highest) > 0 {
			continue
		}
		if len(probes) == 0 { // The IDs are hashed only once some filter has to be asked.
			for i := range lines {
				probes = append(probes, bloom.NewProbe(x.seed.Hash(lines[i].ID)))
			}
		}
		s.filter.MarkAll(probes, known)
	}
}
