package connect

import (
	"context"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/writer"
)

// minGroupValueBytes is what the values of a group may take however little memory there is.
const minGroupValueBytes = 64 << 20

// maxValuesPerText is how many times its events' own size the values of a group may take in any case.
// Only a map can make more, so no other job is ever stuck at a large commit.
const maxValuesPerText = 8

// GroupReader reads the events of the commits that a job takes from a source in one go. It gives
// up once the job stops, or once their values take more memory than any job may have.
type GroupReader struct {
	*event.Reader
	// Settings is what the events are read under.
	Settings *writer.Settings
	// err is why it gave up. Lines that were read since then are invalid for no fault of theirs.
	err error
	// textBytes is the size of the events that have been announced.
	textBytes int64
}

// NewGroupReader returns a reader for one group, which gives up when ctx ends.
func NewGroupReader(ctx context.Context, job *writer.Writer, settings *writer.Settings) *GroupReader {
	r := &GroupReader{Reader: settings.NewReader(), Settings: settings}
	limited := job.MemoryLimit() > 0
	limit := max(job.MemoryLimit(), minGroupValueBytes)
	r.Limit(func(g event.Growth) error {
		r.err = ctx.Err()
		if r.err == nil && limited && g.Values > max(limit, maxValuesPerText*r.textBytes) {
			r.err = fault.New(fault.TooLarge, "the values that the job takes from its next commit, with those that its map makes, "+
				"are over the limit of %d MiB: raise --max-memory", limit>>20)
		}
		return r.err
	})
	return r
}

// Err returns why the reader has given up, or nil.
func (r *GroupReader) Err() error { return r.err }

// Announce comes before the reading of events of so many bytes.
func (r *GroupReader) Announce(bytes int) { r.textBytes += int64(bytes) }

// ReadEach has read make a write of each of some commits, and returns those that were read
// whole. It fails only if that is none.
func (r *GroupReader) ReadEach(commits int, read func(commit int) *writer.Write) ([]*writer.Write, error) {
	var group []*writer.Write
	for i := range commits {
		next := read(i)
		if r.err != nil && i == 0 {
			return nil, r.err
		}
		if r.err != nil {
			break
		}
		next.Under = r.Settings
		group = append(group, next)
	}
	return group, nil
}
