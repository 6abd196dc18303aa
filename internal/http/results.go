package http

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/munnerz/goautoneg"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/row"
)

const (
	ndjsonType = "application/x-ndjson"
	csvType    = "text/csv"
)

// versionHeader names the version that an answer is of.
const versionHeader = "Errata-Version"

func (s *server) GetResults(w http.ResponseWriter, r *http.Request, name string, p gen.GetResultsParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		filter, err := rowFilter(r, job, &p)
		if err != nil {
			return err
		}
		w.Header().Add("Vary", "Accept")
		format := resultsFormat(r, p.Format)
		if !format.Valid() {
			return badParameter("format", "must be json, ndjson or csv")
		}
		if format == gen.GetResultsParamsFormatJSON {
			return s.respondResults(w, r, job, filter, &p)
		}
		rows, err := s.selectRows(w, r, job, filter, "")
		if err != nil {
			return err
		}
		if format == gen.GetResultsParamsFormatCsv {
			appendRow := func(dst []byte, r *row.Row) []byte { return appendCSVRow(dst, r, rows.Zone) }
			return streamRows(w, rows, csvType+"; charset=utf-8", csvHeader(rows.Spec), appendRow)
		}
		windows := &row.WindowTexts{Zone: rows.Zone}
		appendRow := func(dst []byte, r *row.Row) []byte { return append(r.AppendJSONWith(dst, windows), '\n') }
		return streamRows(w, rows, ndjsonType, nil, appendRow)
	})
}

// resultsFormat returns the format that the query names, or else the one that the client accepts.
func resultsFormat(r *http.Request, given *gen.GetResultsParamsFormat) gen.GetResultsParamsFormat {
	if given != nil {
		return *given
	}
	switch goautoneg.Negotiate(r.Header.Get("Accept"), []string{"application/json", ndjsonType, "application/ndjson", csvType}) {
	case csvType:
		return gen.GetResultsParamsFormatCsv
	case ndjsonType, "application/ndjson":
		return gen.GetResultsParamsFormatNdjson
	}
	return gen.GetResultsParamsFormatJSON
}

func rowFilter(r *http.Request, job *errata.Job, p *gen.GetResultsParams) (errata.Filter, error) {
	filter := errata.Filter{
		Key: value(p.Key), Phase: errata.Phase(value(p.Phase)), Fill: string(value(p.Fill)),
		Where: errata.Expression(value(p.Where)), Top: value(p.Top), Timezone: value(p.Tz), NewestFirst: value(p.NewestFirst),
	}
	var err error
	filter.From, filter.FromNow, err = boundParameter(job, "from", p.From)
	if err != nil {
		return filter, err
	}
	filter.To, filter.ToNow, err = boundParameter(job, "to", p.To)
	if err != nil {
		return filter, err
	}
	filter.AsOf, err = versionParameters(r, job, p.AsOf, p.AsOfTime)
	if err != nil {
		return filter, err
	}
	if p.Top != nil && *p.Top == 0 { // To the library 0 means all.
		return filter, badParameter("top", "must be at least 1")
	}
	for _, names := range value(p.Order) {
		for name := range strings.SplitSeq(names, ",") {
			filter.Order = append(filter.Order, strings.TrimSpace(name))
		}
	}
	if p.Phase != nil && filter.Phase == "" {
		// To the library an empty phase selects all. Here it is refused like any unknown one.
		filter.Phase = "unknown"
	}
	return filter, nil
}

// selectRows selects rows, and names their version in the headers of the answer.
func (s *server) selectRows(w http.ResponseWriter, r *http.Request, job *errata.Job, filter errata.Filter, cursor string) (*bridge.Rows, error) {
	rows, err := readAsOf(s, r, job.Name(), filter.AsOf, func() (*bridge.Rows, error) {
		return bridge.Get(job).Rows(r.Context(), filter, cursor)
	})
	if err != nil {
		return nil, err
	}
	w.Header().Set(versionHeader, strconv.FormatUint(rows.Version, 10))
	w.Header().Set(positionHeader, rows.Position)
	return rows, nil
}

// respondResults answers with one page of rows in JSON.
func (s *server) respondResults(w http.ResponseWriter, r *http.Request, job *errata.Job, filter errata.Filter, p *gen.GetResultsParams) error {
	limit, err := pageLimit(p.Limit)
	if err != nil {
		return err
	}
	rows, err := s.selectRows(w, r, job, filter, value(p.Cursor))
	if err != nil {
		return err
	}
	page, next, err := rows.Page(limit)
	if err != nil {
		return err
	}
	windows := &row.WindowTexts{Zone: rows.Zone}
	appendRow := func(r *row.Row, dst []byte) []byte { return r.AppendJSONWith(dst, windows) }
	return respond(w, http.StatusOK, gen.Results{
		Version: rows.Version, Position: rows.Position, Watermark: watermark(rows.Watermark),
		Rows: array(page, appendRow), Next: optional(next),
	})
}

// streamRows answers with a header and then all rows, which it sends as they are read.
func streamRows(w http.ResponseWriter, rows *bridge.Rows, contentType string, header []byte, appendRow func([]byte, *row.Row) []byte) error {
	w.Header().Set("Content-Type", contentType)
	text := header
	for some, err := range rows.All {
		if err != nil {
			return err
		}
		for i := range some {
			text = appendRow(text, &some[i])
		}
		if err := send(w, text); err != nil {
			return err
		}
		text = text[:0]
	}
	return nil
}
