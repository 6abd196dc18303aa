package spec

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/zone"
)

// Parse reads the spec of a new job, with the zone rules that the binary has and only the built-in
// aggregates. Its error names the first setting that is unknown, inapplicable or wrong.
func Parse(text []byte) (*Spec, error) { return ParseNew(text, rules.Current, zone.Embedded(), nil) }

// ParseNew is Parse for a job that starts under any edition and zone rules, and may name registered
// functions. If it names one that is missing, the error is an *UnregisteredError.
func ParseNew(text []byte, edition rules.Edition, zones *zone.Database, functions *function.Registry) (*Spec, error) {
	return parse(text, functions, func(o *object) rules.History {
		found, err := zones.Find(o.text("timezone", zone.UTC))
		if err != nil {
			o.fail("timezone", "%v", err)
			found.Location = time.UTC
		}
		first := rules.FromStart(edition, found)
		if memberAt(o.values["window"], "timezone_field") != nil {
			first.KeyZones = zones
		}
		return rules.History{first}
	})
}

// ParseUnder is ParseNew for a job that has run under some rules.
func ParseUnder(text []byte, history rules.History, functions *function.Registry) (*Spec, error) {
	return parse(text, functions, func(o *object) rules.History {
		// The history has the zone. Reading the setting makes it known, and part of the spec's meaning.
		o.text("timezone", zone.UTC)
		return history
	})
}

// Under returns the same spec as other rules read it, with the same registered functions.
func (s *Spec) Under(history rules.History) (*Spec, error) {
	return ParseUnder(s.Source, history, s.functions)
}

// parse reads a whole spec. The function rulesOf reads the setting "timezone", and returns the job's rules.
func parse(text []byte, functions *function.Registry, rulesOf func(*object) rules.History) (*Spec, error) {
	source, err := compactObject(text)
	if err != nil {
		return nil, err
	}
	o := (&document{meaning: map[string]string{}}).parse("", source)
	s := &Spec{Source: source, meaning: o.meaning, functions: functions, Rules: rulesOf(o)}
	s.Zone = s.Rules.Latest().Zone.Location
	if s.Rules.Latest().Edition == rules.First {
		s.Limits = expr.StepsOnly
	}
	o.times.Zone = s.Zone
	s.Inputs = parseInputs(o)
	o.times = s.Times()
	if o.has("join") && o.mistake == nil { // A join cannot be read without sound inputs.
		s.Join = parseJoin(o.child("join"), s)
	}
	if o.has("window") {
		s.Window = parseWindow(o.child("window"), s)
	}
	s.Lateness = parseLateness(o)
	s.Retention = o.duration("retention", Off, 0)
	if s.Lateness == Forever && s.Retention != Off {
		o.fail("retention", `deletes final rows, and with the lateness "forever" there are none: leave it out, or give a duration as the lateness`)
	}
	s.RowRetention = parseRowRetention(o, s.Retention)
	s.LatenessText = cmp.Or(strings.Trim(string(o.take("lateness")), `"`), "0s")
	s.TriggerCount = parseTrigger(o.child("trigger"))
	s.Emit = firstEmittedPhase[oneOf(o, "emit", "all", "all", "fired", "final")]
	s.Restate = o.flag("restate")
	s.ManualSeal = oneOf(o, "cleanup", "auto", "auto", "manual") == "manual"
	s.Aggregates = parseAggregates(o.child("aggregates"), functions)
	s.Sinks = parseSinks(o)
	s.Shown = withSlideAsText(withoutSecrets(o, source), s.Window)
	o.refuseUnknown("a job")
	s.checkAggregateFields(o, s.Aggregates)
	s.checkSourcesMayRestate(o)
	if s.Window.Type == NoWindow && len(s.Aggregates) > 0 {
		o.fail("aggregates", "need a window: without one, each event is a row and its fields are the values")
	}
	if s.Window.Carry != 0 && !s.HasLevels() {
		o.fail("window.carry", "makes rows in which a level is not 0, so it needs an aggregate of a level: integral, time_avg, peak or increase")
	}
	if i := slices.IndexFunc(s.Inputs, Input.hasEach); i >= 0 && s.Join != nil {
		o.fail(s.Inputs[i].Path("each"), "cannot be in a join: give it a job of its own, without a window, and join an input from that job")
	}
	if o.mistake != nil {
		return nil, o.mistake
	}
	s.keyMeaning = s.hashKeyMeaning()
	return s, nil
}

// firstEmittedPhase maps the setting "emit" to Spec.Emit.
var firstEmittedPhase = map[string]row.Phase{"all": row.Open, "fired": row.Closing, "final": row.Final}

// parseTrigger returns the count of a count trigger, or 0 for a watermark trigger.
func parseTrigger(o *object) int64 {
	if oneOf(o, "type", "watermark", "watermark", "count") == "watermark" {
		o.refuseUnknown("a watermark trigger")
		return 0
	}
	count := o.positive("count")
	o.refuseUnknown("a count trigger")
	o.require("a count trigger", "count")
	return count
}

// compactObject checks that a text is a JSON object, and returns a copy without spaces.
func compactObject(text []byte) (jsontext.Value, error) {
	source := jsontext.Value(bytes.Clone(text))
	if err := source.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, fault.New(fault.InvalidSpec, "the spec is not valid JSON: %s", fault.Syntax(err))
	}
	if source.Kind() != '{' {
		return nil, fault.New(fault.InvalidSpec, "the spec must be a JSON object")
	}
	return source, nil
}

func parseLateness(o *object) (ms int64) {
	if string(o.take("lateness")) != `"forever"` {
		return o.duration("lateness", 0, 0)
	}
	defer recordMeaning(o, "lateness", &ms)
	return Forever
}

func parseRowRetention(o *object, retention int64) (ms int64) {
	const name = "row_retention"
	if !o.has(name) {
		return retention
	}
	defer recordMeaning(o, name, &ms)
	ms = Off
	if string(o.take(name)) != `"forever"` {
		ms = o.duration(name, Off, 0)
	}
	switch {
	case retention == Off:
		o.fail(name, "keeps rows longer than their events, and without retention all events are kept: set retention too")
	case ms != Off && ms < retention:
		o.fail(name, "must be at least the retention")
	}
	return ms
}
