package http

import (
	"net/http"
	"time"

	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/spec"
)

func describeJob(j *job.Job) (gen.Job, error) {
	status, err := j.Status()
	if err != nil {
		return gen.Job{}, err
	}
	return gen.Job{
		Name: j.Name(), Spec: j.Spec().Shown, Version: status.Version, Watermark: watermark(status.Watermark),
		ActiveEvents: status.ActiveEvents, SealedEvents: status.SealedEvents, RefusedEvents: status.RefusedEvents,
		Rows:       gen.RowCounts{Open: status.OpenRows, Closing: status.ClosingRows, Final: status.FinalRows},
		WaitingFor: status.WaitingFor, Fork: describeFork(status.Fork, status.Version),
		Node: optional(j.Node()), Inputs: describeInputs(status.Inputs), Sinks: describeSinks(status.Sinks),
	}, nil
}

func describeInputs(inputs []job.InputStatus) (list []gen.InputStatus) {
	for _, in := range inputs {
		described := gen.InputStatus{Name: in.Name, Watermark: watermark(in.Watermark), Idle: in.Idle, HoldsWatermark: in.Holds}
		if in.From != "" {
			described.From, described.Version, described.Lag = &in.From, &in.Cursor, &in.Lag
		}
		if in.Err != nil {
			described.LastError = new(in.Err.Error())
		}
		list = append(list, described)
	}
	return list
}

func describeSinks(sinks []job.SinkStatus) (list []gen.SinkStatus) {
	for _, s := range sinks {
		described := gen.SinkStatus{URL: s.URL, Version: s.Delivered, Lag: s.Lag}
		if f := s.LastFailure; f != nil {
			described.LastError, described.LastErrorAt, described.Failing = &f.Detail, new(instant.Format(f.At.UnixMilli())), !f.Ended
		}
		list = append(list, described)
	}
	return list
}

func describeFork(f *job.Fork, version uint64) *gen.ForkProgress {
	if f == nil {
		return nil
	}
	progress := &gen.ForkProgress{From: f.Job, Replayed: min(version, f.Through), Total: f.Through, State: gen.ForkProgressStateReplaying}
	if f.Done {
		progress.State = gen.ForkProgressStateDone
	} else if f.Err != nil {
		progress.State, progress.Detail = gen.ForkProgressStateStopped, new(f.Err.Error())
	}
	return progress
}

func respondCreated(w http.ResponseWriter, j *job.Job, created bool) error {
	if created {
		return respondJob(w, http.StatusCreated, j)
	}
	return respondJob(w, http.StatusOK, j)
}

func respondJob(w http.ResponseWriter, status int, j *job.Job) error {
	described, err := describeJob(j)
	if err != nil {
		return err
	}
	return respond(w, status, described)
}

func (s *server) CreateJob(w http.ResponseWriter, r *http.Request, name string) {
	serve(s, w, r, noParams{}, func() error {
		body, err := readBody(r, maxSettingsBytes)
		if err != nil {
			return err
		}
		parsed, err := spec.Parse(body)
		if err != nil {
			return err
		}
		j, created, err := s.Jobs.Create(name, parsed)
		if err != nil {
			return err
		}
		return respondCreated(w, j, created)
	})
}

func (s *server) PatchJob(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(j *job.Job) error {
		body, err := readBody(r, maxSettingsBytes)
		if err != nil {
			return err
		} else if err := j.Patch(body); err != nil {
			return err
		}
		return respondJob(w, http.StatusOK, j)
	})
}

// forkWait is how long an answer waits for the replay, so that a small fork comes back done.
const forkWait = 2 * time.Second

func (s *server) ForkJob(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(source *job.Job) error {
		_, f, err := readObject(r, "name", "spec")
		if err != nil {
			return err
		} else if f["name"].Kind() != '"' {
			return badParameter("name", "is required, as a string: the name of the new job")
		}
		parsed, err := source.Spec().WithoutSinks()
		if f["spec"] != nil {
			parsed, err = spec.Parse(f["spec"])
		}
		if err != nil {
			return err
		}
		j, created, err := s.Jobs.Fork(source, literal(f["name"]), parsed)
		if err != nil {
			return err
		}
		select {
		case <-j.Replayed():
		case <-time.After(forkWait):
		}
		w.Header().Set("Location", "/v1/jobs/"+j.Name())
		return respondCreated(w, j, created)
	})
}

func (s *server) GetJob(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(j *job.Job) error { return respondJob(w, http.StatusOK, j) })
}

func (s *server) DeleteJob(w http.ResponseWriter, r *http.Request, name string) {
	serve(s, w, r, noParams{}, func() error {
		err := s.Jobs.Delete(name)
		if err == nil {
			w.WriteHeader(http.StatusNoContent)
		}
		return err
	})
}

func (s *server) TakeCheckpoint(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(j *job.Job) error {
		version, err := j.Checkpoint()
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, gen.Checkpoint{Version: version})
	})
}
