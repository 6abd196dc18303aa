package http

import (
	"net/http"
	"strconv"

	"github.com/munnerz/goautoneg"

	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

const (
	ndjsonType = "application/x-ndjson"
	csvType    = "text/csv"
)

// rowCursor is the last row of a page, and the version of the whole listing.
type rowCursor struct {
	Version uint64
	Span    row.Span
	Key     []byte // not always UTF-8, which a JSON string must be
}

func (s *server) GetResults(w http.ResponseWriter, r *http.Request, name string, p gen.GetResultsParams) {
	serveJob(s, w, r, name, p, func(j *job.Job) error {
		filter, err := rowFilter(j, &p)
		if err != nil {
			return err
		}
		w.Header().Add("Vary", "Accept")
		switch resultsFormat(r, p.Format) {
		case gen.GetResultsParamsFormatJSON:
			return s.respondResults(w, r, j, filter, &p)
		case gen.GetResultsParamsFormatNdjson:
			return s.streamResults(w, r, j, filter, p.AsOf, ndjsonType, nil, func(dst []byte, r *row.Row) []byte {
				return append(r.AppendJSON(dst), '\n')
			})
		case gen.GetResultsParamsFormatCsv:
			return s.streamResults(w, r, j, filter, p.AsOf, csvType+"; charset=utf-8", csvHeader(j.Spec()), appendCSVRow)
		}
		return badParameter("format", "must be json, ndjson or csv")
	})
}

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

func rowFilter(j *job.Job, p *gen.GetResultsParams) (f row.Filter, err error) {
	f = row.All
	if f.Key, err = keyParameter(j, value(p.Key), 0); err != nil {
		return f, err
	}
	if f.Span, err = spanParameters(j, "from", p.From, "to", p.To); err != nil {
		return f, err
	}
	if p.Phase != nil {
		if f.MinPhase = row.ParsePhase(string(*p.Phase)); f.MinPhase == row.Absent {
			return f, badParameter("phase", "must be open, closing or final")
		}
		f.MaxPhase = f.MinPhase
	}
	return f, nil
}

// listRows lists a version, which is asOf or a cursor's.
func (s *server) listRows(w http.ResponseWriter, r *http.Request, j *job.Job, filter row.Filter, asOf, version *uint64) (listing *read.Listing, err error) {
	err = s.asOf(r, j.Name(), asOf, func() error {
		listing, err = j.Reader().Results(r.Context(), filter, version)
		return err
	})
	if err == nil {
		w.Header().Set("Errata-Version", strconv.FormatUint(listing.Version, 10))
		w.Header().Set(positionHeader, j.EventID(listing.Version))
	}
	return listing, err
}

func (s *server) respondResults(w http.ResponseWriter, r *http.Request, j *job.Job, filter row.Filter, p *gen.GetResultsParams) error {
	limit, at, err := paging[rowCursor](j, "results", p.Limit, p.Cursor)
	if err != nil {
		return err
	}
	version, after := p.AsOf, (*row.Identity)(nil)
	if at != nil {
		version, after = &at.Version, &row.Identity{Span: at.Span, Key: row.Key(at.Key)}
	}
	listing, err := s.listRows(w, r, j, filter, p.AsOf, version)
	if err != nil {
		return err
	}
	rows, more, err := listing.Page(after, limit)
	if err != nil {
		return err
	}
	body := gen.Results{
		Version: listing.Version, Position: j.EventID(listing.Version),
		Watermark: watermark(listing.Watermark), Rows: array(rows, (*row.Row).AppendJSON),
	}
	if more {
		last := rows[len(rows)-1]
		body.Next = encodeCursor(j, "results", rowCursor{listing.Version, last.Span, []byte(last.Key)})
	}
	return respond(w, http.StatusOK, body)
}

func (s *server) streamResults(w http.ResponseWriter, r *http.Request, j *job.Job, filter row.Filter, version *uint64,
	contentType string, header []byte, appendRow func([]byte, *row.Row) []byte,
) error {
	listing, err := s.listRows(w, r, j, filter, version, version)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentType)
	text := header
	for rows, err := range listing.All() {
		if err != nil {
			return err
		}
		for i := range rows {
			text = appendRow(text, &rows[i])
		}
		if err := send(w, text); err != nil {
			return err
		}
		text = text[:0]
	}
	return nil
}
