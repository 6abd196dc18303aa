package event

import (
	"fmt"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

func readerFor(t *testing.T, input string, columns ...Column) *Reader {
	job, err := spec.Parse([]byte(`{"input":{` + input + `}}`))
	if err != nil {
		t.Fatal(err)
	}
	return NewSchema(job, columns).NewReader()
}

func TestWhereAndMap(t *testing.T) {
	const mapped = `"id":"id","key":"k","map":{"id":"lower(ref)","k":"k * 2","time":"date(at) + 5"}`
	for _, tc := range []struct{ input, event, want string }{
		{mapped, `{"ref":"A","k":"1.5","at":2}`, `put a ["3"] 2005`},
		{mapped, `{"_op":"retract","ref":"A","k":"bad"}`, `retract a [] 0`},
		{mapped, `{"_op":"retract","id":"a"}`, `retract a [] 0`},
		{mapped, `{"ref":"A","k":"bad","at":2}`, `input.map.k: "k * 2"`},
		{`"key":["a","b"],"map":{"a":"b","b":"a"}`, `{"id":"x","time":1,"a":1,"b":2}`, `put x ["2" "1"] 1000`},
		{`"key":"o.k","map":{"o":"{k: v}"}`, `{"id":"x","time":1,"v":1}`, `put x ["1"] 1000`},
		{`"where":"v > 1"`, `{"id":"x","time":1,"v":"many"}`, `input.where: "v > 1"`},
		{`"where":"v > 1"`, `{"_op":"retract","id":"x","v":"many"}`, `retract x [] 0`},
		{`"where":"v > 1","map":{"v":"5","w":"1 / v"}`, `{"id":"x","time":1,"v":0}`, `filtered x [] 1000`},
	} {
		var got string
		if batch, err := readerFor(t, tc.input).Input(0).ReadBatch([]byte(tc.event), false); err != nil {
			got, _, _ = strings.Cut(fault.From(err).Detail, " fails on this event")
		} else {
			l := batch.Lines[0]
			got = fmt.Sprintf("%s %s %q %d", []string{"put", "retract", "filtered"}[l.Op], l.ID, row.Key(l.Key).Parts(), l.Time)
		}
		if got != tc.want {
			t.Errorf("%s with %s: got %s, want %s", tc.event, tc.input, got, tc.want)
		}
	}
}

func TestRevisions(t *testing.T) {
	for sent, want := range map[string]string{
		`7`: "7", `"7.50"`: "7.5", `9007199254740993`: "9007199254740993",
		`"1970-01-01T00:00:01.000002Z"`: "1000.002", `"1970-01-01 01:00:01.0020+01:00"`: "1002",
		`"1969-12-31T23:59:59.999999Z"`: "-0.001", `"soon"`: "invalid r", `true`: "invalid r",
	} {
		r := readerFor(t, `"revision":"r"`, Column{Field: "r", Kind: Revision})
		for _, form := range []string{`{"id":"a","time":1,"r":%s}`, `{"_op":"retract","id":"a","r":%s}`} {
			var got string
			if batch, err := r.Input(0).ReadBatch(fmt.Appendf(nil, form, sent), false); err != nil {
				got = "invalid " + fault.From(err).Field
			} else if rank := RankOf(batch.Lines[0].Operands); rank.HasRevision {
				got = rank.Revision.String()
			}
			if got != want {
				t.Errorf("%s in %s: got %s, want %s", sent, form, got, want)
			}
		}
	}
}

func TestLineLimits(t *testing.T) {
	if r := readerFor(t, "").Input(0); r.checkLine(&Line{}, maxLines-1, false) != nil || fault.From(r.checkLine(&Line{}, maxLines, false)).Code != fault.TooLarge {
		t.Error("the limit on lines is not exact")
	}
	for _, body := range []string{"{}\n{}", "[{},{}]"} {
		for before, fits := range map[int]bool{maxInvalidLines - 2: true, maxInvalidLines - 1: false} {
			r := readerFor(t, "")
			r.Input(0).invalidLines = before
			if _, err := r.Input(0).ReadBatch([]byte(body), true); (err == nil) != fits || !fits && fault.From(err).Code != fault.TooLarge {
				t.Errorf("%q after %d invalid lines: %v", body, before, err)
			}
		}
	}
}
