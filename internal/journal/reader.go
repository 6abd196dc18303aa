// Package journal reads a job's stored commits and lines back as events, and makes engines of
// them. Recovery, reads of past versions, imports and verification all go through it.
package journal

import (
	"bytes"
	"fmt"
	"iter"
	"math"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/resolve"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/store"
)

// LinesPerView is about how many lines one read transaction takes on. An open transaction
// keeps the file from growing, so long work is done in many short ones.
const LinesPerView = 1 << 14

// View runs read in one read transaction of a job's store.
type View func(read func(*Reader) error) error

// ViewOf returns the View of a store that no writer is using.
func ViewOf(s *store.Store, specs Specs) View {
	return func(read func(*Reader) error) error {
		return s.View(func(r *store.Reader) error { return read(NewReader(r, specs)) })
	}
}

// Source is the View as package resolve takes it.
func (v View) Source(read func(resolve.Source) error) error {
	return v(func(r *Reader) error { return read(r) })
}

// Each visits items in order, with a new read transaction for each LinesPerView of them.
func Each[T any](view View, items iter.Seq[T], visit func(*Reader, T) error) error {
	for group := range InGroups(items) {
		err := view(func(r *Reader) error {
			for _, item := range group {
				if err := visit(r, item); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// InGroups yields items in slices of LinesPerView. Each slice is valid until the next.
func InGroups[T any](items iter.Seq[T]) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var group []T
		for item := range items {
			group = append(group, item)
			if len(group) < LinesPerView {
				continue
			}
			if !yield(group) {
				return
			}
			group = group[:0]
		}
		if len(group) > 0 {
			yield(group)
		}
	}
}

// Reader reads a journal as events, within one read transaction. It is a resolve.Source.
//
// MayKnow, Changes and Latest need the commits that are on their way to the disk, so they are for the
// job's writer.
type Reader struct {
	// Store gives the records as they are stored.
	Store *store.Reader
	// Screened is what the ID index has already said of the lines that MayKnow will be asked about.
	Screened store.Screening

	specs Specs
	lines *LineParser
	// sent is nil until it is needed.
	sent    *SentParser
	revised bool // Some input has revisions.
}

// NewReader returns a reader of an era, within a transaction.
func NewReader(r *store.Reader, specs Specs) *Reader {
	r.UseEra(specs.Era)
	return &Reader{Store: r, specs: specs, lines: specs.Parser(), revised: specs.Latest().Spec.Revised()}
}

// Era returns the era that the reader reads.
func (r *Reader) Era() int { return r.specs.Era }

// Line returns a line that is in the ID index. Such a line was read once, so a failure to read it
// again is damage. But a line of an earlier era that this one cannot read as an event is a retraction here.
func (r *Reader) Line(seq uint64) (resolve.Past, error) {
	stored, err := r.Store.Line(seq)
	if err != nil {
		return resolve.Past{}, err
	}
	l := resolve.Past{Line: event.Line{Op: event.Invalid}, Seq: seq, Version: stored.Version}
	if stored.Input != store.NoInput {
		l.Line = r.lines.Parse(stored)
	}
	isReadable := l.Op != event.Invalid && l.ID != nil
	if !isReadable && r.specs.Lineage.EraOfLine(seq) < r.specs.Era {
		return r.asRetraction(seq, stored.Input == store.NoInput)
	}
	if l.Err != nil {
		return l, fmt.Errorf("%w: version %d no longer reads: %s", store.ErrDamaged, stored.Version, l.Err.Error())
	}
	return l, nil
}

// asRetraction returns a retraction of the ID of a line. It has the line's revision, unless the line's input is gone.
func (r *Reader) asRetraction(seq uint64, inputIsGone bool) (resolve.Past, error) {
	l, err := r.Sent(seq)
	l.Op = event.Retract
	if inputIsGone {
		l.Operands = nil
	}
	return l, err
}

// Sent returns a line as the era read it in which it was sent.
func (r *Reader) Sent(seq uint64) (resolve.Past, error) {
	stored, err := r.Store.SentLine(seq)
	if err != nil {
		return resolve.Past{}, err
	}
	if r.sent == nil {
		r.sent = r.specs.SentParser()
	}
	return resolve.Past{Line: r.sent.Parse(stored), Seq: seq, Version: stored.Version}, nil
}

// pair returns the lines of a join's pair. The right one is nil if the left one is unmatched.
func (r *Reader) pair(p engine.Pair) (left, right *event.Line, err error) {
	first, err := r.Line(p.Left.Seq)
	if err != nil || p.Right == engine.Unmatched {
		return &first.Line, nil, err
	}
	second, err := r.Line(p.Right.Seq)
	return &first.Line, &second.Line, err
}

// MayKnow gives false for each line whose ID the journal surely lacks. isNew is true for each
// such line whose ID is also in no other line, as facts.Set.IsNew needs.
func (r *Reader) MayKnow(lines []event.Line) (known, isNew []bool) {
	return r.Store.MayKnow(lines, r.Screened)
}

// Changes visits the lines that changed what is known of an ID, latest first.
func (r *Reader) Changes(id []byte, visit func(*resolve.Past) bool) error {
	return r.changesBefore(id, math.MaxUint64, visit)
}

// changesBefore is Changes for the lines before a sequence number.
func (r *Reader) changesBefore(id []byte, end uint64, visit func(*resolve.Past) bool) error {
	return r.Store.IDSeqs(id, func(seq uint64) (bool, error) {
		if seq >= end {
			return true, nil
		}
		l, err := r.Line(seq)
		if err != nil || !bytes.Equal(l.ID, id) { // The index goes by hashes, so the ID may be another.
			return true, err
		}
		return visit(&l), nil
	})
}

// Recall makes the event hot that the line with an ID and a sequence number replaces or retracts.
func (r *Reader) Recall(e *engine.Engine, id []byte, seq uint64) error {
	if !e.MayBeCold(id) {
		return nil
	}
	before, err := r.ChangeBefore(id, seq)
	if before == nil || err != nil {
		return err
	}
	return e.Recall(before.Record())
}

// ChangeBefore returns the last line before a sequence number that changed what is known of an ID, or nil.
func (r *Reader) ChangeBefore(id []byte, seq uint64) (before *resolve.Past, _ error) {
	err := r.changesBefore(id, seq, func(l *resolve.Past) bool {
		before = l
		return false
	})
	return before, err
}

// Latest returns the line that last changed what is known of an ID, or nil. A retraction that
// gave no revision is given that of the line before it.
func (r *Reader) Latest(id []byte) (*resolve.Past, error) {
	var latest *resolve.Past
	err := r.Changes(id, func(l *resolve.Past) bool {
		if latest == nil {
			latest = l
		} else {
			latest.Operands = l.Operands
		}
		return r.revised && latest.Operands == nil
	})
	return latest, err
}

// Expiry returns what retention takes beyond what it had taken in one state.
func (r *Reader) Expiry(from *engine.State, to facts.Expiry) (engine.Expiry, error) {
	return r.Store.Expiry(from, to.Through, to.RowsThrough, to.Floor)
}

// StateAt returns the state of a version that has not expired.
func (r *Reader) StateAt(version uint64) (engine.State, error) {
	c, err := r.Store.Commit(version)
	if err != nil {
		return engine.Initial, err
	}
	return c.State, nil
}

// FinalAfter returns the first final row of a key that ends after a time.
func (r *Reader) FinalAfter(key row.Key, t int64) (row.Span, bool, error) {
	filter := row.All
	filter.Key = key
	filter.Span.Start = t
	rows, err := r.Store.FinalRows(store.RowRange{Filter: filter, After: store.Beginning, Horizon: instant.Never}, 1)
	if len(rows) == 0 {
		return row.Span{}, false, err
	}
	return rows[0].Span, true, nil
}

// RunFrom returns the first sealed run of an asof join's key that has a left event at or after a time.
func (r *Reader) RunFrom(key row.Key, t int64) (engine.Run, bool, error) {
	return r.Store.RunFrom(key, t)
}
