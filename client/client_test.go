package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/errata-stream/errata/client"
)

func TestWriteIsRetriedUnderOneKey(t *testing.T) {
	c, proxy := setUp(t, client.Options{})
	proxy.plan(answer(429), cutAfter(5), answer(503), answer(507))
	receipt := send(t, c, []byte(`{"time":1,"v":1}`))
	equal(t, "the version", receipt.Version, 1)
	equal(t, "duplicate", receipt.Duplicate, true)
	equal(t, "the attempts", len(proxy.seen()), 5)
	equal(t, "the keys", len(slices.Compact(proxy.seen())), 1)
}

func TestRetryAfterIsObeyed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var asked time.Duration
	c, proxy := setUp(t, client.Options{OnRetry: func(_ error, wait time.Duration) { asked = wait; cancel() }})
	proxy.plan(answer(503, "Retry-After", "30"))
	_, err := c.Job(ctx, "j")
	equal(t, "the wait", asked, 30*time.Second)
	equal(t, "canceled", errors.Is(err, context.Canceled), true)
}

func TestHungAttemptIsRetried(t *testing.T) {
	c, proxy := setUp(t, client.Options{Timeout: time.Second})
	proxy.plan(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	_, err := c.Job(t.Context(), "j")
	check(t, err)
}

func TestRefusalIsTypedAndNotRetried(t *testing.T) {
	c, proxy := setUp(t, client.Options{})
	proxy.plan()
	_, err := c.Send(t.Context(), "j", client.Batch{Body: event("a", 1, `"ten"`)}, client.WriteOptions{})
	e, _ := errors.AsType[*client.Error](err)
	equal(t, "the error", fmt.Sprintln(e.Status, e.Code, e.Line, e.Field, e.ID), "400 invalid_event 1 v a\n")
	equal(t, "the attempts", len(proxy.seen()), 1)
}

func TestRedirectDoesNotTurnAWriteIntoARead(t *testing.T) {
	c, proxy := setUp(t, client.Options{})
	send(t, c, event("a", 1, "1"))
	proxy.plan(answer(301, "Location", "/v1/jobs/j/events"))
	if _, err := c.Send(t.Context(), "j", client.Batch{Body: event("b", 1, "1")}, client.WriteOptions{}); err == nil {
		t.Fatal("the write was reported as done")
	}
	proxy.plan(answer(307, "Location", "/v1/jobs/j/events"))
	equal(t, "inserted", send(t, c, event("b", 1, "1")).Inserted, 1)
}

func TestAwkwardIDs(t *testing.T) {
	c, _ := setUp(t, client.Options{})
	for _, id := range []string{".", "..", "a/b", "50%", "é ?#+"} {
		send(t, c, event(id, 1, "1"))
		_, err := c.Retract(t.Context(), "j", []client.Retraction{{ID: id}}, client.WriteOptions{IdempotencyKey: id + "\n"})
		check(t, err)
		equal(t, "the history of "+id, len(collect(t, c.EventHistory(t.Context(), "j", id))), 2)
	}
}

func TestResultsArePagedAndExact(t *testing.T) {
	c, _ := setUp(t, client.Options{})
	const rows, exact = 10_001, "12345678901234567890.000000001"
	body := []byte(`{"time":"9999-12-30T23:59:59Z"}`)
	for i := range rows - 1 {
		body = append(body, event(fmt.Sprint(i), 10*i, exact)...)
	}
	send(t, c, body)
	all := collect(t, c.Results(t.Context(), "j", client.Filter{}))
	equal(t, "the rows", len(all), rows)
	equal(t, "the values", string(all[0].Values), `{"sum":`+exact+`}`)
	equal(t, "the last year", all[rows-1].End.Year(), 9999)

	var stored client.Time // as the bound of a row that an earlier server made
	check(t, json.Unmarshal([]byte(`"10000-01-01T00:00:00.000Z"`), &stored))
	equal(t, "the year after it", stored.Year(), 10_000)
}

func TestExportImportAndDelete(t *testing.T) {
	c, proxy := setUp(t, client.Options{})
	send(t, c, event("a", 1, "1"))
	proxy.plan(cutAfter(10))
	if c.Export(t.Context(), "j", io.Discard) == nil {
		t.Fatal("half an export passed")
	}
	var export bytes.Buffer
	proxy.plan(answer(503))
	check(t, c.Export(t.Context(), "j", &export))
	copied, err := c.Import(t.Context(), "copy", &export)
	check(t, err)
	equal(t, "the copy's open rows", copied.Rows[client.PhaseOpen], 1)
	check(t, c.DeleteJob(t.Context(), "j"))
	equal(t, "deleting it again", client.CodeOf(c.DeleteJob(t.Context(), "j")), client.CodeUnknownJob)
	jobs, err := c.Jobs(t.Context())
	check(t, err)
	equal(t, "the jobs", len(jobs), 1)
	equal(t, "the description", json.Valid(jobs[0].Raw), true)
}
