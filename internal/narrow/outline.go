package narrow

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// Outline is what all keys of a job share of its status. It travels between nodes as gob.
type Outline struct {
	Binding auth.Binding
	// Spec says what the rows look like. It has no expression, source or sink, since those can name keys.
	Spec      []byte
	Version   uint64
	Position  string
	Watermark int64
}

// BindingOf returns what a token with a key is bound to in a job.
func BindingOf(incarnation string, job *spec.Spec) auth.Binding {
	return auth.Binding{Incarnation: incarnation, KeyMeaning: job.KeyMeaning()}
}

// OutlineOf returns the outline of a job, or refuses one that cannot be narrowed to so many parts of a key.
func OutlineOf(job *writer.Writer, parts int) (Outline, error) {
	head, settings := job.Snapshot()
	if err := checkNarrowable(settings.Spec, parts); err != nil {
		return Outline{}, err
	}
	return Outline{
		Binding: BindingOf(job.Incarnation(), settings.Spec), Spec: shapeOf(settings.Spec),
		Version: head.Version, Position: job.PositionOf(head.Version), Watermark: head.Watermark,
	}, nil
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
			Key []string `json:"key"`
		} `json:"input"`
		Window     json.RawMessage `json:"window,omitempty"`
		Timezone   json.RawMessage `json:"timezone,omitempty"`
		Lateness   json.RawMessage `json:"lateness,omitempty"`
		Emit       json.RawMessage `json:"emit,omitempty"`
		Aggregates json.RawMessage `json:"aggregates,omitempty"`
	}
	shape.Input.Key = job.KeyFields()
	shape.Window = job.Written("window")
	shape.Timezone = job.Written("timezone")
	shape.Lateness = job.Written("lateness")
	shape.Emit = job.Written("emit")
	shape.Aggregates = aggregatesOf(job)
	text, _ := json.Marshal(shape) // Its parts are valid JSON.
	return text
}
