package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/errata-stream/errata/client"
)

// visits returns a client of a temporary server that has the job "visits".
func visits(ctx context.Context) (c *client.Client, stop func()) {
	url, stop := startServer()
	c, err := client.New(url, client.Options{})
	must(err)
	_, err = c.CreateJob(ctx, "visits", json.RawMessage(`{
		"input": {"key": ["user"]},
		"window": {"type": "session", "gap": "10m"},
		"aggregates": {"spent": {"fn": "sum", "field": "amount"}}}`))
	must(err)
	return c, stop
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleProducer() {
	ctx := context.Background()
	c, stop := visits(ctx)
	defer stop()

	type purchase struct {
		ID     string      `json:"id"`
		User   string      `json:"user"`
		Time   string      `json:"time"`
		Amount json.Number `json:"amount"`
	}
	producer := c.NewProducer(ctx, "visits", client.ProducerOptions{})
	must(producer.Put(purchase{"a", "ada", "2024-01-31T09:00:00Z", "0.1"}))
	must(producer.Put(purchase{"b", "ada", "2024-01-31T09:05:00Z", "0.2"}))
	must(producer.Put(purchase{"c", "ada", "teatime", "1"}))
	err := producer.Close()
	if refused, ok := errors.AsType[*client.RefusedError](err); ok && len(producer.Pending()) == 0 {
		fmt.Println("refused:", refused.Refusals[0].ID, refused.Refusals[0].Code)
	} else {
		must(err)
	}

	for row, err := range c.Results(ctx, "visits", client.Filter{}) {
		must(err)
		fmt.Println(row.Key, row.Start, string(row.Values))
	}
	// Output:
	// refused: c invalid_event
	// [ada] 2024-01-31T09:00:00.000Z {"spent":0.3}
}

func ExampleView() {
	ctx := context.Background()
	c, stop := visits(ctx)
	defer stop()

	var saved bytes.Buffer
	must(new(client.View).Save(&saved))
	for _, events := range []string{
		`{"user": "ada", "time": "2024-01-31T09:00:00Z"} {"user": "ada", "time": "2024-01-31T09:16:00Z"}`,
		`{"user": "ada", "time": "2024-01-31T09:08:00Z"}`,
	} {
		receipt, err := c.Send(ctx, "visits", client.Batch{Body: []byte(events)}, client.WriteOptions{})
		must(err)

		// Resume from the saved view, catch up with the write, and save again.
		view, err := client.LoadView(&saved)
		must(err)
		for commit, err := range c.Subscribe(ctx, "visits", client.SubscribeOptions{After: view.Position(), Snapshot: true}) {
			must(err)
			_, err = view.Apply(commit)
			must(err)
			if commit.Version >= receipt.Version {
				break
			}
		}
		must(view.Save(&saved))
		state := view.State()
		fmt.Println("version", state.Version, "has", len(state.Rows), "session(s)")
	}
	// Output:
	// version 1 has 2 session(s)
	// version 2 has 1 session(s)
}

func ExampleCodeOf() {
	ctx := context.Background()
	c, stop := visits(ctx)
	defer stop()

	_, err := c.Retract(ctx, "visits", []client.Retraction{{ID: "x"}}, client.WriteOptions{})
	fmt.Println(client.CodeOf(err) == client.CodeUnknownEvent)
	// Output: true
}
