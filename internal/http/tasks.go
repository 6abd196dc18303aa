package http

import (
	"cmp"
	"net/http"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/http/gen"
)

func (s *server) MigrateJob(w http.ResponseWriter, r *http.Request, name string, p gen.MigrateJobParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		_, body, err := readObject(r, "spec")
		if err != nil {
			return err
		}
		if !value(p.DryRun) {
			err := job.Migrate(detached(r), body.document("spec"), taskOptions(r, p.Reason))
			return s.respondStarted(w, r, job, err)
		}
		preview, err := runQuery(s, r, name, func() (*errata.MigrationPreview, error) {
			return job.PreviewMigration(r.Context(), body.document("spec"))
		})
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, gen.MigrationPreview{
			Differences: append([]string{}, preview.Differences...), Version: preview.Version,
			Rows:    gen.RowDifference{Inserted: preview.Inserted, Updated: preview.Updated, Deleted: preview.Deleted, Unchanged: preview.Unchanged},
			Changes: array(preview.Changes, appendChange),
		})
	})
}

func (s *server) EraseEvents(w http.ResponseWriter, r *http.Request, name string, p gen.EraseEventsParams) {
	serveJob(s, w, r, name, p, func(job *errata.Job) error {
		erasure, err := readErasure(r)
		if err != nil {
			return err
		}
		if !value(p.DryRun) {
			return s.respondStarted(w, r, job, job.Erase(detached(r), erasure, taskOptions(r, p.Reason)))
		}
		preview, err := runQuery(s, r, name, func() (*gen.ErasurePreview, error) {
			events, err := job.PreviewErasure(r.Context(), erasure)
			return &gen.ErasurePreview{Events: events}, err
		})
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, preview)
	})
}

func readErasure(r *http.Request) (erasure errata.Erasure, _ error) {
	_, body, err := readObject(r, "key", "ids", "where")
	if err != nil {
		return erasure, err
	}
	var keyErr, idsErr error
	erasure.Key, keyErr = body.texts("key")
	erasure.IDs, idsErr = body.texts("ids")
	err = cmp.Or(keyErr, idsErr, decodeField(body, "where", &erasure.Where, "an expression in a string"))
	// To the library an empty one selects all events, which a caller with an empty list does not mean.
	for name, size := range map[string]int{"key": len(erasure.Key), "ids": len(erasure.IDs), "where": len(erasure.Where)} {
		if err == nil && body[name] != nil && size == 0 {
			err = badParameter(name, "is empty: leave it out, or say what to erase")
		}
	}
	return erasure, err
}

func taskOptions(r *http.Request, reason *gen.Reason) errata.TaskOptions {
	return errata.TaskOptions{By: callerOf(r).Name, Reason: value(reason)}
}

// respondStarted answers a request for a task, whose start gave an error or nil.
func (s *server) respondStarted(w http.ResponseWriter, r *http.Request, job *errata.Job, err error) error {
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/jobs/"+job.Name())
	return s.respondJob(w, r, http.StatusAccepted, job)
}

func (s *server) CancelTask(w http.ResponseWriter, r *http.Request, name string) {
	serveChange(s, w, r, name, noParams{}, func(job *errata.Job) error { return job.CancelTask(detached(r)) })
}
