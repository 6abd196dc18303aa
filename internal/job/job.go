// Package job puts jobs together, and keeps the jobs of one data folder.
//
// A Job is three parts. Its writer (package writer) is the one goroutine that changes it, its
// reader (package read) answers questions about it, and its connections (package connect) read
// its sources and deliver to its sinks. A Registry creates, finds and deletes jobs by name.
package job

import (
	"context"
	"errors"
	"time"

	"github.com/errata-stream/errata/internal/amend"
	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/chain"
	"github.com/errata-stream/errata/internal/connect/fork"
	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/monitor"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/task"
	"github.com/errata-stream/errata/internal/writer"
	"github.com/errata-stream/errata/internal/zone"
)

// Job is one running job. Its methods are safe for concurrent use.
type Job struct {
	config  *Config
	writer  *writer.Writer
	readers *read.Readers
	monitor monitor.Job

	tasks  *connect.Tasks
	sinks  *connect.Sinks
	runner *task.Runner
	// connectSources sets the rest, before the job is first in service.
	// feeds has the inputs that read a source or another job, by name.
	feeds map[string]*connect.Feed
	// fork is nil unless the job is a fork.
	fork *fork.Fork
}

// open reads a job's settings, which is quick. connectSources, start and stop must follow.
func open(file store.File, jobs *directory) *Job {
	config := jobs.config
	w := writer.Open(file, config.forWriter(file.Job))
	j := &Job{config: config, writer: w, readers: read.New(w), tasks: connect.NewTasks(w.Guard)}
	j.sinks = connect.NewSinks(w, j.readers, j.tasks, config.services())
	j.runner = task.NewRunner(w, j.readers, j.tasks, surroundings{jobs})
	var outcomes []string
	for outcome := range engine.Outcomes {
		outcomes = append(outcomes, outcome.String())
	}
	j.monitor = config.Metrics.AddJob(file.Job, outcomes, func() monitor.Gauges { return gaugesOf(j) })
	return j
}

// connectSources pins the history of the jobs that this one reads, which find gives by name.
// isNew is whether the job has just been created.
func (j *Job) connectSources(find func(name string) upstream.Job, isNew bool) {
	if j.Spec() == nil {
		return
	}
	if origin := j.writer.Origin(); origin.Job != "" {
		j.fork = fork.New(j.writer, find(origin.Job), j.config.ParseSpec)
	}
	j.feeds = map[string]*connect.Feed{}
	for _, in := range j.Spec().Inputs {
		if in.From != "" {
			j.feeds[in.Name] = connect.NewFeed(j.writer, in, chain.New(find(in.From), j.writer, j.runner.FollowErasure, isNew))
		} else if in.Source != nil {
			j.feeds[in.Name] = connect.NewFeed(j.writer, in, j.config.services().NewSource(j.writer, j.readers, in))
		}
	}
}

// start recovers the job, and then starts to read its sources in the background.
func (j *Job) start() {
	j.writer.Start(j.monitor, j.sinks)
	j.runner.Resume()
	if j.fork != nil {
		j.tasks.Go(j.fork.Run)
	}
	for _, feed := range j.feeds {
		j.tasks.Go(func(ctx context.Context) {
			select {
			case <-j.Replayed(): // Until then, a fork's cursors are moved by its replay.
				feed.Run(ctx)
			case <-ctx.Done():
			}
		})
	}
}

// stop ends the job's connections, stops its writer and closes its file. From then on every
// request is told the reason. The history that the job has pinned in other jobs stays pinned.
func (j *Job) stop(reason error, checkpoint bool) error {
	j.writer.PrepareToStop()
	j.tasks.Stop()
	err := j.writer.Stop(reason, checkpoint)
	j.readers.Close()
	j.monitor.Remove()
	return err
}

// releaseSources lets go of the connections that a stopped job has, and of the history that it has pinned in other jobs.
func (j *Job) releaseSources() {
	if j.fork != nil {
		j.fork.Release()
	}
	for _, feed := range j.feeds {
		feed.Release()
	}
}

func (j *Job) answer(ctx context.Context, q upstream.Question) (*upstream.Answer, error) {
	return upstream.Answerer{Job: j.writer, Readers: j.readers, IsBusy: j.runner.IsBusy, ParseSpec: j.config.ParseSpec}.Answer(ctx, q)
}

