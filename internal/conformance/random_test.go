package conformance

import (
	"cmp"
	"flag"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/conformance/wire"
	"github.com/errata-stream/errata/internal/longtest"
)

var scale = flag.Int("histories", 1, "run this many times as many random histories")

var alwaysCold = flag.Bool("cold", false, "keep the service's job cold in every random history")

// history is a spec and its writes, each with the answers that the model gives.
type history struct {
	spec  string
	turns []turn
	model modelSystem // after the last turn
	g     *generator
}

// turn is a write, what happens to the process after it, and what is read then.
type turn struct {
	write     wire.Write
	upset     string // a script's command, or ""
	row       wire.Window
	probe     probe
	status    wire.Status
	rows      []wire.Row
	committed bool
	want      answers
}

// probe is a new event to ask about.
type probe struct {
	input string
	key   []string
	time  wire.Time
}

func (p probe) of(sys system) string { return sys.Probe(p.input, p.key, p.time).String() }

type answers struct{ receipt, results, members, probe string }

func newHistory(t *testing.T, g *generator, spec string, writes iter.Seq[wire.Write]) history {
	m := openModel(t, spec)
	h := history{spec: spec, model: m, g: g}
	parts := []string{strings.Trim(g.keys[0], `"`), "h"}
	key := parts[:len(g.key)]
	seen := []wire.Window{{Key: parts[:m.KeyLength()], End: 10_000}}
	for w := range writes {
		u := turn{write: w, probe: probe{pick(g, g.inputs...).name, key, g.time()}}
		if g.oneIn(5) {
			u.upset = pick(g, "checkpoint", "checkpoint", "restart", "restart crash", "restart crash")
		}
		receipt, problem := m.Write(w)
		u.want.receipt, u.committed = outcome(receipt, problem), problem == nil && !w.DryRun
		rows := m.Results()
		u.row = pick(g, seen...)
		if len(rows) > 0 && !g.oneIn(4) { // else one that may be gone
			u.row = pick(g, rows...).Window
			seen = append(seen, u.row)
		}
		if !g.joined {
			u.probe.key = u.row.Key
		}
		u.status, u.rows, u.want.results = m.Status(), rows, wire.Lines(rows)
		u.want.members, u.want.probe = membersText(m.Members(u.row)), u.probe.of(m)
		h.turns = append(h.turns, u)
	}
	return h
}

// outcome gives only the code of a problem: where several events and rows make a
// write late, any may be named.
func outcome(r wire.Receipt, problem *wire.Problem) string {
	if problem != nil {
		problem = &wire.Problem{Code: problem.Code}
	}
	return receiptText(r, problem)
}

// expect fails with the commands up to a turn, as a script has them.
func (h history) expect(t *testing.T, turn int, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	var script strings.Builder
	for _, u := range h.turns[:turn+1] {
		script.WriteString(u.write.String() + "----\n\n")
		if u.upset != "" {
			script.WriteString(u.upset + "\n----\nok\n\n")
		}
	}
	t.Fatalf("job\n%s\n----\nok\n\n%s%s after write %d:\n%s\nwant:\n%s", h.spec, &script, what, turn+1, got, want)
}

// play holds a system to the model's answers, through checkpoints and restarts.
func (h history) play(t *testing.T, sys system) {
	for i, u := range h.turns {
		h.expect(t, i, "the receipt", outcome(sys.Write(u.write)), u.want.receipt)
		if u.upset == "checkpoint" {
			sys.Checkpoint()
		} else if u.upset != "" {
			sys.Restart(u.upset == "restart crash")
		}
		h.expect(t, i, fmt.Sprint("the probe ", u.probe), u.probe.of(sys), u.want.probe)
		h.expect(t, i, "the results", wire.Lines(sys.Results()), u.want.results)
		h.expect(t, i, "the status", sys.Status().String(), u.status.String())
		h.expect(t, i, "the members of "+u.row.String(), membersText(sys.Members(u.row)), u.want.members)
	}
	h.expect(t, len(h.turns)-1, "the refused list", wire.Lines(sys.Refused()), wire.Lines(h.model.Refused()))
}

func eachHistory(t *testing.T, firstSeed uint64, sparseCount, denseCount int, test func(t *testing.T, h history)) {
	for _, kind := range []struct {
		name  string
		shape shape
		count int
	}{{"dense", dense, denseCount}, {"sparse", sparse, sparseCount}} {
		for i := range uint64(kind.count * *scale) {
			t.Run(fmt.Sprintf("%s-%d", kind.name, firstSeed+i), func(t *testing.T) {
				t.Parallel()
				g := newGenerator(firstSeed+i, kind.shape)
				test(t, newHistory(t, g, g.spec(windowChoices[i%uint64(len(windowChoices))], ""), g.mixed))
			})
		}
	}
}

