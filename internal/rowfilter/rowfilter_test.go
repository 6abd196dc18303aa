package rowfilter

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

const (
	windowed = `"timezone":"Asia/Tokyo","input":{"key":["user.name","phase"]},"window":{"type":"tumbling","size":"1h"},"aggregates":{
		"total":{"fn":"sum","field":"v"},"count":{"fn":"count","field":"v"},"latest":{"fn":"last","field":"v"}}`
	unwindowed = `"input":{"key":["user.name","phase"]}`
)

func filterOf(t *testing.T, job, where string) (*Filter, error) {
	t.Helper()
	s, err := spec.Parse(fmt.Appendf(nil, `{%s,"sinks":[{"url":"http://receiver.test","where":%q}]}`, job, where))
	if err != nil {
		t.Fatal(err)
	}
	return New(s, s.Sinks[0].Where)
}

func TestNames(t *testing.T) {
	r := row.Row{
		Identity: row.Identity{Key: row.KeyOf(`a"da`, "7"), Span: row.Span{End: 3_600_000}},
		Image: row.Image{Phase: row.Closing, Count: 3, Result: row.Result{
			Values: []byte(`{"total":5.5,"count":2,"latest":{"a":{"b":1},"c":{"d":0},"c.d":2}}`),
		}},
	}
	for _, job := range []string{windowed, unwindowed} {
		for _, where := range []string{
			`user.name == 'a"da'`, `key.0 == user.name && key.1 == 7`, `phase == 'closing'`, `count == 3 && values.count == 2`,
			`total == 5.5`, `latest.a.b == 1 && latest.c.d == 2 && latest.none == nil`,
			`start == '1970-01-01T00:00:00Z' && end - start == duration('1h')`,
		} {
			for source, want := range map[string]bool{where: true, "!(" + where + ")": false} {
				f, err := filterOf(t, job, source)
				if err != nil {
					t.Fatal(err)
				}
				if got, err := f.Matches(r); got != want || err != nil {
					t.Errorf("%s: got %v (%v)", source, got, err)
				}
			}
		}
	}
}

func TestNamesThatNoRowHasAreRefused(t *testing.T) {
	for _, name := range []string{"v", "user", "key.2", "total.x", "values.v", "totals"} {
		if _, err := filterOf(t, windowed, name+" == 1"); err == nil || !strings.Contains(err.Error(), `"total"`) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestChanges(t *testing.T) {
	image := func(total string) row.Image {
		if total == "" {
			return row.Image{}
		}
		return row.Image{Phase: row.Open, Result: row.Result{Values: []byte(`{"total":` + total + `}`)}}
	}
	var changes []row.Change
	for _, c := range [][3]string{
		{"d", "9", ""}, {"z", "1", ""},
		{"a", "1", "9"}, {"b", "9", "1"}, {"c", "8", "9"}, {"e", "1", "2"}, {"f", "", "1"}, {"g", "", "9"},
		{"h", "9", `"text"`}, {"i", `"text"`, "9"},
	} {
		changes = append(changes, row.Change{Identity: row.Identity{Key: row.KeyOf(c[0], "")}, Before: image(c[1]), After: image(c[2])})
	}
	f, err := filterOf(t, windowed, "total > 5")
	if err != nil {
		t.Fatal(err)
	}
	kept, failures := f.Changes(changes)
	var got []string
	for _, c := range kept {
		got = append(got, c.Op()+" "+c.Key.Parts()[0])
	}
	if want := []string{"delete b", "delete d", "delete h", "insert a", "update c", "insert g", "insert i"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if failures.Rows != 1 || failures.First.Key.Parts()[0] != "h" {
		t.Errorf("the failures are %+v", failures)
	}
}
