package errata

import (
	"context"
	"encoding/json"
	"math"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/narrow"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

// EventChange is an accepted put or retraction of an event.
type EventChange struct {
	Version uint64
	Stamp
	// Op is [OpPut] or [OpRetract].
	Op Op
	// Event is the event as it was sent, or nil in a retraction.
	Event json.RawMessage
}

// EventHistory lists the changes to one event, oldest first. The ID is as for [Job.Event].
func (j *Job) EventHistory(id string) List[EventChange] {
	read := func(ctx context.Context, cursor string, limit int) (*Page[EventChange], error) {
		name, err := eventName(j.job.Spec(), id)
		if err != nil {
			return nil, err
		}
		revisions, next, err := j.revisions(ctx, name, cursor, limit)
		if err != nil {
			return nil, err
		}
		page := &Page[EventChange]{Items: make([]EventChange, len(revisions)), Next: next}
		for i, revision := range revisions {
			page.Items[i] = EventChange{Version: revision.Version, Stamp: newStamp(revision.Stamp), Op: OpPut, Event: revision.Raw}
			if revision.Raw == nil {
				page.Items[i].Op = OpRetract
			}
		}
		return page, nil
	}
	return List[EventChange]{db: j.db, read: read}
}

// revisions returns a page of an event's history, and the cursor of the next.
func (j *Job) revisions(ctx context.Context, name, cursor string, limit int) (_ []read.Revision, next string, _ error) {
	const list = "event-history"
	if j.scope.IsNarrow() {
		return placedPage(j.job, "narrow-"+list, cursor, func(from narrow.Place) ([]read.Revision, *narrow.Place, error) {
			return j.scope.EventHistory(ctx, j.job.Reader(), name, from, limit)
		})
	}
	from, err := decodeCursor[uint64](j.job, list, cursor)
	if err != nil {
		return nil, "", err
	}
	revisions, more, err := j.job.Reader().EventHistory(ctx, name, from, limit)
	if more {
		next = encodeCursor(j.job, list, revisions[len(revisions)-1].Seq+1)
	}
	return revisions, next, err
}

// placedPage returns a page of a history whose cursors are places, and the cursor of the next.
func placedPage[T any](j *job.Job, list, cursor string, read func(narrow.Place) ([]T, *narrow.Place, error)) (_ []T, next string, _ error) {
	from, err := decodeCursor[narrow.Place](j, list, cursor)
	if err != nil {
		return nil, "", err
	}
	items, place, err := read(from)
	if place != nil {
		next = encodeCursor(j, list, *place)
	}
	return items, next, err
}

// HistoryFilter selects the rows whose history is listed. The zero value selects all.
type HistoryFilter struct {
	// Key is the first parts of the key.
	Key []string
	// Start and End select the rows that lie within this span. Either may be nil.
	Start, End *time.Time
	// AsOf is the last version that is listed, or nil for the latest.
	AsOf *uint64
	// NewestFirst lists the latest version first. The changes of one version keep their order.
	NewestFirst bool
}

// RowHistory lists the changes to some rows that the changelog carries, oldest first.
func (j *Job) RowHistory(filter HistoryFilter) List[Change] {
	read := func(_ context.Context, cursor string, limit int) (*Page[Change], error) {
		changes, next, err := j.rowChanges(filter, cursor, limit)
		if err != nil {
			return nil, err
		}
		page := &Page[Change]{Items: make([]Change, len(changes)), Next: next}
		for i := range changes {
			page.Items[i] = newChange(changes[i].Version, &changes[i].Change)
			page.Items[i].Stamp = newStamp(changes[i].Stamp)
		}
		return page, nil
	}
	return List[Change]{db: j.db, read: read}
}

// rowChanges returns a page of the history of some rows, and the cursor of the next.
func (j *Job) rowChanges(filter HistoryFilter, cursor string, limit int) (_ []read.VersionedChange, next string, _ error) {
	reader := j.job.Reader()
	key, err := keyPrefix(reader.Spec(), j.scope, filter.Key)
	if err != nil {
		return nil, "", err
	}
	span, err := spanOf("start", filter.Start, "end", filter.End)
	if err != nil {
		return nil, "", err
	}
	history := narrow.History{Key: key, Span: span, Through: math.MaxUint64, NewestFirst: filter.NewestFirst}
	if filter.AsOf != nil {
		history.Through = *filter.AsOf
	}
	return placedPage(j.job, listName("history", filter.NewestFirst), cursor, func(from narrow.Place) ([]read.VersionedChange, *narrow.Place, error) {
		return j.scope.RowHistory(reader, history, from, limit)
	})
}

// listName returns what the cursors of a list call it.
func listName(list string, newestFirst bool) string {
	if newestFirst {
		return "newest-" + list
	}
	return list
}

// Refused lists the lines that batches had refused, oldest first.
func (j *Job) Refused() List[Refusal] { return j.SearchRefused(RefusedFilter{}) }

// RefusedFilter selects refused lines. The zero value selects all, oldest first.
type RefusedFilter struct {
	Code Code
	// Search is a text that the line's ID, detail or place has.
	Search      string
	NewestFirst bool
}

// SearchRefused lists some of the lines that batches had refused.
func (j *Job) SearchRefused(filter RefusedFilter) List[Refusal] {
	list := listName("refused", filter.NewestFirst)
	selected := read.RefusedFilter{Code: fault.Code(filter.Code), Search: filter.Search, NewestFirst: filter.NewestFirst}
	read := func(ctx context.Context, cursor string, limit int) (*Page[Refusal], error) {
		from, err := decodeCursor[uint64](j.job, list, cursor)
		if err != nil {
			return nil, err
		}
		lines, more, err := j.job.Reader().Refused(ctx, selected, from, limit)
		if err != nil {
			return nil, err
		}
		page := &Page[Refusal]{Items: make([]Refusal, len(lines))}
		for i, line := range lines {
			refusal := newRefusal(line.Refusal)
			refusal.Version = line.Version
			refusal.Stamp = newStamp(line.Stamp)
			refusal.Event = line.Raw
			if line.Malformed {
				refusal.Event = row.AppendText(nil, line.Raw)
			}
			page.Items[i] = refusal
		}
		if more {
			next := lines[len(lines)-1].Seq
			if !filter.NewestFirst {
				next++
			}
			page.Next = encodeCursor(j.job, list, next)
		}
		return page, nil
	}
	return List[Refusal]{db: j.db, read: read}
}
