package job

import (
	"context"
	"slices"

	"github.com/errata-stream/errata/internal/connect/fork"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/rewrite"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// ForkStart says what a fork is made of.
type ForkStart string

// The starts of a fork. The empty one is FromHistory if the source has a history to replay, and else FromCurrent.
const (
	FromHistory ForkStart = "history"
	FromCurrent ForkStart = "current"
)

// check returns the start of a fork of a job to a spec, or refuses the fork.
func (start ForkStart) check(source *writer.Original, s *spec.Spec) (ForkStart, error) {
	if err := intake.CheckMessageFields(source.Spec, s); err != nil {
		return "", err
	}
	// A write from before a migration was judged by another spec, so sending it again would lose events.
	isMigrated := slices.ContainsFunc(source.Specs.Lineage.Migrations, func(m store.Migration) bool { return !m.KeptRows })
	hasLeftLevels := source.Spec.HasLevels() && source.State.ExpiredThrough != instant.None
	switch {
	case start == FromCurrent, start == "" && (isMigrated || hasLeftLevels):
		return FromCurrent, source.Spec.CheckKeepsEvents(s)
	case start != FromHistory && start != "":
		return "", fault.InField(fault.InvalidRequest, "start", `must be "history" or "current"`)
	case isMigrated:
		return "", fault.InField(fault.InvalidRequest, "start", `must be "current", since job %s has been migrated`, source.Job.Name())
	case hasLeftLevels:
		return "", fault.InField(fault.InvalidRequest, "start", `must be "current", since no history has the levels that expired events have left`)
	}
	return FromHistory, fork.CheckInputs(source.Spec, s)
}

// copyMigrated makes the file of a fork that starts from a job's current events.
func copyMigrated(ctx context.Context, source *writer.Original, s *spec.Spec, to *rewrite.Fork) error {
	ctx, end := source.Job.WhileWorking(ctx)
	defer end()
	migration, err := rewrite.BeginMigration(source, rewrite.Target{Spec: s, Fork: to}, func(uint64, uint64) {})
	defer migration.Discard()
	if err != nil {
		return err
	}
	if err := migration.CatchUp(ctx, source.State.Version); err != nil {
		return err
	}
	return migration.Publish(ctx)
}
