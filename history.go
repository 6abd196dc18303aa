package errata

import (
	"context"
	"encoding/json"
	"time"

	"github.com/errata-stream/errata/internal/bridge"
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
	const list = "event-history"
	read := func(ctx context.Context, cursor string, limit int) (*Page[EventChange], error) {
		from, err := decodeCursor[uint64](j.job, list, cursor)
		if err != nil {
			return nil, err
		}
		name, err := eventName(j.job.Spec(), id)
		if err != nil {
			return nil, err
		}
		revisions, more, err := j.job.Reader().EventHistory(ctx, name, from, limit)
		if err != nil {
			return nil, err
		}
		page := &Page[EventChange]{Items: make([]EventChange, len(revisions))}
		for i, revision := range revisions {
			page.Items[i] = EventChange{Version: revision.Version, Stamp: newStamp(revision.Stamp), Op: OpPut, Event: revision.Raw}
			if revision.Raw == nil {
				page.Items[i].Op = OpRetract
			}
		}
		if more {
			page.Next = encodeCursor(j.job, list, revisions[len(revisions)-1].Seq+1)
		}
		return page, nil
	}
	return List[EventChange]{db: j.db, read: read}
}

// HistoryFilter selects the rows whose history is listed. The zero value selects all.
type HistoryFilter struct {
	// Key is the first parts of the key.
	Key []string
	// Start and End select the rows that lie within this span. Either may be nil.
	Start, End *time.Time
}

// RowHistory lists the changes to some rows that the changelog carries, oldest first.
func (j *Job) RowHistory(filter HistoryFilter) List[Change] {
	const list = "history"
	read := func(_ context.Context, cursor string, limit int) (*Page[Change], error) {
		from, err := decodeCursor[bridge.Offset](j.job, list, cursor)
		if err != nil {
			return nil, err
		}
		key, err := keyPrefix(j.job.Spec(), filter.Key)
		if err != nil {
			return nil, err
		}
		span, err := spanOf("start", filter.Start, "end", filter.End)
		if err != nil {
			return nil, err
		}
		changes, more, err := j.job.Reader().RowHistory(key, span, from, limit)
		if err != nil {
			return nil, err
		}
		page := &Page[Change]{Items: make([]Change, len(changes))}
		for i := range changes {
			page.Items[i] = newChange(changes[i].Version, &changes[i].Change)
			page.Items[i].Stamp = newStamp(changes[i].Stamp)
		}
		if more {
			last := changes[len(changes)-1]
			page.Next = encodeCursor(j.job, list, bridge.Offset{Version: last.Version, Index: last.Index + 1})
		}
		return page, nil
	}
	return List[Change]{db: j.db, read: read}
}

// Refused lists the lines that batches had refused, oldest first.
func (j *Job) Refused() List[Refusal] {
	const list = "refused"
	read := func(_ context.Context, cursor string, limit int) (*Page[Refusal], error) {
		from, err := decodeCursor[uint64](j.job, list, cursor)
		if err != nil {
			return nil, err
		}
		lines, more, err := j.job.Reader().Refused(from, limit)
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
			page.Next = encodeCursor(j.job, list, lines[len(lines)-1].Seq+1)
		}
		return page, nil
	}
	return List[Refusal]{db: j.db, read: read}
}
