package job

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// directory knows which jobs exist and where they run. It has those that run here, and asks the
// cluster, if there is one, about the others.
type directory struct {
	config *Config

	mu   sync.RWMutex
	jobs map[string]*Job
}

func unknownJob(name string) error {
	return fault.New(fault.UnknownJob, "there is no job %s: GET /v1/jobs lists the jobs, and PUT creates one", fault.Quote(name))
}

// find returns a job that runs here, in service or not, or nil.
func (d *directory) find(name string) *Job {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.jobs[name]
}

// list returns the jobs that run here, by name.
func (d *directory) list() []*Job {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.SortedFunc(maps.Values(d.jobs), func(a, b *Job) int { return strings.Compare(a.Name(), b.Name()) })
}

// isElsewhere reports whether a job is the cluster's, and does not run here.
func (d *directory) isElsewhere(name string) bool {
	return d.config.Cluster != nil && d.find(name) == nil && d.config.Cluster.Has(name)
}

// has reports whether a job exists, here or elsewhere.
func (d *directory) has(name string) bool { return d.find(name) != nil || d.isElsewhere(name) }

// open makes jobs known, and returns them to be started. One whose file fails to open is known
// too, and is out of service.
func (d *directory) open(files []store.File) []*Job {
	var opened []*Job
	_ = eachInParallel(files, func(file store.File) error {
		j := open(file, d)
		d.mu.Lock()
		defer d.mu.Unlock()
		d.jobs[file.Job] = j
		opened = append(opened, j)
		return nil
	})
	return opened
}

// start recovers jobs all at once, so that each is in service as soon as it can be. areNew is
// whether they have just been created.
func (d *directory) start(opened []*Job, areNew bool) {
	// Retention may cut a job as soon as it runs, so every reader must have its pin before that.
	for _, j := range opened {
		j.connectSources(d.upstream, areNew)
	}
	var starting sync.WaitGroup
	for _, j := range opened {
		starting.Go(j.start)
	}
	starting.Wait()
}

// add opens and starts one more job.
func (d *directory) add(file store.File, isNew bool) *Job {
	opened := d.open([]store.File{file})
	d.start(opened, isNew)
	return opened[0]
}

// remove forgets and stops a job, unless that has been done. It takes a checkpoint if asked to.
// The job's requests are told the reason.
func (d *directory) remove(j *Job, reason error, checkpoint bool) {
	d.mu.Lock()
	known := d.jobs[j.Name()] == j
	if known {
		delete(d.jobs, j.Name())
	}
	d.mu.Unlock()
	if !known {
		return
	}
	_ = j.stop(reason, checkpoint) // The file is about to be deleted, or is only a cluster's cache.
	j.releaseSources()
}

// upstream returns the way to read a job.
func (d *directory) upstream(name string) upstream.Job {
	if d.config.Cluster != nil {
		return upstream.Job{Name: name, Send: d.config.Cluster.Ask}
	}
	if j := d.find(name); j != nil {
		return upstream.Job{Name: name, Send: j.answer, Local: j.writer}
	}
	return upstream.Job{Name: name, Send: func(context.Context, upstream.Question) (*upstream.Answer, error) {
		return nil, unknownJob(name)
	}}
}

// graph returns which jobs read which, as of now.
func (d *directory) graph() (graph, error) {
	if d.config.Cluster != nil {
		return d.config.Cluster.Upstreams()
	}
	g := graph{}
	for _, j := range d.list() {
		g[j.Name()] = upstreamsOf(j.Spec())
	}
	return g, nil
}

// checkInputs refuses a new job's input from a job that is missing, or that reads the new one.
func (d *directory) checkInputs(name string, s *spec.Spec) error {
	if len(upstreamsOf(s)) == 0 {
		return nil
	}
	g, err := d.graph()
	if err != nil {
		return err
	}
	if err := g.checkInputs(name, s); err != nil {
		return err
	}
	return d.checkLateness(s)
}

// checkLateness refuses a job that would lock rows, and reads one whose rows are never final.
func (d *directory) checkLateness(s *spec.Spec) error {
	ctx, cancel := context.WithTimeout(context.Background(), upstream.Timeout)
	defer cancel()
	for _, from := range upstreamsOf(s) {
		// A job that does not answer is passed over. The chain then refuses its late changes one by one.
		answer, err := d.upstream(from).Ask(ctx, upstream.Question{For: upstream.AskSpec})
		if err == nil && answer.Lateness == spec.Forever && s.Lateness != spec.Forever && !s.Restate {
			return fault.InField(fault.InvalidSpec, "lateness", `must be "forever", or the job needs "restate": true, since any row of job %s can still change`, from)
		}
	}
	return nil
}

// origins returns the job that each fork was made of.
func (d *directory) origins() map[string]string {
	if d.config.Cluster != nil {
		return d.config.Cluster.Origins()
	}
	origins := map[string]string{}
	for _, j := range d.list() {
		origins[j.Name()] = j.writer.Origin().Job
	}
	return origins
}

func eachInParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
