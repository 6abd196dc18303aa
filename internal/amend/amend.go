// Package amend turns a request to change all events that match into one transaction.
//
// Finding the events may take long, and writes go on meanwhile. So an amendment finds those of one version,
// and then follows the commits after it. It reads the last few on the writer's goroutine, just before its
// own turn, so that it changes exactly the events that match then.
package amend

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// These limit what one amendment may change.
const (
	MaxEvents = 250_000
	maxBytes  = 256 << 20
)

// Amendment says which events to change, and how.
type Amendment struct {
	Input int
	// Key is a prefix of the input's key, and Span has the events' times.
	Key  row.Key
	Span row.Span
	// Where is nil if all those events match.
	Where *expr.Program
	// Set has the new values of fields. Without any, the events are retracted.
	Set []spec.Mapping
}

// check refuses an amendment that reads or sets a field of the events' items.
func (a *Amendment) check(in *spec.Input) (err error) {
	if a.Where != nil {
		err = in.CheckWholeEvent("where", a.Where.Fields)
	}
	for _, m := range a.Set {
		err = cmp.Or(err, in.CheckWholeEvent("set."+m.Name, slices.Concat([]string{m.Name}, m.Value.Fields)))
	}
	return err
}

// search is the events that match an amendment at some version.
type search struct {
	*Amendment
	settings *writer.Settings
	selector *event.Selector
	reader   *event.Reader
	// found has a line for each event, by its ID, and bytes is the size of their texts.
	found map[string]amended
	bytes int
}

// amended is the line that changes an event.
type amended struct {
	event.Line
	// seq is that of the line which has the event.
	seq uint64
	// version is the one that the event's ID was assigned in, or 0 if the line has its ID in its text.
	version uint64
}

// Write finds the events that match, and returns the write that changes them, without its stamp and its
// options. The caller must keep the job's history pinned until that write has been answered.
func (a *Amendment) Write(ctx context.Context, job *writer.Writer, readers *read.Readers, settings *writer.Settings) (*writer.Write, error) {
	if err := a.check(&settings.Spec.Inputs[a.Input]); err != nil {
		return nil, err
	}
	s := &search{
		Amendment: a, settings: settings, selector: event.NewSelector(settings.Spec, a.Input, a.Where, a.Set),
		reader: settings.NewReader(), found: map[string]amended{},
	}
	era := job.CurrentEra()
	state, seqs, err := readers.Latest().Events(ctx, a.Key, a.Span)
	if !settings.ReadsAs(job.Specs()) {
		return nil, writer.ErrChanged
	}
	if err != nil {
		return nil, err
	}
	walk := journal.NewWalkAfter(era.View, state)
	if settings.Spec.Join != nil && max(a.Span.Start, state.ExpiredThrough) < state.SealedThrough {
		// Only the journal has a sealed event of a join that is in no row.
		err = era.View(func(j *journal.Reader) error {
			walk = journal.NewWalk(era.View, j.Store.Base())
			return nil
		})
	} else {
		err = journal.Each(era.View, seqs.From(0), func(j *journal.Reader, seq uint64) error { return cmp.Or(s.note(j, seq), ctx.Err()) })
	}
	if err != nil {
		return nil, err
	}
	if err := s.follow(ctx, era.View, walk, job.Head().Version); err != nil {
		return nil, err
	}
	write := &writer.Write{Command: engine.Command{Kind: engine.Transaction, Amends: true}, Under: settings}
	write.Complete = func(e *engine.Engine, view journal.View) error {
		if era.Check() != nil {
			return writer.ErrChanged
		}
		if err := s.follow(context.Background(), view, journal.NewWalkAfter(view, walk.State), e.Status().Version); err != nil {
			return err
		}
		return s.complete(write, e, view)
	}
	return write, nil
}

