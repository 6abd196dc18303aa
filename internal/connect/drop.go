package connect

import (
	"context"
	"log/slog"
	"time"
)

// dropPatience is how long one attempt to clean up after a source may take.
const dropPatience = 5 * time.Second

// DropSource removes what the source of a deleted job has made upstream. If that fails at first, it goes on
// trying as one of some tasks, since a slot that stays would fill its database's disk.
func DropSource(tasks *Tasks, log *slog.Logger, source Source) {
	drop := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, dropPatience)
		defer cancel()
		return source.Drop(ctx)
	}
	err := drop(tasks.Context())
	if err == nil {
		return
	}
	log.Error("cleaning up after a deleted job's source failed", "source", source.String(), "error", err)
	if pauseAskedBy(err) == UntilResumed {
		return
	}
	tasks.Go(func(ctx context.Context) {
		for Pause(ctx, dropPatience); ctx.Err() == nil; Pause(ctx, dropPatience) {
			if drop(ctx) == nil {
				log.Info("cleaned up after a deleted job's source", "source", source.String())
				return
			}
		}
	})
}
