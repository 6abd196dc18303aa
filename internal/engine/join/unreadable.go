package join

import (
	"fmt"

	"github.com/errata-stream/errata/internal/fault"
)

// maxExamples is how many unreadable pairs have their reasons kept.
const maxExamples = 1000

// UnreadablePairs counts the pairs that exist and cannot be read. The zero value has none.
type UnreadablePairs struct {
	count    int64
	examples map[pairPlace]*fault.Error
}

// pairPlace is the sequence numbers of a pair's events.
type pairPlace struct{ left, right uint64 }

// note takes an unreadable pair that has been made or unmade.
func (u *UnreadablePairs) note(left, right half, why *fault.Error, made bool) {
	place := pairPlace{left.Seq, right.Seq}
	if !made {
		u.count--
		delete(u.examples, place)
		return
	}
	u.count++
	if u.examples == nil {
		u.examples = map[pairPlace]*fault.Error{}
	}
	if len(u.examples) < maxExamples {
		example := *why
		example.ID = string(left.id)
		u.examples[place] = &example
	}
}

// Err describes the pairs, or returns nil if there are none.
func (u *UnreadablePairs) Err() error {
	if u.count == 0 {
		return nil
	}
	err := fault.New(fault.InvalidEvent, "%d pair(s) of events cannot be read", u.count)
	for _, example := range u.examples {
		err.Detail += fmt.Sprintf(", such as one of event %s: %v", fault.Quote(example.ID), example)
		break
	}
	return err
}

// Track has the join note its unreadable pairs from now on, or with nil no longer.
func (j *Join) Track(pairs *UnreadablePairs) { j.pairer.unreadable = pairs }
