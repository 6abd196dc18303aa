package spec

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
)

// MaxNullTexts is the most texts that an input can name for null.
const MaxNullTexts = 100

// The fields that hold the ID and the time of an event that is another job's row. RowID also has a table's primary key.
const (
	RowID = "_id"
	// RowEnd is the row's end. The event's time is a millisecond earlier, and so inside the row's window.
	RowEnd = "end"
)

// IDMode says where an event's ID comes from.
type IDMode uint8

// The ID modes.
const (
	// IDOptional takes the field "id" from an event that has it, and assigns an ID to any other.
	IDOptional IDMode = iota
	// IDField takes one field, which every event must have.
	IDField
	// IDList takes the JSON array of several fields, which every event must have.
	IDList
	// IDAssigned assigns an ID to every event.
	IDAssigned
)

// Format names the envelope that an input's events are posted in.
type Format string

// The formats.
const (
	Plain       Format = "plain"
	CloudEvents Format = "cloudevents"
	Debezium    Format = "debezium"
)

// Decimal is the decimal mark of the numbers in tables, or "" if it is not given.
type Decimal string

// The decimal marks.
const (
	Point Decimal = "."
	Comma Decimal = ","
)

// Valid reports whether d is a decimal mark, or not given.
func (d Decimal) Valid() bool { return d == "" || d == Point || d == Comma }

// Input says how events are read.
type Input struct {
	// Name is "" for the one input of a spec that says "input".
	Name string
	// From names the job whose rows are the events. It is "" if events are posted.
	From string
	// Source is nil unless the events are read from a table, a topic or a stream.
	Source *Source
	Format Format
	// Table is a pattern for the tables whose Debezium changes are taken, or "" for all. See TakesTable.
	Table   string
	Decimal Decimal
	// Null are the texts that mean null in tables, sorted.
	Null   []string
	IDMode IDMode
	// ID names the fields that hold an event's ID.
	ID []string
	// Time names the field that holds an event's time.
	Time     string
	TimeUnit instant.Unit
	// TimeFormat is the layout of times that are text, or nil for the usual forms.
	TimeFormat *instant.Layout
	// Key names the fields that make an event's key.
	Key []string
	// Revision names the field that orders the changes to one ID. It is "" if they go by arrival.
	Revision string
	// Where selects the events that count. It is nil if all do.
	Where *expr.Program
	// Each gives the list of an event's items, for each of which it counts once. It is nil if it counts once.
	Each *expr.Program
	// IgnoresRepeats is whether a batch's put of a known ID changes nothing.
	IgnoresRepeats bool
	// TimesArrivals is whether an event without a time is given that of its commit.
	TimesArrivals bool
	// Map are the computed fields, sorted by name.
	Map []Mapping
	// Watermark is nil if only requests move the watermark.
	Watermark *Watermark
}

// Mapping is a field that is computed from the event as sent.
type Mapping struct {
	Name  string
	Value *expr.Program
}

// Watermark is an automatic watermark and its guards.
type Watermark struct {
	// Delay is how far the watermark stays behind the highest accepted time.
	Delay int64
	// Idle is how long the input may be silent before the clock moves its watermark, or Off.
	Idle int64
	// MaxFuture is how far an event may be ahead of the server's clock.
	MaxFuture int64
	// MaxJump is how far an event may be ahead of the highest accepted time, or Off.
	MaxJump int64
}

// WatermarkAt returns the automatic watermark for a highest time, which counts as no later than the clock. It is
// instant.None if that time is, or if only requests move the watermark.
func (in *Input) WatermarkAt(highest, now int64) int64 {
	if in.Watermark == nil || highest == instant.None {
		return instant.None
	}
	return min(highest, now) - in.Watermark.Delay
}

// FeedID tells the input's source or chain from the job's others, and from its sinks.
func (in *Input) FeedID() string { return "input:" + in.Name }

// Path returns where a setting of the input stands in the spec.
func (in *Input) Path(setting string) string {
	if in.Name == "" {
		return "input." + setting
	}
	return "inputs." + in.Name + "." + setting
}

