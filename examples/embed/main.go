// Command embed runs Errata inside a Go program, with an aggregate of its own. It merges and
// splits a session, and prints the rows after each step.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/aggregate"
)

// view is one page view. The fields id and time are the ones that a job reads by default.
type view struct {
	ID   string    `json:"id"`
	User string    `json:"user"`
	Time time.Time `json:"time"`
	Page string    `json:"page"`
}

// visits joins a user's views that are less than ten minutes apart.
var visits = errata.Spec{
	Input:      errata.InputSpec{Key: []string{"user"}},
	Window:     errata.WindowSpec{Type: "session", Gap: 10 * time.Minute},
	Aggregates: errata.AggregateSpecs{{Name: "pages", Fn: "hll@1", Field: "page"}},
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	// With errata.Open and a folder, the job would outlive the program.
	db, err := errata.OpenInMemory(ctx, errata.Options{Aggregates: []aggregate.Definition{hyperLogLog}})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // A DB in memory has nothing to save.
	job, _, err := db.CreateJob(ctx, "visits", visits)
	if err != nil {
		return err
	}

	apart := []view{{"a", "ada", at(9, 0), "/"}, {"c", "ada", at(9, 16), "/pricing"}}
	if _, err := job.Put(ctx, apart, errata.WriteOptions{}); err != nil {
		return err
	}
	if err := printRows(ctx, job, "Two views, sixteen minutes apart:"); err != nil {
		return err
	}

	if _, err := job.Put(ctx, view{"b", "ada", at(9, 8), "/docs"}, errata.WriteOptions{}); err != nil {
		return err
	}
	if err := printRows(ctx, job, "A late view merges the sessions:"); err != nil {
		return err
	}

	if _, err := job.Retract(ctx, errata.Retraction{ID: "b"}, errata.WriteOptions{}); err != nil {
		return err
	}
	return printRows(ctx, job, "Retracting it splits them, and its page leaves the sketch:")
}

func at(hour, minute int) time.Time { return time.Date(2024, 1, 31, hour, minute, 0, 0, time.UTC) }

func printRows(ctx context.Context, job *errata.Job, title string) error {
	fmt.Println(title)
	for row, err := range job.Results(errata.Filter{}).All(ctx) {
		if err != nil {
			return err
		}
		fmt.Printf("  %s %s-%s %s\n", row.Key[0], row.Start.Format("15:04"), row.End.Format("15:04"), row.Values)
	}
	return nil
}
