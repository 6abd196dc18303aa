package rows

import (
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/prefetch"
	"github.com/errata-stream/errata/internal/engine/reuse"
	"github.com/errata-stream/errata/internal/engine/timers"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// phases schedules each row by the watermark that next changes its phase, so that a new
// watermark visits only those rows.
//
// A session's end moves with most of its members, and scheduling it anew each time would be
// costly. So a row may be scheduled too early, and is put right when that time comes.
type phases struct {
	job   *core.Job
	queue timers.Queue[liveRow, *liveRow]
	// restatable has the final rows by their ends, until they are locked. queue has the others.
	restatable timers.Queue[liveRow, *liveRow]
	// counts has the number of rows in each phase.
	counts [row.Final + 1]uint64
	// spare is memory that takeDue uses again.
	spare []*liveRow
}

// PhaseOf returns the phase that a row has at a watermark.
func PhaseOf(job *spec.Spec, end, count, watermark int64) row.Phase {
	switch {
	case watermark >= end+job.Lateness:
		return row.Final
	case watermark >= end || job.TriggerCount > 0 && count >= job.TriggerCount:
		return row.Closing
	}
	return row.Open
}

func (p *phases) at(r *liveRow, watermark int64) row.Phase {
	if !r.exists() {
		return row.Absent
	}
	return PhaseOf(p.job.Spec, r.End, r.count, watermark)
}

// dueAt returns the watermark at which a row next changes phase, or instant.Never.
func (p *phases) dueAt(r *liveRow) int64 {
	switch {
	case r.phase == row.Open:
		return r.End
	case p.job.Spec.Lateness == spec.Forever:
		return instant.Never
	}
	return r.End + p.job.Spec.Lateness
}

// isLocked reports whether a row is locked in a state.
func (p *phases) isLocked(r *liveRow, s *core.State) bool {
	return r.exists() && r.End <= s.LockedThrough(p.job.Spec.Lateness)
}

// takeDue passes on the rows that a state may lock, or give another phase. Each must then be given to set.
func (p *phases) takeDue(s *core.State, visit func(*liveRow)) {
	locked := s.LockedThrough(p.job.Spec.Lateness)
	for rows := p.restatable.PopThrough(locked); rows != nil; rows = p.restatable.PopThrough(locked) {
		for _, r := range rows {
			visit(r)
		}
	}
	watermark := s.Watermark
	due := p.spare
	for rows := p.queue.PopThrough(watermark); rows != nil; rows = p.queue.PopThrough(watermark) {
		due = append(due, rows...)
	}
	for i, r := range due {
		if i+prefetch.Group < len(due) {
			prefetch.All(due[i+prefetch.Group])
		}
		if r.touched || p.dueAt(r) <= watermark {
			visit(r)
		} else {
			p.schedule(r, watermark)
		}
	}
	p.spare = reuse.Emptied(due)
}

// nextChange returns the lowest watermark that would change a row's phase, or instant.Never.
func (p *phases) nextChange() int64 {
	for {
		r, scheduled := p.queue.First()
		if r == nil || p.dueAt(r) == scheduled {
			return scheduled
		}
		p.queue.Cancel(r)
		p.queue.ScheduleBy(r, p.dueAt(r))
	}
}

// set gives a row the phase that it has at a watermark, and schedules the next change. A row that
// leaves the table is given row.Absent.
func (p *phases) set(r *liveRow, phase row.Phase, watermark int64) {
	if r.phase != row.Absent {
		p.counts[r.phase]--
	}
	if r.phase == row.Final {
		p.restatable.Cancel(r)
	} else if phase == row.Absent || phase == row.Final {
		p.queue.Cancel(r)
	}
	r.phase = phase
	if phase == row.Absent {
		return
	}
	p.counts[phase]++
	if phase == row.Final {
		p.restatable.ScheduleBy(r, r.End)
	} else {
		p.schedule(r, watermark)
	}
}

// schedule makes sure that a row is looked at by the time it is due. Sessions end at any millisecond, so
// one that is not due soon is scheduled at a round time, which it shares with many.
func (p *phases) schedule(r *liveRow, watermark int64) {
	const roundMs = 128
	due := p.dueAt(r)
	if round := due &^ (roundMs - 1); p.job.Spec.Window.Type == spec.Session && due != instant.Never && round > watermark {
		due = round
	}
	p.queue.ScheduleBy(r, due)
}
