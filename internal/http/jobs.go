package http

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/narrow"
)

func (s *server) CreateJob(w http.ResponseWriter, r *http.Request, name string) {
	serve(s, w, r, noParams{}, func() error {
		text, _, err := readJSON(r, maxSettingsBytes)
		if err != nil {
			return err
		}
		job, created, err := s.DB.CreateJob(detached(r), name, text)
		if errors.Is(err, bridge.ErrElsewhere) {
			return s.respondElsewhere(w, r, createdStatus(created), name)
		}
		if err != nil {
			return err
		}
		return s.respondJob(w, r, createdStatus(created), job)
	})
}

// createdStatus tells a job that a request made from one that already existed as it was asked for.
func createdStatus(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}

// respondElsewhere answers with a job that runs on another node, as that node describes it.
func (s *server) respondElsewhere(w http.ResponseWriter, r *http.Request, code int, name string) error {
	all, _ := s.listAll(r.Context()) // Without the list, the error below tells the client what to do.
	if all[name].Job == nil {
		return bridge.ErrElsewhere
	}
	return respond(w, code, all[name].Job)
}

// respondJob answers with the status of a job that runs here.
func (s *server) respondJob(w http.ResponseWriter, r *http.Request, code int, job *errata.Job) error {
	status, err := job.Status(detached(r))
	if err != nil {
		return err
	}
	return s.respondStatus(w, code, status)
}

func (s *server) respondStatus(w http.ResponseWriter, code int, status *errata.Status) error {
	node := ""
	if s.Cluster != nil {
		node = s.Cluster.URL()
	}
	w.Header().Set(positionHeader, status.Position)
	return respond(w, code, describeJob(status, node))
}

func (s *server) PatchJob(w http.ResponseWriter, r *http.Request, name string) {
	serveChange(s, w, r, name, noParams{}, func(job *errata.Job) error {
		text, _, err := readJSON(r, maxSettingsBytes)
		if err != nil {
			return err
		}
		return job.Patch(detached(r), text)
	})
}

// forkWait is how long an answer waits for a replay, so that a small fork comes back done.
const forkWait = 2 * time.Second

// awaitFork waits briefly for a fork's replay and its comparison with the source.
func awaitFork(request context.Context, fork *errata.Job) {
	ctx, cancel := context.WithTimeout(request, forkWait)
	defer cancel()
	_ = fork.WaitForReplay(ctx) // The fork's status tells how the replay stands.
}

func (s *server) ForkJob(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(source *errata.Job) error {
		_, body, err := readObject(r, "name", "spec", "start")
		if err != nil {
			return err
		}
		if body["name"].Kind() != '"' {
			return badParameter("name", "is required, as a string: the name of the new job")
		}
		forkName := literal(body["name"])
		options := errata.ForkOptions{Spec: body.document("spec"), Start: errata.ForkStart(literal(body["start"]))}
		fork, created, err := source.Fork(detached(r), forkName, options)
		elsewhere := errors.Is(err, bridge.ErrElsewhere)
		if err != nil && !elsewhere {
			return err
		}
		w.Header().Set("Location", "/v1/jobs/"+forkName)
		if elsewhere {
			return s.respondElsewhere(w, r, createdStatus(created), forkName)
		}
		awaitFork(r.Context(), fork)
		return s.respondJob(w, r, createdStatus(created), fork)
	})
}

func (s *server) GetJob(w http.ResponseWriter, r *http.Request, name string) {
	if callerOf(r).Key != nil {
		serve(s, w, r, noParams{}, func() error {
			job, position, err := s.describeOutline(r, name)
			if err != nil {
				return err
			}
			w.Header().Set(positionHeader, position)
			return respond(w, http.StatusOK, job)
		})
		return
	}
	serveJob(s, w, r, name, noParams{}, func(job *errata.Job) error {
		status, err := job.Status(detached(r))
		if err != nil {
			return err
		}
		// A fork is compared with its source after its replay and after each start. That is quick
		// as a rule, and a client that sees "done" should see the outcome with it.
		if fork := status.Fork; fork != nil && fork.State == errata.ForkDone && fork.LostChanges == nil {
			awaitFork(r.Context(), job)
			return s.respondJob(w, r, http.StatusOK, job)
		}
		return s.respondStatus(w, http.StatusOK, status)
	})
}

// describeOutline returns what a caller with a key sees of a job's status, and the position of that.
func (s *server) describeOutline(r *http.Request, name string) (_ *gen.Job, position string, _ error) {
	caller := callerOf(r)
	outline, err := bridge.Get(s.DB).Outlines().Of(detached(r), name, 0)
	if err == nil {
		_, err = narrow.ScopeOf(caller, name, narrow.BindingOf(outline.Incarnation, outline.KeyMeaning, outline.Ancestry))
	}
	if err != nil {
		return nil, "", err
	}
	job := &gen.Job{Name: name, Spec: outline.Spec, Version: outline.Version, Watermark: watermark(outline.Watermark), Narrowed: new(true)}
	return job, outline.Position, nil
}

func (s *server) DeleteJob(w http.ResponseWriter, r *http.Request, name string) {
	serve(s, w, r, noParams{}, func() error {
		if err := s.DB.DeleteJob(detached(r), name); err != nil {
			return err
		}
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
}

func (s *server) TakeCheckpoint(w http.ResponseWriter, r *http.Request, name string) {
	serveJob(s, w, r, name, noParams{}, func(job *errata.Job) error {
		version, err := job.Checkpoint(detached(r))
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, gen.Checkpoint{Version: version})
	})
}
