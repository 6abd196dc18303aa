package narrow

import (
	"cmp"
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
	if err := cmp.Or(s.checkEvents(r.Spec()), s.CheckVersion(version)); err != nil {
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
// Cursors have its JSON.
type Place struct {
	Version uint64
	// Passed counts the items of that version that have been listed.
	Passed int
	// Index is used instead of Passed when a caller without a key lists the history of rows oldest first. It is the
	// position of the next change among all the changes of the version.
	Index int `json:",omitempty"`
}

// pageOf returns the first of some items, and the place of the next one or nil. The items start with the version of
// a place, or after it, and pageOf passes over those that have been listed. measure gives an item's version and size.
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
		if at.Version != from.Version || at.Passed >= from.Passed {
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
				isWithin := revision.CommonKey.HasPrefix(s.key) && revision.Version >= s.binding.Since
				isShown := isWithin || wasWithin && revision.Raw == nil
				hasAny = hasAny || isShown
				revision.Stamp = bare(revision.Stamp)
				if isShown && revision.Version >= from.Version && !yield(revision, nil) {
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

// History selects the changes to the rows of a key prefix that lie within a span.
type History struct {
	// Key is one that Scope.Key has returned.
	Key  row.Key
	Span row.Span
	// Through is the last version.
	Through     uint64
	NewestFirst bool
}

// RowHistory returns a page of a history. The zero place is its start.
func (s Scope) RowHistory(r *read.Reader, h History, from Place, limit int) ([]read.VersionedChange, *Place, error) {
	first := s.firstVersion(r) + 1
	start := read.Position{Version: max(first, from.Version)}
	if !s.IsNarrow() {
		start.Index = from.Index
	}
	changes := r.OldestChanges(h.Key, h.Span, start, h.Through)
	if h.NewestFirst {
		changes = r.NewestChanges(h.Key, h.Span, first, min(cmp.Or(from.Version, h.Through), h.Through))
	}
	shown := func(yield func(read.VersionedChange, error) bool) {
		showsCauses := s.showsCauses(r)
		for c, err := range changes {
			if s.IsNarrow() {
				c.Stamp = bare(c.Stamp)
			}
			if !showsCauses {
				c.Cause = nil
			}
			if !yield(c, err) {
				return
			}
		}
	}
	page, next, err := pageOf(shown, func(c *read.VersionedChange) (uint64, int) { return c.Version, c.Bytes() }, from, limit)
	if next != nil && !s.IsNarrow() && !h.NewestFirst {
		last := page[len(page)-1]
		next = &Place{Version: last.Version, Index: last.Index + 1}
	}
	return page, next, err
}
