package spec

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

const defaultMaxFuture = 5 * instant.Minute

// Parse reads a spec. Its error names the first setting that is unknown,
// inapplicable or wrong.
func Parse(text []byte) (*Spec, error) {
	source := jsontext.Value(bytes.Clone(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if err := source.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, fault.New(fault.InvalidSpec, "the spec is not valid JSON: %s", fault.Syntax(err))
	} else if source.Kind() != '{' {
		return nil, fault.New(fault.InvalidSpec, "the spec must be a JSON object")
	}
	var mistake *fault.Error
	o := parseObject("", source, &mistake)
	s := &Spec{Source: source, Input: parseInput(o.child("input"))}
	if o.take("window") != nil {
		s.Window = parseWindow(o.child("window"))
	}
	s.Lateness, s.LatenessText = o.duration("lateness", 0, 0), o.text("lateness", "0s")
	s.TriggerCount = parseTrigger(o.child("trigger"))
	emit := oneOf(o, "emit", "all", "all", "fired", "final")
	s.Emit = map[string]row.Phase{"all": row.Open, "fired": row.Closing, "final": row.Final}[emit]
	s.ManualSeal = oneOf(o, "cleanup", "auto", "auto", "manual") == "manual"
	var err error
	if s.Zone, err = instant.Zone(o.text("timezone", "UTC")); err != nil {
		o.fail("timezone", "%v", err)
	}
	s.Aggregates = parseAggregates(o.child("aggregates"))
	o.close("a job")
	o.require("a job", "window")
	if mistake != nil {
		return nil, mistake
	}
	return s, nil
}

func parseInput(o *object) Input {
	in := Input{ID: o.fields("id")}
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
	}
	in.Time = o.text("time", "time")
	in.TimeUnit = oneOf(o, "time_unit", instant.Auto,
		instant.Auto, instant.Seconds, instant.Milliseconds, instant.Microseconds, instant.Nanoseconds)
	in.Key = o.fields("key")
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

func parseWindow(o *object) Window {
	w := Window{Type: oneOf(o, "type", "", Tumbling, Sliding, Session)}
	var required []string
	switch w.Type {
	case Tumbling:
		w.Size, w.Offset = o.duration("size", 0, 1), o.duration("offset", 0, instant.None)
		required = []string{"size"}
	case Sliding:
		w.Size, w.Slide = o.duration("size", 0, 1), o.duration("slide", 0, 1)
		w.Offset = o.duration("offset", 0, instant.None)
		required = []string{"size", "slide"}
	case Session:
		w.Gap = o.duration("gap", 0, 1)
		required = []string{"gap"}
	}
	what := "a " + string(w.Type) + " window"
	o.close(what)
	o.require(what, required...)
	if w.Slide > w.Size {
		o.fail("slide", "must be at most the size, or events between windows would be lost")
	} else if w.Slide > 0 && w.Size > w.Slide*MaxWindowsPerEvent {
		o.fail("slide", "puts an event in %d windows, and the limit is %d: slide further or use a smaller size",
			(w.Size+w.Slide-1)/w.Slide, MaxWindowsPerEvent)
	}
	return w
}

func parseTrigger(o *object) (count int64) {
	if oneOf(o, "type", "watermark", "watermark", "count") == "watermark" {
		o.close("a watermark trigger")
		return 0
	}
	count = o.positive("count")
	o.close("a count trigger")
	o.require("a count trigger", "count")
	return count
}

func parseAggregates(o *object) []Aggregate {
	if len(o.names) > MaxAggregates {
		o.fail("", "has %d entries, and the limit is %d", len(o.names), MaxAggregates)
		return nil
	}
	var list []Aggregate
	for _, name := range o.names {
		if name == "" {
			o.fail("", "has an entry with an empty name")
		}
		list = append(list, parseAggregate(name, o.child(name)))
	}
	return list
}

func parseAggregate(name string, o *object) Aggregate {
	a := Aggregate{Name: name, Fn: oneOf(o, "fn", "", Count, Sum, Min, Max, Avg), Field: o.text("field", "")}
	o.close(string(a.Fn))
	if a.Fn != Count {
		o.require(string(a.Fn), "field")
	}
	return a
}
