package spec

import (
	"fmt"
	"path"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
)

const defaultMaxFuture = 5 * instant.Minute

// parseInputs reads a job's "input" or its "inputs". It returns at least one, even after a mistake.
func parseInputs(job *object) []Input {
	hasOne := job.has("input")
	if !job.has("inputs") {
		return []Input{parseInput(job.child("input"))}
	}
	o := job.child("inputs")
	if hasOne {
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
		inputs = append(inputs, in)
		if len(in.Key) != len(inputs[0].Key) {
			o.fail(name+".key", "has %d fields and that of %s has %d: the inputs' keys must have the same length",
				len(in.Key), inputs[0].Name, len(inputs[0].Key))
		}
	}
	return inputs
}

func parseInput(o *object) Input {
	if o.has("from") {
		return parseChainedInput(o)
	}
	return parsePostedInput(o)
}

// parseChainedInput reads an input whose events are the rows of another job.
func parseChainedInput(o *object) Input {
	in := Input{From: o.text("from", ""), IDMode: IDField, ID: []string{RowID}, Time: RowEnd, TimeUnit: instant.Auto}
	if !namePattern.MatchString(in.From) {
		o.fail("from", "%s cannot name a job", fault.Quote(in.From))
	}
	o.times.Unit = in.TimeUnit
	o.times.Layout = nil
	in.Key = o.fields("key")
	in.Where = o.where()
	in.Map = parseMap(o.child("map"))
	in.Each = parseEach(o, in.Where)
	o.refuseUnknown("an input from a job")
	return in
}

// parsePostedInput reads an input whose events come in requests or from a source.
func parsePostedInput(o *object) Input {
	in := Input{Source: parseSource(o)}
	in.ID = o.fields("id")
	in.Format = oneOf(o, "format", Plain, Plain, CloudEvents, Debezium)
	chooseIDMode(o, &in)
	in.Table = parseTable(o, in.Format)

	in.Time = o.text("time", "time")
	in.TimeUnit = oneOf(o, "time_unit", instant.Auto,
		instant.Auto, instant.Seconds, instant.Milliseconds, instant.Microseconds, instant.Nanoseconds, instant.Spreadsheet)
	in.TimeFormat = parseTimeFormat(o)
	o.times.Unit = in.TimeUnit
	o.times.Layout = in.TimeFormat

	in.Decimal = Decimal(o.text("decimal", ""))
	if in.Decimal != "" && in.Format != Plain {
		o.fail("decimal", "is for tables, which an input with the format %s does not take", in.Format)
	} else if !in.Decimal.Valid() {
		o.fail("decimal", `must be "." or ","`)
	}
	in.Null = parseNull(o)
	if len(in.Null) > 0 && in.Format != Plain {
		o.fail("null", "is for tables, which an input with the format %s does not take", in.Format)
	}

	in.Key = o.fields("key")
	in.Revision = o.text("revision", "")
	in.Where = o.where()
	if in.Revision != "" && in.IDMode == IDAssigned {
		o.fail("revision", "orders the changes to one ID, so the events need IDs of their own")
	}
	in.Map = parseMap(o.child("map"))
	in.Watermark = parseWatermark(o.child("watermark"))
	in.Each = parseEach(o, in.Where)
	in.IgnoresRepeats = oneOf(o, "on_repeat", "replace", "replace", "ignore") == "ignore"
	in.TimesArrivals = oneOf(o, "time_default", "none", "none", "arrival") == "arrival"
	o.refuseUnknown("an input")
	checkPostedInput(o, &in)
	if in.Source != nil {
		checkSourcedInput(o, &in)
	}
	return in
}

// parseEach reads the setting "each" of an input that has a where, which may be nil.
func parseEach(o *object, where *expr.Program) *expr.Program {
	each := o.expression("each", expr.Scope{Fields: true})
	if each != nil && where != nil && slices.ContainsFunc(where.Fields, IsOfItem) {
		o.fail("where", "is about the whole event, and cannot see %s: filter the list in each, as in filter(lines, #.quantity > 0)", ItemField)
	}
	return each
}

// checkPostedInput refuses settings that do not go together.
func checkPostedInput(o *object, in *Input) {
	setsTime := func(m Mapping) bool { return overlapsAny(m.Name, []string{in.Time}) }
	switch {
	case in.Each != nil && (slices.ContainsFunc(in.ID, IsOfItem) || IsOfItem(in.Revision)):
		o.fail("each", "makes items that are replaced and retracted together, so the ID and the revision cannot be read from %s", ItemField)
	case in.IgnoresRepeats && (in.Revision != "" || in.Format == Debezium):
		o.fail("on_repeat", "keeps an ID's first put, and so cannot go with revisions or with a database's changes")
	case in.TimesArrivals && (in.Each != nil || in.Format == Debezium || slices.ContainsFunc(in.Map, setsTime)):
		o.fail("time_default", "writes the time into the event, and so cannot go with each, a mapped time or a database's changes")
	}
}

// chooseIDMode sets an input's IDMode from the form of its setting "id". If that names no
// fields, it also sets ID to the default of the input's format.
func chooseIDMode(o *object, in *Input) {
	form := o.values["id"].Kind()
	switch {
	case form == '"':
		in.IDMode = IDField
	case form == '[':
		in.IDMode = IDList
		if len(in.ID) == 0 {
			o.fail("id", "must name at least one field; null has the server assign IDs")
		}
	case form == 'n':
		in.IDMode = IDAssigned
		in.ID = []string{"id"} // A retraction gives the assigned ID in this field.
	case in.ReadsTable():
		in.IDMode = IDField
		in.ID = []string{RowID}
	case in.Format == CloudEvents:
		in.IDMode = IDList
		in.ID = []string{"source", "id"}
	case in.Format == Debezium:
		in.IDMode = IDField
		in.ID = []string{"id"}
	default:
		in.IDMode = IDOptional
		in.ID = []string{"id"}
	}
	if in.Format == Debezium && in.IDMode == IDAssigned {
		o.fail("id", "must name the table's primary key, by which updates and deletes find their event")
	}
	o.meaning[o.pathOf("id")] = fmt.Sprintf("%d %q", in.IDMode, in.ID)
}

// parseTable reads the pattern of the tables that a Debezium input takes.
func parseTable(o *object, format Format) string {
	table := o.text("table", "")
	if _, err := path.Match(table, ""); err != nil {
		o.fail("table", `must be a table's name, such as "public.orders", in which * stands for any text`)
	} else if table != "" && format != Debezium {
		o.fail("table", "is for an input with the format debezium")
	}
	return table
}

// parseWatermark reads an automatic watermark. It returns nil for an object with no settings.
func parseWatermark(o *object) *Watermark {
	if len(o.names) == 0 {
		return nil
	}
	watermark := &Watermark{
		Delay:     o.duration("delay", 0, 0),
		Idle:      o.duration("idle", Off, 1),
		MaxFuture: o.duration("max_future", defaultMaxFuture, 0),
		MaxJump:   o.duration("max_jump", Off, 1),
	}
	o.refuseUnknown("a watermark")
	o.require("an automatic watermark, which "+o.pathOf(o.names[0])+" needs", "delay")
	return watermark
}

// parseNull reads one text or a list of them. It leaves out the empty text, which is
// always null, and sorts the rest, so that specs which name the same texts are equal.
func parseNull(o *object) (texts []string) {
	defer recordMeaning(o, "null", &texts)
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

// parseTimeFormat reads the layout of an input's times, and gives nil for none.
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

// parseMap reads computed fields, and returns them sorted by name.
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
