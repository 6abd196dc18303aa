package aggregate_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/aggregate/aggregatetest"
)

// scripted is an accumulator whose methods a test supplies.
type scripted struct {
	add    func(aggregate.Args)
	result func(dst []byte) ([]byte, error)
}

func (s scripted) Add(args aggregate.Args)                 { s.add(args) }
func (s scripted) AppendResult(dst []byte) ([]byte, error) { return s.result(dst) }

// resultOf returns the value or the error of a row with one event, which has one argument.
func resultOf(create func() aggregate.Accumulator, kind aggregate.Kind, value string) string {
	definition := aggregate.Definition{Name: "f", Version: 2, Args: []aggregate.Kind{kind}, New: create}
	result, err := aggregatetest.Result(definition, nil, [][]any{{json.RawMessage(value)}})
	if err != nil {
		return "error: " + err.Error()
	}
	return string(result)
}

func TestArgsGiveEachForm(t *testing.T) {
	huge := "1" + strings.Repeat("0", 400)
	for _, c := range []struct {
		kind        aggregate.Kind
		value, want string
	}{
		{aggregate.Number, `12`, `12 12 12 12 true`},
		{aggregate.Number, `"-1.50"`, `-1.5 -1.5 -1.5 0 false`},
		{aggregate.Number, `1.0e3`, `1000 1000 1000 1000 true`},
		{aggregate.Number, `9007199254740993`, `9007199254740993 9007199254740993 9.007199254740992e+15 9007199254740993 true`},
		{aggregate.Number, `9223372036854775808`, `9223372036854775808 9223372036854775808 9.223372036854776e+18 0 false`},
		{aggregate.Number, `1e400`, huge + " " + huge + ` +Inf 0 false`},
		{aggregate.Text, `"a\"\u00e9"`, `a"é "a\"é"`},
		{aggregate.Text, `1.0`, `1 "1"`},
		{aggregate.JSON, `{"b": 1.0, "a": [true]}`, `{"a":[true],"b":1} {"a":[true],"b":1}`},
	} {
		var got string
		add := func(args aggregate.Args) {
			clear(args.JSON(0)) // These are copies, so the event is not changed.
			clear(args.AppendText(nil, 0))
			if appended := string(args.AppendText([]byte("x"), 0)); appended != "x"+args.Text(0) || args.Len() != 1 {
				t.Errorf("%s: AppendText gives %q, and Len %d", c.value, appended, args.Len())
			}
			got = args.Text(0) + " " + string(args.JSON(0))
			if c.kind == aggregate.Number {
				whole, fits := args.Int64(0)
				got += fmt.Sprint(" ", args.Float64(0), whole, fits)
			}
		}
		result := resultOf(func() aggregate.Accumulator { return scripted{add, giving("0")} }, c.kind, c.value)
		if got != c.want || result != "0" {
			t.Errorf("%s: got %s with the result %s, want %s", c.value, got, result, c.want)
		}
	}
}

func giving(text string) func([]byte) ([]byte, error) {
	return func(dst []byte) ([]byte, error) { return append(dst, text...), nil }
}

// nilError panics if its Error method is called through a nil pointer.
type nilError struct{ text string }

func (e *nilError) Error() string { return e.text }

func TestFailuresBecomeErrors(t *testing.T) {
	ignore := func(aggregate.Args) {}
	adding := func(add func(aggregate.Args)) func() aggregate.Accumulator {
		return func() aggregate.Accumulator { return scripted{add, giving("0")} }
	}
	ending := func(result func([]byte) ([]byte, error)) func() aggregate.Accumulator {
		return func() aggregate.Accumulator { return scripted{ignore, result} }
	}
	failing := func(err error) func() aggregate.Accumulator {
		return ending(func([]byte) ([]byte, error) { return []byte("1"), err })
	}
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	for _, c := range []struct {
		create func() aggregate.Accumulator
		want   string
	}{
		{func() aggregate.Accumulator { panic("no room") }, "error: f@2 panicked in New: no room"},
		{func() aggregate.Accumulator { return nil }, "error: f@2 returned nil from New"},
		{adding(func(aggregate.Args) { panic(errors.New("bad")) }), "error: f@2 panicked in Add: bad"},
		{adding(func(aggregate.Args) { panic(new(int)) }), "error: f@2 panicked in Add: a value of type *int"},
		{adding(func(args aggregate.Args) { args.Float64(0) }), "error: f@2 panicked in Add: argument 0 is not declared as a Number"},
		{adding(func(args aggregate.Args) { args.Text(1) }), "error: f@2 panicked in Add: runtime error: index out of range [1] with length 1"},
		{ending(func([]byte) ([]byte, error) { panic(7) }), "error: f@2 panicked in AppendResult: 7"},
		{failing(errors.New("too few\xff")), "error: too few\uFFFD"},
		{failing(errors.New("x" + strings.Repeat("é", 600))), "error: x" + strings.Repeat("é", 511) + "…"},
		{failing((*nilError)(nil)), "error: f@2 panicked in AppendResult: runtime error: invalid memory address or nil pointer dereference"},
		{ending(giving("")), `error: f@2 gave a result that is not valid JSON: ""`},
		{ending(giving("NaN")), `error: f@2 gave a result that is not valid JSON: "NaN"`},
		{ending(giving(`1,"other":2`)), `error: f@2 gave a result that is not valid JSON: "1,\"other\":2"`},
		{ending(giving("1 2")), `error: f@2 gave a result that is not valid JSON: "1 2"`},
		{ending(giving("\"\xff\"")), `error: f@2 gave a result that is not valid JSON: "\"\xff\""`},
		{ending(giving(`{"a":1,"a":2}`)), `error: f@2 gave a result that is not valid JSON: "{\"a\":1,\"a\":2}"`},
		{ending(giving(strings.Repeat("1", 1<<20+1))), "error: f@2 gave a result that is over the limit of 1 MiB"},
		{ending(giving(nested(65))), "error: f@2 gave a result that is over the limit of 64 levels"},
		{ending(giving(nested(64) + " ")), nested(64)},
		{ending(giving("{\r\n  \"b\": 1.50,\n  \"a\": \"x y\"\n}\n")), `{"b":1.50,"a":"x y"}`},
	} {
		if got := resultOf(c.create, aggregate.Text, `"a"`); got != c.want {
			t.Errorf("got  %.200s\nwant %.200s", got, c.want)
		}
	}
}
