package errata

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
)

// Event is an event that a job holds.
type Event struct {
	// ID is "input:id" where inputs have names.
	ID string
	// Time is rounded down to the millisecond.
	Time time.Time
	Key  []string
	// Sealed says that the event is in only final rows, and can no longer change.
	Sealed bool
	// Event is the event as it was sent.
	Event json.RawMessage
}

func newEvent(e *read.Event) Event {
	return Event{ID: e.ID, Time: timeOf(e.Time), Key: e.Key.Parts(), Sealed: e.Sealed, Event: e.Raw}
}

// Event returns the event that has an ID, sealed or not. Where a job has several inputs, the ID
// is "input:id".
func (j *Job) Event(ctx context.Context, id string) (*Event, error) {
	return call(ctx, j.db, func() (*Event, error) {
		name, err := eventName(j.job.Spec(), id)
		if err != nil {
			return nil, err
		}
		found, err := j.scope.Event(ctx, j.job.Reader(), name)
		if err != nil {
			return nil, err
		}
		return new(newEvent(&found)), nil
	})
}

// eventName returns what a job calls an event. The ID starts with its input's name, or else the
// job has only one input.
func eventName(s *spec.Spec, id string) (string, error) {
	input, _, hasInput := strings.Cut(id, ":")
	if !s.Named() || hasInput && slices.Contains(s.InputNames(), input) {
		return id, nil
	}
	only, refusal := s.FindInput("")
	if refusal != nil {
		return "", refusal
	}
	return s.Inputs[only].Name + ":" + id, nil
}

// Events lists the active events, by time and ID. Each page is of the latest version.
func (j *Job) Events() List[Event] {
	read := func(ctx context.Context, cursor string, limit int) (*Page[Event], error) {
		return j.eventPage("events", cursor, func(_ *uint64, after engine.Position) (read.EventPage, error) {
			return j.job.Reader().ActiveEvents(ctx, after, limit)
		})
	}
	return List[Event]{db: j.db, read: read}
}

// MemberOptions adjusts [Job.Members]. The zero value is ready to use.
type MemberOptions struct {
	// AsOf is an earlier version, or nil for the latest.
	AsOf *uint64
}

// Members lists the events of the row that has exactly this window, by time and ID.
func (j *Job) Members(window Window, options MemberOptions) List[Event] {
	read := func(ctx context.Context, cursor string, limit int) (*Page[Event], error) {
		return j.eventPage("members", cursor, func(version *uint64, after engine.Position) (read.EventPage, error) {
			version = cmp.Or(version, options.AsOf)
			reader := j.job.Readers().At(version)
			key, err := wholeKey(reader.Spec(), j.scope, window.Key)
			if err != nil {
				return read.EventPage{}, err
			}
			id := row.Identity{Span: row.Span{Start: boundOf(window.Start), End: boundOf(window.End)}, Key: key}
			return j.scope.Members(ctx, reader, id, version, after, limit)
		})
	}
	return List[Event]{db: j.db, read: read}
}

// eventCursor is the last event of a page, and the version of that page.
type eventCursor struct {
	Version uint64
	After   engine.Position
	// Edition is that of the rules whose order of events After is in. Cursors from the first
	// edition lack it.
	Edition rules.Edition
}

// eventPage returns the page of a list of events that read gives. For a later page, read is
// told the version of the page before.
func (j *Job) eventPage(list, cursor string, read func(version *uint64, after engine.Position) (read.EventPage, error)) (*Page[Event], error) {
	var version *uint64
	after := engine.Position{Time: instant.None}
	edition := j.job.Spec().Rules.Latest().Edition
	if cursor != "" {
		at, err := decodeCursor[eventCursor](j.job, list, cursor)
		if err != nil {
			return nil, err
		}
		if cmp.Or(at.Edition, rules.First) != edition {
			return nil, fault.InField(fault.CursorExpired, "cursor", "is from before an upgrade that changed the order of events: start again without it")
		}
		version = &at.Version
		after = at.After
	}
	found, err := read(version, after)
	if err != nil {
		return nil, err
	}
	page := &Page[Event]{Items: make([]Event, len(found.Events)), Version: found.Version}
	for i := range found.Events {
		page.Items[i] = newEvent(&found.Events[i])
	}
	if found.More {
		after = found.Events[len(found.Events)-1].Position()
		page.Next = encodeCursor(j.job, list, eventCursor{found.Version, after, edition})
	}
	return page, nil
}

// Probe is an event that is not put, but only asked about.
type Probe struct {
	// Input is by default the left one of a join, and else the first.
	Input string
	// Key is the first parts of the input's key. The other parts are empty.
	Key  []string
	Time time.Time
}

// Lateness is what would become of a new event.
type Lateness struct {
	// WithinLateness says that the event's time plus the job's lateness has not been passed by
	// the watermark.
	WithinLateness bool
	// Accepted says that the job would take the event. If not, Code is [CodeLate] or [CodeFuture].
	Accepted bool
	Code     Code
	// Watermark is the job's, or nil if it has none.
	Watermark *time.Time
}

// Lateness tells what would become of a new event, and changes nothing.
func (j *Job) Lateness(ctx context.Context, probe Probe) (*Lateness, error) {
	return call(ctx, j.db, func() (*Lateness, error) {
		milliseconds, err := eventTime("time", probe.Time)
		if err != nil {
			return nil, err
		}
		reader := j.job.Reader()
		input, key, err := probe.locate(reader.Spec())
		if err != nil {
			return nil, err
		}
		found, err := reader.Probe(ctx, input, key, milliseconds)
		if err != nil {
			return nil, err
		}
		answer := &Lateness{WithinLateness: found.WithinLateness, Accepted: found.Refusal == nil, Watermark: optionalTime(found.Watermark)}
		if found.Refusal != nil {
			answer.Code = Code(found.Refusal.Code)
		}
		return answer, nil
	})
}

// locate returns the number of the probe's input, and its whole key.
func (p *Probe) locate(s *spec.Spec) (input int, _ row.Key, _ error) {
	switch {
	case p.Input != "":
		named, refusal := s.FindInput(p.Input)
		if refusal != nil {
			return 0, "", refusal
		}
		input = named
	case s.Join != nil:
		input = s.Join.Left
	}
	fields := s.Inputs[input].Key
	if len(p.Key) > len(fields) {
		return 0, "", badArgument("key", "was given %d times, and the input's key has %d parts, %q", len(p.Key), len(fields), fields)
	}
	parts := make([]string, len(fields))
	copy(parts, p.Key)
	return input, row.KeyOf(parts...), nil
}
