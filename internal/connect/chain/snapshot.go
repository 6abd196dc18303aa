package chain

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/codec"
	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/window"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// comparison compares what an input has taken from its upstream job with a snapshot of that job.
//
// After an erasure upstream it also finds the lines that may carry something of the erased events. An
// erasure runs its job's history again, so those are the lines which that history no longer gives.
type comparison struct {
	job    *writer.Original
	input  int
	reader *event.Reader
	// snapshot is the lines of the snapshot's rows, and current has the hashes of their texts.
	snapshot []event.Line
	current  map[xxh3.Uint128]bool
	// upstreamExpired is the time by which the rows end that retention has deleted upstream. They stay here.
	upstreamExpired int64
	// upstream is nil unless there has been an erasure.
	upstream *upstreamHistory

	// held has the last put of each of the input's events, by ID.
	held map[string]heldEvent
	// erased has the lines to erase, and hasErased is whether there are any.
	erased    seqset.Set
	hasErased bool
}

// heldEvent is what is needed of a put to compare it with another, and to retract it.
type heldEvent struct {
	text, reading xxh3.Uint128
	// line has only the put's time, ID and input.
	line     event.Line
	isErased bool
}

func newComparison(job *writer.Original, input int, snapshot []event.Line, answer *upstream.Answer) *comparison {
	c := &comparison{
		job: job, input: input, reader: job.NewReader(), snapshot: snapshot, current: map[xxh3.Uint128]bool{},
		upstreamExpired: answer.RowsExpiredThrough, held: map[string]heldEvent{},
	}
	for i := range snapshot {
		c.current[xxh3.Hash128(snapshot[i].Raw)] = true
	}
	return c
}

// readJournal goes through the lines that the input has been given.
func (c *comparison) readJournal(ctx context.Context) error {
	specs := c.job.Specs
	return journal.NewWalk(c.job.Job.View, c.job.Base).Through(ctx, c.job.State.Version, func(records []journal.Record) error {
		for _, record := range records {
			for i, sent := range record.Lines {
				line := specs.Lineage.InEra(specs.Era, sent)
				outcome, upstreamVersion := engine.Inserted, uint64(0)
				if commit := record.Commit; commit != nil {
					outcome = commit.Outcomes[i]
					upstreamVersion = commit.State.Input(int(sent.Input)).Cursor
				}
				if int(line.Input) != c.input || outcome == engine.Erased {
					continue
				}
				if err := c.note(ctx, line, outcome, upstreamVersion); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// note takes a line that had an outcome, and was made of a version upstream.
func (c *comparison) note(ctx context.Context, stored store.Line, outcome engine.Outcome, upstreamVersion uint64) error {
	l := c.reader.Reread(stored.Stored)
	held := heldEvent{text: xxh3.Hash128(stored.Raw), reading: readingOf(&l), line: l}
	if c.upstream != nil && !c.current[held.text] && !c.hasExpiredUpstream(&l) {
		isStillGiven, err := c.upstream.has(ctx, upstreamVersion, held.text)
		if err != nil {
			return err
		}
		held.isErased = !isStillGiven
	}
	if held.isErased {
		c.erased.Add(stored.Seq)
		c.hasErased = true
	}
	switch {
	case outcome == engine.Refused:
	case l.Op == event.Retract:
		delete(c.held, string(l.ID))
	default:
		held.line.ID = bytes.Clone(l.ID)
		held.line.Raw = nil
		held.line.Key = nil
		held.line.Operands = nil
		c.held[string(l.ID)] = held
	}
	return nil
}

func hasTime(l *event.Line) bool {
	return l.Op == event.Put || l.Op == event.Filtered && l.Time != instant.None
}

func (c *comparison) hasExpiredUpstream(l *event.Line) bool {
	return hasTime(l) && l.Time < c.upstreamExpired
}

// readingOf returns a hash of all that the job takes from a line.
func readingOf(l *event.Line) xxh3.Uint128 {
	if l.Op != event.Put {
		return xxh3.Uint128{}
	}
	text := codec.AppendInt(nil, l.Time)
	text = codec.AppendBytes(text, l.Key)
	return xxh3.Hash128(append(text, l.Operands...))
}

// difference returns the lines that lead from the input's events, less the erased ones, to the snapshot.
func (c *comparison) difference() []event.Line {
	job := c.job.Spec
	bounds := window.NewBounds(job)
	neverExpires := job.Join != nil && job.Join.Type == spec.AsOf && job.Join.Right == c.input
	hasExpired := func(l *event.Line) bool {
		return hasTime(l) && !neverExpires && bounds.LastEnd(l.LastTime()) <= c.job.State.ExpiredThrough
	}
	var puts, lines []event.Line
	for _, l := range c.snapshot {
		held, isHeld := c.held[string(l.ID)]
		delete(c.held, string(l.ID))
		isHeld = isHeld && !held.isErased
		// A row that is final here would be refused, though nothing that this job reads of it has changed.
		isSame := held.text == xxh3.Hash128(l.Raw) || !job.Restate && l.Op == event.Put && l.Time < c.job.State.Horizon(job.Lateness) && held.reading == readingOf(&l)
		if isHeld && isSame || hasExpired(&l) {
			continue
		}
		if isHeld && l.Op == event.Invalid {
			puts = append(puts, c.reader.RetractionOf(&held.line))
		}
		puts = append(puts, l)
	}
	for _, id := range slices.Sorted(maps.Keys(c.held)) {
		if held := c.held[id]; !held.isErased && !c.hasExpiredUpstream(&held.line) && !hasExpired(&held.line) {
			lines = append(lines, c.reader.RetractionOf(&held.line))
		}
	}
	lines = append(lines, puts...)
	for i := range lines {
		lines[i].Number = int32(i + 1)
	}
	return lines
}

// upstreamHistory reads the changelog that an upstream job has now.
type upstreamHistory struct {
	job upstream.Job
	// floor is the last version that has expired there.
	floor  uint64
	reader *event.InputReader
	// texts has the hashes of the lines that each version of the last answer gives.
	texts map[uint64]map[xxh3.Uint128]bool
}

// has reports whether a version gives a line with some text. The versions must come in order.
func (h *upstreamHistory) has(ctx context.Context, version uint64, text xxh3.Uint128) (bool, error) {
	if version <= h.floor {
		return false, nil
	}
	if h.texts[version] != nil {
		return h.texts[version][text], nil
	}
	answer, err := h.job.Ask(ctx, upstream.Question{For: upstream.AskHistory, After: version - 1})
	if err != nil {
		return false, err
	}
	h.texts = map[uint64]map[xxh3.Uint128]bool{}
	for _, commit := range answer.Commits {
		h.texts[commit.Version] = map[xxh3.Uint128]bool{}
		for _, l := range h.reader.ReadChanges(commit.Changes) {
			h.texts[commit.Version][xxh3.Hash128(l.Raw)] = true
		}
	}
	return h.texts[version][text], nil
}
