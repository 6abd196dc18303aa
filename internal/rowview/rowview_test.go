package rowview_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rowview"
	"github.com/errata-stream/errata/internal/spec"
)

const watermark = 60

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSpec returns a job whose windows are 20 ms long, and start each 10 ms.
func newSpec(t *testing.T) *spec.Spec {
	job, err := spec.Parse([]byte(`{"input":{"key":"k"},"window":{"type":"sliding","size":"20ms","slide":"10ms"},"aggregates":{"v":{"fn":"sum","field":"v"}}}`))
	check(t, err)
	return job
}

func newRow(key string, start, count int64, value string) row.Row {
	r := row.Row{Identity: row.Identity{Span: row.Span{Start: start, End: start + 20}, Key: row.KeyOf(key)}}
	r.Image = row.Image{Phase: row.Open, Count: count, Result: row.Result{Values: []byte(`{"v":` + value + `}`)}}
	if r.End <= watermark {
		r.Phase = row.Final
	}
	return r
}

func selected(rows []row.Row, filter row.Filter) []row.Row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row.Row) bool { return !filter.Matches(r.Identity, r.Phase) })
}

func sourceOf(rows []row.Row) rowview.Source {
	rest := func(after *row.Identity) []row.Row {
		return rows[sort.Search(len(rows), func(i int) bool { return after == nil || rows[i].Compare(*after) > 0 }):]
	}
	return rowview.Source{
		Watermark: watermark, ExpiredThrough: instant.None,
		All: func(yield func([]row.Row, error) bool) { yield(rows, nil) },
		After: func(after *row.Identity) iter.Seq2[[]row.Row, error] {
			return func(yield func([]row.Row, error) bool) { yield(rest(after), nil) }
		},
		Page: func(after *row.Identity, limit int) ([]row.Row, bool, error) {
			rows := rest(after)
			return rows[:min(limit, len(rows))], len(rows) > limit, nil
		},
	}
}

var keys = []string{"", "a", "b", "c", "d", "e", "f"}

// filled returns some rows with their gaps filled, one key at a time.
func filled(rows []row.Row, filter row.Filter, method string) (all []row.Row) {
	for _, key := range keys {
		ofKey := row.Filter{Key: row.KeyOf(key), Span: row.Always, MinPhase: row.Open, MaxPhase: row.Final}
		ofKey.Span.End = filter.Span.End
		if method == "empty" {
			ofKey.Span.Start = filter.Span.Start
		}
		own := selected(rows, ofKey)
		isNamed := filter.Key == ofKey.Key && filter.Span.Start != instant.None
		value := "null"
		for start := int64(-100); start < 200 && (len(own) > 0 || isNamed); start += 10 {
			i := slices.IndexFunc(own, func(r row.Row) bool { return r.Start == start })
			hasBegun := filter.Span.Start != instant.None || start > own[0].Start
			hasEnded := filter.Span.End == instant.Never && (len(own) == 0 || start > own[len(own)-1].Start)
			switch {
			case i >= 0:
				all = append(all, own[i])
				if method == "previous" {
					value = valueOf(own[i])
				}
			case hasBegun && !hasEnded:
				all = append(all, newRow(key, start, 0, value))
			}
		}
	}
	slices.SortFunc(all, func(a, b row.Row) int { return a.Compare(b.Identity) })
	return all
}

func valueOf(r row.Row) string { return strings.Trim(string(r.Values), `{"v:}`) }

// values are in descending order.
var values = []string{"10", "2.5", "2", "-1", "null"}

// expected does in whole lists what a view does in pages.
func expected(rows []row.Row, filter row.Filter, options rowview.Options) []row.Row {
	if options.Fill != "" {
		rows = filled(rows, filter, options.Fill)
	}
	rows = slices.DeleteFunc(selected(rows, filter), func(r row.Row) bool { return options.Where != "" && r.Count == 2 })
	if options.Order == nil {
		return rows
	}
	slices.SortStableFunc(rows, func(a, b row.Row) int {
		return cmp.Or(cmp.Compare(a.End, b.End), slices.Index(values, valueOf(a))-slices.Index(values, valueOf(b)), cmp.Compare(a.Count, b.Count))
	})
	ranks := map[row.Span]int{}
	return slices.DeleteFunc(rows, func(r row.Row) bool {
		ranks[r.Span]++
		return options.Top > 0 && ranks[r.Span] > options.Top
	})
}

