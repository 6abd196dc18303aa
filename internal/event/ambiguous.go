package event

import (
	"fmt"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
)

// ambiguousTimes remembers the local times of a request that a change of the clocks repeats or
// skips. It keeps the first of each kind, quoted, for a warning.
type ambiguousTimes struct{ repeated, skipped string }

func (u *ambiguousTimes) note(occurs instant.Occurrence, text []byte) {
	if occurs == instant.Twice && u.repeated == "" {
		u.repeated = fault.Quote(text)
	}
	if occurs == instant.Skipped && u.skipped == "" {
		u.skipped = fault.Quote(text)
	}
}

func (u *ambiguousTimes) warnings(zone *time.Location) (list []string) {
	if u.repeated != "" {
		list = append(list, fmt.Sprintf("a local time is ambiguous, such as %s: the clocks of %s go back and show it twice. "+
			"It is read as the earlier, so events of the repeated hour count an hour early, and replace others "+
			"if the time is part of their IDs: write times with their offset, or in UTC", u.repeated, zone))
	}
	if u.skipped != "" {
		list = append(list, fmt.Sprintf("a local time does not exist, such as %s: the clocks of %s skip it. "+
			"It is read with the offset from before the change: check that the times are not in another zone", u.skipped, zone))
	}
	return list
}
