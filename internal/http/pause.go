package http

import (
	"net/http"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/http/gen"
)

func (s *server) PauseSource(w http.ResponseWriter, r *http.Request, name string, p gen.PauseSourceParams) {
	serveChange(s, w, r, name, p, func(job *errata.Job) error { return job.PauseSource(detached(r), value(p.Input)) })
}

func (s *server) ResumeSource(w http.ResponseWriter, r *http.Request, name string, p gen.ResumeSourceParams) {
	options := errata.ResumeOptions{SkipGap: value(p.SkipGap), By: callerOf(r).Name, Reason: value(p.Reason)}
	serveChange(s, w, r, name, p, func(job *errata.Job) error { return job.ResumeSource(detached(r), value(p.Input), options) })
}

func (s *server) PauseSink(w http.ResponseWriter, r *http.Request, name string, sink int) {
	serveChange(s, w, r, name, noParams{}, func(job *errata.Job) error { return job.PauseSink(detached(r), sink) })
}

func (s *server) ResumeSink(w http.ResponseWriter, r *http.Request, name string, sink int) {
	serveChange(s, w, r, name, noParams{}, func(job *errata.Job) error { return job.ResumeSink(detached(r), sink) })
}
