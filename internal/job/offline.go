package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/store"
)

// Offline is a data folder that no server is using.
type Offline struct {
	folder *store.Folder
	files  []store.File
	// Functions holds the registered aggregates that Verify may need. It is nil unless the caller sets it.
	Functions *function.Registry
}

// OpenOffline locks a data folder that exists.
func OpenOffline(path string) (*Offline, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("cannot read the data folder: %w", err)
	}
	folder, err := store.OpenFolder(path, nil)
	if err != nil {
		return nil, err
	}
	files, err := folder.List()
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return &Offline{folder: folder, files: files}, nil
}

// Close unlocks the folder.
func (o *Offline) Close() error { return o.folder.Close() }

// Jobs returns the jobs' names.
func (o *Offline) Jobs() (names []string) {
	for _, file := range o.files {
		names = append(names, file.Job)
	}
	return names
}

func (o *Offline) find(name string) (store.File, error) {
	if i := slices.Index(o.Jobs(), name); i >= 0 {
		return o.files[i], nil
	}
	return store.File{}, fmt.Errorf("the data folder has no such job, only %q", o.Jobs())
}

// Compact gives a job's free pages back to the file system. It needs room for a copy of
// the rest, and returns the file's size before and after.
func (o *Offline) Compact(name string) (before, after int64, err error) {
	file, err := o.find(name)
	if err != nil {
		return 0, 0, err
	}
	before, err = file.Bytes(), o.folder.Compact(file)
	return before, file.Bytes(), err
}

// Verified is a job whose stored results are what its journal gives.
type Verified struct {
	Version, Lines     uint64 // the latest, and how many were read
	DamagedCheckpoints int    // which recovery does without
}

// Verify works out every change, final row and list of members again from the journal's
// accepted lines, and compares them, the checkpoints and the indexes with what is stored.
func (o *Offline) Verify(name string) (v Verified, err error) {
	file, err := o.find(name)
	if err != nil {
		return v, err
	}
	s, err := store.Open(file)
	if err != nil {
		return v, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	j := newJob(file, &Config{Log: slog.New(slog.DiscardHandler), Functions: o.Functions})
	if err := j.adopt(s); err != nil {
		return v, err
	}
	view, audit := j.viewerOf(s), s.NewAudit()
	r := rerun{j.newRebuilder(context.Background(), view, func(l *event.Line, seq uint64) { audit.NoteID(l.ID, seq) }), audit}
	var last engine.State
	if err := r.start(s.Base(), ignoreLine); err != nil {
		return v, err
	} else if err := view(func(h *journal) (err error) { last, err = h.store.LastState(); return err }); err != nil {
		return v, err
	}
	for from := s.Base().State; from.Version < last.Version; from = r.engine.Status().State {
		if err := r.step(); err != nil {
			return v, err
		}
		err := view(func(h *journal) error { return audit.Compare(h.store, j.stretch(&from, r.state(), &last)) })
		if err != nil {
			return v, err
		}
	}
	v.Version, v.Lines = last.Version, last.NextSeq-s.Base().State.NextSeq
	err = view(func(h *journal) (err error) {
		v.DamagedCheckpoints, err = r.audit.Finish(h.store)
		return err
	})
	return v, err
}

// rerun takes an engine through a journal under an audit.
type rerun struct {
	*rebuilder
	audit *store.Audit
}

// step reruns at least one commit.
func (r *rerun) step() error {
	if err := r.catchUpRules(); err != nil {
		return err
	}
	var next *store.Commit
	err := r.view(func(h *journal) (err error) {
		next, err = h.store.Commit(r.state().Version + 1)
		if err != nil || next.Kind == engine.Upgrade {
			return err
		}
		if !r.isUnder(next) {
			return r.checkRulesOf(next)
		}
		return r.some(h)
	})
	if err != nil || next.Kind != engine.Upgrade {
		return err
	}
	return r.upgrade(next)
}

func (r *rerun) upgrade(c *store.Commit) error {
	handover, err := r.engine.Handover(r.ctx)
	if err != nil {
		return err
	}
	if err := r.redoUpgrade(c); err != nil {
		return err
	}
	return r.view(func(h *journal) error {
		effect, _, err := r.engine.TakeOver(r.ctx, handover, c.State, h)
		if err != nil {
			return err
		}
		r.engine.Reach(c.State)
		return r.note(h, c, effect)
	})
}

func (r *rerun) note(h *journal, c *store.Commit, effect *engine.Commit) error {
	return r.audit.Note(h.store, c, effect, func() *store.Checkpoint { return checkpointOf(r.engine) })
}

// some reruns commits for as long as they were made under the engine's rules, or until it has done enough.
func (r *rerun) some(h *journal) error {
	work := 0
	return h.store.Commits(r.state().Version+1, func(c *store.Commit) (bool, error) {
		if !r.isUnder(c) {
			return false, nil
		}
		lines := make([]event.Line, len(c.Outcomes))
		for i, outcome := range c.Outcomes {
			seq := c.FirstSeq() + uint64(i)
			if _, err := h.store.Line(seq); err != nil {
				return false, err
			} else if !outcome.Changed() {
				continue
			}
			l, err := h.Line(seq)
			if err != nil {
				return false, err
			}
			lines[i] = l.Line
			r.replayed(&l.Line, seq)
		}
		effect, err := r.engine.Rerun(lines, c.Outcomes, c.State, h)
		if err == nil {
			err = r.note(h, c, effect)
		}
		work += 1 + len(lines) + len(effect.Changes)
		return work < linesPerView, err
	})
}
