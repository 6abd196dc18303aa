package aggregatetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/operand"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/zone"
)

// subject is the function under test, with its sample events.
type subject struct {
	// name includes the version.
	name      string
	unordered bool
	// create returns the user's own accumulator, and newGuarded one as a job would wrap it.
	create     func() aggregate.Accumulator
	newGuarded func() aggregate.Resetter
	layout     operand.Layout
	// events are the samples that have all their arguments. A job skips the others.
	events []sample
}

// sample is one event.
type sample struct {
	// text is the values as JSON, for messages.
	text     string
	operands []event.Operand
}

// newSubject puts the function in a spec, so that the definition, the options and the samples
// pass through the same checks and readers as in a job.
func newSubject(definition aggregate.Definition, options json.RawMessage, samples [][]any) (*subject, error) {
	s := &subject{
		name:      fmt.Sprintf("%s@%d", definition.Name, definition.Version),
		unordered: definition.Unordered,
		create:    definition.New,
	}
	if configure := definition.Configure; configure != nil {
		definition.Configure = func(options json.RawMessage) (create func() aggregate.Accumulator, err error) {
			s.create, err = configure(options)
			return s.create, err
		}
	}
	job, err := specOf(definition, s.name, options)
	if err != nil {
		return nil, err
	}
	s.newGuarded = job.Aggregates[0].New
	for i, kind := range definition.Args {
		s.layout.Columns = append(s.layout.Columns, i)
		s.layout.Kinds = append(s.layout.Kinds, uint8(kind))
	}
	columns := agg.NewPlan(job).Columns()
	reader := event.NewSchema(job, columns).NewReader().Input(0)
	for i, values := range samples {
		read, err := readSample(reader, columns, values)
		if err != nil {
			return nil, fmt.Errorf("sample %d: %w", i, err)
		}
		if read.isComplete() {
			s.events = append(s.events, read)
		}
	}
	return s, nil
}

// fieldName names the field that holds an argument.
func fieldName(argument int) string { return fmt.Sprint("arg", argument) }

// specOf returns the spec of a job whose one aggregate is the function.
func specOf(definition aggregate.Definition, name string, options json.RawMessage) (*spec.Spec, error) {
	registry, err := function.NewRegistry([]aggregate.Definition{definition}, nil)
	if err != nil {
		return nil, err
	}
	var settings struct {
		Fn      string          `json:"fn"`
		Field   string          `json:"field,omitempty"`
		Fields  []string        `json:"fields,omitempty"`
		Options json.RawMessage `json:"options,omitempty"`
	}
	settings.Fn = name
	settings.Options = options
	if len(definition.Args) == 1 {
		settings.Field = fieldName(0)
	} else {
		for i := range definition.Args {
			settings.Fields = append(settings.Fields, fieldName(i))
		}
	}
	text, err := json.Marshal(settings)
	if err != nil {
		return nil, fmt.Errorf("the options are not valid JSON: %w", err)
	}
	text = fmt.Appendf(nil, `{"window":{"type":"tumbling","size":"1s"},"aggregates":{%q:%s}}`, definition.Name, text)
	return spec.ParseNew(text, rules.Current, zone.Embedded(), registry)
}

// readSample reads one event that has the values in its fields.
func readSample(reader *event.InputReader, columns []event.Column, values []any) (sample, error) {
	if len(values) != len(columns) {
		return sample{}, fmt.Errorf("it has %d values, and the definition has %d Args", len(values), len(columns))
	}
	line := []byte(`{"time":0`)
	var texts []string
	for i, value := range values {
		text, err := json.Marshal(value)
		if err != nil {
			return sample{}, err
		}
		line = fmt.Appendf(line, ",%q:%s", fieldName(i), text)
		texts = append(texts, string(text))
	}
	batch, refusal := reader.ReadBatch(append(line, '}'), false)
	if refusal != nil {
		return sample{}, refusal
	}
	if invalid := batch.Lines[0].Err; invalid != nil {
		return sample{}, invalid
	}
	read := sample{text: "[" + strings.Join(texts, ",") + "]", operands: make([]event.Operand, len(columns))}
	event.UnpackOperands(read.operands, columns, bytes.Clone(batch.Lines[0].Operands))
	return read, nil
}

func (s sample) isComplete() bool {
	for _, o := range s.operands {
		if !o.Present {
			return false
		}
	}
	return true
}

// withArgs lends a sample's arguments to use. They are emptied afterwards, so that an accumulator
// that keeps them panics when it reads them, where in a job it would read another event.
func (s *subject) withArgs(e sample, use func(aggregate.Args)) {
	operands := e.operands
	use(function.ArgsOf(operand.List{Operands: &operands, Layout: &s.layout}))
	operands = nil
}

// add appends events to a state.
func (s *subject) add(state aggregate.Accumulator, events ...sample) {
	for _, e := range events {
		s.withArgs(e, state.Add)
	}
}

// added returns a new state of some events.
func (s *subject) added(events []sample) aggregate.Accumulator {
	state := s.create()
	s.add(state, events...)
	return state
}

// describe lists the first of some events for a message.
func describe(events []sample) string {
	const maxListed = 40
	var texts []string
	for _, e := range events[:min(len(events), maxListed)] {
		texts = append(texts, e.text)
	}
	list := "[" + strings.Join(texts, " ") + "]"
	if len(events) > maxListed {
		return fmt.Sprintf("%s and %d more", list, len(events)-maxListed)
	}
	return list
}
