package rows

import (
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/timers"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// MaxCarriedPerKey is how many carried rows one command may make for one key.
const MaxCarriedPerKey = 100_000

// carrier makes and deletes carried rows. Those follow from a key's members, its kept levels and the watermark, so
// a rollback or a recovery only has to review the same windows again.
//
// A key's windows are reviewed when its members change, and when the watermark reaches the first of them
// that had not started at their last review.
type carrier struct {
	job      *core.Job
	edit     *editor
	layouts  *layouts
	coldKeys *coldKeys

	// alarms has the keys that wait for the watermark, and queue has the same by that watermark.
	alarms map[row.Key]*alarm
	queue  timers.Queue[alarm, *alarm]

	// pending has, for each key that the command in progress has to review, the times whose windows that is.
	pending map[row.Key]row.Span
	// carriedTo is the watermark of that command's last review, or instant.None. isReviewed is whether nothing
	// has changed since.
	carriedTo  int64
	isReviewed bool
	// maxRows is how many rows a review may make beside one for each key, or 0 for no limit. err says that it
	// would have made more.
	maxRows int
	err     error
}

// alarm is a key that waits for a window to start.
type alarm struct {
	name   row.Key
	window row.Span
	timers.Handle[alarm]
}

func (c *carrier) bytes() int64 {
	const alarmBytes = 128
	return alarmBytes * int64(len(c.alarms))
}

// review has the command in progress review the windows that hold some times.
func (c *carrier) review(name row.Key, times row.Span) {
	if earlier, found := c.pending[name]; found {
		times = row.Span{Start: min(times.Start, earlier.Start), End: max(times.End, earlier.End)}
	}
	c.pending[name] = times
	c.isReviewed = false
}

// waitFor has a key reviewed from a window on, no later than when that starts.
func (c *carrier) waitFor(name row.Key, w row.Span) {
	a := c.alarms[name]
	if a == nil {
		a = &alarm{name: name}
		c.alarms[name] = a
	} else if a.window.End <= w.End {
		return
	}
	a.window = w
	c.queue.Schedule(a, w.Start)
}

// wake adds the keys that have waited for a watermark to the pending ones.
func (c *carrier) wake(watermark int64) {
	for due := c.queue.PopThrough(watermark); due != nil; due = c.queue.PopThrough(watermark) {
		for _, a := range due {
			delete(c.alarms, a.name)
			c.review(a.name, row.Span{Start: a.window.End - 1, End: instant.Never})
		}
	}
}

// nextStart returns the lowest watermark that may make a row, or instant.Never.
func (c *carrier) nextStart() int64 {
	_, due := c.queue.First()
	return due
}

// ready reports whether all is hot that a review at a watermark needs, as Table.Ready does.
func (c *carrier) ready(watermark, locked int64) bool {
	c.wake(watermark)
	isReady := true
	if c.coldKeys.access.InUse {
		for name, times := range c.pending {
			isReady = c.coldKeys.ready([]byte(name), max(times.Start, locked), cold.NotCold) && isReady
		}
	}
	return isReady
}

// carry gives the pending keys the carried rows that they have at a watermark, but for those that end by a time.
func (c *carrier) carry(watermark, locked int64) {
	c.wake(watermark)
	if c.isReviewed && c.carriedTo == watermark {
		return
	}
	made := 0
	for name, times := range c.pending {
		times.Start = max(times.Start, locked)
		first := c.layouts.gridOf(name).First(times.Start)
		hasNothingToDo := first.Start > max(watermark, c.carriedTo)
		// A key that is not ready was woken for a command that is being undone.
		if hasNothingToDo || c.coldKeys.access.InUse && !c.coldKeys.ready([]byte(name), times.Start, cold.NotCold) {
			c.waitFor(name, first)
			continue
		}
		made += max(c.carryKey(c.coldKeys.keys.FindOrAdd([]byte(name)), times, watermark)-1, 0)
		if c.maxRows > 0 && made > c.maxRows {
			c.err = fault.New(fault.TooLarge, "window.carry would make more than the limit of %d rows at once: move the watermark in smaller steps", c.maxRows)
		}
		if c.err != nil {
			break
		}
	}
	c.carriedTo = watermark
	c.isReviewed = c.err == nil
}

// carryKey reviews the windows of one key that hold some times, and returns how many rows it has made.
func (c *carrier) carryKey(k *key, times row.Span, watermark int64) (made int) {
	grid := c.layouts.gridOf(k.Name)
	values := c.edit.values
	// The levels are the same in all the windows from one row with members to the next.
	var carriesBefore int64
	knowsLevels := false
	var next row.Span
	for w := grid.First(times.Start); w.Start < times.End && w.End <= instant.Max; w = next {
		next = grid.Next(w)
		if w.Start > watermark {
			c.stopAt(k, w, watermark)
			break
		}
		r := k.rows.get(w.End)
		if r != nil && !r.carried {
			knowsLevels = false
			continue
		}
		if !knowsLevels {
			carriesBefore = values.plan.CarriesBefore(values.levelsAt(k, w.Start), c.job.Spec.Window.Carry)
			knowsLevels = true
		}
		switch {
		case w.Start >= carriesBefore && r != nil:
			c.delete(r)
		case w.Start >= carriesBefore:
			later := k.rows.firstAfter(w.End)
			if later == nil {
				return made
			}
			next = later.Span
		case r == nil && made == MaxCarriedPerKey && c.maxRows > 0:
			c.err = fault.New(fault.TooLarge, "window.carry would give the key %s more than the limit of 100,000 rows at once, from %s on: "+
				"correct the time, move the watermark in smaller steps, or give carry a duration", fault.QuoteList(k.Name.Parts()), instant.Format(times.Start))
			return made
		case r == nil:
			r = c.edit.create(k, w)
			c.edit.touch(r)
			r.carried = true
			made++
		}
	}
	return made
}

// stopAt ends a key's review at the first window that has not started.
func (c *carrier) stopAt(k *key, w row.Span, watermark int64) {
	c.waitFor(k.Name, w)
	if c.carriedTo <= watermark {
		return
	}
	for _, r := range slices.Collect(k.rows.after(w.End - 1)) { // The command is being undone.
		if r.carried {
			c.delete(r)
		}
	}
}

func (c *carrier) delete(r *liveRow) {
	c.edit.touch(r)
	c.edit.unfile(r)
}

// end ends a command, once its rows have been settled.
func (c *carrier) end() {
	c.carriedTo = instant.None
	if len(c.pending) == 0 {
		return
	}
	for name := range c.pending {
		if k := c.coldKeys.keys.Find([]byte(name)); k != nil && c.coldKeys.unloaded == 0 {
			c.coldKeys.dropIfEmpty(k)
		}
	}
	c.pending = map[row.Key]row.Span{}
}

// appendAlarms appends what decodeAlarms needs. It is for between commands.
func (c *carrier) appendAlarms(dst []byte) []byte {
	dst = codec.AppendLen(dst, len(c.alarms))
	for _, name := range slices.Sorted(maps.Keys(c.alarms)) {
		w := c.alarms[name].window
		dst = codec.AppendBytes(dst, name)
		dst = codec.AppendInt(dst, w.Start)
		dst = codec.AppendInt(dst, w.End)
	}
	return dst
}

func (c *carrier) decodeAlarms(in *codec.Decoder) {
	for range in.Count() {
		c.waitFor(row.Key(in.Text()), row.Span{Start: in.Int(), End: in.Int()})
	}
}
