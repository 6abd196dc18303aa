package job

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/writer"
)

var kindSeeds = flag.Int("kinds", 0, "histories for each job of TestEveryKindOfJobExportsAndVerifies; 0 is one, for a few jobs")

func kindsOfJob() map[string]string {
	kinds := map[string]string{}
	for window, settings := range map[string]string{
		"windowless": ``,
		"tumbling":   `"window":{"type":"tumbling","size":"2s"},`,
		"sliding":    `"window":{"type":"sliding","size":"3s","slide":"1s"},`,
		"session":    `"window":{"type":"session","gap":"1s"},`,
	} {
		for _, cleanup := range []string{"auto", "manual"} {
			for join, more := range map[string]string{
				"": ``, "asof": `"join":{"type":"asof","left":"a","right":"b"},`, "left": `"join":{"type":"left","left":"a","right":"b","after":"1s"},`,
			} {
				for _, revision := range []string{``, `"revision":"v",`} {
					input := `{` + revision + `"key":"k","time_unit":"ms","watermark":{"delay":"1s"}}`
					kinds[strings.Join([]string{window, cleanup, join, fmt.Sprint(revision != "")}, "-")] = fmt.Sprintf(
						`{"inputs":{"a":%s,"b":%s},%s%s"lateness":"1s","cleanup":%q,"retention":"2s"}`, input, input, settings, more, cleanup)
				}
			}
		}
	}
	return kinds
}

// act takes the nth step of a history whose few IDs are used again and again, and returns its answer.
func (f *fixture) act(seed, n int) string {
	random := rand.New(rand.NewPCG(uint64(seed), uint64(n)))
	now, w := int64(700*n), new(writer.Write)
	switch random.IntN(12) {
	case 0:
		return fmt.Sprint(f.Patch([]byte([]string{`{"retention":"1s"}`, `{"retention":"4s"}`, `{"retention":"2s"}`}[random.IntN(3)])))
	case 1, 2:
		w.Kind, w.To = engine.Forget, now-4000
	default:
		var body []byte
		for range random.IntN(6) {
			id, at, v := random.IntN(25), now-random.Int64N(2500), random.IntN(10+n)
			switch random.IntN(10) {
			case 0:
				body = fmt.Appendf(body, `{"_op":"retract","id":"e%d"}`+"\n", id)
			case 1:
				body = fmt.Appendf(body, `{"_op":"retract","id":"e%d","v":%d}`+"\n", id, v)
			case 2:
				body = fmt.Appendf(body, `{"k":"k0","time":%d,"v":%d}`+"\n", at, v)
			default:
				body = fmt.Appendf(body, `{"id":"e%d","k":"k%d","time":%d,"v":%d}`+"\n", id, random.IntN(3), at, v)
			}
		}
		batch, err := f.Settings().NewReader().Input(n%2).ReadBatch(body, true)
		if err != nil {
			return err.Error()
		}
		w.Command, w.IdempotencyKey = engine.Command{Kind: engine.Batch, Lines: batch.Lines, SkipInvalid: true}, fmt.Sprint(n%25)
	}
	receipt, err := f.Submit(f.t.Context(), w)
	return fmt.Sprint(receipt, err)
}

// reads is the rows, and what is known of each ID that act uses.
func (f *fixture) reads() string {
	text := fmt.Sprintln(f.status().Status, f.rows(nil), f.rows(new(f.Reader().Floor())))
	for id := range 25 {
		for input := range 2 {
			name := fmt.Sprint([]string{"a:", "b:"}[input], "e", id)
			history, _, err := f.Reader().EventHistory(f.t.Context(), name, 0, 1000)
			for _, r := range history {
				text += fmt.Sprintf("%s %d %s; ", name, r.Version, r.Raw)
			}
			text += fmt.Sprintln(err == nil)
			e, err := f.Reader().Event(f.t.Context(), name)
			text += fmt.Sprintln(e, err == nil)
		}
	}
	return text
}

func sameLines(t *testing.T, what, got, want string) {
	t.Helper()
	a, b := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(a), len(b)) {
		equal(t, what, a[i], b[i])
	}
	equal(t, what, len(a), len(b))
}

// What retention has freed so far, and whether a job was imported, must never show.
func TestEveryKindOfJobExportsAndVerifies(t *testing.T) {
	few := []string{"windowless-auto--true", "tumbling-auto-asof-false", "sliding-manual--true", "session-manual-left-true"}
	for name, source := range kindsOfJob() {
		if *kindSeeds == 0 && !slices.Contains(few, name) {
			continue
		}
		for seed := range max(*kindSeeds, 1) {
			t.Run(fmt.Sprint(name, "-", seed), func(t *testing.T) {
				whole := newFixture(t, source)
				trimmed := whole.imported("trimmed", whole.export())
				copied := whole.imported("copy", whole.export())
				for n := range 60 {
					want := whole.act(seed, n)
					equal(t, fmt.Sprint("step ", n, " when trimmed"), trimmed.act(seed, n), want)
					equal(t, fmt.Sprint("step ", n, " when imported"), copied.act(seed, n), want)
					trimmed.takeCheckpoint()
					if n%10 == 9 {
						export := whole.export()
						equal(t, "the export when trimmed", bytes.Equal(trimmed.export(), export), true)
						equal(t, "the export when imported", bytes.Equal(copied.export(), export), true)
						copied = whole.imported(fmt.Sprint("copy", n), export)
						sameLines(t, "reads when trimmed", trimmed.reads(), whole.reads())
						sameLines(t, "reads when imported", copied.reads(), whole.reads())
					}
				}
				equal(t, "retention has acted", whole.status().ExpiredThrough != instant.None, true)
				fork := trimmed.forkAs("fork", source)
				export := fork.export()
				equal(t, "a fork's export", bytes.Equal(copied.forkAs("fork2", source).export(), export), true)
				forkCopy := whole.imported("fork-copy", export)
				for n := 60; n < 80; n++ {
					equal(t, fmt.Sprint("step ", n, " of a fork"), forkCopy.act(seed, n), fork.act(seed, n))
					fork.takeCheckpoint()
				}
				equal(t, "a fork's later export", bytes.Equal(forkCopy.export(), fork.export()), true)
				whole.verify()
			})
		}
	}
}
