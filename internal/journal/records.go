package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/store"
)

// Record is a stored commit with its lines as they were sent, and its refusals.
type Record struct {
	// Commit is nil for some of the lines from before the base.
	Commit   *store.Commit
	Lines    []store.Line
	Refusals []store.Refusal
}

// IsIndexed reports whether the ID index has the line at an index.
func (r *Record) IsIndexed(line int) bool {
	return r.Commit == nil || r.Commit.Outcomes[line].Changed() || r.Commit.IsAdopted(line)
}

// Refusal returns the refusal of the line at an index, or nil.
func (r *Record) Refusal(line int) *store.Refusal {
	at, found := slices.BinarySearchFunc(r.Refusals, r.Lines[line].Seq, func(r store.Refusal, seq uint64) int { return cmp.Compare(r.Seq, seq) })
	if !found {
		return nil
	}
	return &r.Refusals[at]
}

// Walk goes through a whole journal in order, which must not be trimmed meanwhile. It can go on later with
// the commits that have come since.
type Walk struct {
	view View
	// base is nil once the lines before it have been returned.
	base *store.Checkpoint
	// nextSeq is where to go on among those.
	nextSeq uint64
	// State is that of the last commit that has been returned, or that of the base.
	State engine.State
}

// NewWalk returns a walk that starts with the lines which a base needs.
func NewWalk(view View, base *store.Checkpoint) *Walk {
	return &Walk{view: view, base: base, State: base.State}
}

// NewWalkAfter returns a walk that starts with the commit after a state.
func NewWalkAfter(view View, state engine.State) *Walk { return &Walk{view: view, State: state} }

// Through visits the records up to a version, as Next gives them. No read transaction is open during a visit.
func (w *Walk) Through(ctx context.Context, version uint64, visit func([]Record) error) error {
	for {
		records, err := w.Next(version)
		if err := cmp.Or(err, ctx.Err()); err != nil || records == nil {
			return err
		}
		if err := visit(records); err != nil {
			return err
		}
	}
}

// Next returns the next records up to a version, with about LinesPerView lines. It returns nil at the end.
func (w *Walk) Next(version uint64) ([]Record, error) {
	if w.base != nil {
		record, err := w.earlierLines()
		if err != nil || record.Lines != nil {
			return []Record{record}, err
		}
		w.base = nil
	}
	if w.State.Version >= version {
		return nil, nil
	}
	records, err := w.commits(version)
	if err != nil {
		return nil, err
	}
	w.State = records[len(records)-1].Commit.State
	return records, nil
}

// maxWalkBytes is the size of text at which a walk takes no more lines at a time.
const maxWalkBytes = 16 << 20

func (w *Walk) earlierLines() (record Record, _ error) {
	size := 0
	err := w.view(func(j *Reader) error {
		for seq := range w.base.EarlierLines(w.nextSeq) {
			line, err := j.Store.SentLine(seq)
			record.Lines = append(record.Lines, line)
			size += len(line.Raw)
			w.nextSeq = seq + 1
			if err != nil || len(record.Lines) == LinesPerView || size >= maxWalkBytes {
				return err
			}
		}
		return nil
	})
	return record, err
}

// commits reads at least one record.
func (w *Walk) commits(through uint64) (records []Record, err error) {
	size := 0
	err = w.view(func(j *Reader) error {
		return j.Store.Commits(w.State.Version+1, func(c *store.Commit) (bool, error) {
			record, err := readRecord(j.Store, c)
			records = append(records, record)
			for _, line := range record.Lines {
				size += len(line.Raw)
			}
			return c.State.Version < through && Distance(&w.State, &c.State) < LinesPerView && size < maxWalkBytes, err
		})
	})
	if err == nil && len(records) == 0 {
		return nil, fmt.Errorf("%w: version %d is missing", store.ErrDamaged, w.State.Version+1)
	}
	return records, err
}

func readRecord(r *store.Reader, c *store.Commit) (record Record, err error) {
	record = Record{Commit: c, Lines: make([]store.Line, len(c.Outcomes))}
	for i := range record.Lines {
		record.Lines[i], err = r.SentLine(c.FirstSeq() + uint64(i))
		if err != nil {
			return record, err
		}
	}
	if slices.Contains(c.Outcomes, engine.Refused) {
		record.Refusals, err = r.Refusals(c.FirstSeq(), c.State.NextSeq, len(c.Outcomes))
	}
	return record, err
}
