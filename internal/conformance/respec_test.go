package conformance

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// The generator's part in histories that change a job's past.

// settings is a spec by its top-level settings.
type settings map[string]json.RawMessage

func (s settings) text(t *testing.T) string {
	text, err := json.Marshal(s)
	check(t, err)
	return string(text)
}

// respec returns a spec to migrate to. It changes the generator's inputs and key to those of that spec,
// and returns a function that changes them back.
func (g *generator) respec(t *testing.T, spec string) (next string, undo func()) {
	inputs, key, joined := g.inputs, g.key, g.joined
	s := decode[settings](t, []byte(spec))
	if len(g.inputs) > 1 && g.oneIn(3) {
		g.rejoin(s)
	}
	if g.oneIn(2) || g.joined != joined {
		g.rewindow(s)
	}
	if g.oneIn(2) || g.joined != joined {
		g.reinput(t, s)
	}
	if s["retention"] == nil && g.oneIn(3) { // The model does not know from when a job has deleted events.
		s["lateness"] = []byte(g.ticks(pick(g, 0, 2, 7)))
	}
	emits := []string{`"all"`, `"fired"`, `"final"`}
	if g.oneIn(4) || s.text(t) == decode[settings](t, []byte(spec)).text(t) {
		s["emit"] = []byte(pick(g, slices.DeleteFunc(emits, func(e string) bool { return e == string(s["emit"]) })...))
	}
	return s.text(t), func() { g.inputs, g.key, g.joined = inputs, key, joined }
}

func (g *generator) rejoin(s settings) {
	kind := pick(g, joinChoices...)
	g.joined = kind != ""
	delete(s, "join")
	if g.joined {
		s["join"] = []byte(g.join(kind))
	}
}

func (g *generator) rewindow(s settings) {
	choices := slices.DeleteFunc(slices.Clone(windowChoices), func(w windowChoice) bool { return w.tick != 0 })
	if g.itemFields != nil { // The model does not know the rows of items without a window.
		choices = slices.DeleteFunc(choices, func(w windowChoice) bool { return w.settings == "" })
	}
	if g.tick != 1000 {
		choices = []windowChoice{
			{settings: `"tumbling","size":` + g.ticks(10)}, {settings: `"session","gap":` + g.ticks(3)}, {settings: `"calendar","unit":"month"`},
		}
	}
	delete(s, "window")
	delete(s, "aggregates")
	delete(s, "trigger")
	if w := pick(g, choices...); w.settings != "" {
		window, aggregates := g.window(w, 3)
		s["window"] = []byte(window)
		s["aggregates"] = []byte(aggregates)
	}
}

// reinput gives the inputs other keys, filters, maps and watermarks. Without a join it may also remove
// the last input, or add a new one.
func (g *generator) reinput(t *testing.T, s settings) {
	g.key = pick(g, []string{"k"}, []string{"k", "level"})
	isNamed := s["inputs"] != nil
	switch {
	case !isNamed || g.joined || !g.oneIn(3):
	case len(g.inputs) > 1:
		g.inputs = g.inputs[:1:1]
	default:
		g.inputs = append(g.inputs[:1:1], &producer{name: "b", sent: map[string][][]string{}})
	}
	inputs := settings{}
	for _, p := range g.inputs {
		inputs[p.name] = []byte(withRevision(g.inputSettings(), p.revised))
	}
	if isNamed {
		s["inputs"] = []byte(inputs.text(t))
	} else {
		s["input"] = inputs[""]
	}
}

func (g *generator) amendment() wire.Amendment {
	a := wire.Amendment{Input: pick(g, g.inputs...).name, DryRun: g.oneIn(6), Restate: g.restates && !g.oneIn(3)}
	a.From = g.time()
	a.To = a.From + wire.Time(1+g.IntN(g.spread))*g.tick
	a.Key = pick(g, nil, []string{"x"}, []string{"7"})
	a.Where = pick(g, "", "", "note != 'b'", "n > 0")
	set := pick(g, [2]string{}, [2]string{"k", "'xy'"}, [2]string{"note", "'b'"}, [2]string{"time", "time - 3"}, [2]string{"n", "coalesce(n, 0) > 2 ? 0 : 3"})
	a.Field, a.Value = set[0], set[1]
	return a
}

// erasure returns an erasure, which has a key only if it may.
func (g *generator) erasure(mayHaveKey bool) wire.Erasure {
	switch in := pick(g, g.inputs...); {
	case mayHaveKey && g.oneIn(2):
		return wire.Erasure{Key: []string{pick(g, "x", "xy", "7")}, Where: pick(g, "", "", "n > 0")}
	case len(in.ids) > 0 && !g.oneIn(3):
		return wire.Erasure{IDs: []string{wire.Name(in.name, pick(g, in.ids...)), wire.Name(in.name, pick(g, in.ids...))}}
	}
	return wire.Erasure{Where: pick(g, "n > 2 || note == 'a'", "note != 'b'")}
}
