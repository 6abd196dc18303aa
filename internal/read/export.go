package read

import (
	"context"
	"io"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// ExportOptions adjusts an export. The zero value is ready to use.
type ExportOptions struct {
	// WithoutStamps leaves out when the commits were made, by whom and why.
	WithoutStamps bool
	// Begin is told the export's version before the first byte is written. It may be nil.
	Begin func(version uint64)
}

// Export writes the job as of its latest version. Writes go on
// meanwhile. The sinks are left out, since a copy must not deliver again.
func (r *Reader) Export(ctx context.Context, w io.Writer, options ExportOptions) error {
	pin := r.job.Pins.AddWithRows()
	defer pin.Release()
	var state engine.State
	var settings *spec.Spec
	err := r.versions.atSealed(ctx, nil, row.Always, func(e *engine.Engine) error {
		state = e.Status().State
		settings = r.job.Spec()
		return r.job.CheckReplayed()
	})
	if err != nil {
		return err
	}
	base, err := r.CheckpointAt(ctx, state.Floor)
	if err != nil {
		return err
	}
	export := store.Export{
		Spec: settings.WithoutSinks(), Rules: settings.Rules, Base: base, WithoutStamps: options.WithoutStamps,
		Stretch: journal.StretchOf(settings, &base.State, &state, &state),
		View: func(read func(*store.Reader) error) error {
			return r.job.View(func(j *journal.Reader) error { return read(j.Store) })
		},
	}
	if options.Begin != nil {
		options.Begin(state.Version)
	}
	return export.Write(w)
}
