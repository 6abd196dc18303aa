package journal

import (
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
)

// LineParser turns stored lines into events, each under the rules that it was committed under.
// It is for one goroutine.
type LineParser struct {
	history rules.History
	schema  func(rules int) *event.Schema
	// readers has one reader for each set of rules, made on first use.
	readers []*event.Reader
}

// NewLineParser returns a parser that takes its schemas from a function, which is given an
// index into the history.
func NewLineParser(history rules.History, schema func(rules int) *event.Schema) *LineParser {
	return &LineParser{history: history, schema: schema}
}

// Parser returns the parser of the era's own events.
func (s Specs) Parser() *LineParser {
	return NewLineParser(s.History(), func(rules int) *event.Schema { return s.ByRules[rules].Schema })
}

// Parse returns a line with its ID filled in, also if the server assigned that ID.
func (p *LineParser) Parse(stored store.Line) event.Line {
	l := p.reader(p.history.OfLine(stored.Seq)).Reread(stored.Stored)
	l.ID = l.Name(stored.Version)
	return l
}

// Latest returns the reader of the latest rules.
func (p *LineParser) Latest() *event.Reader { return p.reader(len(p.history) - 1) }

func (p *LineParser) reader(rules int) *event.Reader {
	if p.readers == nil {
		p.readers = make([]*event.Reader, len(p.history))
	}
	if p.readers[rules] == nil {
		p.readers[rules] = p.schema(rules).NewReader()
	}
	return p.readers[rules]
}

// SentParser reads each line as the era did in which it was sent. It is for one goroutine.
type SentParser struct {
	specs Specs
	// byEra has the parsers that have been needed.
	byEra []*LineParser
}

// SentParser returns a parser for the lines up to the end of the era.
func (s Specs) SentParser() *SentParser {
	return &SentParser{specs: s, byEra: make([]*LineParser, s.Era+1)}
}

// Parse takes a line from store.Reader.SentLine. A line that was filtered gets the ID that it would have
// been assigned.
func (p *SentParser) Parse(sent store.Line) event.Line {
	l := p.Of(sent.Seq).Parse(sent)
	if l.ID == nil && l.Op == event.Filtered {
		put := l
		put.Op = event.Put
		l.ID = put.Name(sent.Version)
	}
	return l
}

// Of returns the parser of the era in which a line was sent.
func (p *SentParser) Of(seq uint64) *LineParser {
	era := p.specs.Lineage.EraOfLine(seq)
	if p.byEra[era] == nil {
		p.byEra[era] = p.specs.InEra(era).Parser()
	}
	return p.byEra[era]
}

// InputOf returns the input that a line was sent to.
func (p *SentParser) InputOf(sent store.Line) *spec.Input {
	return &p.specs.InEra(p.specs.Lineage.EraOfLine(sent.Seq)).Latest().Spec.Inputs[sent.Input]
}

// PackAgain packs lines that were first sent in earlier versions, which versionOf gives. The
// lines keep those versions, and so the IDs that were assigned to them.
func PackAgain(lines []event.Line, versionOf func(line int) uint64) []store.Chunk {
	var chunks []store.Chunk
	start := 0
	for i := range lines {
		if i+1 == len(lines) || versionOf(i+1) != versionOf(i) {
			chunks = append(chunks, store.PackCarriedLines(lines[start:i+1], versionOf(i))...)
			start = i + 1
		}
	}
	return chunks
}
