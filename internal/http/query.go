package http

import (
	"net/http"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
)

// Query counts against two limits: that on queries while it runs, and that on listings until its
// answer has been sent.
func (s *server) Query(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(job *errata.Job) error {
		query, err := readQuery(r, job)
		if err != nil {
			return err
		}
		listing := s.budgets.listings.newReservation(name)
		if err := listing.take(r.Context(), 1); err != nil {
			return err
		}
		defer listing.release()
		result, err := runQuery(s, r, name, func() (*errata.QueryResult, error) { return job.Query(r.Context(), query) })
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, gen.QueryResult{
			Version: result.Version, Rows: describeEach(result.Rows, describeQueryRow), Warnings: result.Warnings,
		})
	})
}

func readQuery(r *http.Request, job *errata.Job) (query errata.Query, err error) {
	_, body, err := readObject(r, "from", "to", "last", "key", "group_by", "aggregates")
	if err != nil {
		return query, err
	}
	query.From, query.To, err = querySpan(bridge.Get(job).Spec().Times(), body)
	if err != nil {
		return query, err
	}
	query.GroupBy, err = body.texts("group_by")
	if err != nil {
		return query, err
	}
	query.Key, err = body.texts("key")
	query.Aggregates = body.document("aggregates")
	return query, err
}

// querySpan reads the fields from and to, or else last, which reaches back from the server's clock.
func querySpan(times instant.Parser, body fields) (from, to *time.Time, err error) {
	if body["last"] == nil {
		from, err = body.time(times, "from")
		if err != nil {
			return nil, nil, err
		}
		to, err = body.time(times, "to")
		return from, to, err
	}
	if body["from"] != nil || body["to"] != nil {
		return nil, nil, badParameter("last", "cannot be given with from or to")
	}
	length, err := body.duration("last")
	if err != nil {
		return nil, nil, err
	}
	end := time.Now().UnixMilli() + 1 // The span includes this millisecond.
	return new(time.UnixMilli(end - length)), new(time.UnixMilli(end)), nil
}
