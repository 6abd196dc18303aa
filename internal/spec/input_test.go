package spec_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

func parseWithNull(setting string) (*spec.Spec, error) {
	return spec.Parse([]byte(`{"input":{"null":` + setting + `}}`))
}

func TestNullTexts(t *testing.T) {
	for setting, want := range map[string][]string{
		`"\\N"`:                 {`\N`},
		`["NULL","NA","","NA"]`: {"NA", "NULL"},
		`[]`:                    nil,
		`null`:                  nil,
	} {
		job, err := parseWithNull(setting)
		if err != nil {
			t.Fatalf("%s: %v", setting, err)
		}
		if got := job.Inputs[0].Null; !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", setting, got, want)
		}
	}
	tooMany := `[` + strings.Repeat(`"a",`, spec.MaxNullTexts) + `"a"]`
	for _, setting := range []string{`-999`, `[null]`, `[1]`, `{}`, `"NA","format":"debezium"`, tooMany} {
		_, err := parseWithNull(setting)
		if err == nil || !strings.HasPrefix(err.Error(), "input.null: ") {
			t.Errorf("%s gives the error %v", setting, err)
		}
	}
}

func TestNullTextsAreASet(t *testing.T) {
	one, _ := parseWithNull(`["b","a"]`)
	same, _ := parseWithNull(`["a","b","a"]`)
	other, _ := parseWithNull(`"a"`)
	if !one.Equal(same) || one.Equal(other) {
		t.Errorf("equal to the same texts: %t, and to others: %t", one.Equal(same), one.Equal(other))
	}
}

func TestMistakesInSourcesAndSinksAreNamed(t *testing.T) {
	const table, topic = `{"type": "postgres", "connection": "c", "table": "t"}`, `{"type": "kafka", "connection": "c", "topic": "t"}`
	for text, field := range map[string]string{
		`{"input": {"source": {"connection": "c"}}}`:                                                         "input.source.type",
		`{"input": {"source": {"type": "kafka", "topic": "t"}}}`:                                             "input.source.connection",
		`{"input": {"source": {"type": "kafka", "connection": "c", "table": "t"}}}`:                          "input.source.table",
		`{"input": {"source": {"type": "kafka", "connection": "c", "topic": "a b"}}}`:                        "input.source.topic",
		`{"input": {"source": {"type": "kafka", "connection": "c", "topic": "t", "start": "soon"}}}`:         "input.source.start",
		`{"input": {"source": {"type": "kafka", "connection": "c", "topic": "t", "restate": true}}}`:         "input.source.restate",
		`{"input": {"source": {"type": "jetstream", "connection": "c", "stream": "a.b"}}}`:                   "input.source.stream",
		`{"input": {"source": {"type": "jetstream", "connection": "c", "stream": "s", "subject": "a.>.b"}}}`: "input.source.subject",
		`{"input": {"source": {"type": "postgres", "connection": "c", "table": "a.b.c"}}}`:                   "input.source.table",
		`{"input": {"source": ` + topic + `, "watermark": {"delay": "1s", "max_jump": "1h"}}}`:               "input.watermark.max_jump",
		`{"input": {"source": ` + topic + `, "from": "other"}}`:                                              "input.source",
		`{"input": {"source": ` + table + `, "id": null}}`:                                                   "input.id",
		`{"input": {"source": ` + table + `, "format": "debezium"}}`:                                         "input.format",
		`{"sinks": [` + table + `, ` + topic + `, ` + table + `]}`:                                           "sinks.2.table",
		`{"sinks": [{"type": "jetstream", "connection": "c", "stream": "s"}]}`:                               "sinks.0.type",
		`{"sinks": [{"type": "kafka", "connection": "c", "topic": "t", "max_bytes": 1}]}`:                    "sinks.0.max_bytes",
	} {
		if _, err := spec.Parse([]byte(text)); err == nil || fault.From(err).Field != field {
			t.Errorf("%s gave %v, want a mistake in %s", text, err, field)
		}
	}
}

func TestTableNamesAreSplitAtABareDot(t *testing.T) {
	for name, want := range map[string][]string{
		`Orders`: {"Orders"}, `shop.orders`: {"shop", "orders"}, `"a.b"`: {"a.b"}, `"a""b"."c.d"`: {`a"b`, "c.d"}, `a"; b`: {`a"; b`}, `.a`: nil, `"a`: nil,
	} {
		if got := (spec.Endpoint{Name: name}).TableParts(); !slices.Equal(got, want) {
			t.Errorf("%s has the parts %q, want %q", name, got, want)
		}
	}
}
