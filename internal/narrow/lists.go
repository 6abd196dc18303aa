package narrow

import (
	"context"
	"iter"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

// stepSize is how many items are read at a time, of which some may be dropped.
const stepSize = 1000

// noSuchEvent is the answer for an event of another key, and for one that does not exist.
func noSuchEvent(id string) error {
	return fault.New(fault.NotFound, "the token's key has no event %s", fault.Quote(id))
}

func isNotFound(err error) bool { return err != nil && fault.From(err).Code == fault.NotFound }

// Event is read.Reader.Event for an event that lies wholly within the scope.
func (s Scope) Event(ctx context.Context, r *read.Reader, id string) (read.Event, error) {
	if !s.IsNarrow() {
		return r.Event(ctx, id)
	}
	if err := s.checkEvents(r.Spec()); err != nil {
		return read.Event{}, err
	}
	found, err := r.Event(ctx, id)
	if isNotFound(err) || err == nil && !found.CommonKey.HasPrefix(s.key) {
		return read.Event{}, noSuchEvent(id)
	}
	return found, err
}

// Members is read.Reader.Members for the events that lie wholly within the scope.
func (s Scope) Members(ctx context.Context, r *read.Reader, id row.Identity, version *uint64, after engine.Position, limit int) (read.EventPage, error) {
	if !s.IsNarrow() {
		return r.Members(ctx, id, version, after, limit)
	}
	if err := s.checkEvents(r.Spec()); err != nil {
		return read.EventPage{}, err
	}
	var own read.EventPage
	size := 0
	for {
		page, err := r.Members(ctx, id, version, after, limit+1)
		if err != nil {
			return own, err
		}
		own.Version = page.Version
		for _, e := range page.Events {
			if !e.CommonKey.HasPrefix(s.key) {
				continue
			}
			if len(own.Events) == limit || size >= read.MaxPageBytes {
				own.More = true
				return own, nil
			}
			own.Events = append(own.Events, e)
			size += len(e.Raw)
		}
		if !page.More {
			return own, nil
		}
		version = &page.Version
		after = page.Events[len(page.Events)-1].Position()
	}
}

// Place is where a history goes on. Unlike a place in the journal or the changelog, it counts nothing of other keys.
type Place struct {
	Version uint64
	// Passed counts the items of that version that have been listed.
	Passed int
}

// pageOf returns the first items from a place on, and the place of the next one or nil. measure gives an item's version and size.
func pageOf[T any](items iter.Seq2[T, error], measure func(*T) (uint64, int), from Place, limit int) (page []T, next *Place, _ error) {
	var at Place
	size := 0
	for item, err := range items {
		if err != nil {
			return nil, nil, err
		}
		version, bytes := measure(&item)
		if version != at.Version {
			at = Place{Version: version}
		}
		if at.Version > from.Version || at.Version == from.Version && at.Passed >= from.Passed {
			if len(page) == limit || size >= read.MaxPageBytes {
				return page, &at, nil
			}
			page = append(page, item)
			size += bytes
		}
		at.Passed++
	}
	return page, nil, nil
}

// EventHistory returns a page of the puts of an ID that lie wholly within a narrow scope, and of the retractions of those.
func (s Scope) EventHistory(ctx context.Context, r *read.Reader, id string, from Place, limit int) ([]read.Revision, *Place, error) {
	if err := s.checkEvents(r.Spec()); err != nil {
		return nil, nil, err
	}
	hasAny := false
	own := func(yield func(read.Revision, error) bool) {
		wasWithin := false
		for seq, more := uint64(0), true; more; {
			revisions, hasMore, err := r.EventHistory(ctx, id, seq, stepSize)
			if err != nil {
				yield(read.Revision{}, err)
				return
			}
			for _, revision := range revisions {
				isWithin := revision.CommonKey.HasPrefix(s.key)
				isShown := isWithin || wasWithin && revision.Raw == nil
				hasAny = hasAny || isShown
				revision.Stamp = bare(revision.Stamp)
				if isShown && !yield(revision, nil) {
					return
				}
				wasWithin = isWithin
				seq = revision.Seq + 1
			}
			more = hasMore
		}
	}
	page, next, err := pageOf(own, func(r *read.Revision) (uint64, int) { return r.Version, len(r.Raw) }, from, limit)
	if isNotFound(err) || err == nil && !hasAny {
		return nil, nil, noSuchEvent(id)
	}
	return page, next, err
}

// RowHistory returns a page of the changes to the rows of a key that Key has returned, in a narrow scope.
func (s Scope) RowHistory(r *read.Reader, key row.Key, span row.Span, from Place, limit int) ([]read.VersionedChange, *Place, error) {
	showsCauses := s.showsCauses(r)
	own := func(yield func(read.VersionedChange, error) bool) {
		at := read.Position{Version: max(from.Version, s.firstVersion(r)+1)}
		for more := true; more; {
			changes, hasMore, err := r.RowHistory(key, span, at, limit+1)
			if err != nil {
				yield(read.VersionedChange{}, err)
				return
			}
			for _, c := range changes {
				at = read.Position{Version: c.Version, Index: c.Index + 1}
				c.Stamp = bare(c.Stamp)
				if !showsCauses {
					c.Cause = nil
				}
				if !yield(c, nil) {
					return
				}
			}
			more = hasMore
		}
	}
	return pageOf(own, func(c *read.VersionedChange) (uint64, int) { return c.Version, c.Bytes() }, from, limit)
}
