package http

import (
	"net/http"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/http/gen"
)

func (s *server) GetEventHistory(w http.ResponseWriter, r *http.Request, name, id string, p gen.GetEventHistoryParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		id, err := eventID(job, p.Input, id)
		if err != nil {
			return err
		}
		page, err := readPage(detached(r), job.EventHistory(id), p.Limit, p.Cursor)
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, gen.EventHistory{History: describeEach(page.Items, describeEventChange), Next: optional(page.Next)})
	})
}

func (s *server) GetRowHistory(w http.ResponseWriter, r *http.Request, name string, p gen.GetRowHistoryParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		start, end, err := spanParameters(job, "start", p.Start, "end", p.End)
		if err != nil {
			return err
		}
		history := job.RowHistory(errata.HistoryFilter{Key: value(p.Key), Start: start, End: end, AsOf: p.AsOf, NewestFirst: value(p.NewestFirst)})
		page, err := readPage(detached(r), history, p.Limit, p.Cursor)
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, gen.RowHistory{Changes: array(page.Items, appendChange), Next: optional(page.Next)})
	})
}
