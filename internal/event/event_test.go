package event_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

func newReader(t *testing.T, input string) *event.Reader { return newSchema(t, input).NewReader() }

func newSchema(t *testing.T, input string) *event.Schema {
	job, err := spec.Parse([]byte(`{"window":{"type":"session","gap":"1s"},"input":{` + input + `}}`))
	if err != nil {
		t.Fatal(err)
	}
	return event.NewSchema(job, []event.Column{{Field: "v", Kind: event.Number}})
}

func TestReadingIDsAndKeys(t *testing.T) {
	long := strings.Repeat("x", event.MaxIDBytes)
	nested := func(n int) string { return `"n":` + strings.Repeat("[", n-1) + strings.Repeat("]", n-1) }
	padded := func(n int) string { return `"p":"` + strings.Repeat("x", n-len(`{"time":1,"p":""}`)) + `"` }
	for _, tc := range []struct{ input, fields, want string }{
		{`"key":"a.b"`, `"id":4.20e1,"a":{"b":42.0}`, `42 ["42"]`},
		{`"key":"a.b"`, `"a":{"b":1},"a.b":"007"`, `~3-1 ["007"]`},
		{`"key":"a.b.c"`, `"a":{"b.c":true}`, `~3-1 ["true"]`},
		{`"key":["a","b","c"]`, `"\u0069d":"\u0041","a":null,"b":-0`, `A ["" "0" ""]`},
		{`"id":null`, `"id":"a"`, `~3-1 []`},
		{`"id":["a","b"]`, `"a":1,"b":"x\"y"`, `["1","x\"y"] []`},
		{`"id":["a","b"]`, `"a":1`, `invalid b`},
		{`"id":"id"`, `"id":""`, `invalid id`},
		{`"key":"k"`, `"id":"` + long + `","k":"` + long + `"`, long + ` ["` + long + `"]`},
		{``, `"id":"x` + long + `"`, `invalid id`},
		{`"key":"k"`, `"k":"x` + long + `"`, `invalid k`},
		{``, `"v":"12.50","other":1e999`, `~3-1 []`},
		{``, `"v":1e999`, `invalid v`},
		{``, `"v":true`, `invalid v`},
		{``, `"_op":"upsert"`, `invalid _op`},
		{``, nested(event.MaxNesting), `~3-1 []`},
		{``, nested(event.MaxNesting + 1), `invalid `},
		{``, padded(event.MaxBytes), `~3-1 []`},
		{``, padded(event.MaxBytes + 1), `invalid `},
	} {
		for _, form := range []string{`{"time":1,%s}`, `[{"time":1,%s}]`} {
			var got string
			if batch, err := newReader(t, tc.input).Input(0).ReadBatch(fmt.Appendf(nil, form, tc.fields), false); err != nil {
				got = "invalid " + fault.From(err).Field
			} else {
				got = fmt.Sprintf("%s %q", batch.Lines[0].Name(3), row.Key(batch.Lines[0].Key).Parts())
			}
			if got != tc.want {
				t.Errorf("%.80s in %s: got %.80s, want %.80s", tc.fields, form, got, tc.want)
			}
		}
	}
}

func TestEqual(t *testing.T) {
	for want, pairs := range map[bool][][2]string{
		true: {
			{`{"a":1,"b":{"c":[1.0,"A"]}}`, `{ "b": {"c": [ 1, "\u0041" ]}, "a": 10e-1 }`},
			{`{"a":-0,"_op":"put"}`, `{"a":0}`},
		},
		false: {
			{`{"a":1}`, `{"a":"1"}`}, {`{"a":null}`, `{}`}, {`{"a":[1,2]}`, `{"a":[2,1]}`}, {`{"a":[1]}`, `{"a":[1,1]}`},
			{`{"a":{"_op":1}}`, `{"a":{}}`}, {`{"a":9007199254740993}`, `{"a":9007199254740992}`}, {`{"a":1e999}`, `{"a":2e999}`},
		},
	} {
		for _, p := range pairs {
			if a, b := []byte(p[0]), []byte(p[1]); event.Equal(a, b) != want || event.Equal(b, a) != want {
				t.Errorf("%s and %s: want %v", a, b, want)
			}
		}
	}
}

// Recovery reads stored lines again, so each must give what it gave at first.
func FuzzLinesReadTheSameAgain(f *testing.F) {
	const good = `{"id":"a","time":1,"k":{"x":"y"},"v":"1.5"}`
	for _, seed := range []string{
		good + good, "[" + good + ",7,null]", "{\n\"time\":\n}\n" + good, good + " x\r\n{\"time\":2", "\xff\n\"\n1 2",
		`{"_op":"retract","id":1.0}`, `{"changes":[{"op":"retract","id":"a\n"},{"op":"put","event":` + good + `}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		r, sent := newReader(t, `"key":"k.x"`), bytes.Clone(body)
		batch, _ := r.Input(0).ReadBatch(body, true)
		transaction, _ := r.ReadTransaction(body, "")
		for _, l := range append(batch.Lines, transaction.Lines...) {
			again := r.Reread(l.Stored())
			if again.Op != l.Op || again.Time != l.Time || !bytes.Equal(again.ID, l.ID) ||
				!bytes.Equal(again.Key, l.Key) || !bytes.Equal(again.Operands, l.Operands) {
				t.Fatalf("%+v reads again as %+v", l, again)
			} else if l.Form != event.Malformed && !json.Valid(l.Raw) {
				t.Fatalf("%q is kept as JSON", l.Raw)
			}
		}
		if !bytes.Equal(body, sent) {
			t.Fatal("the body was modified")
		}
	})
}
