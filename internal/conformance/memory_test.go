package conformance

import (
	"errors"

	"github.com/errata-stream/errata/internal/conformance/wire"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/row"
)

// memory is a resolve.Source that never leaves the process.
type memory struct {
	journal []resolve.Past // by sequence number, each with its ID
	latest  map[string]*resolve.Past
	states  []engine.State // by version, from 1
	sources []int64        // likewise: Commit.SealedSources
	final   []row.Row      // in row order
	sealed  []engine.Sealed
	runs    map[row.Key][]engine.Run
	refused []wire.Refusal
	steps   []step // the last checkpoint, then each later commit
	// cold is nil unless that checkpoint can be resumed from.
	cold *coldCheckpoint
	// replaced has, for a line that changed an ID, the line that changed it before.
	replaced map[uint64]uint64
}

// step is lines to redo, and the state that they lead to.
type step struct {
	seqs   []uint64
	held   []engine.Pair
	levels []engine.KeptLevels
	state  engine.State
}

func (m *memory) view(read func(resolve.Source) error) error { return read(m) }

// MayKnow is exact, but for a false hit on every so many lines.
func (m *memory) MayKnow(lines []event.Line) (known, isNew []bool) {
	const linesPerFalseHit = 41
	uses := map[string]int{}
	anyLooksAssigned := false
	for _, l := range lines {
		if l.ID != nil && l.Op != event.Invalid {
			uses[string(l.ID)]++
			anyLooksAssigned = anyLooksAssigned || l.LooksAssigned()
		}
	}
	for i, l := range lines {
		isFalseHit := (len(m.journal)+i)%linesPerFalseHit == linesPerFalseHit-1
		known = append(known, isFalseHit || m.latest[string(l.ID)] != nil)
		isNew = append(isNew, !known[i] && uses[string(l.ID)] <= 1 && !anyLooksAssigned)
	}
	return known, isNew
}

func (m *memory) Line(seq uint64) (resolve.Past, error)   { return m.journal[seq], nil }
func (m *memory) Latest(id []byte) (*resolve.Past, error) { return m.latest[string(id)], nil }

// Changes is asked only about captured changes, which no history here has.
func (m *memory) Changes([]byte, func(*resolve.Past) bool) error { return errors.ErrUnsupported }

func (m *memory) Expiry(from *engine.State, to facts.Expiry) (gone engine.Expiry, _ error) {
	gone.NextKeepUntil = instant.None
	for _, r := range m.final {
		if from.RowsExpiredThrough < r.End && r.End <= to.RowsThrough {
			gone.Rows++
		}
	}
	for _, s := range m.sealed {
		if from.ExpiredThrough < s.Row.End && s.Row.End <= to.Through {
			gone.Events += uint64(len(s.Events))
		}
	}
	for _, s := range m.states {
		if s.KeepUntil > to.Through && s.Version > max(to.Floor, from.Floor) {
			gone.NextKeepUntil = s.KeepUntil
			break
		}
		if s.KeepUntil != instant.None {
			gone.Floor, gone.FloorSeq = s.Version, s.NextSeq
		}
	}
	for _, n := range m.sources[from.Floor:gone.Floor] {
		gone.Sources += n
	}
	return gone, nil
}

func (m *memory) StateAt(version uint64) (engine.State, error) { return m.states[version-1], nil }

func (m *memory) FinalAfter(key row.Key, t int64) (row.Span, bool, error) {
	for _, r := range m.final {
		if r.Key == key && r.End > t {
			return r.Span, true, nil
		}
	}
	return row.Span{}, false, nil
}

func (m *memory) RunFrom(key row.Key, t int64) (engine.Run, bool, error) {
	for _, run := range m.runs[key] {
		if run.LastLeft >= t {
			return run, true, nil
		}
	}
	return engine.Run{}, false, nil
}

// addSealed adds lists of sealed members, less those that a recovery makes again.
func (m *memory) addSealed(lists []engine.Sealed) {
	for _, s := range lists {
		if n := len(m.sealed); n > 0 && s.Row.Compare(m.sealed[n-1].Row) <= 0 {
			last := m.sealed[n-1]
			known := last.Offset + int64(len(last.Events)) - s.Offset
			if s.Row != last.Row || known >= int64(len(s.Events)) {
				continue
			}
			s.Offset += known
			s.Events = s.Events[known:]
			s.Rights = s.Rights[min(known, int64(len(s.Rights))):]
		}
		m.sealed = append(m.sealed, s)
	}
}

func (m *memory) record(lines []event.Line, c *engine.Commit) {
	s := step{state: c.State}
	for i, l := range lines {
		l.ID = l.Name(c.State.Version)
		seq := uint64(len(m.journal))
		if c.Outcomes[i].Changed() {
			s.seqs = append(s.seqs, seq)
			latest := &resolve.Past{Line: l, Seq: seq, Version: c.State.Version}
			before := m.latest[string(l.ID)]
			if before != nil {
				m.replaced[seq] = before.Seq
			}
			if before != nil && l.Operands == nil {
				latest.Operands = before.Operands
			}
			m.latest[string(l.ID)] = latest
		}
		m.journal = append(m.journal, resolve.Past{Line: l, Seq: seq, Version: c.State.Version})
	}
	m.steps = append(m.steps, s)
	m.states = append(m.states, c.State)
	m.addSealed(c.Sealed)
	m.sources = append(m.sources, c.SealedSources)
	for _, p := range c.Pairings {
		m.runs[p.Key] = append(m.runs[p.Key], p.Runs...)
	}
	for _, r := range c.Refusals {
		m.refused = append(m.refused, wire.Refusal{Version: c.State.Version, Line: r.Err.Line, ID: r.Err.ID, Code: string(r.Err.Code)})
	}
	for change := range c.Locked {
		m.final = append(m.final, row.Row{Identity: change.Identity, Image: change.After})
	}
}
