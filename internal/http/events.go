package http

import (
	"net/http"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/http/gen"
)

func respondEvents(w http.ResponseWriter, page *errata.Page[errata.Event]) error {
	return respond(w, http.StatusOK, gen.EventList{
		Version: page.Version, Events: describeEach(page.Items, describeEvent), Next: optional(page.Next),
	})
}

func (s *server) ListEvents(w http.ResponseWriter, r *http.Request, name string, p gen.ListEventsParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		page, err := readPage(r.Context(), job.Events(), p.Limit, p.Cursor)
		if err != nil {
			return err
		}
		return respondEvents(w, page)
	})
}

func (s *server) GetMembers(w http.ResponseWriter, r *http.Request, name string, p gen.GetMembersParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		start, end, err := spanParameters(job, "start", &p.Start, "end", &p.End)
		if err != nil {
			return err
		}
		asOf, err := versionParameters(r, job, p.AsOf, p.AsOfTime)
		if err != nil {
			return err
		}
		members := job.Members(errata.Window{Key: value(p.Key), Start: *start, End: *end}, errata.MemberOptions{AsOf: asOf})
		page, err := readAsOf(s, r, name, asOf, func() (*errata.Page[errata.Event], error) {
			return readPage(r.Context(), members, p.Limit, p.Cursor)
		})
		if err != nil {
			return err
		}
		return respondEvents(w, page)
	})
}

// eventID joins the parameters input and id into the one ID that the library takes.
func eventID(job *errata.Job, input *gen.InputName, id string) (string, error) {
	if value(input) == "" {
		return id, nil
	}
	if _, refusal := bridge.Get(job).Spec().FindInput(*input); refusal != nil {
		return "", refusal
	}
	return *input + ":" + id, nil
}

func (s *server) GetEvent(w http.ResponseWriter, r *http.Request, name, id string, p gen.GetEventParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		id, err := eventID(job, p.Input, id)
		if err != nil {
			return err
		}
		event, err := job.Event(detached(r), id)
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, describeEvent(event))
	})
}

func (s *server) ProbeLateness(w http.ResponseWriter, r *http.Request, name string, p gen.ProbeLatenessParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		at, err := timeParameter(job, "time", &p.Time)
		if err != nil {
			return err
		}
		// To the library an empty name asks for the default input. Here only a missing one does.
		if p.Input != nil && *p.Input == "" {
			if _, refusal := bridge.Get(job).Spec().FindInput(""); refusal != nil {
				return refusal
			}
		}
		found, err := job.Lateness(detached(r), errata.Probe{Input: value(p.Input), Key: value(p.Key), Time: *at})
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, gen.Lateness{
			WithinLateness: found.WithinLateness, Accepted: found.Accepted, Watermark: optionalTime(found.Watermark),
			Code: optional(string(found.Code)),
		})
	})
}

func (s *server) ListRefused(w http.ResponseWriter, r *http.Request, name string, p gen.ListRefusedParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		filter := errata.RefusedFilter{Code: errata.Code(value(p.Code)), Search: value(p.Search), NewestFirst: value(p.NewestFirst)}
		page, err := readPage(detached(r), job.SearchRefused(filter), p.Limit, p.Cursor)
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, gen.RefusedList{Refused: describeEach(page.Items, describeRefusedLine), Next: optional(page.Next)})
	})
}
