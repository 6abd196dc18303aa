package batch

import (
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// idleness knows for how long each partition has had nothing to read. It lives in memory, so the time in
// which a source was not connected is not idleness. The zero value is ready to use.
type idleness struct{ partitions []activity }

type activity struct {
	next uint64
	// quietSince is when the partition last gave a record, or was last seen to have a backlog.
	quietSince time.Time
	hasBacklog bool
}

// noteRead takes the partitions' positions.
func (c *idleness) noteRead(partitions []engine.Partition) {
	for i, p := range partitions {
		if i == len(c.partitions) {
			c.partitions = append(c.partitions, activity{quietSince: time.Now(), hasBacklog: true})
		}
		if known := &c.partitions[i]; known.next != p.Next {
			known.next = p.Next
			known.quietSince = time.Now()
		}
	}
}

// noteEnds takes where the partitions end, and reports whether none has a backlog.
func (c *idleness) noteEnds(ends []uint64) (isCaughtUp bool) {
	isCaughtUp = true
	for i := range c.partitions {
		p := &c.partitions[i]
		p.hasBacklog = i >= len(ends) || p.next < ends[i]
		if p.hasBacklog {
			p.quietSince = time.Now()
			isCaughtUp = false
		}
	}
	return isCaughtUp
}

// idle returns, for each of so many partitions, whether it is idle under a rule, which may be nil.
func (c *idleness) idle(partitions int, rule *spec.Watermark) []bool {
	idle := make([]bool, partitions)
	if rule == nil || rule.Idle == spec.Off {
		return idle
	}
	for i, p := range c.partitions {
		idle[i] = !p.hasBacklog && time.Since(p.quietSince).Milliseconds() >= rule.Idle
	}
	return idle
}

// slowest returns the lowest of the highest times of the partitions that are not idle. If all are, none holds
// another back, and it returns the highest.
func slowest(partitions []engine.Partition, idle []bool) int64 {
	lowest, highest := instant.Never, instant.None
	for i, p := range partitions {
		highest = max(highest, p.Highest)
		if !idle[i] {
			lowest = min(lowest, p.Highest)
		}
	}
	return min(lowest, highest)
}
