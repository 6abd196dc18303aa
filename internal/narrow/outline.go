package narrow

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// Outline is what tokens with a key need to know of a job. It travels between nodes as gob.
type Outline struct {
	// These are what all keys share of the job's status. Spec says what the rows look like. It has no expression, source
	// or sink, since those can name keys.
	Spec      []byte
	Version   uint64
	Position  string
	Watermark int64

	Incarnation, KeyMeaning string
	// WasRekeyed is whether a migration has changed the meaning of the job's key.
	WasRekeyed bool
	// HasWholeEvents is whether its rows are its events, and MixesKeys whether those may count under several keys.
	HasWholeEvents, MixesKeys bool
	// Upstreams are the jobs that it reads. OutlineOf leaves out Ancestry, which is theirs.
	Upstreams []string
	Ancestry  Ancestry
}

// OutlineOf returns the outline of a job, or refuses one that cannot be narrowed to so many parts of a key.
func OutlineOf(job *writer.Writer, parts int) (Outline, error) {
	head, settings := job.Snapshot()
	s := settings.Spec
	o := Outline{
		Spec: shapeOf(s), Version: head.Version, Position: job.PositionOf(head.Version), Watermark: head.Watermark,
		Incarnation: job.Incarnation(), KeyMeaning: s.KeyMeaning(), Upstreams: s.Upstreams(),
		HasWholeEvents: s.Window.Type == spec.NoWindow, MixesKeys: s.HasEach() || s.Join != nil && s.Join.Regroups,
	}
	for era := range settings.Specs.Era {
		o.WasRekeyed = o.WasRekeyed || settings.Specs.InEra(era).Latest().Spec.KeyMeaning() != o.KeyMeaning
	}
	return o, Scope{parts: parts}.checkNarrowable(s)
}

// Ancestry is what tokens with a key need to know of all the jobs that one reads, directly or not. The parts of those
// jobs' keys come to it by their numbers, so their meanings are part of its own.
type Ancestry struct {
	KeyMeanings string
	// WasRekeyed is whether any of them was, and MixesKeys whether any passes on whole events that count under several keys.
	WasRekeyed, MixesKeys bool
}

// Add adds one of the jobs.
func (a *Ancestry) Add(o Outline) {
	a.KeyMeanings += o.KeyMeaning
	a.WasRekeyed = a.WasRekeyed || o.WasRekeyed
	a.MixesKeys = a.MixesKeys || o.HasWholeEvents && o.MixesKeys
}

// BindingOf returns what a token with a key is bound to in a job as it is now.
func BindingOf(incarnation, keyMeaning string, above Ancestry) auth.Binding {
	return auth.Binding{Incarnation: incarnation, KeyMeaning: keyMeaning, UpstreamMeanings: above.KeyMeanings, HasMixedEvents: above.MixesKeys}
}

// Binding returns what a token with a key is bound to if it is issued now, or refuses one.
func (o *Outline) Binding() (auth.Binding, error) {
	binding := BindingOf(o.Incarnation, o.KeyMeaning, o.Ancestry)
	if o.Ancestry.WasRekeyed { // The job does not know at which of its own versions it took that change.
		binding.Since = o.Version
	}
	if o.HasWholeEvents && binding.HasMixedEvents {
		return binding, errWholeEvents
	}
	return binding, nil
}

// aggregatesOf returns a spec's aggregates in their order. It leaves out each where, and makes nil of the expressions
// that a custom one needs.
func aggregatesOf(job *spec.Spec) []byte {
	var members [][]byte
	for _, a := range job.Aggregates {
		var settings map[string]json.RawMessage
		_ = json.Unmarshal(job.Written("aggregates."+a.Name), &settings) // It is an object.
		delete(settings, "where")
		for _, name := range []string{"init", "step", "merge", "finish"} {
			if settings[name] != nil {
				settings[name] = json.RawMessage(`"nil"`)
			}
		}
		text, _ := json.Marshal(settings)
		members = append(members, fmt.Appendf(row.AppendText(nil, a.Name), ":%s", text))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
}

// shapeOf returns the settings of a spec that say what its rows look like. Those are a valid spec by themselves.
func shapeOf(job *spec.Spec) []byte {
	var shape struct {
		Input struct {
			Key        []string     `json:"key"`
			TimeUnit   instant.Unit `json:"time_unit"`
			TimeFormat string       `json:"time_format,omitempty"`
		} `json:"input"`
		Window     json.RawMessage `json:"window,omitempty"`
		Timezone   json.RawMessage `json:"timezone,omitempty"`
		Lateness   json.RawMessage `json:"lateness,omitempty"`
		Emit       json.RawMessage `json:"emit,omitempty"`
		Aggregates json.RawMessage `json:"aggregates,omitempty"`
	}
	shape.Input.Key = job.KeyFields()
	shape.Input.TimeUnit = job.Times().Unit
	if layout := job.Times().Layout; layout != nil {
		shape.Input.TimeFormat = layout.String()
	}
	shape.Window = job.Written("window")
	shape.Timezone = job.Written("timezone")
	shape.Lateness = job.Written("lateness")
	shape.Emit = job.Written("emit")
	shape.Aggregates = aggregatesOf(job)
	text, _ := json.Marshal(shape) // Its parts are valid JSON.
	return text
}
