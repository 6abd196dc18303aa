package conformance

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/conformance/wire"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
)

// These tests have so many left events for each key that the engine defers its pairing. A
// pair cannot be read if its two values are equal, or if either is text.
const dividingJoin = `{"inputs":{"l":{"key":"k","time_unit":"ms"},"r":{"key":"k","time_unit":"ms"}},
	"join":{"type":"asof","left":"l","right":"r","map":{"x":"r.v == nil ? nil : (l.v - r.v) / (l.v - r.v) * r.v"}},
	"window":{"type":"tumbling","size":"1d"},"aggregates":{"sum":{"fn":"sum","field":"x"}}}`

// notANumber stands for a value that is text.
const notANumber = -1

func (p point) line(id string) wire.Line {
	value := fmt.Sprint(p.value)
	if p.value == notANumber {
		value = `"n/a"`
	}
	return wire.Line{Put: fmt.Sprintf(`{"id":%q,"k":%q,"time":%d,"v":%s}`, id, p.key, p.time, value)}
}

// joined is the events of a join, by input and ID. No two of an input share a time.
type joined map[string]map[string]point

// sums returns each key's sum by a scan, and fails if a pair cannot be read.
func (events joined) sums(t *testing.T) map[string]int {
	t.Helper()
	sums := map[string]int{}
	rights := slices.SortedFunc(maps.Values(events["r"]), func(a, b point) int { return int(b.time - a.time) })
	for id, left := range events["l"] {
		at, _ := slices.BinarySearchFunc(rights, left.time, func(r point, t wire.Time) int { return int(t - r.time) })
		for at < len(rights) && rights[at].key != left.key {
			at++
		}
		if at == len(rights) {
			continue
		}
		if right := rights[at]; right.value == left.value || right.value == notANumber || left.value == notANumber {
			t.Fatalf("the left event %s is left in a pair that cannot be read", id)
		}
		sums[left.key] += rights[at].value
	}
	return sums
}

func (b *bareEngine) sums() map[string]int {
	sums := map[string]int{}
	for _, r := range b.Results() {
		if sum := decode[struct{ Sum int }](b.t, r.Values).Sum; sum != 0 {
			sums[r.Key[0]] = sum
		}
	}
	return sums
}

// change is a put, or with no key a retraction.
type change struct {
	id string
	point
}

// writeWithin makes a batch that may change so many pairs, and makes its accepted changes to events too.
func (b *bareEngine) writeWithin(pairs int, input string, changes []change, events joined) (refused int) {
	b.t.Helper()
	w := wire.Write{Kind: wire.Batch, Input: input, SkipInvalid: true}
	for _, c := range changes {
		if c.key == "" {
			w.Lines = append(w.Lines, wire.Line{Retract: c.id})
		} else {
			w.Lines = append(w.Lines, c.line(c.id))
		}
	}
	cmd, err := b.command(w)
	check(b.t, err)
	cmd.MaxRows = pairs
	b.chill()
	before := b.sums()
	cmd.DryRun = true
	_, err = b.apply(b.t.Context(), cmd)
	check(b.t, err)
	if !maps.Equal(b.sums(), before) {
		b.t.Fatal("a dry run changed the rows")
	}
	cmd.DryRun = false
	commit, err := b.apply(b.t.Context(), cmd)
	check(b.t, err)
	b.past.record(cmd.Lines, commit)
	for i, c := range changes {
		switch commit.Outcomes[i] {
		case engine.Inserted, engine.Replaced:
			events[input][c.id] = c.point
		case engine.Retracted:
			delete(events[input], c.id)
		}
	}
	if got, want := b.sums(), events.sums(b.t); !maps.Equal(got, want) {
		b.t.Fatalf("the sums are %v, and a scan gives %v", got, want)
	}
	return len(commit.Refusals)
}

func TestAsOfMovesEachLeftEventAFewTimesInABatch(t *testing.T) {
	const n, pairsPerEvent = 1200, 30
	each := func(keys int, offset wire.Time, value func(i int) int) (changes []change) {
		for i := range n {
			changes = append(changes, change{fmt.Sprint(i), point{fmt.Sprint("k", i%keys), wire.Time(10*i) + offset, value(i)}})
		}
		return changes
	}
	always := func(v int) func(int) int { return func(int) int { return v } }
	badAt := func(good int, bad func(i int) bool) func(int) int {
		return func(i int) int { return map[bool]int{true: notANumber, false: good}[bad(i)] }
	}
	for name, tc := range map[string]struct {
		keys          int
		lefts, rights func(int) int
		refused       int
	}{
		"clean":                    {1, always(1), always(2), 0},
		"many small keys":          {6, always(1), always(2), 0},
		"the last right is bad":    {1, always(1), badAt(2, func(i int) bool { return i == n-1 }), 1},
		"every other right is bad": {1, always(1), badAt(2, func(i int) bool { return i%2 == 1 }), n / 2},
		"the last left is bad":     {1, badAt(1, func(i int) bool { return i == n-1 }), always(2), n},
	} {
		t.Run(name, func(t *testing.T) {
			b, events := openEngine(t, dividingJoin), joined{"l": {}, "r": {}}
			b.writeWithin(n, "l", each(tc.keys, 1, tc.lefts), events)
			if refused := b.writeWithin(pairsPerEvent*n, "r", each(tc.keys, 0, tc.rights), events); refused != tc.refused {
				t.Fatalf("%d lines were refused, want %d", refused, tc.refused)
			}
			var retractions []change
			for i := range n {
				retractions = append(retractions, change{id: fmt.Sprint(n - 1 - i)})
			}
			b.writeWithin(pairsPerEvent*n, "r", retractions, events)
		})
	}
}

