package job

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/store"
)

// Offline is a data folder that no server is using.
type Offline struct {
	folder *store.Folder
	files  []store.File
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
	return &Offline{folder, files}, nil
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
	j := newJob(file, &Config{Log: slog.New(slog.DiscardHandler)})
	view, err := j.adopt(s)
	if err != nil {
		return v, err
	}
	r := rerun{engine: engine.New(j.Spec(), j.plan), audit: s.NewAudit()}
	var last engine.State
	if err := loadCheckpoint(view, r.engine, s.Base(), ignoreLine); err != nil {
		return v, err
	} else if err := view(func(h *journal) (err error) { last, err = h.store.LastState(); return err }); err != nil {
		return v, err
	}
	for from := s.Base().State; from.Version < last.Version; from = r.engine.Status().State {
		err := view(func(h *journal) error {
			if err := r.some(h); err != nil {
				return err
			}
			return r.audit.Compare(h.store, j.stretch(&from, new(r.engine.Status().State), &last))
		})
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
	engine *engine.Engine
	audit  *store.Audit
}

func (r *rerun) some(h *journal) error {
	work := 0
	return h.store.Commits(r.engine.Status().Version+1, func(c *store.Commit) (bool, error) {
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
			r.audit.NoteID(l.ID, seq)
		}
		effect, err := r.engine.Rerun(lines, c.Outcomes, c.State, h)
		if err == nil {
			err = r.audit.Note(h.store, c, effect, func() *store.Checkpoint { return checkpointOf(r.engine) })
		}
		work += 1 + len(lines) + len(effect.Changes)
		return work < linesPerView, err
	})
}
