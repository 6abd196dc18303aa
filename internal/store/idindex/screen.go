package idindex

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/store/bloom"
	"github.com/errata-stream/errata/internal/store/kv"
)

// idsPerPass is how many IDs are put to one filter before the next filter is asked.
const idsPerPass = 256

// Screening is what the filters said of some lines' IDs. The zero value has asked none.
type Screening struct {
	// Known says for each line whether its ID may have entries.
	Known []bool

	index *Index
	// through is the sequence number that the runs which were asked reached up to.
	through uint64
	// mayRepeat says for each line whether another may name the same event.
	mayRepeat []bool
	// hashes has the hash of each line's ID.
	hashes []uint64
	// lowest has the lowest ID of each pass, or nil if the pass has nothing to ask.
	lowest [][]byte
	// unconfirmed lists the lines that are Known only by a filter's word.
	unconfirmed []int
}

// Screen does most of the work of Complete ahead, on any goroutine, so that the job's writer need
// not. It asks only the runs, whose filters never change.
func (x *Index) Screen(lines []event.Line) Screening {
	runs := x.Snapshot().generation.runs
	s := Screening{
		Known: make([]bool, len(lines)), index: x, through: through(runs),
		hashes: make([]uint64, len(lines)), lowest: make([][]byte, (len(lines)+idsPerPass-1)/idsPerPass),
	}
	anyLooksAssigned := false
	for i := range lines {
		l := &lines[i]
		// The ID of such a line is seldom new, so asking would not save a lookup.
		s.Known[i] = l.Op == event.Retract || l.Op == event.Invalid
		if l.ID == nil || l.Op == event.Invalid {
			continue
		}
		s.hashes[i] = x.seed.Hash(l.ID)
		anyLooksAssigned = anyLooksAssigned || l.LooksAssigned()
		if lowest := &s.lowest[i/idsPerPass]; !s.Known[i] && (*lowest == nil || compareIDs(l.ID, *lowest) < 0) {
			*lowest = l.ID
		}
	}
	if anyLooksAssigned { // Such an ID may be the one that another of the lines is about to be assigned.
		s.mayRepeat = slices.Repeat([]bool{true}, len(lines))
	} else {
		s.mayRepeat = findRepeats(lines, s.hashes)
	}
	s.ask(appendSummaries(nil, runs, 0), lines)
	return s
}

// IsNew says for each line whether its ID surely has no entries, and is that of no other line. None is
// new if any has the form of an assigned ID.
func (s *Screening) IsNew() []bool {
	isNew := make([]bool, len(s.Known))
	for i := range isNew {
		isNew[i] = !s.Known[i] && !s.mayRepeat[i]
	}
	return isNew
}

var spareTables = sync.Pool{New: func() any { return new([]uint32) }}

// findRepeats says for each line whether it has an ID whose hash is also that of another's.
func findRepeats(lines []event.Line, hashes []uint64) []bool {
	// The table uses linear probing. A slot has a line's index plus one, or 0.
	spare := spareTables.Get().(*[]uint32)
	defer spareTables.Put(spare)
	*spare = append((*spare)[:0], make([]uint32, 2<<bits.Len(uint(len(lines))))...)
	table := *spare
	mask := uint64(len(table) - 1)
	repeats := make([]bool, len(lines))
	for i, hash := range hashes {
		if hash == 0 && (lines[i].ID == nil || lines[i].Op == event.Invalid) {
			continue
		}
		at := hash & mask
		for table[at] != 0 && hashes[table[at]-1] != hash {
			at = (at + 1) & mask
		}
		if table[at] != 0 {
			repeats[table[at]-1] = true
			repeats[i] = true
		}
		table[at] = uint32(i + 1)
	}
	return repeats
}

// Complete asks whatever the screening of some lines has not. The result shares that screening's memory.
func (x *Index) Complete(lines []event.Line, screening Screening) Screening {
	if screening.index != x { // It is the zero one, or the job has been loaded again since.
		screening = x.Screen(lines)
	}
	s := x.Snapshot()
	summaries := []summary{s.open.summary}
	for _, frozen := range s.frozen {
		summaries = append(summaries, frozen.summary)
	}
	screening.ask(appendSummaries(summaries, s.generation.runs, screening.through), lines)
	return screening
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

// ask marks the lines whose IDs any of the summaries may have.
func (s *Screening) ask(summaries []summary, lines []event.Line) {
	var highest []byte
	for _, summary := range summaries {
		if compareIDs(summary.highest, highest) > 0 {
			highest = summary.highest
		}
	}
	asked := make([]int, 0, min(idsPerPass, len(lines)))
	probes := make([]bloom.Probe, 0, cap(asked))
	for pass, lowest := range s.lowest {
		if lowest == nil || compareIDs(lowest, highest) > 0 {
			continue
		}
		asked = asked[:0]
		probes = probes[:0]
		for i := pass * idsPerPass; i < min((pass+1)*idsPerPass, len(lines)); i++ {
			if id := lines[i].ID; id != nil && !s.Known[i] && compareIDs(id, highest) <= 0 {
				asked = append(asked, i)
				probes = append(probes, bloom.NewProbe(s.hashes[i]))
			}
		}
		var hits [idsPerPass]bool
		for _, summary := range summaries {
			if summary.filter != nil && compareIDs(lowest, summary.highest) <= 0 {
				summary.filter.MarkAll(probes, hits[:])
			}
		}
		for at, i := range asked {
			if hits[at] {
				s.Known[i] = true
				s.unconfirmed = append(s.unconfirmed, i)
			}
		}
	}
}

// HasFewHits reports whether the filters have had some hits, and so few that all may be false. Each
// filter adds false hits, so a large index has some in every large batch.
func (s *Screening) HasFewHits() bool {
	const linesPerHit = 32
	return len(s.unconfirmed) > 0 && len(s.unconfirmed) <= len(s.Known)/linesPerHit+1
}

// Confirm takes the false hits out of a screening, by reading the entries. runs is as for Find.
func (s Snapshot) Confirm(runs kv.Bucket, screening *Screening) error {
	for _, line := range screening.unconfirmed {
		found := false
		err := s.findHash(runs, Retained{}, screening.hashes[line], func(uint64) (bool, error) {
			found = true
			return false, nil
		})
		if err != nil {
			return err
		}
		screening.Known[line] = found
	}
	screening.unconfirmed = nil
	return nil
}
