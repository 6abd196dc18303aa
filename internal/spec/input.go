package spec

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
)

const defaultMaxFuture = 5 * instant.Minute

// MaxNullTexts is the most texts that an input can name for null.
const MaxNullTexts = 100

// The fields that hold the ID and the time of an event that is another job's row.
const (
	RowID  = "_id"
	RowEnd = "end" // a millisecond after the event's time
)

// IDMode says where an event's ID comes from.
type IDMode uint8

// The ID modes.
const (
	IDOptional IDMode = iota // the field "id" where present, else assigned
	IDField                  // one required field
	IDList                   // the JSON array of several required fields
	IDAssigned               // always assigned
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

// Input says how events are read.
type Input struct {
	Name       string
	From       string // a job whose rows are the events, or ""
	Format     Format
	Table      string // see TakesTable
	Decimal    Decimal
	Null       []string // the texts that mean null in tables, sorted
	IDMode     IDMode
	ID         []string
	Time       string
	TimeUnit   instant.Unit
	TimeFormat *instant.Layout // or nil
	Key        []string
	Revision   string        // a field, or ""
	Where      *expr.Program // or nil
	Map        []Mapping
	Watermark  *Watermark // nil if only requests move it
}

// Mapping is a field that is computed from the event as sent.
type Mapping struct {
	Name  string
	Value *expr.Program
}

// Watermark is an automatic watermark and its guards.
type Watermark struct {
	Delay     int64
	Idle      int64 // or Off
	MaxFuture int64
	MaxJump   int64 // or Off
}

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
	for more := true; more; _, name, more = strings.Cut(name, ".") {
		if matches, _ := path.Match(in.Table, name); matches {
			return true
		}
	}
	return false
}

// Named reports whether the job's inputs have names, which then start its events' IDs.
func (s *Spec) Named() bool { return s.Inputs[0].Name != "" }

// Revised reports whether any input has revisions.
func (s *Spec) Revised() bool {
	return slices.ContainsFunc(s.Inputs, func(in Input) bool { return in.Revision != "" })
}

