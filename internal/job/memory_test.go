package job

import (
	"fmt"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

func TestJobsShareTheLimitOnMemoryAndRefuseNothing(t *testing.T) {
	const limit, batches, lines = 1 << 20, 40, 250
	const counted = `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"tumbling","size":"10s"},"aggregates":{"n":{"fn":"distinct","field":"id"}}}`
	for _, source := range []string{tumbling, counted} {
		f := newFixtureWith(t, source, Config{MaxMemory: limit})
		second, _, err := f.registry.Create("other", f.Spec())
		check(t, err)
		other := &fixture{Job: second, t: t}
		for batch := range batches {
			var events []string
			for i := range lines {
				events = append(events, put(fmt.Sprint(batch, "-", i), fmt.Sprint(batch*lines/10+i/10), 1))
			}
			f.post(events...)
			other.post(events[:lines/5]...)
			var hot int64
			for _, each := range []*fixture{f, other} {
				each.inspect(func(e *engine.Engine) { hot += e.Bytes() })
			}
			if hot > limit {
				t.Fatalf("after batch %d the jobs hold %d bytes", batch, hot)
			}
		}
		equal(t, "events", f.status().ActiveEvents, batches*lines)
		receipt := f.post(`{"_op":"retract","id":"0-0"}`, put("0-1", "x", 3), put("0-2", "0", 1))
		equal(t, "corrections", receipt.Lines, [engine.Outcomes]int{engine.Retracted: 1, engine.Replaced: 1, engine.Unchanged: 1})
		check(t, f.registry.Delete("j"))
		check(t, f.registry.Delete("other"))
		equal(t, "bytes once deleted", f.registry.config.memory.Used(), 0)
	}
}

func TestARowThatCannotMoveIsRefusedByName(t *testing.T) {
	const valueBytes, lines = 50_000, 40
	f := newFixtureWith(t, `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"tumbling","size":"10s"},"emit":"final",`+
		`"aggregates":{"visitors":{"fn":"distinct","field":"v"}}}`, Config{MaxMemory: 32 << 20})
	var err error
	sent := 0
	for ; err == nil && sent < 100*lines; sent += lines {
		events := make([]string, lines)
		for i := range events {
			events[i] = fmt.Sprintf(`{"id":"%d","k":"x","time":1,"v":"%0*d"}`, sent+i, valueBytes, sent+i)
		}
		_, err = f.Submit(t.Context(), f.batch(events...))
	}
	equal(t, "refusal", fault.From(err).Code, fault.Overloaded)
	for _, words := range []string{err.Error(), f.status().WaitingFor} {
		equal(t, words, strings.Contains(words, `"visitors"`) && strings.Contains(words, "--max-memory"), true)
	}
	equal(t, "events", f.status().ActiveEvents, uint64(sent-lines))
	equal(t, "retracted", f.post(`{"_op":"retract","id":"0"}`).Lines[engine.Retracted], 1)
	equal(t, "inserted into another row", f.post(put("z", "y", 1)).Lines[engine.Inserted], 1)
	equal(t, "status", strings.Contains(f.status().WaitingFor, "memory"), false)
	f.advance(10_000)
	equal(t, "the row", string(f.rows(nil)[0].Values), fmt.Sprintf(`{"visitors":%d}`, sent-lines-1))
}

func TestOneLineThatFansOutIsHeldToTheLimit(t *testing.T) {
	const windows = 1000
	f := newFixtureWith(t, `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"sliding","size":"1000s","slide":"1s"},`+
		`"aggregates":{"v":{"fn":"last","field":"v"}}}`, Config{MaxMemory: 32 << 20})
	withValue := func(bytes int) string {
		return fmt.Sprintf(`{"id":"a","k":"x","time":1,"v":%q}`, strings.Repeat("v", bytes))
	}
	f.post(withValue(10_000))
	equal(t, "each row's copy counts", f.registry.config.memory.Used() > windows*10_000, true)
	want := f.everything()
	_, err := f.Submit(t.Context(), f.batch(withValue(100_000)))
	equal(t, "a replacement", fault.From(err).Code, fault.Overloaded)
	equal(t, "reads", f.everything(), want)
	f.post(withValue(1))
}
