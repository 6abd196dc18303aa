package ledger

import (
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
)

// The rules in this file are for changes that were captured from a database.

// placeKinds are all the kinds of change that the rules look back for.
var placeKinds = [...]facts.PlaceKind{facts.Bounding, facts.Logged}

// takesTable reports whether a line's input takes changes of the line's table, or refuses the
// line. An input whose spec names no table takes only that of the first change that it accepted,
// since the keys of another would be taken for its own.
func (c *checker) takesTable(line *event.Line) (bool, error) {
	table, input := line.Table(), &c.job.Spec.Inputs[line.Input]
	if table == "" || input.Table != "" {
		return input.TakesTable(table), nil
	}
	if own := c.next.Inputs[line.Input].Table; own != "" && own != table {
		return false, core.LineError{Fault: fault.InField(fault.InvalidEvent, "source.table",
			"the change is of the table %s, and the input has those of %s: set %s to the table that it is for, "+
				"to skip the others, or to a pattern with * for the parts of one table",
			fault.Quote(table), fault.Quote(own), input.Path("table"))}
	}
	return true, nil
}

// noteCapture notes the table and the place of a captured change that was staged.
func (c *checker) noteCapture(line *event.Line) {
	input := &c.next.Inputs[line.Input]
	if input.Table == "" && c.job.Spec.Inputs[line.Input].Table == "" {
		input.Table = line.Table()
	}
	if !c.ranked {
		return
	}
	if c.places == nil {
		c.places = map[facts.LastPlace]event.Place{}
	}
	id, place := string(line.ID), event.RankOf(line.Operands).Place
	for _, kind := range placeKinds {
		if kind.Includes(place) {
			c.places[facts.LastPlace{ID: id, Kind: kind}] = place
		}
	}
}

// lastPlace returns the place of the last accepted change of a kind to the ID of a line,
// in this command or before it. It returns the zero place if there is no such change.
func (c *checker) lastPlace(i int, kind facts.PlaceKind) event.Place {
	question := facts.LastPlace{ID: string(c.cmd.Lines[i].ID), Kind: kind}
	if place, staged := c.places[question]; staged || !c.lookup.MayBeKnown(i) {
		return place
	}
	return c.lookup.LastPlace(question)
}

// isStaleCapture is isStale for a captured change, which has that rank.
func (c *checker) isStaleCapture(i int, rank, stored event.Rank, alive bool) bool {
	// An incremental snapshot's row stands where the log last changed it. Its own time is when
	// the connector sent it, which can be after the time of a change that follows it.
	if stored.Place.BesideLog() && rank.Place.Position != "" {
		logged := c.lastPlace(i, facts.Logged)
		stored.Place.Log = logged.Log
		stored.Place.Position = logged.Position
		stored.Place.Millis = logged.Millis
	}
	if rank.Loses(c.cmd.Lines[i].Op == event.Retract, stored, alive) {
		return true
	}
	if rank.Place.Against(stored.Place) >= 0 || rank.Place.Bounds() {
		return false
	}
	// A change with a higher revision and an earlier place may be of an earlier row with that ID.
	return rank.Place.Against(c.lastPlace(i, facts.Bounding)) < 0
}
