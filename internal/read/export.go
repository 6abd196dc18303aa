package read

import (
	"context"
	"io"
	"maps"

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
	// SinkCursors, unless it is nil, has the export keep the job's sinks. It has their cursors from before the call, by their IDs.
	SinkCursors map[string]uint64
	// Begin is told the export's version before the first byte is written. It may be nil.
	Begin func(version uint64)
}

// Export writes the job as of its latest version. Writes go on
// meanwhile. By default the sinks are left out, since a copy must not deliver again.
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
		Spec: settings.WithoutSinks(), Rules: settings.Rules, Lineage: *r.Lineage(), WithoutStamps: options.WithoutStamps,
		View: func(read func(*store.Reader) error) error {
			return r.job.View(func(j *journal.Reader) error { return read(j.Store) })
		},
	}
	err = r.job.View(func(j *journal.Reader) (err error) {
		export.Base = base.AsBase(j.Store.Base().Starts())
		export.Eras, err = r.stretches(j, export.Base, &state)
		return err
	})
	if err != nil {
		return err
	}
	if options.SinkCursors != nil && len(settings.Sinks) > 0 {
		export.Spec = settings.Source
		export.Sinks = &store.SinkPlaces{Incarnation: r.job.SinkIncarnation(), Cursors: maps.Clone(options.SinkCursors)}
		// The export lacks the commits that have expired, so a sink that still needs them starts from a snapshot.
		maps.DeleteFunc(export.Sinks.Cursors, func(_ string, cursor uint64) bool { return cursor < state.Floor })
	}
	if options.Begin != nil {
		options.Begin(state.Version)
	}
	return export.Write(w)
}

// stretches returns the stretch of each era, from a base to the last state.
func (r *Reader) stretches(j *journal.Reader, base *store.Checkpoint, last *engine.State) (list []store.Stretch, _ error) {
	starts := append([]*store.Checkpoint{base}, base.Starts()...)
	for i, start := range starts {
		var end engine.State
		var err error
		switch {
		case i+1 == len(starts):
			end = *last
		case starts[i+1].State.Version == start.State.Version+1:
			end = start.State
		default:
			end, err = j.StateAt(starts[i+1].State.Version - 1)
		}
		if err != nil {
			return nil, err
		}
		era := r.job.Specs().InEra(r.Lineage().EraOf(start.State.Version))
		stretch := journal.StretchOf(era.Latest().Spec, &start.State, &end, last)
		if last.RowsExpiredThrough < last.ExpiredThrough {
			stretch.KeptRowsAfter = &last.RowsExpiredThrough
		}
		list = append(list, stretch)
	}
	return list, nil
}
