package engine

import (
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// edit is what one line of the command in progress did to one event. Every version
// of the event stays stored until the command ends.
type edit struct {
	removed, added active.Ref // either may be 0
	origin         active.Ref // the event before the command, or 0
	superseded     bool       // a later line changed the event again
}

// retractions is the line that last retracted each ID. Every put asks, so a small
// filter answers for most.
type retractions struct {
	lines  map[string]int
	filter [64]uint64
}

func (r *retractions) note(id active.ID, line int) {
	if r.lines == nil {
		r.lines = map[string]int{}
	}
	r.lines[string(id.Text)] = line
	r.filter[id.Hash/64%64] |= 1 << (id.Hash % 64)
}

func (r *retractions) find(id active.ID) (line int, found bool) {
	if r.filter[id.Hash/64%64]&(1<<(id.Hash%64)) != 0 {
		line, found = r.lines[string(id.Text)]
	}
	return line, found
}

// keyOf returns the key of a member.
func (e *Engine) keyOf(ev active.Event) *keyState { return e.keys.byNumber[ev.Key()] }

// keyName returns the key of an event, as rowKey does that of a line.
func (e *Engine) keyName(ev active.Event) row.Key {
	if e.join != nil {
		return e.join.keyOf(ev).name
	}
	return e.keyOf(ev).name
}

// rowKey returns the key of a put's rows, until the next call. With no window, that
// includes the ID, so that each event is a row.
func (e *Engine) rowKey(l *event.Line, id []byte) []byte {
	if e.spec.Window.Type != spec.NoWindow || e.join != nil {
		return l.Key
	}
	e.scratchKey = row.AppendID(append(e.scratchKey[:0], l.Key...), id)
	return e.scratchKey
}

func (e *Engine) link(ref active.Ref) {
	if ref != 0 {
		ev := e.events.Get(ref)
		e.seqs.Add(ev.Seq())
		e.events.Index(ref, ev.Hash())
		if e.join != nil {
			e.join.change(ref, true)
		} else {
			e.layout.add(e.keyOf(ev), timeline.EntryOf(ref, ev))
		}
	}
}

func (e *Engine) unlink(ref active.Ref) {
	if ref != 0 {
		ev := e.events.Get(ref)
		e.seqs.Remove(ev.Seq())
		e.events.Unindex(ref, ev.Hash())
		if e.join != nil {
			e.join.change(ref, false)
		} else {
			e.layout.remove(e.keyOf(ev), timeline.EntryOf(ref, ev))
		}
	}
}

func (e *Engine) free(ref active.Ref) {
	switch {
	case ref == 0:
	case e.join != nil && e.join.deferral.begun:
		e.join.deferral.freed = append(e.join.deferral.freed, ref)
	default:
		e.events.Free(ref)
	}
}

// replace unlinks one event and links another. Either may be 0.
func (e *Engine) replace(removed, added active.Ref) {
	if e.join != nil {
		e.join.pace(removed, added)
	}
	e.unlink(removed)
	e.link(added)
}

// finishPairs does the pairing that a join has deferred, if there is any.
func (e *Engine) finishPairs() {
	if e.join != nil {
		e.join.finishPairs()
	}
}

// perform carries out a line, whose ID names the active event old, or none. k is
// a guess at the line's key, or nil.
func (e *Engine) perform(l *event.Line, id active.ID, seq uint64, old active.Ref, k *keyState) edit {
	d := edit{removed: old, origin: old}
	if l.Op == event.Put {
		d.added = e.events.Store(id, e.keyNumber(l, id.Text, k), l.Time, e.order.Nanos(l.Nanos), seq, l.Operands)
	}
	e.replace(old, d.added)
	return d
}

func (e *Engine) keyNumber(l *event.Line, id []byte, guess *keyState) uint32 {
	if e.join != nil {
		return e.join.number(l)
	}
	if name := e.rowKey(l, id); guess == nil || !guess.is(name) {
		return e.keys.findOrAdd(name).number
	}
	return guess.number
}

func (e *Engine) undo(d edit) {
	e.replace(d.added, d.removed)
	e.free(d.added)
}

// record files the edit of line i, after any earlier one to the same event.
func (e *Engine) record(i int, id active.ID, d edit) {
	var earlier int
	var chained bool
	if d.removed != 0 {
		earlier, chained = e.lineOf(e.events.Get(d.removed))
	} else {
		earlier, chained = e.retracted.find(id)
	}
	if chained {
		e.edits[earlier].superseded = true
		d.origin = e.edits[earlier].origin
	}
	if d.added == 0 {
		e.retracted.note(id, i)
	}
	e.edits[i] = d
}

// lineOf returns the line that put an event, if the command in progress did.
func (e *Engine) lineOf(ev active.Event) (int, bool) {
	return int(ev.Seq() - e.state.NextSeq), ev.Seq() >= e.state.NextSeq
}

// rollback ends a command by undoing it.
func (e *Engine) rollback() {
	if e.join != nil {
		e.join.logging, e.join.deferral.forbidden = false, false
	}
	for _, d := range slices.Backward(e.edits) {
		e.undo(d)
	}
	e.finishPairs()
	if e.join != nil {
		e.join.repair()
	}
	e.edits, e.retracted = reuse(e.edits), retractions{}
	e.settle(e.state.Watermark)
}

// keep ends a command by keeping it.
func (e *Engine) keep(watermark int64) {
	for _, d := range e.edits {
		e.free(d.removed)
	}
	e.edits, e.retracted = reuse(e.edits), retractions{}
	e.settle(watermark)
}
