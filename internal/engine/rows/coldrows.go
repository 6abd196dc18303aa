package rows

import (
	"bytes"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/engine/cold"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// coldRows keeps the cold rows in the order of rows, each with its count and its values. So they
// are listed, change phase and wait to be sealed with no look at their keys. A cold row's phase is
// not stored, since it follows from the watermark.
type coldRows struct {
	job    *core.Job
	access *cold.Access

	// reached is how far the job has come, as far as the fields below know.
	reached progress
	counts  rowCounts
	// Each of these is no later than the first end of a row that is after the same field of reached.
	// Most commands stay before them all, and so read no row.
	next progress
	// firstEnd is no later than the end of any row.
	firstEnd int64

	// crossing is nil, or was read for some later progress since a row last came or went.
	crossing *crossing
	// key and value are memory that is used again for each row.
	key, value []byte
}

// progress is the times that pass over the ends of rows. None is later than the one before.
type progress struct{ watermark, horizon, locked, sealed int64 }

// rowCounts has the number of rows in each phase. Locked rows count only under unsealed, until they are sealed.
type rowCounts [unsealed + 1]int64

const unsealed = row.Final + 1

// classOf returns the index in rowCounts of a row with an end and a count.
func (c *coldRows) classOf(end, count int64, at progress) row.Phase {
	if end <= at.locked {
		return unsealed
	}
	return PhaseOf(c.job.Spec, end, count, at.watermark)
}

func (c *coldRows) progressOf(s *core.State) progress {
	lateness := c.job.Spec.Lateness
	return progress{watermark: s.Watermark, horizon: s.Horizon(lateness), locked: s.LockedThrough(lateness), sealed: s.SealedThrough}
}

func newColdRows(job *core.Job, access *cold.Access) coldRows {
	return coldRows{
		job: job, access: access, firstEnd: instant.Never,
		reached: progress{instant.None, instant.None, instant.None, instant.None},
		next:    progress{instant.Never, instant.Never, instant.Never, instant.Never},
	}
}

// coldRow is a row as it is stored.
type coldRow struct {
	row.Identity
	count int64
	// own counts the members whose last row this is.
	own    int64
	result row.Result
}

func (c *coldRows) isEmpty() bool { return c.counts == rowCounts{} }

func (c *coldRows) phaseAt(r *coldRow, watermark int64) row.Phase {
	return PhaseOf(c.job.Spec, r.End, r.count, watermark)
}

// image returns a row as a reader sees it.
func (c *coldRows) image(r *coldRow, watermark int64) row.Image {
	return row.Image{Phase: c.phaseAt(r, watermark), Count: r.count, Result: r.result}
}

// appendRowKey appends the key of an entry about a row. Such keys sort as their rows do.
func appendRowKey(dst []byte, kind byte, id row.Identity) []byte {
	dst = append(dst, kind)
	dst = codec.AppendTimeKey(dst, id.End)
	dst = codec.AppendTimeKey(dst, id.Start)
	return append(dst, id.Key...)
}

const spanKeyBytes = 1 + codec.PairKeyBytes

func spanOfKey(key []byte) row.Span {
	return row.Span{End: codec.KeyTime(key[1:]), Start: codec.KeyTime(key[1+codec.UintKeyBytes:])}
}

func (c *coldRows) keyOf(kind byte, id row.Identity) []byte {
	c.key = appendRowKey(c.key[:0], kind, id)
	return c.key
}

// put makes a row cold.
func (c *coldRows) put(r *coldRow) {
	c.value = codec.AppendInt(c.value[:0], r.count)
	c.value = codec.AppendInt(c.value, r.own)
	c.value = codec.AppendBytes(c.value, r.result.Values)
	c.value = codec.AppendBytes(c.value, r.result.Errors)
	c.access.Put(c.keyOf(cold.Rows, r.Identity), c.value)
	c.counts[c.classOf(r.End, r.count, c.reached)]++
	c.crossing = nil
	c.firstEnd = min(c.firstEnd, r.End)
	lower := func(next *int64, reached int64) {
		if r.End > reached {
			*next = min(*next, r.End)
		}
	}
	lower(&c.next.watermark, c.reached.watermark)
	lower(&c.next.horizon, c.reached.horizon)
	lower(&c.next.locked, c.reached.locked)
	lower(&c.next.sealed, c.reached.sealed)
}

// take removes a row that is thawed or sealed, and returns its phase.
func (c *coldRows) take(id row.Identity, count int64) row.Phase {
	c.access.Delete(c.keyOf(cold.Rows, id))
	c.counts[c.classOf(id.End, count, c.reached)]--
	c.crossing = nil
	return PhaseOf(c.job.Spec, id.End, count, c.reached.watermark)
}

func (c *coldRows) decode(key, value []byte) coldRow {
	in := codec.NewDecoder(value)
	r := coldRow{Identity: row.Identity{Span: spanOfKey(key), Key: row.Key(key[spanKeyBytes:])}, count: in.Int(), own: in.Int()}
	r.result.Values = in.Bytes()
	if failures := in.Bytes(); len(failures) > 0 {
		r.result.Errors = failures
	}
	c.access.Fail(in.Err())
	return r
}

// get returns a row that is cold.
func (c *coldRows) get(id row.Identity) coldRow {
	key := c.keyOf(cold.Rows, id)
	return c.decode(key, c.access.Get(key))
}

// scan visits the rows after one, in order, whose keys have a prefix.
func (c *coldRows) scan(after row.Identity, prefix row.Key, visit func(*coldRow) (more bool)) {
	// A seek costs about as much as passing over this many rows.
	const rowsPerSeek = 64
	from := append(appendRowKey(nil, cold.Rows, after), 0)
	for from != nil && !c.isEmpty() {
		start := from
		from = nil
		passed := 0
		var r coldRow
		c.access.Scan(start, func(key, value []byte) bool {
			name := key[spanKeyBytes:]
			if len(name) >= len(prefix) && string(name[:len(prefix)]) == string(prefix) {
				passed = 0
				r = c.decode(key, value)
				return visit(&r)
			}
			passed++
			if passed < rowsPerSeek {
				return true
			}
			from = bytes.Clone(key[:spanKeyBytes])
			if string(name) < string(prefix) {
				from = append(from, prefix...)
			} else {
				from = append(from, 0xff, 0xff) // This is above every key of the window.
			}
			return false
		})
	}
}

// crossing is what some progress does to the cold rows.
type crossing struct {
	to      progress
	expired int64
	// changes are those of the emitted rows, in order, if they were asked for.
	changes     core.PhaseChanges
	withChanges bool
	// locked has an insert of each row that becomes locked, if listsLocked is set.
	locked      core.PhaseChanges
	listsLocked bool
	// counts and next are the next values of those fields of coldRows.
	counts rowCounts
	next   progress
	// sealed counts the members that become sealed, and retained those of them that do not expire at once.
	sealed, retained int64
}

// prepare makes sure that the crossing to a state has been read, and reports whether it has.
func (c *coldRows) prepare(s *core.State, withChanges bool) bool {
	to := c.progressOf(s)
	listsLocked := withChanges && c.job.LocksLater(s)
	if x := c.crossing; x != nil && x.to == to && x.expired == s.ExpiredThrough && x.withChanges == withChanges && x.listsLocked == listsLocked {
		return true
	}
	x := &crossing{to: to, expired: s.ExpiredThrough, withChanges: withChanges, listsLocked: listsLocked, counts: c.counts, next: c.next}
	passesRows := to.watermark >= c.next.watermark || to.horizon >= c.next.horizon || to.locked >= c.next.locked || to.sealed >= c.next.sealed
	if passesRows && !c.access.IsReading() {
		state := *s
		c.access.Postpone(func() { c.prepare(&state, withChanges) })
		return false
	}
	if passesRows {
		// The ranges may overlap, and are read in the order of time so that each row is met once.
		done := instant.None
		x.next.sealed = c.cross(x, &done, c.reached.sealed, to.sealed, c.next.sealed)
		x.next.locked = c.cross(x, &done, c.reached.locked, to.locked, c.next.locked)
		x.next.horizon = c.cross(x, &done, c.reached.horizon, to.horizon, c.next.horizon)
		x.next.watermark = c.cross(x, &done, c.reached.watermark, to.watermark, c.next.watermark)
		if c.access.Failed() {
			return false
		}
	}
	c.crossing = x
	return true
}

// cross adds to a crossing the rows that end after one time and by another, unless they end by done.
// It takes and returns a bound on the first end after those two times.
func (c *coldRows) cross(x *crossing, done *int64, from, through, firstEnd int64) int64 {
	if through < firstEnd {
		return firstEnd
	}
	after := max(from, *done, firstEnd-1)
	*done = max(*done, through)
	firstEnd = instant.Never
	c.scan(row.EndOf(min(after, through)), "", func(r *coldRow) bool {
		if r.End > through {
			firstEnd = r.End
			return false
		}
		c.crossRow(x, r)
		return true
	})
	return firstEnd
}

func (c *coldRows) crossRow(x *crossing, r *coldRow) {
	if c.reached.sealed < r.End && r.End <= x.to.sealed {
		x.sealed += r.own
		if r.End > x.expired {
			x.retained += r.own
		}
	}
	before := c.image(r, c.reached.watermark)
	after := c.image(r, x.to.watermark)
	x.counts[c.classOf(r.End, r.count, c.reached)]--
	x.counts[c.classOf(r.End, r.count, x.to)]++
	if x.listsLocked && c.reached.locked < r.End && r.End <= x.to.locked {
		x.locked.Add(r.Identity, row.Absent, after)
	}
	emit := c.job.Spec.Emit
	if !x.withChanges || before.Phase == after.Phase || after.Phase < emit {
		return
	}
	if before.Phase < emit {
		before.Phase = row.Absent
	}
	x.changes.Add(r.Identity, before.Phase, after)
}

// advance carries out the crossing that was prepared, and returns it.
func (c *coldRows) advance() *crossing {
	x := c.crossing
	c.reached = x.to
	c.counts = x.counts
	c.next = x.next
	c.crossing = nil
	return x
}

// nextChange returns a watermark that is no higher than the first which would change a row's phase.
func (c *coldRows) nextChange() int64 {
	if c.next.horizon == instant.Never || c.job.Spec.Lateness == spec.Forever {
		return c.next.watermark
	}
	return min(c.next.watermark, c.next.horizon+c.job.Spec.Lateness)
}

// numbers lists the fields that a checkpoint keeps.
func (c *coldRows) numbers() []*int64 {
	return []*int64{
		&c.reached.watermark, &c.reached.horizon, &c.reached.sealed, &c.next.watermark, &c.next.horizon, &c.next.sealed,
		&c.firstEnd, &c.counts[row.Open], &c.counts[row.Closing], &c.counts[row.Final],
		&c.reached.locked, &c.next.locked, &c.counts[unsealed],
	}
}
