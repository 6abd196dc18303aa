package upgrade

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// putAgain is a stored line as the new rules read it. The upgrade's commit has it as a new line.
type putAgain struct {
	event.Line
	stored store.Line
}

// version returns the version that the line is to be stored under. An assigned ID is made of
// the version that the line first came in, so that one must stay. For others it is 0, which
// stands for the version of the upgrade.
func (l *putAgain) version() uint64 {
	if l.Op == event.Put && l.LooksAssigned() {
		return l.stored.Version
	}
	return 0
}

func linesOf(list []putAgain) []event.Line {
	lines := make([]event.Line, len(list))
	for i := range list {
		lines[i] = list[i].Line
	}
	return lines
}

// reread reads a stored line with a reader of the new rules.
func reread(j *journal.Reader, reader *event.Reader, seq uint64) (putAgain, error) {
	stored, err := j.Store.Line(seq)
	if err != nil {
		return putAgain{}, err
	}
	l := putAgain{reader.Reread(stored.Stored), stored}
	l.ID = l.Name(stored.Version)
	return l, nil
}

// samePlace reports whether two readings of a line give the same event the same time and key.
func samePlace(a, b *event.Line) bool {
	return a.Op == b.Op && a.Time == b.Time && bytes.Equal(a.ID, b.ID) && bytes.Equal(a.Key, b.Key)
}

// search looks through a journal for the events that an upgrade must put again.
type search struct {
	ctx   context.Context
	job   Job
	specs journal.Specs // The last is under the new rules.
	from  *store.Checkpoint
}

// latestOfTies returns the sealed events that the new order makes the latest of their ties.
// Nothing indexes sealed right events by key, so it reads the whole journal.
func (s *search) latestOfTies(ties map[engine.Tie]bool) ([]putAgain, error) {
	if len(ties) == 0 {
		return nil, nil
	}
	tied, err := s.eventsIn(ties)
	if err != nil {
		return nil, err
	}
	order := event.OrderOf(s.specs.Latest().Spec)
	latest := map[engine.Tie]putAgain{}
	for _, l := range tied {
		rival, found := latest[tieOf(&l.Line)]
		if !found || order.Compare(l.Position(), rival.Position()) > 0 {
			latest[tieOf(&l.Line)] = l
		}
	}
	maps.DeleteFunc(latest, func(_ engine.Tie, l putAgain) bool { return s.from.Active.Has(l.stored.Seq) })
	inJournalOrder := func(a, b putAgain) int { return cmp.Compare(a.stored.Seq, b.stored.Seq) }
	return slices.SortedFunc(maps.Values(latest), inJournalOrder), nil
}

func tieOf(l *event.Line) engine.Tie { return engine.Tie{Key: row.Key(l.Key), Time: l.Time} }

// eventsIn returns, by ID, the current right events that are in some ties under both rules.
func (s *search) eventsIn(ties map[engine.Tie]bool) (map[string]putAgain, error) {
	upgraded := s.specs.Latest()
	reader := upgraded.Schema.NewReader()
	tied := map[string]putAgain{}
	err := s.eachChange(func(j *journal.Reader, seq uint64) error {
		l, err := j.Line(seq)
		if err != nil || int(l.Input) != upgraded.Spec.Join.Right {
			return err
		}
		delete(tied, string(l.ID))
		if l.Op != event.Put || !ties[tieOf(&l.Line)] {
			return nil
		}
		again, err := reread(j, reader, seq)
		if err == nil && samePlace(&again.Line, &l.Line) {
			tied[string(l.ID)] = again
		}
		return err
	})
	return tied, err
}

// movedEvents returns the active events that new zone rules read differently, such as those
// with a local time.
func (s *search) movedEvents() ([]putAgain, error) {
	history := s.specs.History()
	if history.Latest().Zone.Version == history[len(history)-2].Zone.Version {
		return nil, nil
	}
	reader := s.specs.Latest().Schema.NewReader()
	var moved []putAgain
	err := s.eachLine(s.from.Active.From(0), func(j *journal.Reader, seq uint64) error {
		l, err := j.Line(seq)
		if err != nil {
			return err
		}
		again, err := reread(j, reader, seq)
		if err != nil {
			return err
		}
		if again.Op == event.Filtered {
			again.Line = reader.RetractionOf(&l.Line)
		}
		same := samePlace(&again.Line, &l.Line) && bytes.Equal(again.Operands, l.Operands)
		if !same && again.Op != event.Invalid && bytes.Equal(again.ID, l.ID) {
			moved = append(moved, again)
		}
		return nil
	})
	return moved, err
}

// eachChange visits, in order, every stored line that changed what is known of its ID.
func (s *search) eachChange(visit func(j *journal.Reader, seq uint64) error) error {
	if err := s.eachLine(s.job.Base.Active.From(0), visit); err != nil {
		return err
	}
	version := s.job.Base.State.Version
	for version < s.from.State.Version {
		seqs, through, err := s.changesAfter(version)
		if err != nil {
			return err
		}
		if err := s.eachLine(slices.Values(seqs), visit); err != nil {
			return err
		}
		version = through
	}
	return nil
}

// changesAfter lists the lines that changed something in the next few commits after a version.
// It also returns the last of those commits' versions.
func (s *search) changesAfter(version uint64) (seqs []uint64, through uint64, err error) {
	err = s.job.View(func(j *journal.Reader) error {
		return j.Store.Commits(version+1, func(c *store.Commit) (bool, error) {
			for i, outcome := range c.Outcomes {
				if outcome.Changed() {
					seqs = append(seqs, c.FirstSeq()+uint64(i))
				}
			}
			through = c.State.Version
			return store.Distance(through-version, uint64(len(seqs))) < journal.LinesPerView, nil
		})
	})
	return seqs, through, err
}

func (s *search) eachLine(seqs iter.Seq[uint64], visit func(j *journal.Reader, seq uint64) error) error {
	return journal.Each(s.job.View, seqs, func(j *journal.Reader, seq uint64) error {
		return cmp.Or(visit(j, seq), s.ctx.Err())
	})
}
