package read

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// Query is any aggregates over the events of a span.
type Query struct {
	Span row.Span
	// Key is a prefix of the job's key.
	Key        row.Key
	GroupBy    []string
	Aggregates []spec.Aggregate
}

// Group is a query's result for one value of the fields that it groups by.
type Group struct {
	Key   row.Key
	Count int64
	row.Result
}

// QueryResult is the answer to a query.
type QueryResult struct {
	Version  uint64
	Groups   []Group
	Warnings []string
}

// Query answers from the events of the latest version, sealed ones too. Writes wait only while
// it notes which events are active.
func (r *Reader) Query(ctx context.Context, q *Query) (QueryResult, error) {
	state, selected, err := r.selectMembers(ctx, q)
	if err != nil {
		return QueryResult{}, err
	}
	t := newTally(r.job, q)
	search := newFieldSearch(r.job, q)
	for members := range journal.InGroups(selected.inJournalOrder()) {
		err := r.job.View(func(j *journal.Reader) error {
			if err := t.read(ctx, j.Store, members); err != nil {
				return err
			}
			return search.read(ctx, j.Store, members)
		})
		if err != nil {
			return QueryResult{}, err
		}
	}
	groups, err := t.finish(ctx)
	return QueryResult{Version: state.Version, Groups: groups, Warnings: search.warnings()}, err
}

// Events returns the latest state, and the lines of events among which are all that it has of a key prefix
// and a span. In a join it leaves out those that are sealed and were in no pair.
func (r *Reader) Events(ctx context.Context, key row.Key, span row.Span) (state engine.State, seqs *seqset.Set, err error) {
	if r.job.Spec().Join == nil {
		state, selected, err := r.selectMembers(ctx, &Query{Key: key, Span: span})
		if err != nil {
			return state, nil, err
		}
		return state, &selected.seqs, nil
	}
	err = r.versions.atSealed(ctx, nil, row.Always, func(e *engine.Engine) error {
		state = e.Status().State
		seqs = e.ActiveSeqs()
		return nil
	})
	add := func(p engine.Pair) {
		for _, m := range [...]engine.Member{p.Left, p.Right} {
			if m != engine.Unmatched && span.Holds(m.Time) {
				seqs.Add(m.Seq)
			}
		}
	}
	for scan := store.NewSealedScan(&state, "", row.Always, false); err == nil && !scan.Done(); {
		err = r.job.View(func(j *journal.Reader) error { return cmp.Or(scan.Step(j.Store, add), ctx.Err()) })
	}
	return state, seqs, err
}

// selectMembers finds the members that a query is over, in the engine and then in the file.
func (r *Reader) selectMembers(ctx context.Context, q *Query) (state engine.State, selected *selection, err error) {
	job := r.job.Spec()
	err = r.versions.atSealed(ctx, nil, q.Span, func(e *engine.Engine) error {
		state = e.Status().State
		selected = &selection{isListed: job.Join != nil || job.HasEach()}
		limit := queryLimitOf(r.job)
		err := e.ActiveIn(q.Key, q.Span, func(p engine.Pair) {
			if limit.check(selected.bytes()) == nil {
				selected.add(p)
			}
		})
		return cmp.Or(err, limit.check(selected.bytes()))
	})
	if err != nil {
		return state, nil, err
	}
	scan := store.NewSealedScan(&state, q.Key, q.Span, job.Window.IsOneGrid())
	for !scan.Done() {
		if err := cmp.Or(ctx.Err(), queryLimitOf(r.job).check(selected.bytes())); err != nil {
			return state, nil, err
		}
		if err := r.job.View(func(j *journal.Reader) error { return scan.Step(j.Store, selected.add) }); err != nil {
			return state, nil, err
		}
	}
	return state, selected, nil
}

// queryLimit is how many bytes a query may hold, by an estimate of the events that wait to be
// sorted and of the values that counted aggregates keep.
type queryLimit int64

// queryLimitOf gives a query a quarter of the memory for active state, within bounds.
func queryLimitOf(job writer.Era) queryLimit {
	const minBytes, maxBytes = 16 << 20, 1 << 30
	if job.MemoryLimit() == 0 {
		return maxBytes
	}
	return queryLimit(min(max(job.MemoryLimit()/4, minBytes), maxBytes))
}

func (limit queryLimit) check(size int) error {
	if queryLimit(size) > limit {
		return fault.New(fault.TooLarge, "the query could hold more than the limit of %d MiB: ask for a shorter range or one key", limit>>20)
	}
	return nil
}

// selection is the members of rows that a query is over. Their events, or left events, take a bit each
// in seqs. If isListed is set they are pairs or items, and are listed in pairs too.
type selection struct {
	isListed bool
	seqs     seqset.Set
	pairs    []engine.Pair
}

func (s *selection) add(p engine.Pair) {
	s.seqs.Add(p.Left.Seq)
	if s.isListed {
		s.pairs = append(s.pairs, p)
	}
}

func (s *selection) bytes() int {
	const pairBytes = 64 // This leaves room for the list to grow.
	return pairBytes * len(s.pairs)
}

func (s *selection) inJournalOrder() iter.Seq[engine.Pair] {
	if s.isListed { // The items of one event that have the same time come once.
		slices.SortFunc(s.pairs, func(a, b engine.Pair) int {
			return cmp.Or(journal.ComparePairs(a, b), cmp.Compare(a.Left.Time, b.Left.Time))
		})
		return slices.Values(slices.Compact(s.pairs))
	}
	return func(yield func(engine.Pair) bool) {
		for seq := range s.seqs.From(0) {
			if !yield(engine.Pair{Left: engine.Member{Seq: seq}, Right: engine.Unmatched}) {
				return
			}
		}
	}
}
