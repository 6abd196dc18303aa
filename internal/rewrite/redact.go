package rewrite

import (
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/seqset"
	"github.com/errata-stream/errata/internal/store"
)

// redactor takes the lines of a Selection out of records, and whatever else of them a record may quote.
type redactor struct {
	selection *Selection
	specs     journal.Specs
	parser    *journal.SentParser
	// erased has the lines that have been emptied or replaced, and erasedLines counts them.
	erased      seqset.Set
	erasedLines uint64
	// erasedRefusals counts those that had been refused.
	erasedRefusals uint64
}

// redact changes the next record in place, and shows index each line that the ID index is to have.
func (r *redactor) redact(record *journal.Record, index func(id []byte, seq uint64)) error {
	before := r.erasedLines
	for i := range record.Lines {
		line := &record.Lines[i]
		if outcomeOf(record, i) == engine.Erased {
			continue
		}
		sent := r.parser.Parse(*line)
		fate, err := r.selection.fateOf(record, i, &sent)
		if err != nil {
			return err
		}
		if fate != kept {
			r.erase(record, i, fate, &sent)
		}
		if fate != emptied && record.IsIndexed(i) {
			index(sent.ID, line.Seq)
		}
	}
	if record.Commit == nil {
		record.Lines = slices.DeleteFunc(record.Lines, func(l store.Line) bool { return r.erased.Has(l.Seq) })
		return nil
	}
	r.redactCommit(record, r.erasedLines > before)
	return nil
}

func (r *redactor) erase(record *journal.Record, index int, fate fate, sent *event.Line) {
	line := &record.Lines[index]
	r.erased.Add(line.Seq)
	r.erasedLines++
	outcome := engine.Erased
	line.Stored = event.Stored{Number: line.Number, Form: event.Malformed, Input: line.Input}
	if fate == retracted {
		outcome = engine.Retracted
		reader := r.parser.Of(line.Seq).Latest()
		retraction := reader.RetractionOf(sent)
		if sent.Op == event.Retract { // Its revision still keeps older puts out.
			retraction = reader.Bare(sent)
		}
		line.Stored = retraction.Stored()
	}
	if record.Commit == nil {
		return
	}
	if record.Commit.Outcomes[index] == engine.Refused {
		r.erasedRefusals++
	}
	record.Commit.Outcomes[index] = outcome
}

// redactCommit follows the erasing of a record's lines.
func (r *redactor) redactCommit(record *journal.Record, hasLostLines bool) {
	c := record.Commit
	c.State.RefusedEvents -= r.erasedRefusals
	c.Adopted = slices.DeleteFunc(c.Adopted, func(i int) bool { return c.Outcomes[i] == engine.Erased })
	record.Refusals = slices.DeleteFunc(record.Refusals, func(refusal store.Refusal) bool { return r.erased.Has(refusal.Seq) })
	if hasLostLines { // A warning may quote a value.
		c.Warnings = nil
	}
	if r.specs.InEra(r.specs.Lineage.EraOf(c.State.Version)).Latest().Spec.Join == nil {
		return
	}
	for i := range record.Refusals { // A join may have quoted the other event of a pair.
		if refusal := &record.Refusals[i]; refusal.Code == fault.InvalidEvent {
			refusal.Detail = "it or one of its pairs could not be read, and an erasure has removed the details"
		}
	}
}

// redactCheckpoint returns a checkpoint without the lines that have been erased, and without the levels of the
// keys that have a prefix, unless that is nil.
func (r *redactor) redactCheckpoint(c *store.Checkpoint, wholeKey *row.Key) *store.Checkpoint {
	redacted := &store.Checkpoint{State: c.State, Active: c.Active.Clone()}
	for seq := range r.erased.From(0) {
		if redacted.Active.Has(seq) {
			redacted.Active.Remove(seq)
		}
	}
	for _, p := range c.Orphans {
		if !r.erased.Has(p.Left.Seq) && (p.Right == engine.Unmatched || !r.erased.Has(p.Right.Seq)) {
			redacted.Orphans = append(redacted.Orphans, p)
		}
	}
	redacted.Levels = slices.DeleteFunc(slices.Clone(c.Levels), func(kept engine.KeptLevels) bool {
		return wholeKey != nil && kept.Key.HasPrefix(*wholeKey)
	})
	return redacted
}
