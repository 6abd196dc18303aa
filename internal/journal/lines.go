package journal

import (
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/rules"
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
