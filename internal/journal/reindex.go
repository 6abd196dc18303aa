package journal

import (
	"context"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/store"
)

// Reindex replays a store that an import has filled, and stores the two things that an export
// leaves out: the ID index and the checkpoints. It fails if the engine passes maxBytes, unless that is 0.
func Reindex(ctx context.Context, s *store.Store, specs Specs, maxBytes int64) error {
	noted := 0 // This counts the IDs that the index has yet to store.
	r := NewRebuilder(ctx, ViewOf(s, specs), specs)
	r.Replayed = func(l *event.Line, seq uint64) {
		s.NoteID(l.ID, seq)
		noted++
	}
	if err := r.start(s.Base(), r.Replayed); err != nil {
		return err
	}
	for {
		from := r.Engine.Status()
		distance := CheckpointDistance(specs.Latest().Spec, &from)
		if err := r.replay(func(now *engine.State) bool { return Distance(&from.State, now) >= distance }); err != nil {
			return err
		}
		if r.state().Version == from.Version && noted == 0 {
			return nil
		}
		if maxBytes > 0 && r.Engine.Bytes() > maxBytes {
			return fault.New(fault.Overloaded,
				"the job's active events need more memory than the limit of %d MiB: raise --max-memory", maxBytes>>20)
		}
		err := s.Update(func(u *store.Update) {
			u.PutCheckpoint(CheckpointOf(r.Engine), distance)
			u.PaceMerges(noted)
		})
		if err != nil {
			return err
		}
		noted = 0
	}
}
