package rewrite

import (
	"context"

	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// MaxErasedEvents is how many events one erasure may remove.
const MaxErasedEvents = 5_000_000

// Matcher reports whether an erasure is about a line. It is given the line as it is stored and as it was
// read, and whether it was refused.
type Matcher func(line store.Line, sent *event.Line, isRefused bool) (bool, error)

// Selection is the lines that an erasure takes out of a journal: those that match, and every line of an ID whose
// last put matches.
type Selection struct {
	match Matcher
	// isByID is whether a line matches by its ID alone, so that nothing of that ID stays.
	isByID bool
	parser *journal.SentParser
	// matched has the lines that match, among those before endSeq.
	matched seqset.Set
	endSeq  uint64
	// whole has the hashes of the IDs whose last put matches.
	whole map[xxh3.Uint128]struct{}
}

// Select goes through a job's journal.
func Select(ctx context.Context, original *writer.Original, order Order, progress Progress) (*Selection, error) {
	s := &Selection{match: order.Match, isByID: order.IsByID, parser: original.Specs.SentParser(), whole: map[xxh3.Uint128]struct{}{}}
	walk := journal.NewWalk(original.Job.View, original.Base)
	err := walk.Through(ctx, original.State.Version, func(records []journal.Record) error {
		for r := range records {
			for i, line := range records[r].Lines {
				sent := s.parser.Parse(line)
				if err := s.note(&records[r], i, &sent); err != nil {
					return err
				}
			}
		}
		progress(linesIn(original.Base, &walk.State), linesIn(original.Base, &original.State))
		return nil
	})
	s.endSeq = original.State.NextSeq
	return s, err
}

// note matches the line at an index of a record, which was read as sent.
func (s *Selection) note(record *journal.Record, index int, sent *event.Line) error {
	line := record.Lines[index]
	outcome := outcomeOf(record, index)
	if outcome == engine.Erased {
		return nil
	}
	matches, err := s.match(line, sent, outcome == engine.Refused)
	if err != nil {
		return err
	}
	if matches {
		s.matched.Add(line.Seq)
	}
	if sent.Op == event.Retract || !counts(record, index, sent, s.parser.InputOf(line)) {
		return nil
	}
	if !matches {
		delete(s.whole, xxh3.Hash128(sent.ID))
		return nil
	}
	s.whole[xxh3.Hash128(sent.ID)] = struct{}{}
	if len(s.whole) > MaxErasedEvents {
		return fault.New(fault.TooLarge, "more than the limit of 5,000,000 events match: erase them in parts")
	}
	return nil
}

// outcomeOf returns the outcome of the line at an index of a record. A line from before the base is of an event.
func outcomeOf(record *journal.Record, line int) engine.Outcome {
	if record.Commit == nil {
		return engine.Inserted
	}
	return record.Commit.Outcomes[line]
}

// Events returns how many events have been selected.
func (s *Selection) Events() uint64 { return uint64(len(s.whole)) }

// fate is what an erasure does with a line.
type fate uint8

const (
	kept fate = iota
	emptied
	// A line is retracted in place of emptied if it took the place of a version of its event that stays.
	retracted
)

// fateOf decides on the line at an index of a record, which was read as sent. The lines must come in order.
func (s *Selection) fateOf(record *journal.Record, index int, sent *event.Line) (fate, error) {
	_, isWhole := s.whole[xxh3.Hash128(sent.ID)]
	seq := record.Lines[index].Seq
	if seq >= s.endSeq {
		if err := s.note(record, index, sent); err != nil {
			return kept, err
		}
		// The earlier versions of an event that has come to match have been kept.
		_, isStillWhole := s.whole[xxh3.Hash128(sent.ID)]
		isWhole = isWhole && isStillWhole
	}
	switch {
	case !isWhole && !s.matched.Has(seq):
		return kept, nil
	case !isWhole && !s.isByID && outcomeOf(record, index).Removes():
		return retracted, nil
	}
	return emptied, nil
}