// eachHistoryByJoin has count histories for each kind of join, and for none, whose tests are named noJoin.
// setUp adjusts the generator of each.
func eachHistoryByJoin(t *testing.T, firstSeed uint64, count int, noJoin string, setUp func(g *generator, join string), test func(t *testing.T, h history)) {
	for kind, join := range joinChoices {
		for i := range count * *scale {
			seed := firstSeed + uint64(i*len(joinChoices)+kind)
			t.Run(fmt.Sprintf("%s-%d", cmp.Or(join, noJoin), seed), func(t *testing.T) {
				t.Parallel()
				g := newGenerator(seed, sparse)
				setUp(g, join)
				test(t, newHistory(t, g, g.spec(windowChoices[i%len(windowChoices)], join), g.mixed))
			})
		}
	}
}

// eachHistoryOfTwoInputs has count histories for each kind of join, and for none.
func eachHistoryOfTwoInputs(t *testing.T, firstSeed uint64, count int, test func(t *testing.T, h history)) {
	setUp := func(g *generator, _ string) { g.nameInputs("a", "b") }
	eachHistoryByJoin(t, firstSeed, count, "union", setUp, test)
}

func playOnEngine(t *testing.T, h history) {
	h.play(t, openEngine(t, h.spec))
	h.play(t, openColdEngine(t, h.spec))
}

// playOnService keeps the job hot for every other history, and cold for the rest.
func playOnService(t *testing.T, h history) {
	open := openService
	if len(h.spec)%2 == 0 || *alwaysCold {
		open = openColdService
	}
	s := open(t, h.spec)
	s.hasEach = h.g.itemFields != nil
	h.play(t, s)
	h.reread(t, s)
	h.query(t, s)
	h.eventHistories(t, s)
	h.rowHistories(t, s)
	h.forks(t, s)

	if _, floor := h.model.Expired(); floor > 0 {
		return // the changelog has lost its start
	}
	undisturbed := openService(t, h.spec)
	for _, u := range h.turns {
		undisturbed.Write(u.write)
	}
	h.expect(t, len(h.turns)-1, "the changelog, against that of a run with no restart,", s.changelog(), undisturbed.changelog())
}

func TestEngineAgreesWithModel(t *testing.T) {
	eachHistory(t, 0, longtest.Size(1, 4)*len(windowChoices), longtest.Size(1, 4), playOnEngine)
}

func TestServiceAgreesWithModel(t *testing.T) {
	eachHistory(t, 1_000_000, len(windowChoices), longtest.Size(1, 2), playOnService)
}

func TestEngineAgreesWithModelOnTwoInputs(t *testing.T) {
	eachHistoryOfTwoInputs(t, 2_000_000, len(windowChoices), playOnEngine)
}

func TestServiceAgreesWithModelOnTwoInputs(t *testing.T) {
	eachHistoryOfTwoInputs(t, 3_000_000, kindsOfWindow, playOnService)
}

// eachRestatingHistory has count histories for each kind of join, and for one input.
func eachRestatingHistory(t *testing.T, firstSeed uint64, count int, test func(t *testing.T, h history)) {
	setUp := func(g *generator, join string) {
		g.restates = true
		if join != "" {
			g.nameInputs("a", "b")
		}
	}
	eachHistoryByJoin(t, firstSeed, count, "plain", setUp, test)
}

func TestEngineAgreesWithModelOnRestatements(t *testing.T) {
	eachRestatingHistory(t, 4_000_000, longtest.Size(kindsOfWindow, len(windowChoices)), playOnEngine)
}

func TestServiceAgreesWithModelOnRestatements(t *testing.T) {
	eachRestatingHistory(t, 5_000_000, longtest.Size(3, kindsOfWindow), playOnService)
}

func TestDeepTreesAgreeWithModel(t *testing.T) {
	for name, window := range map[string]string{
		"sliding": `{"type":"sliding","size":"60s","slide":"25s"}`,
		"session": `{"type":"session","gap":"1s"}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGenerator(0, deep)
			spec := overDefaults(t, `{"input":{"key":["k"]},"window":`+window+`,"aggregates":{"sum":{"fn":"sum","field":"v"},"last":{"fn":"last","field":"v"}}}`)
			h := newHistory(t, g, spec, g.tides)
			playOnEngine(t, h)
			h.play(t, openService(t, spec))
			h.play(t, openColdService(t, spec))
		})
	}
}

// Rows of a dozen members or more share the states of growing aggregates, or get their own if they change often.
func TestDeepTreesAgreeWithModelOnGrowingAggregates(t *testing.T) {
	const aggregates = `{"distinct":{"fn":"distinct","field":"v"},"top":{"fn":"top_k","field":"v","k":3},
		"heaviest":{"fn":"top_k","field":"n","k":2,"weight":"v"},"quantile":{"fn":"quantile","field":"v","q":0.3}}`
	for name, settings := range map[string]string{
		"tumbling":      `"window":{"type":"tumbling","size":"20s"}`,
		"sliding":       `"window":{"type":"sliding","size":"40s","slide":"7s"}`,
		"sliding-fired": `"window":{"type":"sliding","size":"20s","slide":"5s"},"emit":"fired"`,
		"cumulating":    `"window":{"type":"cumulating","size":"40s","step":"10s"}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGenerator(1, deep)
			playOnEngine(t, newHistory(t, g, overDefaults(t, `{"input":{"key":["k"]},`+settings+`,"aggregates":`+aggregates+`}`), g.tides))
		})
	}
}
