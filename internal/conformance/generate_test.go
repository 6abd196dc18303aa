package conformance

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// shape is the size of a random history.
type shape struct {
	writes, maxLines, ids int
	keys                  []string // values of the field k, as JSON
	spread                int      // ticks that times scatter over
	pace                  int      // one write in this many moves time on
}

var (
	// sparse has many small rows, which merge, split and become final all the time.
	sparse = shape{writes: 50, maxLines: 6, ids: 12, keys: []string{`"x"`, `"x"`, `"x"`, `"xy"`, `7`, `"7"`, `null`}, spread: 20, pace: 2}
	// dense has hundreds of events in a row, many at one time, so its trees split and merge.
	dense = shape{writes: 16, maxLines: 300, ids: 700, keys: []string{`"x"`}, spread: 8, pace: 3}
	// deep has enough events under one key for a tree of three levels.
	deep = shape{writes: 2, maxLines: 2500, keys: []string{`"x"`}, spread: 80}
)

// generator makes one spec and its writes. Times are on a coarse grid, so that they
// often meet each other, the bounds of windows and the watermark.
type generator struct {
	*rand.Rand
	shape
	tick   wire.Time // the step of the grid
	key    []string  // the fields of the inputs' key
	joined bool
	// restates is whether the spec allows restatements, which many writes then are.
	restates bool
	// rewrites is whether the history has migrations and erasures.
	rewrites bool
	// meters is whether the spec has levels. itemFields has the fields that it reads from items, if it has each.
	meters     bool
	itemFields []string
	inputs     []*producer
	in         *producer // whose turn it is
	written    int
	clock      wire.Time // what times scatter around
}

// producer is what has been sent to one input.
type producer struct {
	name    string
	revised bool
	sent    map[string][][]string // each ID's versions, as lists of fields
	ids     []string              // in the order first sent
}

func newGenerator(seed uint64, s shape) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), shape: s, tick: 1000, key: []string{"k"}, clock: -20_000}
	g.nameInputs("")
	return g
}

func (g *generator) nameInputs(names ...string) {
	g.inputs = nil
	for _, name := range names {
		g.in = &producer{name: name, sent: map[string][][]string{}}
		g.inputs = append(g.inputs, g.in)
	}
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) time() wire.Time {
	if g.restates && g.oneIn(6) {
		return g.clock - wire.Time(g.IntN(3*g.spread))*g.tick
	}
	return g.clock + wire.Time(g.IntN(g.spread)-g.spread/2)*g.tick + pick(g, 0, 0, 0, 0, 0, 0, -1, g.tick/2)
}

// exactTime returns seconds, at times with digits beyond the millisecond.
func (g *generator) exactTime() string {
	nanos := int64(g.time())*1e6 + pick[int64](g, 0, 0, 0, 0, 1, 500_000, 999_999)
	return big.NewRat(nanos, 1e9).FloatString(9)
}

// mixed yields writes of every kind.
func (g *generator) mixed(yield func(wire.Write) bool) {
	for range g.writes {
		if !yield(g.write()) {
			return
		}
	}
}

// tides yields rounds that fill a key, drain most of it, and seal part of what is
// left. They are transactions, which the model judges once and not line by line.
func (g *generator) tides(yield func(wire.Write) bool) {
	for round := range g.writes {
		g.clock += wire.Time(2 * g.spread * 1000)
		var lines []wire.Line
		var retractions [3][]wire.Line
		for i := range g.maxLines {
			id, fields := fmt.Sprintf("r%d-%d", round, i), g.fields()
			lines = append(lines, wire.Line{Put: `{"id":"` + id + `",` + strings.Join(fields, ",") + "}"})
			part := pick(g, 0, 0, 1, 1, 1, 1, 1, 1, 1, 2)
			retractions[part] = append(retractions[part], wire.Line{Retract: id})
		}
		writes := []wire.Write{
			{Kind: wire.Transaction, Lines: lines},
			{Kind: wire.Transaction, Lines: retractions[1], DryRun: true},
			{Kind: wire.Transaction, Lines: retractions[0]},
		}
		if round%2 == 0 { // odd rounds seal a full tree
			writes = append(writes, wire.Write{Kind: wire.Transaction, Lines: retractions[1]})
			// Small steps make a node merge with one whose partial result is cached.
			for few := range slices.Chunk(retractions[2][:len(retractions[2])/2], 4) {
				writes = append(writes, wire.Write{Kind: wire.Transaction, Lines: few})
			}
		}
		for _, w := range append(writes, wire.Write{Kind: wire.Watermark, To: g.clock + 25_000}) {
			if !yield(w) {
				return
			}
		}
	}
}

