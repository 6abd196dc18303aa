package job

import (
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/zone"
)

// era is a job's spec as one set of rules reads it.
type era struct {
	spec   *spec.Spec
	plan   *agg.Plan
	schema *event.Schema
}

func newEra(s *spec.Spec) era {
	plan := agg.NewPlan(s)
	return era{s, plan, event.NewSchema(s, plan.Columns())}
}

func (e era) newEngine() *engine.Engine { return engine.New(e.spec, e.plan) }

// eras has an era for each set of rules that a job has run under, in the same order. It is
// never modified. Its specs may lack later patches, on which no row depends.
type eras []era

func newEras(latest *spec.Spec) (eras, error) {
	var all eras
	for n := 1; n < len(latest.Rules); n++ {
		s, err := latest.Under(latest.Rules[:n])
		if err != nil {
			return nil, err
		}
		all = append(all, newEra(s))
	}
	return append(all, newEra(latest)), nil
}

func (e eras) latest() era            { return e[len(e)-1] }
func (e eras) history() rules.History { return e.latest().spec.Rules }

// parseStored reads the spec of a job's file or export. Format 1 has no history, since
// all its jobs ran under the same rules.
func (c *Config) parseStored(text []byte, history rules.History) (*spec.Spec, error) {
	if history == nil {
		return spec.ParseNew(text, rules.First, zone.OfFormat1(), c.Functions)
	}
	return spec.ParseUnder(text, history, c.Functions)
}

// lineReader reads stored lines, each with the schema of the rules that it was committed under.
type lineReader struct {
	history rules.History
	schema  func(era int) *event.Schema
	readers []*event.Reader // by era; each is made on first use
}

func (e eras) newLineReader() lineReader {
	return lineReader{history: e.history(), schema: func(era int) *event.Schema { return e[era].schema }}
}

func (r *lineReader) ofEra(era int) *event.Reader {
	if r.readers == nil {
		r.readers = make([]*event.Reader, len(r.history))
	}
	if r.readers[era] == nil {
		r.readers[era] = r.schema(era).NewReader()
	}
	return r.readers[era]
}

// read returns the line with its ID, unless it is invalid.
func (r *lineReader) read(stored store.Line) event.Line {
	l := r.ofEra(r.history.OfLine(stored.Seq)).Reread(stored.Stored)
	l.ID = l.Name(stored.Version)
	return l
}
