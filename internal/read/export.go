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

// Export writes the job as of its latest version, which it first tells to begin. Writes go on
// meanwhile. The sinks are left out, since a copy must not deliver again.
func (r *Reader) Export(ctx context.Context, w io.Writer, begin func(version uint64)) error {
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
		Spec: settings.WithoutSinks(), Rules: settings.Rules, Base: base,
		Stretch: journal.StretchOf(settings, &base.State, &state, &state),
		View: func(read func(*store.Reader) error) error {
			return r.job.View(func(j *journal.Reader) error { return read(j.Store) })
		},
	}
	begin(state.Version)
	return export.Write(w)
}
