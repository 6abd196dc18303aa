package read

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/stamp"
	"github.com/errata-stream/errata/internal/store"
)

// Refused is an entry of the refused list.
type Refused struct {
	store.Refusal
	Version uint64
	Stamp   stamp.Stamp
	// Raw is the line as it was sent.
	Raw       []byte
	Malformed bool // Raw is not JSON.
}

// Refused returns the first refused lines that a filter selects, and whether there are more. They start at a sequence
// number or, newest first, below one. For 0 they start at the list's own start.
func (r *Reader) Refused(ctx context.Context, filter RefusedFilter, at uint64, limit int) (list []Refused, more bool, _ error) {
	head := r.job.Head()
	low, end := max(at, head.FloorSeq), head.NextSeq
	if filter.NewestFirst {
		low, end = head.FloorSeq, min(cmp.Or(at, end), end)
	}
	var selected []store.Refusal
	for refusal, err := range r.refusals(ctx, filter.NewestFirst, low, end) {
		if err != nil {
			return nil, false, err
		}
		if filter.matches(&refusal) {
			selected = append(selected, refusal)
		}
		if len(selected) > limit {
			break
		}
	}
	err := r.job.View(func(j *journal.Reader) error {
		stamps := stamps{store: j.Store, floor: head.Floor}
		for size := 0; len(list) < min(len(selected), limit) && size < MaxPageBytes; {
			refusal := selected[len(list)]
			l, err := j.Store.Line(refusal.Seq)
			if err != nil {
				return err
			}
			refused := Refused{Refusal: refusal, Version: l.Version, Raw: bytes.Clone(l.Sent()), Malformed: l.Form == event.Malformed}
			refused.Stamp, err = stamps.of(l.Version)
			if err != nil {
				return err
			}
			list = append(list, refused)
			size += len(l.Raw)
		}
		return nil
	})
	return list, len(list) < len(selected), err
}

// RefusedFilter selects refused lines. The zero value selects all, oldest first.
type RefusedFilter struct {
	Code fault.Code
	// Search is a text that the ID, the detail or the place has.
	Search      string
	NewestFirst bool
}

func (f *RefusedFilter) matches(r *store.Refusal) bool {
	has := func(text string) bool { return strings.Contains(text, f.Search) }
	return (f.Code == "" || r.Code == f.Code) && (has(r.ID) || has(r.Detail) || has(r.Place))
}

// refusals yields the refusals whose sequence numbers are from low to below end, and stops after an error. The list is read
// only forwards, so for the newest first it reads stretches that reach further and further back. In both orders the
// first reads are short, since most callers want one page.
func (r *Reader) refusals(ctx context.Context, newestFirst bool, low, end uint64) iter.Seq2[store.Refusal, error] {
	const maxRefusals = 1 << 14
	read := func(from, to uint64, limit int) (list []store.Refusal, _ error) {
		err := r.job.View(func(j *journal.Reader) (err error) {
			list, err = j.Store.Refusals(from, to, limit)
			return err
		})
		return list, cmp.Or(err, ctx.Err())
	}
	return func(yield func(store.Refusal, error) bool) {
		for reach := uint64(256); low < end; {
			from, limit := low, int(min(reach, maxRefusals))
			if newestFirst {
				from, limit = end-min(reach, end-low), maxRefusals
			}
			list, err := read(from, end, limit)
			switch {
			case err != nil:
				yield(store.Refusal{}, err)
				return
			case newestFirst && len(list) == maxRefusals && reach > maxRefusals: // The stretch has more than were read.
				reach /= 2
				continue
			case newestFirst:
				slices.Reverse(list)
				end = from
				reach *= 2
			case len(list) < limit:
				low = end
			default:
				low = list[len(list)-1].Seq + 1
				reach = min(2*reach, maxRefusals)
			}
			for _, refusal := range list {
				if !yield(refusal, nil) {
					return
				}
			}
		}
	}
}
