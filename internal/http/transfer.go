package http

import (
	"net/http"
	"strconv"

	"github.com/errata-stream/errata/internal/job"
)

func (s *server) ExportJob(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(j *job.Job) error {
		return j.Reader().Export(r.Context(), patientWriter{w}, func(version uint64) {
			w.Header().Set("Content-Type", "application/octet-stream")
			w.Header().Set("Content-Disposition", `attachment; filename="`+j.Name()+`.errata"`)
			w.Header().Set("Errata-Version", strconv.FormatUint(version, 10))
		})
	})
}

func (s *server) ImportJob(w http.ResponseWriter, r *http.Request, name string) {
	serve(s, w, r, noParams{}, func() error {
		if err := s.Jobs.CheckImportName(name); err != nil {
			return err
		}
		body, err := streamBody(r)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }() // its errors are those of Read
		j, err := s.Jobs.Import(r.Context(), name, body)
		if err != nil {
			uploadOf(r).abandon(s.MaxRequestBytes)
			return err
		}
		return respondJob(w, r, http.StatusCreated, j)
	})
}
