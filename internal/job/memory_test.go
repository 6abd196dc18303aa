package job

import (
	"fmt"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

func TestPastTheMemoryLimitOnlyInsertsAreRefused(t *testing.T) {
	const counted = `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"session","gap":"5s"},"aggregates":{"n":{"fn":"distinct","field":"id"}}}`
	for _, source := range []string{tumbling, counted} {
		f := newFixtureWith(t, source, Config{MaxMemory: 100 << 10})
		other, _, err := f.registry.Create("other", f.Spec())
		check(t, err)
		var sent int
		for ; err == nil && sent < 10_000; sent += 2 {
			_, err = f.Submit(t.Context(), f.batch(put(fmt.Sprint(sent), fmt.Sprint(sent%50), 1), put(fmt.Sprint(sent+1), "x", 2)))
		}
		equal(t, "refusal", fault.From(err).Code, fault.Overloaded)
		for _, words := range []string{err.Error(), f.status().WaitingFor} {
			equal(t, words, strings.Contains(words, "advance the watermark") && strings.Contains(words, "--max-memory"), true)
		}
		equal(t, "events", f.status().ActiveEvents, uint64(sent-2))
		_, err = other.Submit(t.Context(), f.batch(put("a", "x", 1), put("b", "y", 1), put("c", "z", 1)))
		equal(t, "another job", fault.From(err).Code, fault.Overloaded)
		receipt := f.post(`{"_op":"retract","id":"0"}`, put("1", "x", 3), put("3", "x", 2))
		equal(t, "corrections", receipt.Lines, [engine.Outcomes]int{engine.Retracted: 1, engine.Replaced: 1, engine.Unchanged: 1})
		f.advance(10_000)
		equal(t, "bytes once all is sealed", f.registry.config.memory.Used(), 0)
		equal(t, "status", strings.Contains(f.status().WaitingFor, "memory"), false)
		equal(t, "inserted", f.post(put("z", "x", 10_001)).Lines[engine.Inserted], 1)
		check(t, f.registry.Delete("j"))
		equal(t, "bytes once deleted", f.registry.config.memory.Used(), 0)
	}
}

func TestLargeValuesOfRowsCountAsMemory(t *testing.T) {
	const windows, size = 100, 10_000
	f := newFixtureWith(t, `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"sliding","size":"100s","slide":"1s"},`+
		`"aggregates":{"v":{"fn":"last","field":"v"}}}`, Config{MaxMemory: windows * size / 2})
	f.post(fmt.Sprintf(`{"id":"a","k":"x","time":1,"v":%q}`, strings.Repeat("v", size)))
	equal(t, "each row's copy counts", f.registry.config.memory.Used() > windows*size, true)
	_, err := f.Submit(t.Context(), f.batch(put("b", "y", 1)))
	equal(t, "refusal", fault.From(err).Code, fault.Overloaded)
	f.post(`{"id":"a","k":"x","time":1,"v":"small"}`)
	f.post(put("b", "y", 1))
	f.advance(200_000)
	equal(t, "bytes once all is sealed", f.registry.config.memory.Used(), 0)
}
