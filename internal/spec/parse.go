package spec

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

const defaultMaxFuture = 5 * instant.Minute

// Parse reads a spec. Its error names the first setting that is unknown,
// inapplicable or wrong.
func Parse(text []byte) (*Spec, error) {
	source, err := compactObject(text)
	if err != nil {
		return nil, err
	}
	o := (&document{meaning: map[string]string{}}).parse("", source)
	s := &Spec{Source: source, meaning: o.meaning}
	if s.Zone, err = instant.Zone(o.text("timezone", "UTC")); err != nil {
		o.fail("timezone", "%v", err)
		s.Zone = time.UTC
	}
	o.times.Zone = s.Zone
	s.Input = parseInput(o.child("input"))
	if o.take("window") != nil {
		s.Window = parseWindow(o.child("window"))
	}
	s.Lateness, s.Retention = o.duration("lateness", 0, 0), o.duration("retention", Off, 0)
	s.LatenessText = cmp.Or(strings.Trim(string(o.take("lateness")), `"`), "0s")
	s.TriggerCount = parseTrigger(o.child("trigger"))
	emit := oneOf(o, "emit", "all", "all", "fired", "final")
	s.Emit = map[string]row.Phase{"all": row.Open, "fired": row.Closing, "final": row.Final}[emit]
	s.ManualSeal = oneOf(o, "cleanup", "auto", "auto", "manual") == "manual"
	s.Aggregates = parseAggregates(o.child("aggregates"))
	o.close("a job")
	if s.Window.Type == NoWindow && len(s.Aggregates) > 0 {
		o.fail("aggregates", "need a window: without one, each event is a row and its fields are the values")
	}
	if o.mistake != nil {
		return nil, o.mistake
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
	o.meaning[o.pathOf("id")] = fmt.Sprintf("%d %q", in.IDMode, in.ID)
	in.Time = o.text("time", "time")
	in.TimeUnit = oneOf(o, "time_unit", instant.Auto,
		instant.Auto, instant.Seconds, instant.Milliseconds, instant.Microseconds, instant.Nanoseconds)
	o.times.Unit = in.TimeUnit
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

func compactObject(text []byte) (jsontext.Value, error) {
	source := jsontext.Value(bytes.Clone(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if err := source.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, fault.New(fault.InvalidSpec, "the spec is not valid JSON: %s", fault.Syntax(err))
	} else if source.Kind() != '{' {
		return nil, fault.New(fault.InvalidSpec, "the spec must be a JSON object")
	}
	return source, nil
}
