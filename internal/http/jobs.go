package http

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/fork"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/job"
)

func describeJob(j *job.Job, status job.Status) gen.Job {
	return gen.Job{
		Name: j.Name(), Spec: j.Spec().Shown, Version: status.Version, Watermark: watermark(status.Watermark),
		ActiveEvents: status.ActiveEvents, SealedEvents: status.SealedEvents, RefusedEvents: status.RefusedEvents,
		Rows:      gen.RowCounts{Open: status.OpenRows, Closing: status.ClosingRows, Final: status.FinalRows},
		ZoneRules: string(status.ZoneRules), WaitingFor: status.WaitingFor, Fork: describeFork(status.Fork, status.Version),
		Node: optional(j.Node()), Inputs: describeInputs(status.Inputs), Sinks: describeSinks(status.Sinks),
		Warnings: append(j.Spec().Warnings(time.Now()), status.Fork.Warnings()...),
	}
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

func describeSinks(sinks []connect.SinkStatus) (list []gen.SinkStatus) {
	for _, s := range sinks {
		described := gen.SinkStatus{URL: s.URL, Version: s.Delivered, Lag: s.Lag}
		if f := s.LastFailure; f != nil {
			described.LastError, described.LastErrorAt, described.Failing = &f.Detail, new(instant.Format(f.At.UnixMilli())), !f.Ended
		}
		list = append(list, described)
	}
	return list
}

func describeFork(f *fork.Status, version uint64) *gen.ForkProgress {
	if f == nil {
		return nil
	}
	progress := &gen.ForkProgress{From: f.Job, Replayed: min(version, f.Through), Total: f.Through, State: gen.ForkProgressStateReplaying}
	if f.Done {
		progress.State = gen.ForkProgressStateDone
	} else if f.Err != nil {
		progress.State, progress.Detail = gen.ForkProgressStateStopped, new(f.Err.Error())
	}
	if f.Review != nil && f.Review.Uncompared == 0 {
		progress.LostChanges = new(f.Review.Lost())
	}
	return progress
}

// respondCreated answers with what Create or Fork returned.
func (s *server) respondCreated(w http.ResponseWriter, r *http.Request, name string, j *job.Job, created bool, err error) error {
	status := http.StatusOK
	if created {
		status = http.StatusCreated
	}
	if err == nil {
		return respondJob(w, r, status, j)
	} else if errors.Is(err, job.ErrElsewhere) {
		if all, _ := s.listAll(r.Context()); all[name].Job != nil { // else the error says what to do
			return respond(w, status, all[name].Job)
		}
	}
	return err
}

func respondJob(w http.ResponseWriter, r *http.Request, status int, j *job.Job) error {
	fresh, err := j.FreshStatus(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set(positionHeader, j.EventID(fresh.Version))
	return respond(w, status, describeJob(j, fresh))
}

func (s *server) CreateJob(w http.ResponseWriter, r *http.Request, name string) {
	serve(s, w, r, noParams{}, func() error {
		text, _, err := readJSON(r, maxSettingsBytes)
		if err != nil {
			return err
		}
		parsed, err := s.Jobs.Config().ParseSpec(text)
		if err != nil {
			return err
		}
		j, created, err := s.Jobs.Create(name, parsed)
		return s.respondCreated(w, r, name, j, created, err)
	})
}

func (s *server) PatchJob(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(j *job.Job) error {
		text, _, err := readJSON(r, maxSettingsBytes)
		if err != nil {
			return err
		} else if err := j.Patch(text); err != nil {
			return err
		}
		return respondJob(w, r, http.StatusOK, j)
	})
}

// forkWait is how long an answer waits for the replay, so that a small fork comes back done.
const forkWait = 2 * time.Second

func awaitFork(ctx context.Context, j *job.Job) {
	select {
	case <-j.Replayed():
	case <-time.After(forkWait):
	case <-ctx.Done():
	}
}

func (s *server) ForkJob(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(source *job.Job) error {
		_, f, err := readObject(r, "name", "spec")
		if err != nil {
			return err
		} else if f["name"].Kind() != '"' {
			return badParameter("name", "is required, as a string: the name of the new job")
		}
		text := []byte(f["spec"])
		if text == nil {
			text = source.Spec().WithoutSinks()
		}
		parsed, err := s.Jobs.Config().ParseSpec(text)
		if err != nil {
			return err
		}
		fork := literal(f["name"])
		j, created, err := s.Jobs.Fork(source, fork, parsed)
		if err == nil {
			awaitFork(r.Context(), j)
		} else if !errors.Is(err, job.ErrElsewhere) {
			return err
		}
		w.Header().Set("Location", "/v1/jobs/"+fork)
		return s.respondCreated(w, r, fork, j, created, err)
	})
}

func (s *server) GetJob(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(j *job.Job) error {
		// A fork is reviewed after its replay and after each start. That is quick as a rule, and a
		// client that sees "done" should see the outcome with it.
		status, err := j.Status()
		if err == nil && status.Fork != nil && status.Fork.Done && status.Fork.Review == nil {
			awaitFork(r.Context(), j)
		}
		return respondJob(w, r, http.StatusOK, j)
	})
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
