package client_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/errata-stream/errata/client"
)

func TestTasksAreAwaited(t *testing.T) {
	c, _ := setUp(t, client.Options{})
	ctx := t.Context()
	send(t, c, event("a", 1, "1"))
	_, err := c.Migrate(ctx, "j", json.RawMessage(`{"window": {"type": "tumbling", "size": "1s"}, "aggregates": {"sum": {"fn": "sum", "field": "k"}}}`), client.TaskOptions{})
	check(t, err)
	_, err = c.WaitForTask(ctx, "j", nil)
	failure, hasFailed := errors.AsType[*client.TaskError](err)
	equal(t, "a task that fails", hasFailed && failure.Kind == "migrate", true)

	_, err = c.Erase(ctx, "j", client.Erasure{IDs: []string{"a"}}, client.TaskOptions{Reason: "asked & granted"})
	check(t, err)
	var last client.Task
	job, err := c.WaitForTask(ctx, "j", func(task client.Task) { last = task })
	check(t, err)
	equal(t, "the last progress", last.State, client.TaskDone)
	equal(t, "the reason", job.Erasures[0].Reason, "asked & granted")
}

func TestAnAmendmentIsRetriedUnderOneKey(t *testing.T) {
	c, proxy := setUp(t, client.Options{})
	send(t, c, event("a", 1, "1"))
	proxy.plan(cutAfter(5))
	receipt, err := c.Amend(t.Context(), "j", client.Amendment{Where: "v > 0", Set: map[string]string{"v": "v * 2"}}, client.WriteOptions{})
	check(t, err)
	equal(t, "the version", receipt.Version, 2)
	equal(t, "duplicate", receipt.Duplicate, true)
}
