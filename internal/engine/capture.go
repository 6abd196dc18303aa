package engine

import (
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
)

// The rules in this file are for changes that were captured from a database.

// checkTable reports whether a line is to be left out for its table, or refuses it. An
// input whose spec names no table takes only that of the first change that it accepted,
// since the keys of another would be taken for its own.
func (j *judge) checkTable(l *event.Line) (leftOut bool, err error) {
	table, in := l.Table(), &j.spec.Inputs[l.Input]
	if table == "" || in.Table != "" {
		return !in.TakesTable(table), nil
	}
	if own := j.commit.State.Inputs[l.Input].Table; own != "" && own != table {
		return false, refusal{fault.InField(fault.InvalidEvent, "source.table",
			"the change is of the table %s, and the input has those of %s: set %s to the table that it is for, "+
				"to skip the others, or to a pattern with * for the parts of one table",
			fault.Quote(table), fault.Quote(own), in.Path("table"))}
	}
	return false, nil
}

// noteCapture takes a line that has been accepted.
func (j *judge) noteCapture(l *event.Line) {
	if in := &j.commit.State.Inputs[l.Input]; in.Table == "" && j.spec.Inputs[l.Input].Table == "" {
		in.Table = l.Table()
	}
	if j.revised {
		place := event.RankOf(l.Operands).Place
		j.births.note(l.ID, place)
		j.logged.note(l.ID, place)
	}
}

// staleCapture is stale for a captured change.
func (j *judge) staleCapture(l *event.Line, mine, theirs event.Rank, alive bool) (bool, error) {
	// An incremental snapshot's row stands where the log last changed it. Its own time is when
	// the connector sent it, which can be after the time of a change that follows it.
	if theirs.Place.BesideLog() && mine.Place.Position != "" {
		last, err := j.logged.find(l.ID, j.past)
		if err != nil {
			return false, err
		}
		theirs.Place.Log, theirs.Place.Position, theirs.Place.Millis = last.Log, last.Position, last.Millis
	}
	if mine.Loses(l.Op == event.Retract, theirs, alive) {
		return true, nil
	}
	if mine.Place.Against(theirs.Place) >= 0 || mine.Place.Bounds() {
		return false, nil
	}
	// A change with a higher revision and an earlier place may be of an earlier row with that ID.
	birth, err := j.births.find(l.ID, j.past)
	return mine.Place.Against(birth) < 0, err
}

// lastPlaces finds, during one command, the last accepted change to an ID that is of some kind.
type lastPlaces struct {
	isOfKind func(event.Place) bool
	byID     map[string]event.Place // from the command's own lines, or as found in the History
}

func isInLog(p event.Place) bool { return p.Position != "" }

func (p *lastPlaces) note(id []byte, place event.Place) {
	if p.isOfKind(place) {
		p.set(id, place)
	}
}

func (p *lastPlaces) set(id []byte, place event.Place) {
	if p.byID == nil {
		p.byID = map[string]event.Place{}
	}
	p.byID[string(id)] = place
}

// find returns the zero place if there is no such change.
func (p *lastPlaces) find(id []byte, past History) (event.Place, error) {
	last, known := p.byID[string(id)]
	if known {
		return last, nil
	}
	err := past.Changes(id, func(l *Past) bool {
		if place := event.RankOf(l.Operands).Place; p.isOfKind(place) {
			last = place
		}
		return last.Op == 0
	})
	p.set(id, last)
	return last, err
}