// InputNames lists the inputs' names.
func (s *Spec) InputNames() (names []string) {
	for _, in := range s.Inputs {
		names = append(names, in.Name)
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

// WritableInput is FindInput for a write.
func (s *Spec) WritableInput(name string) (int, *fault.Error) {
	i, err := s.FindInput(name)
	if from := s.Inputs[i].From; err == nil && from != "" {
		err = fault.InField(fault.InvalidRequest, "input", "takes its events and its watermark from job %s: write to that job", from)
	}
	return i, err
}

func parseInputs(job *object) []Input {
	if job.take("input"); job.take("inputs") == nil {
		return []Input{parseInput(job.child("input"))}
	}
	o := job.child("inputs")
	if job.take("input") != nil {
		o.fail("", "cannot be given with input: name every input here")
	} else if len(o.names) == 0 || len(o.names) > MaxInputs {
		o.fail("", "has %d entries, and must have from 1 to the limit of %d", len(o.names), MaxInputs)
	}
	if o.mistake != nil {
		return []Input{{}}
	}
	var inputs []Input
	for _, name := range slices.Sorted(slices.Values(o.names)) {
		if !namePattern.MatchString(name) {
			o.fail("", "%s cannot name an input: %s", fault.Quote(name), nameRule)
		}
		in := parseInput(o.child(name))
		in.Name = name
		if inputs = append(inputs, in); len(in.Key) != len(inputs[0].Key) {
			o.fail(name+".key", "has %d fields and that of %s has %d: the inputs' keys must have the same length",
				len(in.Key), inputs[0].Name, len(inputs[0].Key))
		}
	}
	return inputs
}

func parseInput(o *object) Input {
	if o.take("from") == nil {
		return parsePostedInput(o)
	}
	in := Input{From: o.text("from", ""), IDMode: IDField, ID: []string{RowID}, Time: RowEnd, TimeUnit: instant.Auto}
	if !namePattern.MatchString(in.From) {
		o.fail("from", "%s cannot name a job", fault.Quote(in.From))
	}
	o.times.Unit, o.times.Layout = in.TimeUnit, nil
	in.Key, in.Where, in.Map = o.fields("key"), o.where(), parseMap(o.child("map"))
	o.close("an input from a job")
	return in
}

func parsePostedInput(o *object) Input {
	in := Input{ID: o.fields("id"), Format: oneOf(o, "format", Plain, Plain, CloudEvents, Debezium)}
	switch o.values["id"].Kind() {
	case '"':
		in.IDMode = IDField
	case '[':
		if in.IDMode = IDList; len(in.ID) == 0 {
			o.fail("id", "must name at least one field; null has the server assign IDs")
		}
	case 'n':
		in.IDMode, in.ID = IDAssigned, []string{"id"} // retractions still name one
	default:
		in.IDMode, in.ID = IDOptional, []string{"id"}
		switch in.Format {
		case CloudEvents:
			in.IDMode, in.ID = IDList, []string{"source", "id"}
		case Debezium:
			in.IDMode = IDField
		}
	}
	if in.Format == Debezium && in.IDMode == IDAssigned {
		o.fail("id", "must name the table's primary key, by which updates and deletes find their event")
	}
	in.Table = o.text("table", "")
	if _, err := path.Match(in.Table, ""); err != nil {
		o.fail("table", `must be a table's name, such as "public.orders", in which * stands for any text`)
	} else if in.Table != "" && in.Format != Debezium {
		o.fail("table", "is for an input with the format debezium")
	}
	o.meaning[o.pathOf("id")] = fmt.Sprintf("%d %q", in.IDMode, in.ID)
	in.Time = o.text("time", "time")
	in.TimeUnit = oneOf(o, "time_unit", instant.Auto,
		instant.Auto, instant.Seconds, instant.Milliseconds, instant.Microseconds, instant.Nanoseconds, instant.Spreadsheet)
	in.TimeFormat = parseTimeFormat(o)
	o.times.Unit, o.times.Layout = in.TimeUnit, in.TimeFormat
	if in.Decimal = Decimal(o.text("decimal", "")); in.Decimal != "" && in.Format != Plain {
		o.fail("decimal", "is for tables, which an input with the format %s does not take", in.Format)
	} else if !in.Decimal.Valid() {
		o.fail("decimal", `must be "." or ","`)
	}
	in.Null = parseNull(o)
	if len(in.Null) > 0 && in.Format != Plain {
		o.fail("null", "is for tables, which an input with the format %s does not take", in.Format)
	}
	in.Key, in.Revision, in.Where = o.fields("key"), o.text("revision", ""), o.where()
	if in.Revision != "" && in.IDMode == IDAssigned {
		o.fail("revision", "orders the changes to one ID, so the events need IDs of their own")
	}
	in.Map = parseMap(o.child("map"))
	if w := o.child("watermark"); len(w.names) > 0 {
		in.Watermark = &Watermark{
			Delay:     w.duration("delay", 0, 0),
			Idle:      w.duration("idle", Off, 1),
			MaxFuture: w.duration("max_future", defaultMaxFuture, 0),
			MaxJump:   w.duration("max_jump", Off, 1),
		}
		w.close("a watermark")
		w.require("an automatic watermark, which "+w.pathOf(w.names[0])+" needs", "delay")
	}
	o.close("an input")
	return in
}

// Valid reports whether d is a decimal mark, or not given.
func (d Decimal) Valid() bool { return d == "" || d == Point || d == Comma }

// parseNull reads one text or a list of them. It leaves out the empty text, which is
// always null, and sorts the rest, so that specs which name the same texts are equal.
func parseNull(o *object) (texts []string) {
	defer means(o, "null", &texts)
	value := o.take("null")
	if value == nil {
		return nil
	}
	if value.Kind() == '"' {
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	// Pointers tell a null in the list from an empty text. YAML makes one of a bare NULL.
	var listed []*string
	err := json.Unmarshal(value, &listed)
	if err != nil || slices.Contains(listed, nil) {
		o.fail("null", `must be a text or a list of texts, each in quotes, such as ["NULL", "NA"]`)
		return nil
	}
	if len(listed) > MaxNullTexts {
		o.fail("null", "has %d entries, and the limit is %d", len(listed), MaxNullTexts)
		return nil
	}
	for _, text := range listed {
		if *text != "" {
			texts = append(texts, *text)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func parseTimeFormat(o *object) *instant.Layout {
	source := o.text("time_format", "")
	if source == "" {
		return nil
	}
	layout, err := instant.NewLayout(source)
	if err != nil {
		o.fail("time_format", "%s %v", fault.Quote(source), err)
	}
	return layout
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

func parseMap(o *object) []Mapping {
	if len(o.names) > MaxMappings {
		o.fail("", "has %d entries, and the limit is %d", len(o.names), MaxMappings)
		return nil
	}
	var list []Mapping
	for _, name := range slices.Sorted(slices.Values(o.names)) {
		if name == "" || name == "_op" {
			o.fail("", "cannot set a field named %q", name)
		}
		o.require("a field that is mapped", name)
		list = append(list, Mapping{name, o.expression(name, expr.Scope{Fields: true})})
	}
	return list
}
