package http

import (
	"net/http"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

const maxGroupByFields = 100

func (s *server) Query(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(j *job.Job) error {
		q, err := readQuery(r, j)
		if err != nil {
			return err
		}
		return within(s.budgets.listings, r, j.Name(), func() error { return s.respondQuery(w, r, j, q) })
	})
}

func (s *server) respondQuery(w http.ResponseWriter, r *http.Request, j *job.Job, q *read.Query) error {
	var result read.QueryResult
	if err := within(s.budgets.queries, r, j.Name(), func() (err error) {
		result, err = j.Reader().Query(r.Context(), q)
		return err
	}); err != nil {
		return err
	}
	body := gen.QueryResult{Version: result.Version, Rows: make([]gen.QueryRow, len(result.Groups)), Warnings: result.Warnings}
	for i, g := range result.Groups {
		body.Rows[i] = gen.QueryRow{Key: g.Key.Parts(), Count: g.Count, Values: g.Values}
		if len(g.Errors) > 0 {
			body.Rows[i].Errors = new(gen.Errors(g.Errors))
		}
	}
	return respond(w, http.StatusOK, body)
}

func readQuery(r *http.Request, j *job.Job) (*read.Query, error) {
	_, f, err := readObject(r, "from", "to", "last", "key", "group_by", "aggregates")
	if err != nil {
		return nil, err
	}
	q := &read.Query{Aggregates: j.Spec().Aggregates}
	if q.Span, err = querySpan(j, f); err != nil {
		return nil, err
	} else if q.GroupBy, err = f.texts("group_by"); err != nil {
		return nil, err
	} else if slices.Contains(q.GroupBy, "") {
		return nil, badParameter("group_by", "must be a list of field names")
	} else if len(q.GroupBy) > maxGroupByFields {
		return nil, badParameter("group_by", "has more than the limit of %d fields", maxGroupByFields)
	}
	parts, err := f.texts("key")
	if err == nil {
		q.Key, err = keyParameter(j, parts, 0)
	}
	if err == nil && f["aggregates"] != nil {
		q.Aggregates, err = j.Spec().ParseAggregates(f["aggregates"])
	}
	return q, err
}

func querySpan(j *job.Job, f fields) (span row.Span, err error) {
	if f["last"] != nil {
		if f["from"] != nil || f["to"] != nil {
			return span, badParameter("last", "cannot be given with from or to")
		}
		length, err := instant.ParseDuration(literal(f["last"]))
		if err != nil {
			return span, badParameter("last", "%s %v", fault.Quote(literal(f["last"])), err)
		} else if length <= 0 {
			return span, badParameter("last", "must be longer than zero")
		}
		now := time.Now().UnixMilli()
		return row.Span{Start: now + 1 - length, End: now + 1}, nil
	}
	if span.Start, err = timeField(j.Spec().Times(), f, "from", instant.None); err != nil {
		return span, err
	} else if span.End, err = timeField(j.Spec().Times(), f, "to", instant.Never); err == nil && span.End < span.Start {
		err = badParameter("to", "is before from")
	}
	return span, err
}
