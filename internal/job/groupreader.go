package job

import (
	"context"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
)

// minGroupValueBytes is what the values of a group may take however little memory there is.
const minGroupValueBytes = 64 << 20

// groupReader reads the commits that a chain or a fork takes from another job in one go. It
// gives up once the job stops, or their values take more memory than any job may have.
type groupReader struct {
	*event.Reader
	// err is why it gave up. Lines that were read since then are invalid for no fault of theirs.
	err error
}

func newGroupReader(ctx context.Context, j *Job) *groupReader {
	r := &groupReader{Reader: j.NewReader()}
	limit := max(j.config.MaxMemory, minGroupValueBytes)
	r.Limit(func(g event.Growth) error {
		r.err = ctx.Err()
		if r.err == nil && j.config.MaxMemory > 0 && g.Values > limit {
			r.err = fault.New(fault.TooLarge, "the values that the job takes from its next commit, with those that its map makes, "+
				"are over the limit of %d MiB: raise --max-memory", limit>>20)
		}
		return r.err
	})
	return r
}

// readEach makes a request of each of some commits, and returns those that were read whole.
// It fails only if that is none.
func (r *groupReader) readEach(commits int, read func(commit int) *request) ([]*request, error) {
	var group []*request
	for i := range commits {
		next := read(i)
		if r.err != nil && i == 0 {
			return nil, r.err
		}
		if r.err != nil {
			break
		}
		group = append(group, next)
	}
	return group, nil
}