// TakesTable reports whether the input's table setting lets in a change of a table, whose
// name has its database and schema before it. The setting may leave those out. A change
// that names no table is let in.
func (in *Input) TakesTable(name string) bool {
	if in.Table == "" || name == "" {
		return true
	}
	for {
		if matches, _ := path.Match(in.Table, name); matches {
			return true
		}
		_, shorter, qualified := strings.Cut(name, ".")
		if !qualified {
			return false
		}
		name = shorter
	}
}

// Named reports whether the job's inputs have names, which then start its events' IDs.
func (s *Spec) Named() bool { return s.Inputs[0].Name != "" }

// Revised reports whether any input has revisions.
func (s *Spec) Revised() bool {
	return slices.ContainsFunc(s.Inputs, func(in Input) bool { return in.Revision != "" })
}

// ItemField is the field that has the current item, in an input with Each.
const ItemField = "_item"

// IsOfItem reports whether a field is the current item, or a part of it.
func IsOfItem(field string) bool { return overlapsAny(field, []string{ItemField}) }

// CheckWholeEvent refuses a parameter that is about whole events if one of its fields differs from item to item.
func (in *Input) CheckWholeEvent(parameter string, fields []string) error {
	if in.Each == nil {
		return nil
	}
	ofItems := []string{ItemField}
	for _, m := range in.Map {
		if slices.ContainsFunc(m.Value.Fields, IsOfItem) {
			ofItems = append(ofItems, m.Name)
		}
	}
	for _, field := range fields {
		if overlapsAny(field, ofItems) {
			return fault.InField(fault.InvalidRequest, parameter, "is about whole events, and %s is a field of their items: "+
				"use the event's own list, with any or map", fault.Quote(field))
		}
	}
	return nil
}

func (in Input) hasEach() bool { return in.Each != nil }

// HasEach reports whether any input has Each. The members of rows are then items, in all inputs.
func (s *Spec) HasEach() bool { return slices.ContainsFunc(s.Inputs, Input.hasEach) }

// InputNames lists the inputs' names.
func (s *Spec) InputNames() (names []string) {
	for _, in := range s.Inputs {
		names = append(names, in.Name)
	}
	return names
}

// Upstreams returns the jobs that the spec has an input from.
func (s *Spec) Upstreams() (names []string) {
	for _, in := range s.Inputs {
		if in.From != "" {
			names = append(names, in.From)
		}
	}
	return names
}

// FindInput returns the number of the input that a request names. With one input, it
// need name none.
func (s *Spec) FindInput(name string) (int, *fault.Error) {
	i := slices.Index(s.InputNames(), name)
	switch {
	case i >= 0 || name == "" && len(s.Inputs) == 1:
		return max(i, 0), nil
	case name == "":
		return 0, fault.InField(fault.InvalidRequest, "input", "is required, since the job has several: one of %q", s.InputNames())
	case !s.Named():
		return 0, fault.InField(fault.InvalidRequest, "input", "must be left out, since the job's one input has no name")
	}
	return 0, fault.InField(fault.InvalidRequest, "input", "%s is not one of the job's inputs, %q", fault.Quote(name), s.InputNames())
}

// WritableInput is FindInput for a write. It refuses an input whose events are the rows of a job or a table.
func (s *Spec) WritableInput(name string) (int, *fault.Error) {
	i, err := s.AdvanceableInput(name)
	if err == nil && s.Inputs[i].ReadsTable() {
		return i, fault.InField(fault.InvalidRequest, "input", "takes its events from the %s: change the rows there", s.Inputs[i].Source)
	}
	return i, err
}

// AdvanceableInput is FindInput for a move of the watermark. It refuses an input that takes its events from a job.
func (s *Spec) AdvanceableInput(name string) (int, *fault.Error) {
	i, err := s.FindInput(name)
	if err != nil {
		return i, err
	}
	if from := s.Inputs[i].From; from != "" {
		return i, fault.InField(fault.InvalidRequest, "input", "takes its events and its watermark from job %s: write to that job", from)
	}
	return i, nil
}

// timeFormat returns the inputs' time_format, unless they have different ones.
func (s *Spec) timeFormat() (shared *instant.Layout) {
	for _, in := range s.Inputs {
		if shared != nil && in.TimeFormat != nil && in.TimeFormat.String() != shared.String() {
			return nil
		}
		shared = cmp.Or(in.TimeFormat, shared)
	}
	return shared
}
