package task

import (
	"context"
	"fmt"
	"strings"

	"github.com/errata-stream/errata/internal/rewrite"
	"github.com/errata-stream/errata/internal/writer"
)

// eraser makes the work of erasures.
type eraser struct{ surroundings Surroundings }

func (e eraser) requested(request *Request) work {
	return func(ctx context.Context, original *writer.Original, progress rewrite.Progress, install installer) error {
		order, err := request.Erase.Order(original.Specs)
		if err != nil {
			return err
		}
		order.Stamp = request.stamp()
		return e.ordered(order)(ctx, original, progress, install)
	}
}

func (e eraser) ordered(order rewrite.Order) work {
	return func(ctx context.Context, original *writer.Original, progress rewrite.Progress, install installer) error {
		erasure, err := rewrite.BeginErasure(ctx, original, order, progress)
		defer erasure.Discard()
		if err != nil {
			return err
		}
		return install(erasure, func(version uint64) string {
			record := erasure.Record()
			detail := fmt.Sprintf("version %d erased %d event(s), in %d line(s)", version, record.Events, record.Lines)
			if forks := e.surroundings.Forks(original.Job.Name()); len(forks) > 0 {
				detail += ". These forks keep their own copies, so erase there too: " + strings.Join(forks, ", ")
			}
			return detail
		})
	}
}

// CountErased returns how many events an erasure would remove, and changes nothing.
func (r *Runner) CountErased(ctx context.Context, criteria *rewrite.Criteria) (uint64, error) {
	original, err := r.job.OpenOriginal(ctx)
	if err != nil {
		return 0, err
	}
	defer original.Close()
	if err := criteria.Check(original.Spec); err != nil {
		return 0, err
	}
	order, err := criteria.Order(original.Specs)
	if err != nil {
		return 0, err
	}
	selection, err := rewrite.Select(ctx, original, order, ignoreProgress)
	return selection.Events(), err
}

func ignoreProgress(uint64, uint64) {}
