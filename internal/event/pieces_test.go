package event_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/event"
)

// oddTexts are what can stand in NDJSON beside one valid event on each line.
var oddTexts = []string{
	"\n",
	"\r\n  \r\n",
	`{"time":1,"v":1} {"time":2,"v":2}` + "\n",
	"{\n" + `"time":1,"nested":[` + "\n" + `{"time":2}` + "\n]}\n",
	`{"time":1,"v":"not a number"}` + "\n",
	`{"time":1,"v":` + "\n",
	`{"time":1,"text":"a line ends in this` + "\n",
	"not JSON\n",
	`{"id":"gone","_op":"retract"}` + "\n",
	`{"time":1,"rare":"a field that no other line has"}` + "\n",
	`{"time":"2021-10-31 02:30:00"}` + "\n",
}

// largeBody returns enough lines for several pieces, with a few odd texts among them.
func largeBody(r *rand.Rand) []byte {
	const lines = 5000
	oddCount := []int{0, 1, 1, 3, 300}[r.IntN(5)]
	odd := oddTexts[r.IntN(len(oddTexts))]
	var body strings.Builder
	for i := range lines {
		if r.IntN(lines) < oddCount {
			body.WriteString(odd)
		}
		fmt.Fprintf(&body, `{"id":"e%d","time":%d,"k":"key %d","v":%d.5,"kind":"%c"}`+"\n", i, i, r.IntN(9), r.IntN(99), 'a'+r.IntN(3))
	}
	return []byte(strings.TrimSuffix(body.String(), []string{"", "\n"}[r.IntN(2)]))
}

func TestPiecesGiveWhatOneReaderDoes(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 0))
		body := largeBody(r)
		inputs := []string{`"key":"k"`, `"key":["k","rare"],"where":"kind != 'b'"`, `"map":{"v":"v * 2"}`}
		schema := newSchema(t, inputs[r.IntN(len(inputs))])
		skipInvalid := r.IntN(3) > 0
		read := func(cores int) (event.Batch, string) {
			runtime.GOMAXPROCS(cores)
			batch, err := schema.NewReader().Input(0).ReadBatch(body, skipInvalid)
			return batch, fmt.Sprint(err)
		}
		want, wantErr := read(1)
		got, gotErr := read(3)
		if gotErr != wantErr || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: pieces give %d lines, %v and %s, and one reader gives %d lines, %v and %s",
				seed, len(got.Lines), got.Warnings, gotErr, len(want.Lines), want.Warnings, wantErr)
		}
	}
}

func TestPiecesAreHeldToTheLimitTogether(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	const valueBytes, lines = 200, 10_000
	body := strings.Repeat(`{"time":1,"padding":"so that the body makes many pieces"}`+"\n", lines)
	tooLarge := errors.New("too large")
	reader := newReader(t, `"key":"long","map":{"long":"concat(time, '`+strings.Repeat("x", valueBytes)+`')"}`)
	reader.Limit(func(g event.Growth) error {
		if g.Values > valueBytes*lines/2 {
			return tooLarge
		}
		return nil
	})
	if _, err := reader.Input(0).ReadBatch([]byte(body), true); !errors.Is(err, tooLarge) {
		t.Errorf("got the error %v", err)
	}
}

func TestConditionsGiveTheSameForRepeatedValues(t *testing.T) {
	values := []string{`"kind":"a"`, `"kind":"b"`, `"kind":"\u0061"`, `"kind":null`, `"other":"a"`, `"kind":""`}
	for _, distinct := range []int{0, 20} {
		r := rand.New(rand.NewPCG(1, 0))
		var lines []string
		for range 400 {
			field := fmt.Sprintf(`"kind":"v%d"`, r.IntN(distinct+1))
			if r.IntN(4) > 0 {
				field = values[r.IntN(len(values))]
			}
			lines = append(lines, `{"time":1,`+field+`}`)
		}
		read := func(text string) []event.Line {
			batch, err := newReader(t, `"where":"kind == 'a' || kind == 'v7'"`).Input(0).ReadBatch([]byte(text), false)
			if err != nil {
				t.Fatal(err)
			}
			return batch.Lines
		}
		for i, line := range read(strings.Join(lines, "\n")) {
			if alone := read(lines[i])[0]; line.Op != alone.Op {
				t.Fatalf("%s has the operation %v in a batch, and %v alone", lines[i], line.Op, alone.Op)
			}
		}
	}
}
