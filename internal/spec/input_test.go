package spec_test

import (
	"slices"
	"strings"
	"testing"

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
