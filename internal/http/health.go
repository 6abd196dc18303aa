package http

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
)

// recoveryWait is how long a request waits for the jobs to be recovered.
const recoveryWait = 20 * time.Second

var errRecovering = fault.New(fault.Unavailable, "the server is still recovering its jobs: wait for /readyz")

// isRecovered reports whether every job has been recovered since the server started.
func isRecovered(db *errata.DB) bool {
	select {
	case <-bridge.Get(db).Ready():
		return true
	default:
		return false
	}
}

// awaitRecovery delays a request while the server starts: until the job that it names has been
// recovered, or all jobs if the name is "". If that takes too long the request goes on, and
// finds the job unavailable.
func awaitRecovery(request context.Context, db *errata.DB, name string) error {
	if isRecovered(db) {
		return nil
	}
	ctx, cancel := context.WithTimeout(request, recoveryWait)
	defer cancel()
	jobs := bridge.Get(db)
	select {
	case <-jobs.Listed():
	case <-ctx.Done():
		return cmp.Or(request.Err(), error(errRecovering))
	}
	recovered := jobs.Ready()
	if name != "" {
		recovered = jobs.Recovered(name)
	}
	select {
	case <-recovered:
	case <-ctx.Done():
	}
	return request.Err()
}

func (s *server) GetHealth(w http.ResponseWriter, _ *http.Request) {
	_ = respond(w, http.StatusOK, gen.Health{Status: "ok"})
}

func (s *server) GetReadiness(w http.ResponseWriter, r *http.Request) {
	if !isRecovered(s.DB) {
		s.fail(w, r, errRecovering)
		return
	}
	if s.Cluster != nil {
		if err := s.Cluster.Ready(); err != nil {
			s.fail(w, r, err)
			return
		}
	}
	s.GetHealth(w, r)
}
