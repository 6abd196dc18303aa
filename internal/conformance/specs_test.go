package conformance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// windowChoice is a window, and the scale of time that suits it.
type windowChoice struct {
	settings   string        // or "" for no window
	tick       time.Duration // or 0 for a second
	zone, date string        // the history passes this date, on which the zone's clocks change
}

// kindsOfWindow is how many of the first choices it takes to have each kind.
const kindsOfWindow = 7

var windowChoices = []windowChoice{
	{settings: `"tumbling","size":"10s"`},
	{settings: `"session","gap":"3s"`},
	{settings: `"sliding","size":"10s","slide":"3s","offset":"1s"`},
	{settings: `"session","gap":"4s","cut":"10s"`},
	{settings: `"cumulating","size":"12s","step":"4s"`},
	{`"calendar","unit":"day"`, 2 * time.Hour, "Europe/Berlin", "2021-03-28"},
	{},
	{`"session","gap":"5h","cut":"day"`, time.Hour, "America/Sao_Paulo", "2018-02-18"}, // back from midnight
	{settings: `"tumbling","size":"7s","offset":"2s"`},
	{settings: `"sliding","size":"10s","slide":"5s"`},
	{settings: `"session","gap":"1s"`},
	{settings: `"session","gap":"6s"`},
	{settings: `"session","gap":"6s","cut":"5s"`},
	{`"calendar","unit":"day"`, time.Hour, "America/Sao_Paulo", "2017-10-15"}, // no midnight
	{`"calendar","unit":"day"`, time.Hour, "America/Havana", "2019-11-03"},    // midnight twice
	{`"calendar","unit":"week"`, 13 * time.Hour, "Australia/Lord_Howe", "2021-04-04"},
	{`"calendar","unit":"month"`, 71 * time.Hour, "Europe/Berlin", "2021-10-31"},
	{`"calendar","unit":"quarter"`, 9 * 24 * time.Hour, "America/New_York", "2019-03-10"},
	{`"calendar","unit":"year"`, 36 * 24 * time.Hour, "Pacific/Auckland", "2010-04-04"},
}

var aggregateChoices = []string{
	`"min","field":"v"`, `"max","field":"v"`, `"avg","field":"v"`, `"count","field":"note"`, `"count"`,
	`"sum","field":"n"`, `"variance","field":"v"`, `"stddev","field":"v"`,
	`"distinct","field":"v"`, `"top_k","field":"n","k":2`, `"top_k","field":"note","k":3,"weight":"v"`,
	`"quantile","field":"v","q":0.9`, `"quantile","field":"n","q":0.5`, `"first","field":"v"`, `"last","field":"v"`,
	`"quantile","field":"v","q":0.75,"method":"nearest"`, `"quantile","field":"v","q":0.3,"method":"linear"`,
	`"first","field":"v","by":"n"`, `"last","field":"note","by":"n"`,
	`"custom","init":"0","step":"coalesce(n, 0) - acc","finish":"acc * 2"`,
	`"custom","init":"''","step":"concat(acc, n > 2 ? 'h' : 'l')","merge":"concat(a, b)"`,
	`"custom","init":"0","step":"acc + 12 / (4 - coalesce(n, 1))","merge":"a + b"`, // fails on n = 4
}

var levelChoices = []string{
	`"integral","field":"v"`, `"integral","field":"n","delta":true,"per":"1h"`, `"time_avg","field":"n"`, `"time_avg","field":"v","delta":true`,
	`"peak","field":"n"`, `"peak","field":"v","delta":true`, `"increase","field":"n"`, `"increase","field":"v"`,
}

// joinChoices are the ways to have two inputs: "" is with no join.
var joinChoices = []string{"", "inner", "left", "asof"}

var plainField = regexp.MustCompile(`\b(v|n|note)\b`)

// ofOneSide makes settings name, in a join, the fields of one of the inputs.
func (g *generator) ofOneSide(settings string) string {
	if !g.joined {
		return settings
	}
	return plainField.ReplaceAllString(settings, pick(g, g.inputs...).name+".$1")
}

// where returns a where setting, one time in n.
func (g *generator) where(n int) string {
	if !g.oneIn(n) {
		return ""
	}
	return `,"where":"` + pick(g, "note != 'b'", "n > 0", "n > 2 || note == 'a'") + `"`
}

// aggregates returns the sum of v, and n of the choices.
func (g *generator) aggregates(n int) string {
	list := []string{g.ofOneSide(`"sum":{"fn":"sum","field":"v"}`)}
	for _, i := range g.Perm(len(aggregateChoices))[:n] {
		list = append(list, fmt.Sprintf(`"a%d":{"fn":%s%s}`, i, g.ofOneSide(aggregateChoices[i]), g.ofOneSide(g.where(3))))
	}
	return "{" + strings.Join(list, ",") + "}"
}

// levels returns some functions of a level, each after a comma, if the spec is to have any.
func (g *generator) levels() (list string) {
	if !g.meters {
		return ""
	}
	for _, i := range g.Perm(len(levelChoices))[:pick(g, 1, 1, 3)] {
		list += fmt.Sprintf(`,"l%d":{"fn":%s%s}`, i, g.ofOneSide(levelChoices[i]), g.ofOneSide(g.where(4)))
	}
	return list
}

