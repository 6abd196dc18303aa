package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/aggregate/aggregatetest"
)

func Example() {
	main()
	// Output:
	// Two views, sixteen minutes apart:
	//   ada 09:00-09:10 {"pages":1}
	//   ada 09:16-09:26 {"pages":1}
	// A late view merges the sessions:
	//   ada 09:00-09:26 {"pages":3}
	// Retracting it splits them, and its page leaves the sketch:
	//   ada 09:00-09:10 {"pages":1}
	//   ada 09:16-09:26 {"pages":1}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSketchKeepsTheLaws(t *testing.T) {
	var pages [][]any
	for n := range 50 {
		pages = append(pages, []any{fmt.Sprint("/", n%40)})
	}
	check(t, aggregatetest.Check(hyperLogLog, nil, pages))
}

func TestEstimateIsThatOfTheViewsThatRemain(t *testing.T) {
	db, err := errata.OpenInMemory(t.Context(), errata.Options{Aggregates: []aggregate.Definition{hyperLogLog}})
	check(t, err)
	defer func() { check(t, db.Close()) }()
	job, _, err := db.CreateJob(t.Context(), "visits", visits)
	check(t, err)

	var views []view
	var retractions []errata.TransactionChange
	var remaining [][]any
	for n := range 20_000 {
		v := view{fmt.Sprint(n), "ada", at(9, 0).Add(time.Duration(n) * time.Second), fmt.Sprint("/", n%15_000)}
		views = append(views, v)
		if n%3 == 0 {
			retractions = append(retractions, errata.TransactionChange{Op: errata.OpRetract, ID: v.ID})
		} else {
			remaining = append(remaining, []any{v.Page})
		}
	}
	_, err = job.Put(t.Context(), views, errata.WriteOptions{})
	check(t, err)
	for changes := range slices.Chunk(retractions, 500) {
		_, err := job.Transact(t.Context(), errata.Transaction{Changes: changes}, errata.WriteOptions{})
		check(t, err)
	}

	estimate, err := aggregatetest.Result(hyperLogLog, nil, remaining)
	check(t, err)
	page, err := job.Results(errata.Filter{}).Page(t.Context(), "", 10)
	check(t, err)
	if want := fmt.Sprintf(`{"pages":%s}`, estimate); len(page.Items) != 1 || string(page.Items[0].Values) != want {
		t.Errorf("got the rows %+v, want one with %s", page.Items, want)
	}
}
