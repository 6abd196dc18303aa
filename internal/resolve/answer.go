package resolve

import (
	"bytes"
	"context"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/core"
	"github.com/errata-stream/errata/internal/engine/facts"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
)

// Answer reads the answers to the engine's questions, and adds them to a set.
func Answer(ctx context.Context, source Source, missing *facts.Missing, known *facts.Set) error {
	a := &answerer{ctx: ctx, source: source, lines: missing.Lines, job: &missing.Job, known: known}
	answerAll(a, &known.Latest, missing.Latest, a.latest)
	answerAll(a, &known.SameText, missing.SameText, a.sameText)
	answerAll(a, &known.LastPlace, missing.LastPlace, a.lastPlace)
	answerAll(a, &known.FinalAfter, missing.FinalAfter, a.finalAfter)
	answerAll(a, &known.RunFrom, missing.RunFrom, a.runFrom)
	answerAll(a, &known.Expiry, missing.Expiry, a.expiry)
	answerAll(a, &known.LastBefore, missing.LastBefore, a.lastBefore)
	answerAll(a, &known.VersionOf, missing.VersionOf, a.versionOf)
	return a.err
}

// answerer has a method for each kind of question in package facts. An answer outlives the read
// transaction, so it shares no memory with the source.
type answerer struct {
	ctx    context.Context
	source Source
	lines  []event.Line
	job    *core.Job
	known  *facts.Set
	// err is the first failure. Nothing more is read after it.
	err error
}

// answerAll answers the questions of one kind, each only once.
func answerAll[Q comparable, A any](a *answerer, answers *map[Q]A, questions []Q, answer func(Q) (A, error)) {
	if *answers == nil && len(questions) > 0 {
		*answers = make(map[Q]A, len(questions))
	}
	for _, question := range questions {
		if a.err == nil {
			a.err = a.ctx.Err()
		}
		if a.err != nil {
			return
		}
		if _, answered := (*answers)[question]; !answered {
			(*answers)[question], a.err = answer(question)
		}
	}
}

func (a *answerer) latest(q facts.Latest) (*facts.Record, error) {
	asking := &a.lines[q.Line]
	last, err := a.source.Latest(asking.ID)
	if last == nil || err != nil {
		return nil, err
	}
	record := last.Record()
	record.ID = asking.ID
	record.Key = bytes.Clone(record.Key)
	record.Operands = bytes.Clone(record.Operands)
	record.SameText = record.IsPut && asking.Op == event.Put && event.Equal(last.Raw, asking.Raw)
	record.SameReading = record.SameText && last.Time == asking.Time &&
		bytes.Equal(last.Key, asking.Key) && bytes.Equal(last.Operands, asking.Operands)
	if record.IsPut { // If the event is cold, the engine may ask this once it has been thawed.
		if a.known.SameText == nil {
			a.known.SameText = map[facts.SameText]bool{}
		}
		a.known.SameText[facts.SameText{Seq: last.Seq, Line: q.Line}] = record.SameText
	}
	if a.job.Spec.Revised() {
		record.Rank = rankOf(last)
	}
	return record, nil
}

func rankOf(l *Past) event.Rank { return event.RankOf(bytes.Clone(l.Operands)) }

func (a *answerer) sameText(q facts.SameText) (bool, error) {
	stored, err := a.source.Line(q.Seq)
	if err != nil {
		return false, err
	}
	return event.Equal(stored.Raw, a.lines[q.Line].Raw), nil
}

func (a *answerer) lastPlace(q facts.LastPlace) (last event.Place, _ error) {
	err := a.source.Changes([]byte(q.ID), func(l *Past) (more bool) {
		place := rankOf(l).Place
		if !q.Kind.Includes(place) {
			return true
		}
		last = place
		return false
	})
	return last, err
}

func (a *answerer) finalAfter(q facts.FinalAfter) (facts.FinalRow, error) {
	span, found, err := a.source.FinalAfter(q.Key, q.Time)
	return facts.FinalRow{Span: span, Found: found}, err
}

func (a *answerer) runFrom(q facts.RunFrom) (facts.SealedRun, error) {
	run, found, err := a.source.RunFrom(q.Key, q.Time)
	answer := facts.SealedRun{Found: found, LastLeft: run.LastLeft, Right: event.Position{Time: instant.None}}
	if !found || err != nil || run.Right == engine.Unmatched {
		return answer, err
	}
	right, err := a.source.Line(run.Right.Seq)
	answer.Right = right.Position()
	answer.Right.ID = bytes.Clone(answer.Right.ID)
	return answer, err
}

func (a *answerer) expiry(q facts.Expiry) (engine.Expiry, error) {
	return a.source.Expiry(&a.job.State, q)
}

func (a *answerer) lastBefore(q facts.LastBefore) (facts.Version, error) {
	return a.lastVersion(q.From, func(v facts.Version) bool { return v.Watermark < q.Watermark })
}

func (a *answerer) versionOf(q facts.VersionOf) (facts.Version, error) {
	before, err := a.lastVersion(facts.Version{Number: q.After}, func(v facts.Version) bool { return v.NextSeq <= q.Seq })
	if err != nil {
		return facts.Version{}, err
	}
	return a.version(before.Number + 1)
}

// lastVersion returns the job's last version that passes a test, by a binary search from a first
// one, which is taken to pass. Those that pass must come before those that do not.
func (a *answerer) lastVersion(first facts.Version, passes func(facts.Version) bool) (facts.Version, error) {
	through := a.job.State.Version
	for first.Number < through {
		middle, err := a.version(through - (through-first.Number)/2)
		if err != nil {
			return first, err
		}
		if passes(middle) {
			first = middle
		} else {
			through = middle.Number - 1
		}
	}
	return first, nil
}

func (a *answerer) version(number uint64) (facts.Version, error) {
	state, err := a.source.StateAt(number)
	return facts.Version{Number: state.Version, NextSeq: state.NextSeq, Watermark: state.Watermark}, err
}