func lines(rows []row.Row) (text string) {
	for _, r := range rows {
		text += string(r.AppendJSON(nil)) + "\n"
	}
	return text
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// pages reads a view to its end, with each cursor passed through JSON.
func pages(t *testing.T, view *rowview.View, source rowview.Source, limit int) (all []row.Row, count int) {
	for at := (*rowview.Cursor)(nil); count == 0 || at != nil; count++ {
		rows, next, err := view.Page(source, at, limit)
		check(t, err)
		if len(rows) > limit {
			t.Fatalf("a page has %d rows, and the limit is %d", len(rows), limit)
		}
		all = append(all, rows...)
		text, err := json.Marshal(next)
		check(t, err)
		at = nil
		check(t, json.Unmarshal(text, &at))
	}
	return all, count
}

func TestPagesEqualTheWholeList(t *testing.T) {
	job := newSpec(t)
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var rows []row.Row
		density := 1 + random.IntN(8)
		for i := range 10 * len(keys) {
			if random.IntN(density) == 0 {
				rows = append(rows, newRow(keys[i%len(keys)], int64(i/len(keys))*10, 1+random.Int64N(3), pick(random, values...)))
			}
		}
		filter := row.All
		filter.Key = pick(random, "", "", row.KeyOf("b"))
		filter.Span = row.Span{Start: pick(random, instant.None, -25, 40), End: pick(random, instant.Never, 70, 135)}
		filter.MinPhase = pick(random, row.Open, row.Open, row.Final)
		options := rowview.Options{Where: pick(random, "", "count != 2"), Fill: pick(random, "", "empty", "previous")}
		if random.IntN(2) == 0 {
			options.Order = []string{"-v", "count"}
			options.Top = random.IntN(5)
		}
		view, err := rowview.New(job, filter, options)
		check(t, err)
		got, _ := pages(t, view, sourceOf(selected(rows, view.Needs())), pick(random, 1, 2, 3, 1000))
		if want := expected(rows, filter, options); lines(got) != lines(want) {
			t.Fatalf("seed %d: %+v %+v gives\n%swant\n%s", seed, filter, options, lines(got), lines(want))
		}
	}
}

func TestPageLooksAtSoManyRows(t *testing.T) {
	var rows []row.Row
	for i := range int64(150_000) {
		rows = append(rows, newRow("a", 10*i, i, "1"))
	}
	for _, order := range [][]string{nil, {"v"}} {
		view, err := rowview.New(newSpec(t), row.All, rowview.Options{Where: "count == 149999", Order: order})
		check(t, err)
		if got, count := pages(t, view, sourceOf(rows), 10); len(got) != 1 || count != 2 {
			t.Errorf("got %d rows in %d pages, want 1 in 2", len(got), count)
		}
	}
}

func TestRefusals(t *testing.T) {
	year := row.All
	year.Span = row.Span{Start: 0, End: 365 * instant.Day}
	for _, test := range []struct {
		options rowview.Options
		want    string
	}{
		{rowview.Options{Where: "w > 1"}, `where: reads "w", which no row has`},
		{rowview.Options{Where: "v / 0 > 1"}, `where: fails on the row "a"`},
		{rowview.Options{Order: []string{"-w"}}, `order: reads "w", which no row has: a row has "count", "k"`},
		{rowview.Options{Top: 3}, "top: needs an order"},
		{rowview.Options{Fill: "zero"}, "fill: must be empty or previous"},
		{rowview.Options{Fill: "empty"}, "fill: would give more than the limit of 1,000,000 rows"},
	} {
		view, err := rowview.New(newSpec(t), year, test.options)
		if err == nil {
			_, _, err = view.Page(sourceOf([]row.Row{newRow("a", 0, 1, "1")}), nil, 1)
		}
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%+v gives %v, want %s", test.options, err, test.want)
		}
	}
}

func TestNewestFirstIsTheListWithItsEndsReversed(t *testing.T) {
	job := newSpec(t)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		var rows []row.Row
		start := int64(-1 << 40)
		for range random.IntN(30) { // There are runs of windows, some of which have more rows than a probe takes.
			start += pick[int64](random, 1, 10, 3_600_000, 1<<36)
			size := pick(random, 1, 1, 3, 999, 1000, 1001, 2500)
			for range 1 + random.IntN(1500)/size {
				start += pick[int64](random, 1, 10)
				for k := range size {
					rows = append(rows, newRow(fmt.Sprintf("%05d", k), start, 1+random.Int64N(3), pick(random, values...)))
				}
			}
		}
		options := rowview.Options{Where: pick(random, "", "count != 2")}
		if random.IntN(2) == 0 {
			options.Order = []string{"-v", "count"}
			options.Top = random.IntN(5)
		}
		source := sourceOf(rows)
		source.LastEnd = start + pick[int64](random, 20, 1<<41)
		forwards, err := rowview.New(job, row.All, options)
		check(t, err)
		want, _ := pages(t, forwards, source, 1<<20)
		slices.SortStableFunc(want, func(a, b row.Row) int { return cmp.Compare(b.End, a.End) })
		options.NewestFirst = true
		backwards, err := rowview.New(job, row.All, options)
		check(t, err)
		got, _ := pages(t, backwards, source, pick(random, 333, 1000, 5000))
		if !slices.EqualFunc(got, want, func(a, b row.Row) bool { return a.Identity == b.Identity }) {
			t.Fatalf("seed %d: %+v gives %d rows, and not the %d that are wanted in their order", seed, options, len(got), len(want))
		}
	}
}
