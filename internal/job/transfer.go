package job

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// Export writes the job as of its latest version, which it first tells to begin. Writes
// go on meanwhile. The sinks are left out, since a copy must not deliver again.
func (j *Job) Export(ctx context.Context, w io.Writer, begin func(version uint64)) error {
	j.exports.Add(1)
	defer j.exports.Add(-1)
	var state engine.State
	var settings *spec.Spec
	err := j.locked(func(e *engine.Engine) error {
		state = e.Status().State
		settings = j.Spec()
		return j.checkNotReplaying()
	})
	if err != nil {
		return err
	}
	atFloor, err := j.engineAt(ctx, state.Floor)
	if err != nil {
		return err
	}
	base := checkpointOf(atFloor)
	begin(state.Version)
	return (&store.Export{
		Spec: settings.WithoutSinks(), Rules: settings.Rules, Base: base, Stretch: j.stretch(&base.State, &state, &state),
		View: func(read func(*store.Reader) error) error {
			return j.view(func(h *journal) error { return read(h.store) })
		},
	}).Write(w)
}

func (j *Job) stretch(from, to, latest *engine.State) store.Stretch {
	return store.Stretch{From: from, To: to, Expired: latest.ExpiredThrough, Lateness: j.Spec().Lateness, Gap: j.Spec().Window.Gap}
}

// Import makes a job of an export, whole or not at all.
func (r *Registry) Import(ctx context.Context, name string, export io.Reader) (*Job, error) {
	if err := spec.CheckName(name); err != nil {
		return nil, err
	}
	x, err := store.BeginImport(export, time.Now().UnixMilli())
	if err != nil {
		return nil, err
	}
	s, err := r.config.parseStored(x.Spec, x.Rules)
	if _, unregistered := errors.AsType[*spec.UnregisteredError](err); unregistered {
		return nil, err
	}
	if err != nil || len(s.Sinks) > 0 {
		return nil, store.BadExport("its spec does not read")
	} else if err := r.checkImport(name, s); err != nil {
		return nil, err
	}
	draft, err := r.folder.Draft(name, s, store.Origin{})
	if err != nil {
		return nil, storageFault(err)
	}
	defer draft.Discard()
	if err := newJob(draft, &r.config).fill(ctx, x); err != nil {
		return nil, importFault(err)
	}
	err = r.change(name, upstreamsOf(s), func() error {
		if err := r.checkImport(name, s); err != nil {
			return err
		}
		file, err := r.folder.Publish(draft)
		if err != nil {
			return storageFault(err)
		}
		return r.addNew(file, s, store.Origin{})
	})
	if err != nil {
		return nil, err
	}
	return r.Get(name)
}

func (r *Registry) checkImport(name string, s *spec.Spec) error {
	if err := r.CheckImportName(name); err != nil {
		return err
	}
	return r.checkUpstreams(name, s)
}

// CheckImportName returns what Import would say of a name, so that an export need not be sent in vain.
func (r *Registry) CheckImportName(name string) error {
	if r.find(name) != nil || r.elsewhere(name) {
		return fault.New(fault.JobExists, "job %s exists: import under another name, or delete the job and its data first", name)
	}
	return spec.CheckName(name)
}

func importFault(err error) error {
	if _, panicked := errors.AsType[*store.PanicError](err); panicked || errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrTrimmed) {
		return store.BadExport("its parts do not agree with each other")
	} else if fault.From(err).Code == fault.Internal && !errors.Is(err, context.Canceled) {
		return storageFault(err)
	}
	return err
}

// fill gives a draft an export's contents, and what follows from them: the ID index
// and the checkpoints.
func (j *Job) fill(ctx context.Context, x *store.Import) (err error) {
	s, err := store.Open(j.file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := j.adopt(s); err != nil {
		return err
	} else if err := x.Fill(s); err != nil {
		return err
	}
	noted := 0
	index := func(l *event.Line, seq uint64) {
		s.NoteID(l.ID, seq)
		noted++
	}
	r := j.newRebuilder(ctx, j.viewerOf(s), index)
	if err := r.start(s.Base(), index); err != nil {
		return err
	}
	for {
		from := r.engine.Status()
		distance := j.checkpointDistance(&from)
		due := func(s *engine.State) bool {
			return store.Distance(s.Version-from.Version, s.NextSeq-from.NextSeq) >= distance
		}
		if err := r.replay(due); err != nil || r.state().Version == from.Version && noted == 0 {
			return err
		} else if limit := j.config.MaxMemory; limit > 0 && r.engine.Bytes() > limit {
			return fault.New(fault.Overloaded, "the job's active events need more memory than the limit of %d MiB: raise --max-memory", limit>>20)
		}
		err := s.Update(func(tx *store.Update) {
			tx.PutCheckpoint(checkpointOf(r.engine), distance)
			tx.PaceMerges(noted)
		})
		if noted = 0; err != nil {
			return err
		}
	}
}