// note takes the latest line of an ID so far.
func (s *search) note(j *journal.Reader, seq uint64) error {
	l, err := j.Line(seq)
	if err != nil {
		return err
	}
	s.bytes -= len(s.found[string(l.ID)].Raw)
	delete(s.found, string(l.ID))
	if l.Op != event.Put || int(l.Input) != s.Input || !s.reaches(&l.Line) {
		return nil
	}
	change, matches, why := s.amend(&l)
	if why != nil {
		return &fault.Error{Code: fault.InvalidEvent, Field: why.Field, ID: string(l.ID), Detail: "on event " + fault.Quote(l.ID) + ", " + why.Detail}
	}
	if !matches {
		return nil
	}
	s.found[string(l.ID)] = change
	s.bytes += len(change.Raw)
	if len(s.found) > MaxEvents || s.bytes > maxBytes {
		return fault.New(fault.TooLarge, "the events that match are over the limit of 250,000 or of 256 MiB: amend them in parts, by key or by time")
	}
	return nil
}

// reaches reports whether an event, or one of its items, has the amendment's key and is within its span.
func (a *Amendment) reaches(put *event.Line) bool {
	for _, item := range put.Items() {
		if a.Span.Holds(item.Time) && row.Key(item.Key).HasPrefix(a.Key) {
			return true
		}
	}
	return false
}

// amend returns the line that changes an event, if that passes the where.
func (s *search) amend(l *resolve.Past) (change amended, matches bool, _ *fault.Error) {
	s.selector.Load(l.Stored())
	matches, why := s.selector.Passes()
	if !matches {
		return change, false, why
	}
	change.seq = l.Seq
	if len(s.Set) > 0 {
		stored, why := s.selector.Amend(l.Stored())
		if why != nil {
			return change, false, why
		}
		change.Line = s.reader.Reread(stored)
	}
	switch {
	case change.Op == event.Invalid:
		return change, false, change.Err
	case len(s.Set) == 0, change.Op == event.Filtered && change.ID == nil:
		change.Line = s.reader.RetractionOf(&l.Line)
	case change.ID == nil:
		change.ID = bytes.Clone(l.ID)
		change.version = l.Version
	}
	return change, true, nil
}

// follow takes what a walk gives through a version.
func (s *search) follow(ctx context.Context, view journal.View, walk *journal.Walk, through uint64) error {
	return walk.Through(ctx, through, func(records []journal.Record) error {
		var changed []uint64
		for _, record := range records {
			for i, line := range record.Lines {
				if record.IsIndexed(i) {
					changed = append(changed, line.Seq)
				}
			}
		}
		return journal.Each(view, slices.Values(changed), s.note)
	})
}

// complete gives a write the lines, in the order that their events were sent in.
func (s *search) complete(write *writer.Write, e *engine.Engine, view journal.View) error {
	changes := slices.SortedFunc(maps.Values(s.found), func(a, b amended) int {
		if a.version == 0 && b.version == 0 {
			return cmp.Compare(a.seq, b.seq)
		}
		return cmp.Or(cmp.Compare(a.version, b.version), cmp.Compare(a.Number, b.Number))
	})
	var versions []uint64
	for _, change := range changes {
		isCurrent, err := isCurrent(e, view, &change)
		if err != nil {
			return err
		}
		if !isCurrent {
			continue
		}
		if change.version == 0 {
			change.Number = int32(len(write.Lines) + 1)
		}
		write.Lines = append(write.Lines, change.Line)
		versions = append(versions, change.version)
	}
	write.Chunks = journal.PackAgain(write.Lines, func(i int) uint64 { return versions[i] })
	write.Warnings = s.selector.Warnings()
	return nil
}

// isCurrent reports whether the job still has the event that a line is to change. A sealed one may have
// expired, or in an asof join have been replaced.
func isCurrent(e *engine.Engine, view journal.View, change *amended) (bool, error) {
	if e.IsActive(change.seq) {
		return true, nil
	}
	current, err := read.CurrentPut(e, view, change.ID)
	return current != nil && current.Seq == change.seq, err
}
