package writer

import (
	"context"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/spec"
)

// ErrChanged refuses a call that was prepared for the job as it was before an upgrade, a migration or an
// erasure. The call has had no effect, and can be made again from its start.
var ErrChanged = fault.New(fault.Unavailable, "the job was upgraded, migrated or erased during the request: send it again")

// Settings is a job's specs at one moment. It is never modified.
type Settings struct {
	// Spec is the latest of Specs, with all patches.
	Spec  *spec.Spec
	Specs journal.Specs
	// Paused names the sources and sinks that are paused.
	Paused []string
}

// NewReader returns a reader for the events of one write.
func (s *Settings) NewReader() *event.Reader { return s.Specs.Latest().Schema.NewReader() }

// ReadsAs reports whether lines mean the same under these settings as under some specs of the same job.
func (s *Settings) ReadsAs(specs journal.Specs) bool {
	return s.Specs.Era == specs.Era && len(s.Specs.ByRules) == len(specs.ByRules)
}

// Era is a job as the readers of one of its eras see it, for as long as the job keeps its file. After
// that, View and Inspect fail with ErrChanged. So no read mixes two files.
type Era struct {
	*Writer
	// Generation is that of the file.
	Generation int
	Number     int
}

// CurrentEra returns the era that the job is in.
func (w *Writer) CurrentEra() Era {
	specs := w.Specs()
	return Era{Writer: w, Generation: specs.Lineage.Generation(), Number: specs.Era}
}

// Specs returns the era's.
func (e Era) Specs() journal.Specs { return e.Writer.Specs().InEra(e.Number) }

// Spec returns the era's last spec.
func (e Era) Spec() *spec.Spec {
	settings := e.Settings()
	if settings.Specs.Era == e.Number {
		return settings.Spec
	}
	return settings.Specs.InEra(e.Number).Latest().Spec
}

// Check returns ErrChanged once the job has another file.
func (e Era) Check() error {
	if e.Writer.Specs().Lineage.Generation() != e.Generation {
		return ErrChanged
	}
	return nil
}

// View is Writer.View for the era.
func (e Era) View(read func(*journal.Reader) error) error {
	return e.Writer.View(func(j *journal.Reader) error {
		if err := e.Check(); err != nil {
			return err
		}
		if j.Era() != e.Number {
			j = journal.NewReader(j.Store, e.Specs())
		}
		return read(j)
	})
}

// Inspect is Writer.Inspect. The engine and the view are those of the current era.
func (e Era) Inspect(ctx context.Context, read func(*engine.Engine, journal.View) error) error {
	return e.Writer.Inspect(ctx, func(latest *engine.Engine, view journal.View) error {
		if err := e.Check(); err != nil {
			return err
		}
		return read(latest, view)
	})
}
