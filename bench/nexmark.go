package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// query is one of Nexmark's queries as a job. FlinkSql.java has the same in SQL.
type query struct {
	name                      string
	input, window, aggregates string
	// result returns what a row says beside its window, in the form of Flink's, or "" if it is no result.
	result func(*queryRow) string
}

// queryRow has the values of all the queries.
type queryRow struct {
	Key        []string
	Start, End time.Time
	Count      int64
	Values     struct {
		Top []struct {
			Item  string
			Score int64
		}
		Name     string
		Auctions int64
	}
}

const (
	bids       = `"where": "type == 'bid'"`
	tenSeconds = `{"type": "tumbling", "size": "10s"}`
)

func topItem(r *queryRow) string { return fmt.Sprint(r.Values.Top[0].Item, " ", r.Values.Top[0].Score) }

var queries = []query{
	{ // This is the auction with the most bids in each window.
		name: "q5", input: bids, window: `{"type": "sliding", "size": "10s", "slide": "2s"}`,
		aggregates: `{"top": {"fn": "top_k", "field": "auction", "k": 1}}`, result: topItem,
	},
	{ // This is the highest bid in each window.
		name: "q7", input: bids, window: tenSeconds,
		aggregates: `{"top": {"fn": "top_k", "field": "id", "weight": "price", "k": 1}}`, result: topItem,
	},
	{ // These are the persons who opened an auction in the window in which they joined.
		name: "q8", input: `"where": "type != 'bid'", "map": {"who": "person ?? seller"}, "key": ["who"]`, window: tenSeconds,
		aggregates: `{"name": {"fn": "first", "field": "name"}, "auctions": {"fn": "count", "field": "seller"}}`,
		result: func(r *queryRow) string {
			if r.Values.Name == "" || r.Values.Auctions == 0 {
				return ""
			}
			return r.Key[0] + " " + r.Values.Name
		},
	},
	{ // This is the number of bids in each session of each bidder.
		name: "q11", input: bids + `, "key": ["bidder"]`, window: `{"type": "session", "gap": "10s"}`, aggregates: `{}`,
		result: func(r *queryRow) string { return fmt.Sprint(r.Key[0], " ", r.Count) },
	},
}

func (q query) spec() string {
	return fmt.Sprintf(`{"input": {"id": "id", %s, "watermark": {"delay": "4s"}},
		"window": %s, "lateness": "0s", "emit": "final", "aggregates": %s}`, q.input, q.window, q.aggregates)
}

// nexmark runs each query in Errata and then in Flink's SQL, and checks that their results are equal.
func (b *bench) nexmark() error {
	path, err := b.input(shape{lines: b.Events, auctions: true})
	if err != nil {
		return err
	}
	for _, q := range queries {
		fmt.Println(q.name)
		checked := 0
		f, err := b.repeat(func(f *figures) (err error) {
			checked, err = b.runQuery(f, q, path)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", q.name, err)
		}
		if b.FlinkLib != "" {
			fmt.Printf("all %d results are equal in every run\n", checked)
			f.compareWith("Flink")
		}
	}
	return nil
}

// runQuery returns the number of results.
func (b *bench) runQuery(f *figures, q query, path string) (int, error) {
	var ours []string
	err := b.withJob(q.spec(), func(s *server) (err error) {
		if err := b.measureIngest(f, s, workload{shape: shape{lines: b.Events}, inFlight: usualInFlight}, path); err != nil {
			return err
		}
		ours, err = s.results(q)
		return err
	})
	if err != nil || b.FlinkLib == "" {
		return len(ours), err
	}
	output := filepath.Join(b.scratch, "flink.txt")
	if err := b.runFlink(f, "Flink", path, output, q.name, "4000", "0", "2", "nexmark"); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(output)
	if err != nil {
		return 0, err
	}
	theirs := slices.Sorted(strings.Lines(string(text)))
	for i := range min(len(ours), len(theirs)) {
		if ours[i] != theirs[i] {
			return 0, fmt.Errorf("result %d is %q in Errata and %q in Flink", i, ours[i], theirs[i])
		}
	}
	if len(ours) != len(theirs) {
		return 0, fmt.Errorf("there are %d results in Errata and %d in Flink", len(ours), len(theirs))
	}
	return len(ours), nil
}

// results returns a query's results as sorted lines.
func (s *server) results(q query) (lines []string, _ error) {
	body, err := s.open(http.MethodGet, jobPath+"/results?format=ndjson", nil)
	if err != nil {
		return nil, err
	}
	err = eachLine(body, func(r *queryRow) {
		if result := q.result(r); result != "" {
			lines = append(lines, fmt.Sprintln(r.Start.UnixMilli(), r.End.UnixMilli(), result))
		}
	})
	slices.Sort(lines)
	return lines, errors.Join(err, body.Close())
}
