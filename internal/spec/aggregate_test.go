package spec_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/zone"
)

// registry returns functions of no, one and two arguments. The last has options.
func registry(t *testing.T) *function.Registry {
	t.Helper()
	create := func() aggregate.Accumulator { return function.NewFirst() }
	configure := func(options json.RawMessage) (func() aggregate.Accumulator, error) {
		switch string(options) {
		case `"panic"`:
			panic("oops")
		case `"refuse"`:
			return nil, errors.New("is 100% wrong")
		case `"nothing"`:
			return nil, nil
		}
		return create, nil
	}
	functions, err := function.NewRegistry([]aggregate.Definition{
		{Name: "none", Version: 1, New: create},
		{Name: "sum", Version: 2, New: create, Args: []aggregate.Kind{aggregate.Text}},
		{Name: "pair", Version: 1, Configure: configure, Args: []aggregate.Kind{aggregate.Number, aggregate.JSON}},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return functions
}

func parseAggregate(settings string, functions *function.Registry) (*spec.Spec, error) {
	text := `{"window":{"type":"tumbling","size":"1s"},"aggregates":{"a":{` + settings + `}}}`
	return spec.ParseNew([]byte(text), rules.Current, zone.Embedded(), functions)
}

func TestMistakesInRegisteredAggregates(t *testing.T) {
	for settings, want := range map[string]string{
		`"fn":"sum@1","field":"v"`:                             `fn: "sum@1" is not registered: the registered aggregates are none@1, sum@2, pair@1`,
		`"fn":"pair"`:                                          `peak, increase, none@1, sum@2, pair@1`,
		`"fn":"sum@02"`:                                        `fn: "sum@02" is not one of count, sum,`,
		`"fn":"none@1","field":"v"`:                            `field: is not a setting of none@1, which takes fn, where`,
		`"fn":"sum@2"`:                                         `field: is required for sum@2`,
		`"fn":"sum@2","field":"v","options":1`:                 `options: is not a setting of sum@2, which takes fn, field, where`,
		`"fn":"pair@1"`:                                        `fields: is required for pair@1`,
		`"fn":"pair@1","field":"v"`:                            `field: is not a setting of pair@1, which takes fn, fields, options, where`,
		`"fn":"pair@1","fields":[]`:                            `fields: must name 2 fields for pair@1, and names 0`,
		`"fn":"pair@1","fields":["a","b","c"]`:                 `fields: must name 2 fields for pair@1, and names 3`,
		`"fn":"pair@1","fields":["a","b"],"options":"refuse"`:  `options: is 100% wrong`,
		`"fn":"pair@1","fields":["a","b"],"options":"panic"`:   `options: pair@1 panicked in Configure: oops`,
		`"fn":"pair@1","fields":["a","b"],"options":"nothing"`: `options: pair@1 returned neither a function nor an error`,
	} {
		_, err := parseAggregate(settings, registry(t))
		if err == nil || fault.From(err).Code != fault.InvalidSpec || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", settings, err, want)
		}
	}
}

func TestAnUnregisteredFunctionHasItsOwnError(t *testing.T) {
	_, err := parseAggregate(`"fn":"hll@1","field":"v"`, nil)
	missing, found := errors.AsType[*spec.UnregisteredError](err)
	if !found || missing.Function != "hll@1" || fault.From(err).Field != "aggregates.a.fn" {
		t.Errorf("got %#v", err)
	}
	remote, err := parseAggregate(`"fn":"hll@1","fields":["v","w"],"options":{"p":14}`, function.Remote)
	if err != nil || !slices.Equal(remote.Aggregates[0].FieldNames(), []string{"v", "w"}) {
		t.Errorf("a client cannot read the spec: %v", err)
	}
}

func TestASpecKeepsItsRegistry(t *testing.T) {
	job, err := parseAggregate(`"fn":"pair@1","fields":["a","b"],"options":{"x":1,"y":2}`, registry(t))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := job.Under(job.Rules); err != nil {
		t.Errorf("under other rules: %v", err)
	}
	if _, err := job.Patch([]byte(`{"retention":"1h"}`)); err != nil {
		t.Errorf("after a patch: %v", err)
	}
	if _, err := job.ParseAggregates([]byte(`{"n":{"fn":"none@1"}}`)); err != nil {
		t.Errorf("in a query: %v", err)
	}
	_, err = job.Patch([]byte(`{"aggregates":{"a":{"options":{"x":2}}}}`))
	if err == nil || !strings.Contains(err.Error(), "aggregates.a.options: cannot be changed") {
		t.Errorf("a patch of the options: %v", err)
	}
	for options, want := range map[string][]string{`{"y":2,"x":1}`: nil, `{"x":1,"y":3}`: {"aggregates.a.options"}} {
		other, err := parseAggregate(`"fn":"pair@1","fields":["a","b"],"options":`+options, registry(t))
		if err != nil {
			t.Fatal(err)
		}
		if got := job.Differences(other); !slices.Equal(got, want) {
			t.Errorf("%s: the differences are %v, want %v", options, got, want)
		}
	}
}
