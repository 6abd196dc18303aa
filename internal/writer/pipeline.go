package writer

import (
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/invariant"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/store"
)

const (
	// MaxGroupLines closes a group, which bounds how long its first write waits for its last.
	MaxGroupLines = 1 << 13
	// maxGroupsInFlight is how far the engine may run ahead of a slow disk before the writer waits.
	maxGroupsInFlight = 64
)

// group is one transaction of the store: some writes, or a chore such as a checkpoint.
type group struct {
	update   *store.Update
	requests []*request
	lines    int // The requests' lines, and one more for each request.
	began    time.Time
	// status is the engine's after the group's last commit, or nil if the group has no commit.
	status *engine.Status
	// durable, unless it is nil, runs on the persister's goroutine once the group is stored.
	durable func()

	// done is closed once the group has been answered.
	done chan struct{}
	// err is what the group's writes were told, if it failed.
	err error
}

// wait returns the outcome of a group, and of all before it. The group may be nil.
func (g *group) wait() error {
	if g == nil {
		return nil
	}
	<-g.done
	return g.err
}

// answer gives each write its receipt or its refusal, or else all of them an error.
func (g *group) answer(err error) {
	for _, r := range g.requests {
		if err != nil {
			r.fail(err)
		} else {
			close(r.done)
		}
	}
	g.requests = nil
	g.update = nil
	g.err = err
	close(g.done)
}

// pipeline is the writer's end of the way to the disk. It gathers writes into groups, and hands
// those to a persister. There is one pipeline for each load of a job, used by the writer's goroutine alone.
type pipeline struct {
	store     *store.Store
	persister *persister
	// open is the group that takes the next write, or nil.
	open *group
	// last is the group that was closed last, or nil.
	last *group
	// version is that of the last commit that entered the pipeline.
	version uint64
}

func startPipeline(s *store.Store, version uint64, t *triage, m monitor.Job) *pipeline {
	p := &persister{store: s, triage: t, monitor: m, groups: make(chan *group, maxGroupsInFlight)}
	go p.run()
	return &pipeline{store: s, persister: p, version: version}
}

func (p *pipeline) openGroup() *group {
	if p.open == nil {
		p.open = &group{update: p.store.NewUpdate(), began: time.Now(), done: make(chan struct{})}
	}
	return p.open
}

// add puts a request that has been applied in the open group, with which it will be answered.
func (p *pipeline) add(r *request) {
	g := p.openGroup()
	g.requests = append(g.requests, r)
	g.lines += 1 + len(r.Lines)
}

// commit has fill append one commit to the open group. status is the engine's after that commit.
func (p *pipeline) commit(status engine.Status, fill func(*store.Update)) {
	if invariant.Enabled {
		invariant.Check(status.Version == p.version+1, "pipeline 2", "version %d follows %d", status.Version, p.version)
	}
	g := p.openGroup()
	fill(g.update)
	g.status = &status
	p.version = status.Version
}

// chore sends a group of its own that has no writes. durable may be nil.
func (p *pipeline) chore(fill func(*store.Update), durable func()) *group {
	p.closeGroup()
	g := p.openGroup()
	fill(g.update)
	g.durable = durable
	p.closeGroup()
	return g
}

// closeGroup hands the open group, if there is one, to the persister.
func (p *pipeline) closeGroup() {
	if p.open == nil {
		return
	}
	p.open.update.Close()
	p.last = p.open
	p.open = nil
	p.persister.groups <- p.last
}

// closeIfDue closes the open group if it is full, or if the persister has nothing to do and no
// more writes are waiting. While the persister is busy, closing would gain nothing.
func (p *pipeline) closeIfDue(writesWait bool) {
	if p.open == nil {
		return
	}
	persisting := p.last != nil && !isClosed(p.last.done)
	if p.open.lines >= MaxGroupLines || !persisting && !writesWait {
		p.closeGroup()
	}
}

// ready returns a channel that is closed when the open group may be due. It is nil if there is
// nothing to wait for.
func (p *pipeline) ready() <-chan struct{} {
	if p.open == nil || p.last == nil {
		return nil
	}
	return p.last.done
}

// newest returns the group after which the disk has all that the engine has now. It may be nil.
func (p *pipeline) newest() *group {
	if p.open != nil {
		return p.open
	}
	return p.last
}

// drain waits until the disk has all that the engine has. It returns the error of a group that failed.
func (p *pipeline) drain() error {
	p.closeGroup()
	return p.last.wait()
}

// abandon fails the open group, without storing it.
func (p *pipeline) abandon(reason error) {
	if p.open != nil {
		p.open.answer(reason)
		p.open = nil
	}
}

// stop drains the pipeline and ends its persister. It returns the store's first error, or nil.
func (p *pipeline) stop() error {
	_ = p.drain() // The persister has the cause of that error.
	close(p.persister.groups)
	return p.persister.failure
}

// persister is the last two stages of the pipeline, on a goroutine of its own.
type persister struct {
	store   *store.Store
	triage  *triage
	monitor monitor.Job
	groups  chan *group
	// failure is the store's first error. The writer reads it once the last group is done.
	failure error
}

func (p *persister) run() {
	for g := range p.groups {
		// After one failure the store fails every update, so no later group is stored without it.
		if err := p.store.Persist(g.update); err != nil {
			p.failure = err
			g.answer(p.triage.writeFailed(err))
			continue
		}
		p.publish(g)
		g.answer(nil)
	}
}

// publish shows readers a group that is durable.
func (p *persister) publish(g *group) {
	if g.durable != nil {
		g.durable()
	}
	if g.status != nil {
		if invariant.Enabled {
			p.checkStored(g.status.Version)
		}
		p.triage.life.publish(*g.status)
	}
	var commits int
	var lines [engine.Outcomes]int
	for _, r := range g.requests {
		if invariant.Enabled && r.receipt != nil && !r.DryRun {
			published := p.triage.life.head().Version
			invariant.Check(r.receipt.Version <= published, "pipeline 4", "a receipt has version %d, and readers %d", r.receipt.Version, published)
		}
		if !r.committed {
			continue
		}
		commits++
		for outcome, n := range r.receipt.Lines {
			lines[outcome] += n
		}
	}
	if commits > 0 {
		p.monitor.Committed(commits, lines[:], time.Since(g.began))
	}
}

func (p *persister) checkStored(version uint64) {
	published := p.triage.life.head().Version
	invariant.Check(version > published, "pipeline 3", "version %d is published after %d", version, published)
	var stored engine.State
	err := p.store.View(func(r *store.Reader) (err error) {
		stored, err = r.LastState()
		return err
	})
	// A read that fails says nothing of the invariant.
	invariant.Check(err != nil || stored.Version == version, "pipeline 3", "version %d is published, and the file has %d", version, stored.Version)
}
