package http

import (
	"testing"

	"github.com/errata-stream/errata/internal/spec"
)

func TestNoCellIsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+A1": "'+A1", "-1+A1": "'-1+A1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1",
		"  =1": "'  =1", "\u00a0=1": "'\u00a0=1", "\ufeff=1": "'\ufeff=1", "\x00=1": "'\x00=1", `"=1`: `"'""=1"`,
		"\tx": "\"'\tx\"", "a;=1": `"a;'=1"`, "a\t =1": "\"a\t' =1\"", "a\r\n@b": "\"a\r\n'@b\"",
		"-1.5e3": "-1.5e3", "a=1": "a=1", "a;b": `"a;b"`, "a,=1": `"a,=1"`, "": "",
	} {
		if got := string(appendCell(nil, text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestNoHeaderIsAFormula(t *testing.T) {
	job, err := spec.Parse([]byte(`{"input": {"key": ["=k"]}, "window": {"type": "tumbling", "size": "1s"},
		"aggregates": {"@n": {"fn": "count"}}}`))
	if err != nil {
		t.Fatal(err)
	} else if got := string(csvHeader(job)); got != "'=k,start,end,phase,count,'@n\n" {
		t.Errorf("got %q", got)
	}
}
