package postgres

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/writer"
)

// storedEvents reads the events that a job has of a table. Its methods first wait for the commits that are queued.
type storedEvents struct {
	job     *writer.Writer
	readers *read.Readers
}

// text returns the event that has an ID, or nil.
func (s storedEvents) text(ctx context.Context, in *connect.Intake, id []byte) ([]byte, error) {
	if err := in.Flush(); err != nil {
		return nil, err
	}
	found, err := s.readers.Latest().Event(ctx, string(id))
	if err != nil && fault.From(err).Code == fault.NotFound {
		return nil, nil
	}
	return found.Raw, err
}

// each visits a line for each event that an input has now, with only its ID and its input. That includes those
// which its where has left out, since a migration may let them in. visit may commit.
func (s storedEvents) each(ctx context.Context, in *connect.Intake, visit func(event.Line) error) error {
	if err := in.Flush(); err != nil {
		return err
	}
	pin := s.job.Pins.AddWithRows()
	defer pin.Release()
	era := s.job.CurrentEra()
	_, seqs, err := s.readers.Latest().Events(ctx, "", row.Always)
	if !in.Settings.ReadsAs(s.job.Specs()) {
		return writer.ErrChanged
	}
	if err != nil {
		return err
	}
	filtered, err := filteredLines(ctx, era, in.Input)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(filtered)) {
		if err := visit(filtered[id]); err != nil {
			return err
		}
	}
	for group := range journal.InGroups(seqs.From(0)) {
		var lines []event.Line
		err := journal.Each(era.View, slices.Values(group), func(j *journal.Reader, seq uint64) error {
			stored, err := j.Line(seq)
			if err == nil && int(stored.Input) == in.Input {
				line := stored.Line
				line.ID = bytes.Clone(line.ID)
				lines = append(lines, line)
			}
			return cmp.Or(err, ctx.Err())
		})
		for i := 0; i < len(lines) && err == nil; i++ {
			err = visit(lines[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// filteredLines returns, by ID, the lines of an input that its where has left out, and that no later line has
// replaced or retracted. No index has them, so this reads the journal.
func filteredLines(ctx context.Context, era writer.Era, input int) (map[string]event.Line, error) {
	if settings := era.Spec().Inputs[input]; settings.Where == nil && settings.Each == nil {
		return nil, nil
	}
	head := era.Head()
	seqs := func(yield func(uint64) bool) {
		for seq := head.FloorSeq; seq < head.NextSeq && yield(seq); seq++ {
		}
	}
	parser := era.Specs().Parser()
	filtered := map[string]event.Line{}
	err := journal.Each(era.View, seqs, func(j *journal.Reader, seq uint64) error {
		stored, err := j.Store.Line(seq)
		if err != nil || int(stored.Input) != input {
			return err
		}
		switch line := parser.Parse(stored); {
		case line.Op == event.Filtered && line.ID != nil:
			line.ID = bytes.Clone(line.ID)
			filtered[string(line.ID)] = line
		case line.Op != event.Invalid:
			delete(filtered, string(line.ID))
		}
		return ctx.Err()
	})
	return filtered, err
}
