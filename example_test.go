package errata_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/errata-stream/errata"
)

// call is one use of a metered API.
type call struct {
	ID       string      `json:"id"`
	Customer string      `json:"customer"`
	Time     string      `json:"time"`
	Cost     json.Number `json:"cost"`
}

// newUsageJob returns a job that adds up each customer's costs by the day, and has two calls.
func newUsageJob(ctx context.Context) (*errata.DB, *errata.Job) {
	db, err := errata.OpenInMemory(ctx, errata.Options{})
	if err != nil {
		log.Fatal(err)
	}
	job, _, err := db.CreateJob(ctx, "usage", json.RawMessage(`{
		"input": {"key": ["customer"]},
		"window": {"type": "calendar", "unit": "day"},
		"aggregates": {"cost": {"fn": "sum", "field": "cost"}}}`))
	if err != nil {
		log.Fatal(err)
	}
	calls := []call{{"a", "acme", "2024-01-31T09:00:00Z", "0.1"}, {"b", "acme", "2024-01-31T10:00:00Z", "0.2"}}
	if _, err := job.Put(ctx, calls, errata.WriteOptions{}); err != nil {
		log.Fatal(err)
	}
	return db, job
}

func printRows(ctx context.Context, job *errata.Job) {
	for row, err := range job.Results(errata.Filter{}).All(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(row.Key, row.Start.Format(time.DateOnly), row.Phase, string(row.Values))
	}
}

// An event replaces the one that has its ID, and the row follows.
func Example() {
	ctx := context.Background()
	db, err := errata.OpenInMemory(ctx, errata.Options{})
	if err != nil {
		log.Fatal(err)
	}
	job, _, err := db.CreateJob(ctx, "usage", errata.Spec{
		Input:      errata.InputSpec{Key: []string{"customer"}},
		Window:     errata.WindowSpec{Type: "calendar", Unit: "day"},
		Aggregates: errata.AggregateSpecs{{Name: "cost", Fn: "sum", Field: "cost"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range []call{
		{"a", "acme", "2024-01-31T09:00:00Z", "0.1"},
		{"b", "acme", "2024-01-31T10:00:00Z", "20"},
		{"b", "acme", "2024-01-31T10:00:00Z", "0.2"},
	} {
		if _, err := job.Put(ctx, c, errata.WriteOptions{}); err != nil {
			log.Fatal(err)
		}
	}
	for row, err := range job.Results(errata.Filter{}).All(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(row.Key, row.Count, string(row.Values))
	}
	if err := db.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: [acme] 2 {"cost":0.3}
}

func ExampleJob_Send() {
	ctx := context.Background()
	db, job := newUsageJob(ctx)
	table := "id,customer,time,cost\nc,zenith,2024-01-31 12:00,7\nd,zenith,yesterday,1\n"
	receipt, err := job.Send(ctx, errata.Batch{Body: []byte(table), ContentType: "text/csv", SkipInvalid: true}, errata.WriteOptions{})
	if err != nil {
		log.Fatal(err)
	}
	refusal := receipt.Refusals[0]
	fmt.Println(receipt.Inserted, "inserted; line", refusal.Line, "has a bad", refusal.Field)
	_ = db.Close()
	// Output: 1 inserted; line 3 has a bad time
}

func ExampleJob_Transact() {
	ctx := context.Background()
	db, job := newUsageJob(ctx)
	move := errata.Transaction{Changes: []errata.TransactionChange{
		{Op: errata.OpRetract, ID: "b"},
		{Op: errata.OpPut, Event: call{"c", "zenith", "2024-01-31T10:00:00Z", "0.2"}},
	}}
	if _, err := job.Transact(ctx, move, errata.WriteOptions{}); err != nil {
		log.Fatal(err)
	}
	printRows(ctx, job)
	_ = db.Close()
	// Output:
	// [acme] 2024-01-31 open {"cost":0.1}
	// [zenith] 2024-01-31 open {"cost":0.2}
}

func ExampleJob_AdvanceWatermark() {
	ctx := context.Background()
	db, job := newUsageJob(ctx)
	if _, err := job.AdvanceWatermark(ctx, time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC), errata.WriteOptions{}); err != nil {
		log.Fatal(err)
	}
	printRows(ctx, job)
	_, err := job.Retract(ctx, errata.Retraction{ID: "a"}, errata.WriteOptions{})
	fmt.Println("too late:", errors.Is(err, errata.CodeLate))
	_ = db.Close()
	// Output:
	// [acme] 2024-01-31 final {"cost":0.3}
	// too late: true
}

func ExampleJob_Changelog() {
	ctx := context.Background()
	db, job := newUsageJob(ctx)
	if _, err := job.Retract(ctx, errata.Retraction{ID: "a"}, errata.WriteOptions{}); err != nil {
		log.Fatal(err)
	}
	for commit, err := range job.Changelog(ctx, errata.ChangelogOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		for _, change := range commit.Changes {
			fmt.Println(commit.Version, change.Op, string(change.After.Values), change.Cause)
		}
	}
	_ = db.Close()
	// Output:
	// 1 insert {"cost":0.3} [a b]
	// 2 update {"cost":0.2} [a]
}

func ExampleJob_Export() {
	ctx := context.Background()
	db, job := newUsageJob(ctx)
	var export bytes.Buffer
	if err := job.Export(ctx, &export, errata.ExportOptions{}); err != nil {
		log.Fatal(err)
	}
	copied, err := db.Import(ctx, "copy", &export, errata.ImportOptions{})
	if err != nil {
		log.Fatal(err)
	}
	printRows(ctx, copied)
	_ = db.Close()
	// Output: [acme] 2024-01-31 open {"cost":0.3}
}
