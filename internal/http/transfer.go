package http

import (
	"io"
	"net/http"
	"strconv"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/http/gen"
)

func (s *server) ExportJob(w http.ResponseWriter, r *http.Request, name string, p gen.ExportJobParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		options := errata.ExportOptions{WithoutStamps: p.Audit != nil && !*p.Audit, WithSinks: value(p.Sinks)}
		return job.Export(detached(r), exportWriter{deadlineWriter{w}, job.Name()}, options)
	})
}

// exportWriter is the answer to a request for an export. It implements bridge.ExportWriter.
type exportWriter struct {
	deadlineWriter
	job string
}

// BeginExport sets the headers, now that the export is sure to begin.
func (w exportWriter) BeginExport(version uint64) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="`+w.job+`.errata"`)
	w.Header().Set(versionHeader, strconv.FormatUint(version, 10))
}

func (s *server) ImportJob(w http.ResponseWriter, r *http.Request, name string, p gen.ImportJobParams) {
	serve(s, w, r, p, func() error {
		body := &lazyBody{request: r}
		defer body.close()
		job, err := s.DB.Import(r.Context(), name, body, errata.ImportOptions{WithSinks: value(p.Sinks)})
		if err != nil {
			if body.opened != nil {
				uploadOf(r).abandon(s.MaxRequestBytes)
			}
			return err
		}
		return s.respondJob(w, r, http.StatusCreated, job)
	})
}

// lazyBody is a streamed body that is not touched before its first Read. A client that waits for
// "100 Continue" therefore sends nothing if the import is refused for its name.
type lazyBody struct {
	request *http.Request
	opened  io.ReadCloser // It is nil until the first Read, and stays so if err is set.
	err     error         // It says why the body could not be opened.
}

func (b *lazyBody) Read(p []byte) (int, error) {
	if b.opened == nil && b.err == nil {
		b.opened, b.err = streamBody(b.request)
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.opened.Read(p)
}

func (b *lazyBody) close() {
	if b.opened != nil {
		_ = b.opened.Close() // Its errors are those that Read has given.
	}
}
