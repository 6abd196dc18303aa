package errata_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/api"
)

// fill gives every part of a value something other than its zero value.
func fill(value reflect.Value) {
	switch value.Interface().(type) {
	case time.Duration:
		value.SetInt(int64(time.Second))
		return
	case json.RawMessage:
		value.SetBytes([]byte("1"))
		return
	case errata.InputSpec: // Its three ways to set "id" exclude each other.
		defer value.FieldByName("CompositeID").SetZero()
		defer value.FieldByName("AssignIDs").SetZero()
	case errata.WindowSpec: // So do its two ways to set "slide".
		defer value.FieldByName("SlideUnits").SetZero()
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString("1")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int64:
		value.SetInt(1)
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case reflect.Map:
		item := reflect.New(value.Type().Elem()).Elem()
		fill(item)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf("1"), item)
	case reflect.Struct:
		for _, field := range value.Fields() {
			fill(field)
		}
	}
}

// compareSettings reports each setting that only one of a schema and a written value has.
func compareSettings(t *testing.T, path string, schema *openapi3.Schema, written any) {
	switch written := written.(type) {
	case []any:
		if schema.Items != nil {
			compareSettings(t, path+".0", schema.Items.Value, written[0])
		}
	case map[string]any:
		if each := schema.AdditionalProperties.Schema; each != nil {
			compareSettings(t, path+".NAME", each.Value, written["1"])
			return
		}
		for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
			if written[name] == nil {
				t.Errorf("the typed spec lacks %s.%s", path, name)
			}
			compareSettings(t, path+"."+name, schema.Properties[name].Value, written[name])
		}
	}
}

func TestTypedSpecHasEverySetting(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromData(api.OpenAPI)
	check(t, err)
	var spec errata.Spec
	fill(reflect.ValueOf(&spec).Elem())
	text, err := json.Marshal(spec)
	check(t, err)
	var written any
	check(t, json.Unmarshal(text, &written))
	compareSettings(t, "spec", document.Components.Schemas["Spec"].Value, written)
}

func TestTypedSpecMeansWhatItsJSONDoes(t *testing.T) {
	for name, test := range map[string]struct {
		typed errata.Spec
		text  string
	}{
		"nothing": {errata.Spec{}, `{}`},
		"zeros that are not defaults": {
			errata.Spec{
				Input:     errata.InputSpec{AssignIDs: true, Watermark: &errata.WatermarkSpec{MaxFuture: new(time.Duration(0))}},
				Retention: new(time.Duration(0)),
			},
			`{"input":{"id":null,"watermark":{"delay":"0s","max_future":"0s"}},"retention":"0s"}`,
		},
		"aggregates in their order": {
			errata.Spec{
				Input:  errata.InputSpec{CompositeID: []string{"a"}, Where: "v < 3"},
				Window: errata.WindowSpec{Type: "tumbling", Size: 36 * time.Hour, Offset: -1500 * time.Millisecond},
				Aggregates: errata.AggregateSpecs{
					{Name: "z", Fn: "quantile", Field: "v", Q: "0.10000000000000000001"}, {Name: "a", Fn: "quantile", Field: "v", Q: "0"},
				},
			},
			`{"input":{"id":["a"],"where":"v < 3"},"window":{"type":"tumbling","size":"1d12h","offset":"-1s500ms"},"aggregates":` +
				`{"z":{"fn":"quantile","field":"v","q":0.10000000000000000001},"a":{"fn":"quantile","field":"v","q":0}}}`,
		},
		"a join with no key": {
			errata.Spec{
				Inputs: map[string]errata.InputSpec{"b": {Key: []string{"k"}}, "a": {ID: "n", Key: []string{"k"}}},
				Join:   errata.JoinSpec{Left: "a", Right: "b", Key: []string{}},
			},
			`{"inputs":{"a":{"id":"n","key":["k"]},"b":{"key":["k"]}},"join":{"left":"a","right":"b","key":[]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := openDB(t)
			equal(t, "the spec", string(status(t, createJob(t, db, test.typed)).Spec), test.text)
			_, created, err := db.CreateJob(t.Context(), "j", json.RawMessage(test.text))
			check(t, err)
			equal(t, "created again", created, false)
		})
	}
}

func TestBadSpecsAreNamed(t *testing.T) {
	db := openDB(t)
	for want, spec := range map[string]json.Marshaler{
		"is required":                  nil,
		"spec: is required":            (*errata.Spec)(nil),
		"whole number of milliseconds": errata.Spec{Lateness: time.Microsecond},
		"only one of ID":               errata.Spec{Input: errata.InputSpec{ID: "a", AssignIDs: true}},
		"window.size":                  errata.Spec{Window: errata.WindowSpec{Type: "tumbling"}},
		"duplicate":                    errata.Spec{Aggregates: errata.AggregateSpecs{{Name: "n", Fn: "count"}, {Name: "n", Fn: "count"}}},
		"not valid JSON":               json.RawMessage(`{"window":`),
		"is not allowed":               errata.Spec{Sinks: []errata.SinkSpec{{URL: "http://127.0.0.1:1/"}}},
	} {
		_, _, err := db.CreateJob(t.Context(), "j", spec)
		if detail := refused(t, err, errata.CodeInvalidSpec).Detail; !strings.Contains(detail, want) {
			t.Errorf("%q does not say %q", detail, want)
		}
	}
}