func (g *generator) write() wire.Write {
	g.written++
	if g.oneIn(g.pace) {
		g.clock += wire.Time(g.IntN(6)) * g.tick
	}
	w := wire.Write{DryRun: g.oneIn(10), Restate: g.restates && g.oneIn(2)}
	w.Kind = pick(g, wire.Batch, wire.Batch, wire.Batch, wire.Batch, wire.Batch, wire.Batch,
		wire.Transaction, wire.Transaction, wire.Transaction, wire.Watermark, wire.Watermark, wire.Forget)
	switch w.Kind {
	case wire.Batch:
		g.in = pick(g, g.inputs...)
		w.Input, w.SkipInvalid = g.in.name, g.oneIn(5)
		purge := g.oneIn(8)
		for n := 1 + g.IntN(g.maxLines); len(w.Lines) < n; {
			if id := g.id(); purge {
				w.Lines = append(w.Lines, g.retract(id))
			} else {
				w.Lines = append(w.Lines, g.burst(id)...)
			}
		}
		if w.SkipInvalid || g.oneIn(40) {
			w.Lines = slices.Insert(w.Lines, g.IntN(len(w.Lines)), wire.Line{Put: g.badEvent()})
		}
	case wire.Transaction:
		named := map[string]bool{}
		for range 1 + g.IntN(4) {
			g.in = pick(g, g.inputs...)
			if id := g.id(); !named[g.in.name+id] {
				l := g.burst(id)[0]
				l.Input = g.in.name
				named[g.in.name+id], w.Lines = true, append(w.Lines, l)
			}
		}
	case wire.Watermark, wire.Forget:
		w.To = g.clock - wire.Time(g.IntN(8))*g.tick - pick[wire.Time](g, 0, 0, 0, 1)
		if w.Kind == wire.Watermark && g.oneIn(2) {
			w.Input = pick(g, g.inputs...).name
		}
	}
	return w
}

// badEvent returns an event whose v is no number.
func (g *generator) badEvent() string {
	fields := `"time":` + g.time().String() + `,"k":` + g.keys[0] + `,"v":"ten"`
	if g.itemFields != nil {
		fields += `,"items":[{` + fields + `}]`
	}
	return `{"id":"bad",` + fields + `}`
}

// id returns mostly a new ID or a recent one, and sometimes one that may be sealed.
func (g *generator) id() string {
	switch n := len(g.in.ids); {
	case n == 0 || g.IntN(5) < 2:
		g.in.ids = append(g.in.ids, fmt.Sprintf("e%d", n))
		return g.in.ids[n]
	case g.oneIn(6):
		return pick(g, g.in.ids...)
	default:
		return pick(g, g.in.ids[max(0, n-g.ids):]...)
	}
}

// burst returns one or more changes to an ID.
func (g *generator) burst(id string) []wire.Line {
	retract := g.retract(id)
	versions := g.in.sent[id]
	if len(versions) == 0 {
		return []wire.Line{g.put(id, g.fields())}
	}
	last := versions[len(versions)-1]
	switch g.IntN(10) {
	case 0, 1:
		return []wire.Line{retract}
	case 2:
		return []wire.Line{g.put(id, pick(g, versions...))}
	case 3:
		return []wire.Line{g.put(id, g.fields()), g.put(id, last)}
	case 4:
		return []wire.Line{retract, g.put(id, pick(g, last, g.fields()))}
	case 5:
		return []wire.Line{g.put(id, g.fields()), retract}
	case 6, 7: // one field differs at most
		edited, i := slices.Clone(last), g.IntN(len(last))
		edited[i] = g.fields()[i]
		return []wire.Line{g.put(id, edited)}
	}
	return []wire.Line{g.put(id, g.fields())}
}

func (g *generator) fields() []string {
	if g.itemFields == nil {
		return g.ownFields()
	}
	var items []string
	for range pick(g, 0, 1, 1, 2, 2, 2, 3, 4) {
		items = append(items, "{"+strings.Join(g.ownFields()[:3], ",")+"}")
	}
	return append(g.ownFields(), `"items":[`+strings.Join(items, ",")+"]")
}

func (g *generator) ownFields() []string {
	return []string{
		`"time":` + g.exactTime(),
		`"k":` + pick(g, g.keys...),
		pick(g, `"v":`, `"v":`, `"v":`, `"v":`, `"w":`) + pick(g, fmt.Sprint(g.IntN(2000)-1000), fmt.Sprint(g.IntN(3)),
			pick(g, `0.1`, `0.2`, `-0.3`, `12.5`, `12.50`, `"12.5"`, `125e-1`, `1e16`, `1e-20`, `9223372036854775807`, `null`, `""`)),
		`"note":` + pick(g, `"a"`, `"b"`, `""`, `null`),
		`"n":` + pick(g, `0`, `1`, `1`, `2`, `"2"`, `3`, `3.0`, `3`, `4`, `null`),
		`"rev":` + g.revision(),
	}
}

// revision rises on the whole, but is often repeated or out of order.
func (g *generator) revision() string { return fmt.Sprint(g.written/6 + g.IntN(4)) }

func (g *generator) retract(id string) wire.Line {
	if g.in.revised && !g.oneIn(4) {
		return wire.Line{Retract: id, Revision: g.revision()}
	}
	return wire.Line{Retract: id}
}

// put sends fields in a new order each time.
func (g *generator) put(id string, fields []string) wire.Line {
	g.in.sent[id] = append(g.in.sent[id], fields)
	all := append(slices.Clone(fields), `"id":"`+id+`"`)
	if g.oneIn(25) { // the server assigns the ID
		all = all[:len(fields)]
	}
	g.Shuffle(len(all), func(a, b int) { all[a], all[b] = all[b], all[a] })
	return wire.Line{Put: "{" + strings.Join(all, ",") + "}"}
}
