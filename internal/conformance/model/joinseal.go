package model

import (
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// lastEnd returns the end of the last window of a lone left event, or of the last that
// a right one is sure to be kept for.
func (j *Job) lastEnd(e *event) wire.Time {
	if e.input == j.spec.Join.Right {
		return j.spec.Window.lastEnd(e.time + j.spec.Join.Before.ms())
	}
	return j.spec.Window.lastEnd(e.time)
}

// sealSources seals a join's events as of a watermark. An asof join seals a right event
// when it seals a left one that is paired with a later.
func (j *Job) sealSources(watermark wire.Time) {
	join := j.spec.Join
	if join == nil {
		return
	}
	seal := func(e *event) {
		if !j.sealed[e] {
			j.sealed[e] = true
			j.sealings[j.version-1]++
		}
	}
	for _, e := range j.events {
		waits := join.Type == "asof" && e.input == join.Right && !slices.Contains(e.key, "")
		if j.sealed[e] || waits || !j.finalAt(watermark, wire.Window{End: j.lastEnd(e)}) {
			continue
		}
		seal(e)
		if join.Type != "asof" || e.input != join.Left {
			continue
		}
		for _, match := range join.matches(e, j.events) {
			for _, r := range j.events {
				if r.input == join.Right && slices.Equal(r.key, e.key) && byTimeAndID(r, match) < 0 {
					seal(r)
				}
			}
		}
	}
}

// sealedCount counts an event for as long as the commit that sealed it is kept.
func (j *Job) sealedCount() (count int) {
	for _, n := range j.sealings[j.floor:] {
		count += n
	}
	return max(count, 0)
}

// expireSources deletes the sealed events whose own windows have expired, but for the
// right ones of the left ones that stay. It is given the members of the rows that stay.
func (j *Job) expireSources(members []*event) {
	expired := func(e *event) bool { return j.lastEnd(e) <= j.expired }
	needed := map[*event]bool{}
	for _, p := range j.spec.pairs(j.events) {
		needed[p.right] = needed[p.right] || !expired(p.left)
	}
	maps.DeleteFunc(j.events, func(_ string, e *event) bool { return j.sealed[e] && expired(e) && !needed[e] })
	j.held = slices.DeleteFunc(members, func(p *event) bool { return !expired(p.left) })
}
