package errata

import (
	"context"
	"log/slog"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/spec"
)

// Public types embed these under unexported names, which keeps them out of the public surface.
// Package bridge says what each one carries.
type (
	startupSlot = bridge.Slot[bridge.Startup]
	dbSlot      = bridge.Slot[bridge.DB]
	jobSlot     = bridge.Slot[bridge.Job[Filter]]
	requestSlot = bridge.Slot[*bridge.Request]
)

// serverDB implements [bridge.DB].
type serverDB struct {
	*job.Registry
	*monitor.Relay
}

func (s serverDB) Log() *slog.Logger { return s.Config().Log }

// serverJob implements [bridge.Job].
type serverJob struct{ public *Job }

func (s serverJob) Spec() *spec.Spec { return s.public.job.Spec() }

func (s serverJob) Highest() (int64, error) {
	status, err := s.public.job.Status()
	return status.Highest, err
}

func (s serverJob) Confirm() error { return s.public.job.Confirm() }

func (s serverJob) Changelog() bridge.Changelog {
	return changelog{s.public.db, s.public.job, s.public.scope}
}

func (s serverJob) CheckBatch(input, decimal string) error {
	_, err := checkBatch(s.Spec(), input, decimal)
	return err
}

func (s serverJob) Rows(ctx context.Context, filter Filter, cursor string) (*bridge.Rows, error) {
	return selectRows(ctx, s.public, filter, cursor)
}
