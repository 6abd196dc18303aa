package task

import (
	"cmp"
	"context"
	"fmt"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/rewrite"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// MaxPreviewChanges is how many changes a Preview lists.
const MaxPreviewChanges = 100

// Preview is what a migration would do.
type Preview struct {
	// Differences are the paths of the settings that would change.
	Differences []string
	// Version is the one whose rows were compared.
	Version                               uint64
	Inserted, Updated, Deleted, Unchanged uint64
	// Changes are the first of the changes to rows.
	Changes []row.Change
}

func (p *Preview) add(c row.Change) {
	switch {
	case c.Before.Equal(c.After):
		p.Unchanged++
		return
	case c.Before.Phase == row.Absent:
		p.Inserted++
	case c.After.Phase == row.Absent:
		p.Deleted++
	default:
		p.Updated++
	}
	if len(p.Changes) < MaxPreviewChanges {
		p.Changes = append(p.Changes, c)
	}
}

// nextSpec reads and checks the spec that a job is to be migrated to.
func nextSpec(ctx context.Context, surroundings Surroundings, present *spec.Spec, text []byte) (*spec.Spec, error) {
	text, err := present.KeepSinks(text)
	if err != nil {
		return nil, err
	}
	next, err := surroundings.ParseSpec(text)
	if err != nil {
		return nil, err
	}
	if err := auth.CheckJobs(ctx, auth.Read, next.Upstreams()...); err != nil {
		return nil, err
	}
	return next, cmp.Or(present.CheckMigration(next), surroundings.CheckSpec(next, present))
}

// migrator makes the work of migrations.
type migrator struct {
	surroundings Surroundings
	readers      *read.Readers
}

func (m migrator) requested(request *Request) work {
	return func(ctx context.Context, original *writer.Original, progress rewrite.Progress, install installer) error {
		return m.prepare(ctx, original, request, progress, nil, func(migration *rewrite.Migration) error {
			return install(migration, func(version uint64) string { return fmt.Sprintf("the job has its new spec since version %d", version) })
		})
	}
}

// Preview works out what a migration to a spec would do, and changes nothing. It fails as the migration would.
func (r *Runner) Preview(ctx context.Context, text []byte) (*Preview, error) {
	ctx, end := r.job.WhileWorking(ctx)
	defer end()
	original, err := r.job.OpenOriginal(ctx)
	if err != nil {
		return nil, err
	}
	defer original.Close()
	preview := new(Preview)
	m := migrator{r.surroundings, r.readers}
	return preview, m.prepare(ctx, original, &Request{Spec: text}, ignoreProgress, preview, func(*rewrite.Migration) error { return nil })
}

// prepare builds a migration as far as the job has come, checks it and passes it to use. It fills in preview,
// unless that is nil.
func (m migrator) prepare(ctx context.Context, original *writer.Original, request *Request, progress rewrite.Progress, preview *Preview, use func(*rewrite.Migration) error) error {
	next, err := nextSpec(ctx, m.surroundings, original.Spec, request.Spec)
	if err != nil {
		return err
	}
	if _, err := m.chains(ctx, original, next); err != nil { // What the specs alone show need not wait for the work.
		return err
	}
	migration, err := rewrite.BeginMigration(original, rewrite.Target{Spec: next, Stamp: request.stamp()}, progress)
	defer migration.Discard()
	if err != nil {
		return err
	}
	if err := migration.CatchUp(ctx, original.Job.Head().Version); err != nil {
		return err
	}
	if err := migration.Check(); err != nil {
		return err
	}
	chains, err := m.chains(ctx, original, next)
	if err != nil {
		return err
	}
	if preview != nil {
		preview.Differences = original.Spec.Differences(next)
	}
	if preview != nil || len(chains) > 0 && !migration.KeepsRows() {
		if err := m.compare(ctx, migration, chains, preview); err != nil {
			return err
		}
	}
	return use(migration)
}

// chains returns a check for each input that reads the job, unless the specs alone show that one would break.
func (m migrator) chains(ctx context.Context, original *writer.Original, next *spec.Spec) (checks []*chainCheck, _ error) {
	name := original.Job.Name()
	readers, err := m.surroundings.Readers(name)
	if err != nil {
		return nil, err
	}
	for _, reader := range readers {
		answer, err := askReader(ctx, reader, name)
		if err != nil {
			return nil, fault.New(fault.Unavailable, "job %s reads this one, and cannot be asked whether it would break: %v", reader.Name, err)
		}
		theirs, err := m.surroundings.ParseSpec(answer.Spec)
		if err != nil {
			return nil, err
		}
		for i, in := range theirs.Inputs {
			if in.From != name {
				continue
			}
			check := newChainCheck(reader.Name, theirs, i, answer.Reader.Horizon, original.Spec, next)
			if err := check.specs(original.Job.Head().Watermark); err != nil {
				return nil, err
			}
			checks = append(checks, check)
		}
	}
	return checks, nil
}

// compare shows each row, as it is and as it would be, to the checks and to a preview, which may be nil.
func (m migrator) compare(ctx context.Context, migration *rewrite.Migration, chains []*chainCheck, preview *Preview) error {
	listing, err := m.readers.Latest().Results(ctx, row.All, nil)
	if err != nil {
		return err
	}
	if err := migration.CatchUp(ctx, listing.Version); err != nil {
		return err
	}
	expired := migration.ExpiredThrough()
	if preview != nil {
		preview.Version = listing.Version
	}
	for c, err := range row.Pairs(listing.Scan(ctx, nil), migration.Rows(ctx)) {
		if err != nil {
			return err
		}
		if c.End <= expired && migration.KeepsOldRows() {
			c.After = c.Before
		}
		if preview != nil {
			preview.add(c)
		}
		for i := 0; i < len(chains) && c.End > expired; i++ { // A row that only expires stays in a chain.
			if err := chains[i].row(c); err != nil {
				return err
			}
		}
	}
	return nil
}
