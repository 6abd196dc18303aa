package journal

import (
	"context"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/spill"
	"github.com/errata-stream/errata/internal/store"
)

// Reindex replays a store that an import has filled, and stores what an export leaves out: the ID
// index, the checkpoints and, if the job is large, its cold state.
func Reindex(ctx context.Context, s *store.Store, specs Specs, budget *spill.Budget) error {
	area, err := spill.Open(s, budget)
	if err != nil {
		return err
	}
	defer area.Close()
	start := s.Base().StartOf(LastVersion)
	if err := indexThrough(ctx, s, specs, start.State.Version); err != nil {
		return err
	}
	noted := 0 // This counts the IDs that the index has yet to store.
	r := NewRebuilder(ctx, ViewOf(s, specs), specs, area)
	r.Replayed = func(l *event.Line, seq uint64) {
		s.NoteID(l.ID, seq)
		noted++
	}
	if err := r.Start(start); err != nil {
		return err
	}
	for isLast := false; !isLast; {
		from := r.Engine.Status()
		distance := CheckpointDistance(specs.Latest().Spec, &from)
		step := min(distance, store.CheckpointLines) // This bounds the IDs that wait in memory.
		if err := r.replay(func(now *engine.State) bool { return Distance(&from.State, now) >= step }); err != nil {
			return err
		}
		isLast = Distance(&from.State, r.state()) < step
		c, err := r.Checkpoint()
		if err == nil && isLast && r.Engine.IsResumable() {
			err = r.Engine.Spill()
			c.Cold = r.Engine.Snapshot()
		}
		if err == nil {
			err = r.Engine.Sync()
		}
		if err != nil || c.State.Version == 0 {
			return err
		}
		err = s.Update(func(u *store.Update) {
			u.PutCheckpoint(c, distance)
			u.PaceMerges(noted)
		})
		if err != nil {
			return err
		}
		noted = 0
	}
	return nil
}

// indexThrough gives the ID index the lines up to a version, with no engine.
func indexThrough(ctx context.Context, s *store.Store, specs Specs, version uint64) error {
	parser := specs.SentParser()
	return NewWalk(ViewOf(s, specs), s.Base()).Through(ctx, version, func(records []Record) error {
		noted := 0
		for _, record := range records {
			for i, line := range record.Lines {
				if record.IsIndexed(i) {
					s.NoteID(parser.Parse(line).ID, line.Seq)
					noted++
				}
			}
		}
		return s.Update(func(u *store.Update) { u.PaceMerges(noted) })
	})
}
