package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// Expired returns the time by which deleted rows end, and the last deleted version.
func (j *Job) Expired() (through wire.Time, version uint64) { return j.expired, j.floor }

// expire ends a commit: it seals a join's events, and deletes what is past retention.
func (j *Job) expire() {
	j.sealSources(j.sealedAt)
	if j.spec.Retention == nil {
		return
	}
	defer j.noteGone(j.members(j.events))
	if through := j.watermark - j.spec.Lateness.ms() - j.spec.Retention.ms(); j.watermark != wire.None && through > j.expired {
		j.sealSources(through + j.spec.Lateness.ms())
		j.expireThrough(through)
	} else if j.spec.Join != nil && j.expired != wire.None { // A right event can be backdated that far.
		j.sealSources(j.expired + j.spec.Lateness.ms())
		j.expireSources(slices.Clone(j.held))
	}
	j.expireKeptRows()
	j.noteKeepUntil()
}

// noteGone notes which of some members the job has no more.
func (j *Job) noteGone(members []*event) {
	if j.spec.hasLevels() {
		left := j.members(j.events)
		j.gone = slices.Concat(j.gone, slices.DeleteFunc(members, func(e *event) bool { return slices.Contains(left, e) }))
	}
}

// noteKeepUntil notes how long the last commit lasts: as long as the last window that it could have reached.
func (j *Job) noteKeepUntil() {
	until := wire.None
	if present := max(j.watermark, min(j.highest(), now())); present != wire.None {
		until = j.spec.Window.lastEnd(present)
	}
	if len(j.keepUntil) > 0 { // A migration may have shortened the windows.
		until = max(until, j.keepUntil[len(j.keepUntil)-1])
	}
	j.keepUntil = append(slices.Clip(j.keepUntil), until)
}

// rowsExpired returns the time by which the rows end that are not kept. The spec must have a retention.
func (j *Job) rowsExpired() wire.Time {
	if j.watermark == wire.None {
		return wire.None
	}
	return j.watermark - j.spec.Lateness.ms() - cmp.Or(j.spec.RowRetention, j.spec.Retention).ms()
}

func (j *Job) expireKeptRows() {
	j.kept = slices.DeleteFunc(j.kept, func(r wire.Row) bool { return r.End <= j.rowsExpired() })
}

func (j *Job) expireThrough(through wire.Time) {
	var members []*event
	for _, g := range j.groups() {
		if g.End <= through {
			j.deleted = append(slices.Clip(j.deleted), group{Window: g.Window})
			kept := j.spec.Aggregates.row(g)
			kept.Phase = "final"
			j.kept = append(j.kept, kept)
			continue
		}
		members = append(members, g.events...)
	}
	j.expired = through
	if j.spec.Join != nil {
		j.expireSources(members)
	} else {
		j.events = map[string]*event{}
		for _, e := range members {
			j.events[e.id] = e.sources()[0]
		}
	}
	for i, until := range j.keepUntil {
		if until != wire.None && until <= through {
			j.floor = uint64(i + 1)
		}
	}
	maps.DeleteFunc(j.tombstones, func(_ string, t tombstone) bool { return t.version <= j.floor })
}

// beyondRecall reports whether an event is too old to tell if it would join a deleted
// session: it is more than a gap before the expiry time, and in no session that is kept.
func (j *Job) beyondRecall(e *event) bool {
	if j.spec.Window.Type != "session" || e == nil || e.time+j.spec.Window.Gap.ms() >= j.expired {
		return false
	}
	return !slices.ContainsFunc(j.groups(), func(g group) bool {
		return slices.Equal(g.Key, e.key) && g.Start <= e.time && e.time < g.End
	})
}
