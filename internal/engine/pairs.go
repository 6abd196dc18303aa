package engine

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/errata-stream/errata/internal/engine/active"
	"github.com/errata-stream/errata/internal/engine/timeline"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// A pair is stored as a member with its left event's time and place in the journal.
// Its ID is its events' IDs, as the parts of a key, and those of the right event
// follow its operands.

const rightBytes = 16

func rightOf(pair active.Event) Member {
	operands := pair.Operands()
	right := operands[len(operands)-rightBytes:]
	return Member{int64(binary.LittleEndian.Uint64(right)), binary.LittleEndian.Uint64(right[8:])}
}

// half is one event of a pair. One that stands for no event has no ID.
type half struct {
	id []byte
	Member
	nanos    int32
	operands []byte
}

func (j *joiner) half(ref active.Ref) half {
	if ref == 0 {
		return half{Member: Unmatched}
	}
	ev := j.engine.events.Get(ref)
	return half{ev.ID(), Member{ev.Time(), ev.Seq()}, ev.Nanos(), ev.Operands()}
}

// pairID is valid until the next call.
func (j *joiner) pairID(left, right half) active.ID {
	j.scratch = row.AppendPart(j.scratch[:0], left.id)
	if right.id != nil {
		j.scratch = row.AppendPart(j.scratch, right.id)
	}
	return active.IDOf(j.scratch)
}

// pairChange is a pair that the command in progress made or unmade.
type pairChange struct {
	left, right active.Ref // right is 0 for none
	key         *keyState  // nil if it is in no row
	err         *fault.Error
	line        int32
	made        bool
}

// set makes or unmakes a pair. One that cannot be read is left out of the rows, and the
// judge refuses the line if the pair lasts.
func (j *joiner) set(k *joinKey, left, right active.Ref, made bool) {
	if made && j.givesUp() {
		j.noteUnpaired(left)
		return
	}
	c := pairChange{left: left, right: right, line: j.line, made: made}
	if made {
		c.key, c.err = j.admit(k.name, j.half(left), j.half(right))
	} else {
		c.key = j.dismiss(j.half(left), j.half(right))
	}
	if j.logging {
		j.log = append(j.log, c)
	}
}

func (j *joiner) admit(key row.Key, left, right half) (*keyState, *fault.Error) {
	e := j.engine
	l, err := e.reader.Pair([]byte(key), left.operands, right.operands)
	if err != nil || l.Op == event.Filtered {
		return nil, err
	}
	id := j.pairID(left, right)
	if e.spec.Window.Type == spec.NoWindow {
		e.scratchKey = row.AppendIDs(append(e.scratchKey[:0], l.Key...), id.Text)
		l.Key = e.scratchKey
	}
	k := e.keys.findOrAdd(l.Key)
	e.scratchKey = binary.LittleEndian.AppendUint64(append(e.scratchKey[:0], l.Operands...), uint64(right.Time))
	e.scratchKey = binary.LittleEndian.AppendUint64(e.scratchKey, right.Seq)
	ref := e.members.Store(id, k.number, left.Time, left.nanos, left.Seq, e.scratchKey)
	e.members.Index(ref, id.Hash)
	e.layout.add(k, timeline.EntryOf(ref, e.members.Get(ref)))
	return k, nil
}

// dismiss goes by time too: a session can outlast an event's retention, and so still
// hold its pairs when its ID is used again.
func (j *joiner) dismiss(left, right half) *keyState {
	e, id := j.engine, j.pairID(left, right)
	ref := e.members.FindAt(id, left.Time)
	if ref == 0 {
		return nil
	}
	pair := e.members.Get(ref)
	k := e.keyOf(pair)
	e.members.Unindex(ref, id.Hash)
	e.layout.remove(k, timeline.EntryOf(ref, pair))
	e.members.Free(ref)
	return k
}

// net returns what is left of some changes once those that undo each other are gone,
// with each left event's together. It reorders the list that it is given.
func net(changes []pairChange) []pairChange {
	slices.SortFunc(changes, func(a, b pairChange) int {
		return cmp.Compare(uint64(a.left)<<32|uint64(a.right), uint64(b.left)<<32|uint64(b.right))
	})
	lasting := changes[:0]
	for _, c := range changes {
		if n := len(lasting) - 1; n >= 0 && lasting[n].left == c.left && lasting[n].right == c.right && lasting[n].made != c.made {
			lasting = lasting[:n]
		} else {
			lasting = append(lasting, c)
		}
	}
	return lasting
}

// marks returns the changed events of the pairs that the command changed on the whole.
// A pair that has none gave way to another of its left event, or took its place, and is
// marked with that one's.
func (j *joiner) marks(cmd *Command, past History, before int64) (marks []keyedMark, err error) {
	e := j.engine
	origins, gone := map[active.Ref]active.Ref{}, map[active.Ref]bool{}
	for i, d := range e.edits {
		restored, err := e.restores(cmd, past, i)
		if err != nil {
			return nil, err
		}
		if restored {
			origins[d.added] = d.origin
		} else if d.origin != 0 && !d.superseded {
			gone[d.origin] = true
		}
	}
	changed := func(ref active.Ref) bool {
		return ref != 0 && (e.events.Get(ref).Seq() >= e.state.NextSeq || gone[ref])
	}
	changes := slices.DeleteFunc(j.log, func(c pairChange) bool { return e.events.Get(c.left).Time() >= before })
	for i := 0; i < len(changes) && len(origins) > 0; i++ {
		c := &changes[i]
		c.left, c.right = cmp.Or(origins[c.left], c.left), cmp.Or(origins[c.right], c.right)
	}
	for changes = net(changes); len(changes) > 0; {
		n := 1
		for n < len(changes) && changes[n].left == changes[0].left {
			n++
		}
		marks, changes = j.appendMarks(marks, changes[:n], changed), changes[n:]
	}
	return marks, nil
}

// appendMarks takes the changed pairs of one left event.
func (j *joiner) appendMarks(marks []keyedMark, pairs []pairChange, changed func(active.Ref) bool) []keyedMark {
	left := pairs[0].left
	time := j.engine.events.Get(left).Time()
	for _, c := range pairs {
		if c.key == nil || !c.key.wantsMarks {
			continue
		}
		had := len(marks)
		for _, ref := range [...]active.Ref{left, c.right} {
			if changed(ref) {
				marks = append(marks, keyedMark{c.key, time, ref})
			}
		}
		for i, displaced := 0, len(marks) == had; displaced && i < len(pairs); i++ {
			if changed(pairs[i].right) {
				marks = append(marks, keyedMark{c.key, time, pairs[i].right})
			}
		}
	}
	return marks
}
