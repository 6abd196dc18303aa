package http

import (
	"cmp"
	"net/http"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
)

func describeEvent(e read.Event) gen.Event {
	return gen.Event{ID: e.ID, Time: instant.Format(e.Time), Key: e.Key.Parts(), Sealed: e.Sealed, Event: e.Raw}
}

// eventCursor is the last event of a page, and the version of the first page.
type eventCursor struct {
	Version uint64
	After   engine.Position
	Edition rules.Edition // whose order After is in; the first edition's cursors lack it
}

// listEvents answers with the page that read gives. It is told the version of the
// listing's first page, if this is a later one.
func listEvents(w http.ResponseWriter, j *job.Job, listing string, givenLimit *gen.Limit, givenCursor *gen.Cursor,
	read func(version *uint64, after engine.Position, limit int) (read.EventPage, error),
) error {
	limit, at, err := paging[eventCursor](j, listing, givenLimit, givenCursor)
	if err != nil {
		return err
	}
	var version *uint64
	after := engine.Position{Time: instant.None}
	edition := j.Spec().Rules.Latest().Edition
	if at != nil && cmp.Or(at.Edition, rules.First) != edition {
		return fault.InField(fault.CursorExpired, "cursor", "is from before an upgrade that changed the order of events: start again without it")
	}
	if at != nil {
		version, after = &at.Version, at.After
	}
	page, err := read(version, after, limit)
	if err != nil {
		return err
	}
	list := gen.EventList{Version: page.Version, Events: make([]gen.Event, len(page.Events))}
	for i, e := range page.Events {
		list.Events[i] = describeEvent(e)
	}
	if page.More {
		last := page.Events[len(page.Events)-1]
		list.Next = encodeCursor(j, listing, eventCursor{page.Version, engine.Position{Time: last.Time, Nanos: last.Nanos, ID: []byte(last.ID)}, edition})
	}
	return respond(w, http.StatusOK, list)
}

func (s *server) ListEvents(w http.ResponseWriter, r *http.Request, name string, p gen.ListEventsParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error {
		return listEvents(w, j, "events", p.Limit, p.Cursor, func(_ *uint64, after engine.Position, limit int) (read.EventPage, error) {
			return j.Reader().ActiveEvents(r.Context(), after, limit)
		})
	})
}

func (s *server) GetMembers(w http.ResponseWriter, r *http.Request, name string, p gen.GetMembersParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) (err error) {
		var id row.Identity
		if id.Key, err = keyParameter(j, value(p.Key), len(j.Spec().KeyFields())); err != nil {
			return err
		} else if id.Start, err = timeParameter(j, "start", p.Start); err != nil {
			return err
		} else if id.End, err = timeParameter(j, "end", p.End); err != nil {
			return err
		}
		return listEvents(w, j, "members", p.Limit, p.Cursor, func(version *uint64, after engine.Position, limit int) (page read.EventPage, err error) {
			if version == nil {
				version = p.AsOf
			}
			err = s.asOf(r, j.Name(), p.AsOf, func() error {
				page, err = j.Reader().Members(r.Context(), id, version, after, limit)
				return err
			})
			return page, err
		})
	})
}

func (s *server) GetEvent(w http.ResponseWriter, r *http.Request, name, id string, p gen.GetEventParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error {
		id, err := eventName(j, p.Input, id)
		if err != nil {
			return err
		}
		e, err := j.Reader().Event(r.Context(), id)
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, describeEvent(e))
	})
}

func (s *server) ProbeLateness(w http.ResponseWriter, r *http.Request, name string, p gen.ProbeLatenessParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error {
		t, err := timeParameter(j, "time", p.Time)
		if err != nil {
			return err
		}
		input, key, err := probed(j, &p)
		if err != nil {
			return err
		}
		probe, err := j.Reader().Probe(r.Context(), input, key, t)
		if err != nil {
			return err
		}
		body := gen.Lateness{WithinLateness: probe.WithinLateness, Accepted: probe.Refusal == nil, Watermark: watermark(probe.Watermark)}
		if probe.Refusal != nil {
			body.Code = new(string(probe.Refusal.Code))
		}
		return respond(w, http.StatusOK, body)
	})
}

// probed returns the input and the key of a probe. Without a join, any input stands for
// the others; in one, the left input is the default.
func probed(j *job.Job, p *gen.ProbeLatenessParams) (input int, key row.Key, err error) {
	if p.Input != nil {
		input, err = inputParameter(j.Spec().FindInput, *p.Input)
	} else if join := j.Spec().Join; join != nil {
		input = join.Left
	}
	parts, fields := value(p.Key), j.Spec().Inputs[input].Key
	if err == nil && len(parts) > len(fields) {
		err = badParameter("key", "was given %d times, and the input's key has %d parts, %q", len(parts), len(fields), fields)
	}
	return input, row.KeyOf(append(parts, make([]string, max(len(fields)-len(parts), 0))...)...), err
}

func (s *server) ListRefused(w http.ResponseWriter, r *http.Request, name string, p gen.ListRefusedParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error {
		limit, from, err := paging[uint64](j, "refused", p.Limit, p.Cursor)
		if err != nil {
			return err
		}
		refused, more, err := j.Reader().Refused(value(from), limit)
		if err != nil {
			return err
		}
		list := gen.RefusedList{Refused: make([]gen.RefusedLine, len(refused))}
		for i, l := range refused {
			if l.Malformed {
				l.Raw = row.AppendText(nil, l.Raw)
			}
			list.Refused[i] = gen.RefusedLine{
				Version: l.Version, Line: l.Line, ID: l.ID, Code: string(l.Code), Field: optional(l.Field), Detail: l.Detail,
				Event: l.Raw,
			}
		}
		if more {
			list.Next = encodeCursor(j, "refused", refused[len(refused)-1].Seq+1)
		}
		return respond(w, http.StatusOK, list)
	})
}