// window returns the settings of a window and its aggregates.
func (g *generator) window(w windowChoice, aggregateCount int) (window, aggregates string) {
	window = `{"type":` + w.settings
	if g.meters && !strings.Contains(w.settings, "session") {
		window += pick(g, ``, `,"carry":true`, `,"carry":true`, `,"carry":`+g.ticks(17))
	}
	aggregates = strings.TrimSuffix(g.aggregates(aggregateCount), "}") + g.levels() + "}"
	if slices.Contains(g.itemFields, "v") {
		aggregates = strings.ReplaceAll(aggregates, `"v"`, `"_item.v"`)
	}
	return window + "}", aggregates
}

func (g *generator) ticks(n int) string { return fmt.Sprintf(`"%ds"`, g.tick*wire.Time(n)/1000) }

// spec returns a spec with that window, and sets the generator's scale of time to suit.
// It has the generator's inputs, and a join of that type unless it is "".
func (g *generator) spec(w windowChoice, join string) string {
	var more string
	if date, err := time.Parse(time.DateOnly, w.date); err == nil {
		g.tick = wire.Time(w.tick.Milliseconds())
		g.clock, more = wire.Time(date.UnixMilli())-20*g.tick, fmt.Sprintf(`,"timezone":%q`, w.zone)
	}
	if g.restates {
		more += `,"restate":true`
	}
	g.joined = join != ""
	if g.joined {
		settings := g.join(join)
		for strings.Contains(w.settings, "_field") && strings.Contains(settings, `"key"`) { // The key has the calendar.
			settings = g.join(join)
		}
		more += `,"join":` + settings
	}
	if w.settings != "" {
		window, aggregates := g.window(w, pick(g, 7, 7, 1))
		more += `,"window":` + window + `,"aggregates":` + aggregates + pick(g, ``, `,"trigger":{"type":"count","count":3}`)
	}
	mayExpire := !g.meters || !g.rewrites // The model does not know which levels a task may keep.
	if g.oneIn(3) && mayExpire {
		more += `,"retention":` + g.ticks(pick(g, 1, 5, 15))
	}
	g.key = pick(g, []string{"k"}, []string{"k"}, []string{"k", "level"})
	if slices.Contains(g.itemFields, "k") {
		g.key[0] = "_item.k"
	}
	inputs := `"input":` + g.input(g.inputs[0])
	if len(g.inputs) > 1 {
		inputs = fmt.Sprintf(`"inputs":{"a":%s,"b":%s}`, g.input(g.inputs[0]), g.input(g.inputs[1]))
	}
	return fmt.Sprintf(`{%s,"lateness":%s,"emit":%q,"cleanup":%q%s}`,
		inputs, g.ticks(pick(g, 0, 0, 2, 7)), pick(g, "all", "all", "fired", "final"), pick(g, "auto", "auto", "manual"), more)
}

// input returns the settings of an input, and decides whether its producer sends revisions.
func (g *generator) input(p *producer) string {
	settings := g.inputSettings()
	p.revised = g.oneIn(3)
	if g.meters && !p.revised && g.oneIn(6) {
		settings += `,"on_repeat":"ignore"`
	}
	return withRevision(settings, p.revised)
}

func withRevision(settings string, isRevised bool) string {
	if isRevised {
		settings += `,"revision":"rev"`
	}
	return "{" + settings + "}"
}

// inputSettings returns the members of an input's object, but for its revision.
func (g *generator) inputSettings() string {
	input := `"key":["` + strings.Join(g.key, `","`) + `"]` + g.where(3)
	maps := []string{`,"map":{"level":"n > 2 ? 'h' : 'l'"}`, `,"map":{"v":"n * 19.99","level":"n > 2 ? 'h' : 'l'"}`}
	if !g.joined || len(g.key) == 1 { // or no key would match
		maps = append(maps, ``, ``)
	}
	input += pick(g, maps...)
	if g.itemFields != nil {
		input += `,"each":"items"`
	}
	if slices.Contains(g.itemFields, "time") {
		input += `,"time":"_item.time"`
	}
	input += pick(g, ``, ``, `,"watermark":{"delay":`+g.ticks(4)+`}`, `,"watermark":{"delay":`+g.ticks(9)+`,"max_jump":`+g.ticks(6)+`}`)
	return input
}

func (g *generator) join(kind string) string {
	join := `"type":"` + kind + `",` + pick(g, `"left":"a","right":"b"`, `"left":"b","right":"a"`)
	if kind != "asof" {
		join += `,"before":` + g.ticks(pick(g, 0, 2, 5, 12)) + `,"after":` + g.ticks(pick(g, 0, 1, 4))
	}
	join += pick(g, ``, ``, ``, g.ofOneSide(g.where(1)), `,"where":"a.note != b.note || a.n > 2"`, antiJoin(kind))
	join += pick(g, ``, ``, ``, `,"key":[]`, g.ofOneSide(`,"key":["note"]`), `,"map":{"share":"840 / (7 - a.n - b.n)"}`,
		g.ofOneSide(`,"map":{"level":"n > 2 ? 'h' : 'l'"},"key":["level","a.k"]`))
	return "{" + join + "}"
}

// antiJoin returns a where that keeps the events with no match, if the join has any.
func antiJoin(kind string) string {
	if kind == "inner" {
		return ""
	}
	return `,"where":"b == nil || a == nil"`
}
