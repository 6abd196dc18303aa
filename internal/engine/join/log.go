package join

import (
	"cmp"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/fault"
)

// pairChange is a pair that the command in progress made or unmade.
type pairChange struct {
	// right is 0 in a pair that has no right event.
	left, right active.Ref
	// unreadable says why a pair that was made cannot be read. It is nil if it can.
	unreadable *fault.Error
	// rowKey is the number of the key of the pair's rows, or 0 if the pair is in none.
	rowKey uint32
	// line is the index of the line that caused the change.
	line int32
	made bool
}

// pair returns a number that two changes share only if they are to the same pair.
func (c pairChange) pair() uint64 { return uint64(c.left)<<32 | uint64(c.right) }

// net returns what is left of some changes once those that undo each other are gone, with each
// left event's together. It reorders the list that it is given.
func net(changes []pairChange) []pairChange {
	slices.SortFunc(changes, func(a, b pairChange) int { return cmp.Compare(a.pair(), b.pair()) })
	kept := changes[:0]
	for _, c := range changes {
		if last := len(kept) - 1; last >= 0 && kept[last].pair() == c.pair() && kept[last].made != c.made {
			kept = kept[:last]
		} else {
			kept = append(kept, c)
		}
	}
	return kept
}

// lastingUnreadable returns the unreadable pairs that some changes make and do not unmake.
func lastingUnreadable(changes []pairChange) []pairChange {
	isUnreadable := func(c pairChange) bool { return c.unreadable != nil }
	if !slices.ContainsFunc(changes, isUnreadable) {
		return nil
	}
	lasting := net(slices.Clone(changes))
	return slices.DeleteFunc(lasting, func(c pairChange) bool { return !isUnreadable(c) })
}
