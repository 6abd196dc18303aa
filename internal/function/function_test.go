package function_test

import (
	"encoding"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/aggregate/aggregatetest"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/operand"
	"github.com/errata-stream/errata/internal/spec"
)

// extraSettings has the settings to try for each function that needs more than a field.
// Any other function, such as a new one, is tried with just a field.
var extraSettings = map[string][]string{
	"top_k":    {`"field":"v","k":3`, `"field":"v","k":3,"weight":"w"`},
	"quantile": {`"field":"v","q":0.7`, `"field":"v","q":0.7,"method":"nearest"`, `"field":"v","q":0.7,"method":"linear"`},
	"first":    {`"field":"v"`, `"field":"v","by":"w"`},
	"last":     {`"field":"v"`, `"field":"v","by":"w"`},
	"integral": {`"field":"v"`, `"field":"v","delta":true`},
	"custom": {
		`"init":"''","step":"concat(acc, v)"`,
		`"init":"''","step":"concat(acc, v)","merge":"concat(a, b)","finish":"[acc, len(acc)]"`,
	},
}

// eachBuiltin runs a test on each built-in function, with each of its settings.
func eachBuiltin(t *testing.T, test func(*testing.T, function.Call)) {
	for _, name := range function.BuiltinNames() {
		variants := extraSettings[name]
		if variants == nil {
			variants = []string{`"field":"v"`}
		}
		for _, settings := range variants {
			t.Run(name, func(t *testing.T) {
				job, err := spec.Parse([]byte(`{"window":{"type":"tumbling","size":"1s"},"aggregates":{"a":{"fn":"` + name + `",` + settings + `}}}`))
				if err != nil {
					t.Fatalf("%v: does extraSettings need an entry?", err)
				}
				test(t, job.Aggregates[0].Call)
			})
		}
	}
}

func TestBuiltinsObeyTheLaws(t *testing.T) {
	numbers := []json.Number{"0", "1", "1.0", "-1", "0.1", "0.2", "1e16", "1e-20", "9223372036854775807", "-1e45"}
	eachBuiltin(t, func(t *testing.T, call function.Call) {
		definition := aggregate.Definition{Name: "builtin", Version: 1, New: func() aggregate.Accumulator { return call.New() }}
		for _, field := range call.Fields {
			switch field.Kind {
			case function.Presence:
			case function.Ordinal, function.EventTime:
				definition.Args = append(definition.Args, aggregate.Number)
			default:
				definition.Args = append(definition.Args, field.Kind)
			}
		}
		if call.Step != nil {
			definition.Args = append(definition.Args, aggregate.JSON)
		}
		samples := make([][]any, len(numbers))
		for i := range samples {
			for argument := range definition.Args {
				samples[i] = append(samples[i], numbers[(i+argument)%len(numbers)])
			}
		}
		if err := aggregatetest.Check(definition, nil, samples); err != nil {
			t.Error(err)
		}
	})
}

// A Guard makes up for what a user's accumulator lacks. Built-in ones run without it.
func TestBuiltinsHaveWhatTheirUpkeepNeeds(t *testing.T) {
	eachBuiltin(t, func(t *testing.T, call function.Call) {
		state := call.New()
		_, merges := state.(aggregate.Merger)
		_, grows := state.(aggregate.Grower)
		if call.Traits().Upkeep == function.Counted && (!merges || !grows) {
			t.Error("a Counted built-in must be a Merger and a Grower")
		}
		if call.Traits().Upkeep != function.Merged || call.Step != nil {
			return
		}
		unmarshaler, unmarshals := state.(encoding.BinaryUnmarshaler)
		if !unmarshals {
			return
		}
		sound, err := state.(encoding.BinaryMarshaler).MarshalBinary()
		if err != nil {
			t.Fatal(err)
		}
		for _, malformed := range []string{"\x80", string(sound) + "x", "\x02\x01\xff\xff"} {
			if unmarshaler.UnmarshalBinary([]byte(malformed)) == nil {
				t.Errorf("UnmarshalBinary takes %q", malformed)
			}
		}
	})
}

func TestTheOpenAPIDocumentListsTheBuiltins(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromFile("../../api/openapi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, name := range document.Components.Schemas["Aggregate"].Value.Properties["fn"].Value.Extensions["x-extensible-enum"].([]any) {
		listed = append(listed, name.(string))
	}
	if !slices.Equal(listed, function.BuiltinNames()) {
		t.Errorf("the document lists %v, and the built-in functions are %v", listed, function.BuiltinNames())
	}
}

func TestArgsHaveTheLayoutOfAList(t *testing.T) {
	args := reflect.TypeFor[aggregate.Args]()
	if args.NumField() != 1 || args.Field(0).Type != reflect.TypeFor[operand.List]() {
		t.Error("aggregate.Args must have one field, an operand.List")
	}
}

func TestBadDefinitionsAreRefused(t *testing.T) {
	good := aggregate.Definition{Name: "sum", Version: 1, New: func() aggregate.Accumulator { return nil }}
	configure := func(json.RawMessage) (func() aggregate.Accumulator, error) { return nil, errors.ErrUnsupported }
	for _, c := range []struct {
		change func(*aggregate.Definition)
		want   string
	}{
		{func(*aggregate.Definition) {}, `"sum@1" is registered twice`},
		{func(d *aggregate.Definition) { d.Name = "" }, "its Name must be"},
		{func(d *aggregate.Definition) { d.Name = "HLL" }, "its Name must be"},
		{func(d *aggregate.Definition) { d.Name = "hll@1" }, "its Name must be"},
		{func(d *aggregate.Definition) { d.Name = strings.Repeat("a", 65) }, "its Name must be"},
		{func(d *aggregate.Definition) { d.Version = 0 }, "its Version must be at least 1"},
		{func(d *aggregate.Definition) { d.New = nil }, "either New or Configure"},
		{func(d *aggregate.Definition) { d.Configure = configure }, "either New or Configure"},
		{func(d *aggregate.Definition) { d.StateBytes = -1 }, "its StateBytes is negative"},
		{func(d *aggregate.Definition) { d.Args = []aggregate.Kind{aggregate.Text, 0} }, "its Args[1] is not"},
		{func(d *aggregate.Definition) { d.Args = make([]aggregate.Kind, 17) }, "the limit is 16"},
	} {
		bad := good
		c.change(&bad)
		_, err := function.NewRegistry([]aggregate.Definition{good, bad}, nil)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
