package job

import (
	"cmp"
	"context"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// Create makes a job, or returns the one of that name if its spec is equal. If that
// runs on another node, the error is ErrElsewhere.
func (r *Registry) Create(name string, s *spec.Spec) (j *Job, created bool, err error) {
	return r.create(name, s, nil)
}

// Fork makes a job that replays the source's commits so far, in the background. It
// returns the job of that name if that is a fork of the source with an equal spec.
func (r *Registry) Fork(source *Job, name string, s *spec.Spec) (j *Job, created bool, err error) {
	if err := source.checkNotReplaying(); err != nil {
		return nil, false, err
	}
	if _, err := matchInputs(source.Spec(), s); err != nil {
		return nil, false, err
	}
	if err := r.sync(name); err != nil {
		return nil, false, err
	}
	defer source.holds.add().release()
	defer r.holdUpstreams(source)()
	return r.create(name, s, source)
}

func (r *Registry) create(name string, s *spec.Spec, source *Job) (j *Job, created bool, err error) {
	if err := spec.CheckName(name); err != nil {
		return nil, false, err
	}
	var origin store.Origin
	if source != nil {
		origin = store.Origin{Job: source.Name(), Incarnation: source.incarnation}
	}
	err = r.change(name, upstreamsOf(s), func() (err error) {
		created, err = r.createIfMissing(name, s, source, origin)
		return err
	})
	if err != nil {
		return nil, false, err
	} else if !r.elsewhere(name) {
		if j, err = r.Get(name); err == nil {
			err = j.checkSame(s, origin)
		}
		return j, created, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	_, err = r.source(name).ask(ctx, Question{For: AskSame, Spec: s.Source, Origin: origin})
	return nil, created, cmp.Or(err, error(ErrElsewhere))
}

func (r *Registry) createIfMissing(name string, s *spec.Spec, source *Job, origin store.Origin) (created bool, err error) {
	if r.find(name) != nil || r.elsewhere(name) {
		return false, nil
	}
	if source != nil {
		status, err := source.Status()
		if err != nil {
			return false, err
		}
		origin.Floor, origin.Through = status.Floor, status.Version
	}
	if err := cmp.Or(r.checkUpstreams(name, s), checkSinks(r.config.Webhooks, s, nil)); err != nil {
		return false, err
	}
	file, err := r.folder.Create(name, s, origin)
	if err != nil {
		r.config.Log.Error("creating a job failed", "job", name, "error", err)
		return false, storageFault(err)
	}
	if err = r.addNew(file, s, origin); err != nil && fault.From(err).Code == fault.JobExists { // another node was first
		return false, nil
	}
	return err == nil, err
}

// checkSame returns why a job is not the one that a request would have made. origin is
// that of a fork, or the zero one.
func (j *Job) checkSame(s *spec.Spec, origin store.Origin) error {
	if !j.Spec().Equal(s) {
		differences := j.Spec().Differences(s)
		err := fault.New(fault.JobExists,
			"job %s exists with another spec, which differs in %s: choose another name, or delete the job and its data first",
			j.Name(), fault.QuoteList(differences))
		err.Differences = differences
		return err
	} else if origin.Job != "" && j.fork.origin.Incarnation != origin.Incarnation {
		return fault.New(fault.JobExists, "job %s exists, and is not a fork of %s: choose another name", j.Name(), origin.Job)
	}
	return nil
}

// addNew starts a job that has just been made, or else unmakes it.
func (r *Registry) addNew(file store.File, s *spec.Spec, origin store.Origin) error {
	if r.config.Cluster != nil {
		return r.config.Cluster.Register(file, upstreamsOf(s), origin.Job)
	}
	r.add(file)
	j := r.find(file.Job)
	err := j.failure()
	if err == nil {
		return nil
	}
	_ = r.remove(j) // then it stays listed, and says why
	return fault.New(fault.Unavailable, "the job was not made, since it did not start: %v", err)
}