// Name returns the job's name.
func (j *Job) Name() string { return j.writer.Name() }

// Incarnation tells this job from others that had or will have its name.
func (j *Job) Incarnation() string { return j.writer.Incarnation() }

// EventID names a version of this incarnation of the job.
func (j *Job) EventID(version uint64) string { return j.writer.PositionOf(version) }

// Spec returns the job's spec, or nil if its file never opened.
func (j *Job) Spec() *spec.Spec { return j.writer.Spec() }

// Node returns the URL of the node that runs the job, or "" on a single server.
func (j *Job) Node() string {
	if j.config.Cluster == nil {
		return ""
	}
	return j.config.Cluster.URL()
}

// Reader returns what answers questions about the job as it is now.
func (j *Job) Reader() *read.Reader { return j.readers.Latest() }

// Readers returns what gives the readers of earlier versions too.
func (j *Job) Readers() *read.Readers { return j.readers }

// Settings returns what a write is to be read under.
func (j *Job) Settings() *writer.Settings { return j.writer.Settings() }

// Tasks returns what runs the job's migrations and erasures.
func (j *Job) Tasks() *task.Runner { return j.runner }

// Switches returns what pauses and resumes the job's sources and sinks.
func (j *Job) Switches() Switches { return Switches{job: j.writer, feeds: j.feeds, sinks: j.sinks} }

// Amend finds the events that an amendment is for, and passes the write that changes them to submit.
func (j *Job) Amend(ctx context.Context, a *amend.Amendment, settings *writer.Settings, submit func(*writer.Write) error) error {
	pin := j.writer.Pins.AddWithRows()
	defer pin.Release()
	write, err := a.Write(ctx, j.writer, j.readers, settings)
	if err != nil {
		return err
	}
	return submit(write)
}

// Submit returns once a write is durable or refused.
func (j *Job) Submit(ctx context.Context, w *writer.Write) (*writer.Receipt, error) {
	return j.writer.Submit(ctx, w)
}

// Zones returns the newest time zone rules that the job knows of.
func (j *Job) Zones() *zone.Database { return j.config.Zones }

// unlockWait is how long Patch waits for a migration.
const unlockWait = 10 * time.Second

// Patch changes settings that no row depends on. One that lets locked rows be restated starts a migration, and
// waits a while for that.
func (j *Job) Patch(patch []byte) error {
	err := j.runner.Exclusively(func() error { return j.writer.Patch(patch) })
	unlock, needsMigration := errors.AsType[*writer.UnlockError](err)
	if !needsMigration {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), unlockWait)
	defer cancel()
	if err := j.runner.Start(ctx, task.Request{Spec: unlock.Patched.Source}); err != nil {
		return err
	}
	if err := j.runner.Wait(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// SinkCursors returns the last version that was delivered to each sink, by its ID.
func (j *Job) SinkCursors() map[string]uint64 {
	cursors, _ := j.sinks.Cursors(j.Spec())
	return cursors
}

// Checkpoint takes a checkpoint now and returns its version.
func (j *Job) Checkpoint() (uint64, error) { return j.writer.Checkpoint() }

// Confirm returns nil if what is read of the job from now on is not stale, because no other node
// has taken the job over.
func (j *Job) Confirm() error { return j.writer.Confirm() }

// Replayed is closed once a fork's replay is done or has stopped, and has had its first review.
// For any other job it is closed once the job has been recovered.
func (j *Job) Replayed() <-chan struct{} {
	if j.fork == nil {
		return j.writer.Recovered()
	}
	return j.fork.Ended()
}

// Status never waits. The lag of a source, or in a cluster of a chain, is as it was last measured.
func (j *Job) Status() (Status, error) { return statusOf(j, nil) }

// FreshStatus is Status with lags that count all that has been acknowledged upstream.
func (j *Job) FreshStatus(ctx context.Context) (Status, error) {
	if j.writer.Head().Err != nil { // The job may have no feeds yet.
		return j.Status()
	}
	return statusOf(j, refreshLags(ctx, j.feeds))
}