func TestOneLateLineDoesNotUndoDeferral(t *testing.T) {
	const n = 1200
	b := openEngine(t, `{"inputs":{"l":{"key":"k","time_unit":"ms"},"r":{"key":"k","time_unit":"ms"}},
		"join":{"type":"asof","left":"l","right":"r","where":"r.v != 0"},"window":{"type":"session","gap":"10s"}}`)
	lefts := []wire.Line{point{"y", 0, 1}.line("first"), point{"y", 9000, 1}.line("second")}
	var rights []wire.Line
	for i := range n {
		lefts = append(lefts, point{"x", wire.Time(20_001 + 10*i), 1}.line(fmt.Sprint(i)))
		rights = append(rights, point{"x", wire.Time(20_000 + 10*i), 1}.line(fmt.Sprint(i)))
	}
	b.Write(wire.Write{Kind: wire.Batch, Input: "l", Lines: lefts})
	b.Write(wire.Write{Kind: wire.Watermark, To: 12_000})
	cmd, err := b.command(wire.Write{Kind: wire.Batch, Input: "r", Lines: append(rights, point{"y", 8000, 0}.line("ends the session"))})
	check(t, err)
	cmd.MaxRows = 10 * n
	commit, err := b.apply(t.Context(), cmd)
	check(t, err)
	if len(commit.Refusals) != 1 || commit.Refusals[0].Index != n || commit.Refusals[0].Err.Code != fault.Late {
		t.Fatalf("the refusals are %v, and only the last line is late", commit.Refusals)
	}
}

// countdown is a context that ends once it has been asked some number of times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestAsOfBatchThatIsCancelledAtAnyPointLeavesEveryPair(t *testing.T) {
	b, events := openEngine(t, dividingJoin), joined{"l": {}, "r": {}}
	var lefts []change
	for i := range 400 {
		lefts = append(lefts, change{fmt.Sprint(i), point{"x", wire.Time(100 + i), 1}})
	}
	b.writeWithin(0, "l", lefts, events)
	b.writeWithin(0, "r", []change{{"first", point{"x", 0, 2}}}, events)
	brief := []wire.Line{point{"x", 20, 3}.line("brief"), {Retract: "brief"}} // which net to nothing
	want := wire.Lines(b.Results())
	for _, first := range [][]wire.Line{nil, {point{"x", 10, notANumber}.line("bad")}} {
		lines := slices.Concat(first, brief, brief, []wire.Line{point{"x", 300, 4}.line("last")})
		cmd, err := b.command(wire.Write{Kind: wire.Batch, Input: "r", Lines: lines, SkipInvalid: true, DryRun: true})
		check(t, err)
		for asked := 0; err != nil || asked == 0; asked += 37 {
			_, err = b.apply(&countdown{t.Context(), asked}, cmd)
			if got := wire.Lines(b.Results()); got != want {
				t.Fatalf("cancelled after %d checks, the rows are %s, want %s", asked, got, want)
			}
		}
	}
}

func TestDeferredPairingAgreesWithAScan(t *testing.T) {
	const ids = 3000
	for seed := range uint64(3 * *scale) {
		random := rand.New(rand.NewPCG(seed, 0))
		open := openEngine
		if seed%2 == 1 {
			open = openColdEngine
		}
		b, events := open(t, dividingJoin), joined{"l": {}, "r": {}}
		for turn := range 8 {
			input, count := "r", 1+random.IntN(300)
			if turn%4 == 0 {
				input, count = "l", ids
			}
			changes := make([]change, count)
			for i := range changes {
				id := random.IntN(map[string]int{"l": ids, "r": 100}[input])
				changes[i].id = fmt.Sprint(id)
				if random.IntN(5) > 0 {
					changes[i].point = point{"x", wire.Time(ids*random.IntN(1000) + id), 1 + random.IntN(400)}
				}
			}
			b.writeWithin(0, input, changes, events)
			if random.IntN(3) == 0 {
				b.Restart(random.IntN(2) == 0)
			}
		}
		b.Restart(true)
		if got, want := b.sums(), events.sums(t); !maps.Equal(got, want) {
			t.Fatalf("seed %d: after a restart the sums are %v, and a scan gives %v", seed, got, want)
		}
	}
}
