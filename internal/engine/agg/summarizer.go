package agg

import (
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/num"
)

// Summarizer adds a short run of events to a set of the Merged aggregates at once. It summarizes each
// column of numbers, and then calls each accumulator only once. BenchmarkSummarizer measures the gain.
type Summarizer struct {
	group   Group
	columns []summarizedColumn
	events  int64
}

// summarizedColumn is what a run's events have in one column.
type summarizedColumn struct {
	// isNumeric is whether some Merged aggregate reads the column as a number.
	isNumeric bool
	present   int64
	numbers   num.Summary
}

// NewSummarizer returns a summarizer for one goroutine, or nil if some Merged aggregate needs each event.
func (p *Plan) NewSummarizer() *Summarizer {
	s := &Summarizer{group: p.Groups[Merged], columns: make([]summarizedColumn, len(p.columns))}
	for _, planned := range s.group {
		if _, takesSummaries := planned.create().(function.SummaryTaker); !takesSummaries {
			return nil
		}
		for _, column := range planned.required {
			s.columns[column].isNumeric = p.columns[column].Kind == event.Number
		}
	}
	return s
}

// Reset starts a run, which may have num.MaxSummarized events.
func (s *Summarizer) Reset() {
	s.events = 0
	for i := range s.columns {
		s.columns[i].present = 0
		s.columns[i].numbers = num.Summary{}
	}
}

// Add takes the packed operands of an event. It returns false if the run cannot be summarized.
func (s *Summarizer) Add(operands []byte) bool {
	s.events++
	for i := range s.columns {
		column := &s.columns[i]
		var payload []byte
		payload, operands = event.CutOperand(operands)
		if len(payload) == 0 {
			continue
		}
		column.present++
		if column.isNumeric && !column.numbers.AddPacked(payload) {
			return false
		}
	}
	return true
}

// AppendTo appends the run's events to a set.
func (s *Summarizer) AppendTo(set Set) {
	for i := range s.group {
		taker := set[i].(function.SummaryTaker)
		required := s.group[i].required
		if len(required) == 0 {
			taker.AddSummary(s.events, nil)
		} else if column := &s.columns[required[0]]; column.present > 0 {
			taker.AddSummary(column.present, &column.numbers)
		}
	}
}
