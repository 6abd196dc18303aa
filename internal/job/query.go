package job

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// Limits on a query.
const (
	maxQueryGroups = 100_000
	// A queryLimit bounds, by an estimate, the events that are held to be sorted
	// and the values that counted aggregates keep.
	// It is a quarter of the memory for active state, within these.
	minQueryBytes, maxQueryBytes = 16 << 20, 1 << 30
)

// Query is any aggregates over the events of a span.
type Query struct {
	Span       row.Span
	Key        row.Key // a prefix of the job's key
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

// Query answers from the events of the latest version, sealed ones too. Writes wait
// only while it notes which events are active.
func (j *Job) Query(ctx context.Context, q *Query) (QueryResult, error) {
	var state engine.State
	found := selection{joined: j.Spec().Join != nil}
	err := j.locked(func(e *engine.Engine) error {
		state = e.Status().State
		for p := range e.ActiveIn(q.Key, q.Span) {
			found.add(p)
		}
		return nil
	})
	scan := store.NewSealedScan(&state, q.Key, q.Span, j.Spec().Window.Type != spec.Session)
	for err == nil && !scan.Done() {
		if err = cmp.Or(ctx.Err(), j.queryLimit().check(found.bytes())); err == nil {
			err = j.view(func(h *journal) error { return scan.Step(h.store, found.add) })
		}
	}
	if err != nil {
		return QueryResult{}, err
	}
	t, search := j.newTally(q), newFieldSearch(j, q)
	for group := range inGroups(found.inJournalOrder(), linesPerView) {
		err := j.view(func(h *journal) error {
			if err := t.read(ctx, h.store, group); err != nil {
				return err
			}
			return search.read(ctx, h.store, group)
		})
		if err != nil {
			return QueryResult{}, err
		}
	}
	groups, err := t.finish(ctx)
	return QueryResult{Version: state.Version, Groups: groups, Warnings: search.warnings()}, err
}

// queryLimit is how many bytes a query may hold.
type queryLimit int64

func (j *Job) queryLimit() queryLimit {
	if j.config.MaxMemory == 0 {
		return maxQueryBytes
	}
	return queryLimit(min(max(j.config.MaxMemory/4, minQueryBytes), maxQueryBytes))
}

func (limit queryLimit) check(size int) error {
	if queryLimit(size) > limit {
		return fault.New(fault.TooLarge, "the query could hold more than the limit of %d MiB: ask for a shorter range or one key", limit>>20)
	}
	return nil
}

// selection is the members of rows that a query is over.
type selection struct {
	joined bool
	seqs   seqset.Set
	pairs  []engine.Pair // instead, in a join
}

func (s *selection) add(p engine.Pair) {
	if s.joined {
		s.pairs = append(s.pairs, p)
	} else {
		s.seqs.Add(p.Left.Seq)
	}
}

func (s *selection) bytes() int {
	const pairBytes = 64 // with room for the list to grow
	return pairBytes * len(s.pairs)
}

func (s *selection) inJournalOrder() iter.Seq[engine.Pair] {
	if s.joined {
		slices.SortFunc(s.pairs, inJournalOrder)
		return slices.Values(s.pairs)
	}
	return func(yield func(engine.Pair) bool) {
		for seq := range s.seqs.From(0) {
			if !yield(engine.Pair{Left: engine.Member{Seq: seq}, Right: engine.Unmatched}) {
				return
			}
		}
	}
}
