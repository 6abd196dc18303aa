package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// The model is too slow for batches of thousands of lines. These histories have no
// line that could be refused, so a sort and a scan give their rows.

type point struct {
	key   string
	time  wire.Time
	value int
}

// largeWindow is a grid, with the windows of each start, or else sessions.
type largeWindow struct {
	settings   string
	slide, gap wire.Time
	lengths    []wire.Time // rising
}

var largeWindows = map[string]largeWindow{
	"tumbling":   {settings: `"size":"1s"`, slide: 1000, lengths: []wire.Time{1000}},
	"sliding":    {settings: `"size":"5s","slide":"1500ms"`, slide: 1500, lengths: []wire.Time{5000}},
	"cumulating": {settings: `"size":"6s","step":"2s"`, slide: 6000, lengths: []wire.Time{2000, 4000, 6000}},
	"session":    {settings: `"gap":"90ms"`, gap: 90},
}

// spans returns the rows of one key's points, which are in time order and after 1970.
func (w largeWindow) spans(points []point) (spans [][2]wire.Time) {
	seen := map[[2]wire.Time]bool{}
	for _, p := range points {
		if n := len(spans) - 1; w.gap > 0 && n >= 0 && p.time < spans[n][1] {
			spans[n][1] = p.time + w.gap
		} else if w.gap > 0 {
			spans = append(spans, [2]wire.Time{p.time, p.time + w.gap})
		}
		for _, length := range w.lengths {
			for start := p.time - p.time%w.slide; start+length > p.time; start -= w.slide {
				if span := [2]wire.Time{start, start + length}; !seen[span] {
					seen[span], spans = true, append(spans, span)
				}
			}
		}
	}
	return spans
}

const largeLateness = 4000

func (w largeWindow) rows(events map[string]point, watermark wire.Time) (rows []wire.Row) {
	byKey := map[string][]point{}
	for _, p := range events {
		byKey[p.key] = append(byKey[p.key], p)
	}
	for key, points := range byKey {
		slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.time, b.time) })
		for _, span := range w.spans(points) {
			r := wire.Row{Window: wire.Window{Key: []string{key}, Start: span[0], End: span[1]}, Phase: "open"}
			if watermark >= r.End+largeLateness {
				r.Phase = "final"
			} else if watermark >= r.End {
				r.Phase = "closing"
			}
			sum, highest := 0, 0
			i, _ := slices.BinarySearchFunc(points, r.Start, func(p point, t wire.Time) int { return cmp.Compare(p.time, t) })
			for ; i < len(points) && points[i].time < r.End; i++ {
				r.Count, sum, highest = r.Count+1, sum+points[i].value, max(highest, points[i].value)
			}
			r.Values = fmt.Appendf(nil, `{"sum":%d,"max":%d}`, sum, highest)
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, inRowOrder)
	return rows
}

func inRowOrder(a, b wire.Row) int {
	return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start), slices.Compare(a.Key, b.Key))
}

// largeBatch makes its changes to events too. All their rows end after the horizon.
func (g *generator) largeBatch(events map[string]point, horizon wire.Time) (lines []wire.Line) {
	ahead, retractions := pick(g, 3000, 20_000, 80_000), pick(g, 0, 2, 9)
	for range pick(g, 5, 300, 4000) {
		id := fmt.Sprint("e", g.written-g.IntN(4000))
		old, exists := events[id]
		exists = exists && old.time >= horizon
		if exists && g.IntN(10) < retractions {
			delete(events, id)
			lines = append(lines, wire.Line{Retract: id})
			continue
		}
		if !exists || !g.oneIn(4) {
			g.written++
			id = fmt.Sprint("e", g.written)
		}
		p := point{pick(g, "x", "x", "x", fmt.Sprint("a long key ", g.IntN(40))), horizon + wire.Time(g.IntN(ahead/10)*10), g.IntN(1000)}
		events[id] = p
		lines = append(lines, wire.Line{Put: fmt.Sprintf(`{"id":%q,"k":%q,"time":%s,"v":%d}`, id, p.key, p.time, p.value)})
	}
	return lines
}

// table is what a consumer of the changelog holds.
type table map[string]wire.Row

func (rows table) apply(t *testing.T, changes []wire.Change) {
	var deleted, written []wire.Row
	for _, c := range changes {
		name := cmp.Or(c.Before, c.After).Window.String()
		if held, ok := rows[name]; ok != (c.Before != nil) || ok && held.String() != c.Before.String() {
			t.Fatalf("the change %s does not follow from %s", c, held)
		}
		delete(rows, name)
		if c.After == nil {
			deleted = append(deleted, *c.Before)
		} else {
			rows[name], written = *c.After, append(written, *c.After)
		}
	}
	if !slices.IsSortedFunc(deleted, inRowOrder) || !slices.IsSortedFunc(written, inRowOrder) {
		t.Fatal("the changes are out of order")
	}
}

func expectRows(t *testing.T, what string, got, want []wire.Row) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i].String() != want[i].String() {
			t.Fatalf("%s: got %s, want %s", what, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: got %d rows, want %d", what, len(got), len(want))
	}
}

func playLarge(t *testing.T, g *generator, sys system, w largeWindow, phases string) {
	events, emitted, watermark := map[string]point{}, table{}, wire.Time(100_000)
	const turns = 18
	for turn := range turns {
		next, write := maps.Clone(events), wire.Write{Kind: wire.Watermark, To: watermark + wire.Time(g.IntN(20)*500)}
		if turn%3 > 0 {
			write = wire.Write{Kind: wire.Batch, Lines: g.largeBatch(next, watermark-largeLateness), DryRun: g.oneIn(6)}
		}
		receipt, problem := sys.Write(write)
		if problem != nil || receipt.Refused > 0 {
			t.Fatalf("write %d: %s", turn, receiptText(receipt, problem))
		} else if write.DryRun {
			continue
		}
		events, watermark = next, receipt.Watermark
		emitted.apply(t, receipt.Changes)
		want := w.rows(events, watermark)
		if g.oneIn(5) || turn == turns-1 { // seldom, since a read puts hidden rows right
			expectRows(t, fmt.Sprint("the results after write ", turn), sys.Results(), want)
		} else if g.oneIn(8) {
			sys.Restart(g.oneIn(2))
		}
		want = slices.DeleteFunc(want, func(r wire.Row) bool { return !strings.Contains(phases, r.Phase) })
		expectRows(t, fmt.Sprint("the changelog after write ", turn), slices.SortedFunc(maps.Values(emitted), inRowOrder), want)
	}
}

func TestLargeBatchesAgreeWithScan(t *testing.T) {
	var seed uint64
	for _, kind := range slices.Sorted(maps.Keys(largeWindows)) {
		for _, emit := range slices.Repeat([][2]string{{"all", "open closing final"}, {"fired", "closing final"}, {"final", "final"}}, *scale) {
			seed++
			g, w := newGenerator(seed, shape{}), largeWindows[kind]
			t.Run(fmt.Sprint(kind, "-", emit[0], "-", seed), func(t *testing.T) {
				t.Parallel()
				spec := fmt.Sprintf(`{"input":{"key":"k"},"window":{"type":%q,%s},"lateness":"%dms","emit":%q,
					"aggregates":{"sum":{"fn":"sum","field":"v"},"max":{"fn":"max","field":"v"}}}`, kind, w.settings, largeLateness, emit[0])
				playLarge(t, g, openEngine(t, spec), w, emit[1])
				playLarge(t, g, openColdEngine(t, spec), w, emit[1])
			})
		}
	}
}
