package job

import (
	"fmt"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
)

const (
	longWindows = `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"tumbling","size":"100s"}}`
	shortSums   = `{"input":{"key":"k","time_unit":"ms"},"window":{"type":"tumbling","size":"10s"},"aggregates":{"sum":{"fn":"sum","field":"v"}}}`
)

// losses lists a fork's losses as code, count and first version.
func (f *fixture) losses() string {
	var list []string
	for _, loss := range f.status().Fork.Review.Losses {
		list = append(list, fmt.Sprint(loss.First.Code, " ", loss.Count, " ", loss.Version))
	}
	return strings.Join(list, ", ")
}

func (f *fixture) warnings() string { return strings.Join(f.status().Fork.Warnings(), "\n") }

func TestForkCountsOnlyWhatItsSourceAccepted(t *testing.T) {
	f := newFixture(t, longWindows)
	f.post(put("a", "x", 1), put("b", "x", 2), put("c", "x", 3))
	f.advance(50_000)
	f.post(put("a", "y", 1), `{"_op":"retract","id":"b"}`, put("c", "x", 3), `{"_op":"retract","id":"never"}`, put("d", "x", 60_000))
	f.post(`{"id":"e","time":60000,"v":"ten"}`, put("too late for both", "x", -1))
	transaction := f.batch(put("f", "x", 4), put("g", "x", 60_000))
	transaction.Kind = engine.Transaction
	f.submit(transaction)
	const want = "late 4 3, invalid_event 1 4"

	fork := f.forkAs("fork", shortSums)
	equal(t, "losses", fork.losses(), want)
	equal(t, "refused", fork.status().RefusedEvents, 7)
	warnings := fork.warnings()
	equal(t, warnings, strings.Contains(warnings, "refused 4 change(s) that job j accepted, as late: to keep them, fork again with a longer lateness"), true)
	equal(t, "a fork with the same spec", f.forkAs("same", longWindows).warnings(), "")
	patient := f.forkAs("patient", strings.Replace(tumbling, "{", `{"lateness":"100s",`, 1))
	equal(t, "a fork that follows the remedy", patient.warnings(), "")

	fork.post(put("late of its own", "x", 1))
	f.crash()
	equal(t, "after a restart", f.replayed("fork").warnings(), warnings)

	check(t, f.registry.Delete("j"))
	equal(t, "once the source is deleted", f.replayed("fork").warnings(), warnings)
	check(t, f.registry.Close())
	f.open()
	fork = f.replayed("fork")
	equal(t, "uncompared", fork.status().Fork.Review.Uncompared, 7)
	equal(t, fork.warnings(), strings.Contains(fork.warnings(), "refused 7 line(s) of its replay that job j may have accepted"), true)
}

func TestForkCountsCarriedEventsThatItCannotRead(t *testing.T) {
	f := newFixture(t, retaining(tumblingWindow))
	for i := range 12 {
		f.post(fmt.Sprintf(`{"k":"x","time":%d,"w":"ten"}`, i*10_000))
		f.round(i, 2)
	}
	equal(t, "the source is cut", f.status().Floor > 0, true)
	sums := strings.Replace(shortSums, `"v"`, `"w"`, 1)
	fork := f.forkAs("fork", sums)
	want := fmt.Sprint("invalid_event 4 ", f.status().Floor) // One is carried over, and three follow it.
	equal(t, "losses", fork.losses(), want)
	whole := f.forkAs("whole", strings.Replace(sums, `"w"`, `"none"`, 1))
	equal(t, "the fork of a fork", whole.forkAs("second", sums).losses(), want)
}

func TestForkWarnsOfADroppedWindow(t *testing.T) {
	f := newFixture(t, tumbling)
	const want = "a fork's spec is a whole spec and not a patch"
	fork := f.forkAs("fork", `{"lateness":"30d"}`)
	equal(t, fork.warnings(), strings.Contains(fork.warnings(), want), true)
	equal(t, "neither has a window", fork.forkAs("second", `{}`).warnings(), "")
	f.crash()
	equal(t, "after a restart", strings.Contains(f.replayed("fork").warnings(), want), true)
}
