package client_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/errata-stream/errata/client"
)

// follow applies commits up to a version, none of which may be a replay, and returns the last.
func follow(t *testing.T, c *client.Client, view *client.View, options client.SubscribeOptions, version uint64) (last client.Commit) {
	t.Helper()
	options.After = view.Position()
	for commit, err := range c.Subscribe(t.Context(), "j", options) {
		check(t, err)
		applied, err := view.Apply(commit)
		check(t, err)
		equal(t, "applied", applied, true)
		last = commit
		if commit.Version == version {
			break
		}
	}
	equal(t, "the view", asJSON(view.State().Rows), asJSON(collect(t, c.Results(t.Context(), "j", client.Filter{}))))
	return last
}

func TestSubscriptionSurvivesCuts(t *testing.T) {
	c, proxy := setUp(t, client.Options{})
	for i := range 20 {
		send(t, c, append(event("a", 7*i, "1"), event(fmt.Sprint(i), 3*i, "0.1")...))
	}
	proxy.plan(cutAfter(100), cutAfter(700), answer(503), cutAfter(1200), cutAfter(1333), cutAfter(2000))
	follow(t, c, new(client.View), client.SubscribeOptions{}, 20)
	proxy.plan(cutAfter(400))
	equal(t, "a snapshot", follow(t, c, new(client.View), client.SubscribeOptions{Snapshot: true}, 20).Snapshot, true)
}

func TestSubscriptionLeavesADeadConnection(t *testing.T) {
	c, proxy := setUp(t, client.Options{})
	send(t, c, event("a", 1, "1"))
	proxy.plan(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	follow(t, c, new(client.View), client.SubscribeOptions{MaxSilence: 200 * time.Millisecond}, 1)
}

func TestSavedViewResumesAndIsReset(t *testing.T) {
	c, _ := setUp(t, client.Options{})
	send(t, c, event("a", 1, "1"))
	view, saved := new(client.View), new(bytes.Buffer)
	follow(t, c, view, client.SubscribeOptions{}, 1)
	check(t, view.Save(saved))
	send(t, c, event("a", 1, "2"))
	view, err := client.LoadView(saved)
	check(t, err)
	equal(t, "a snapshot", follow(t, c, view, client.SubscribeOptions{Snapshot: true}, 2).Snapshot, false)

	check(t, c.DeleteJob(t.Context(), "j"))
	_, err = c.CreateJob(t.Context(), "j", json.RawMessage(sumSpec))
	check(t, err)
	send(t, c, event("b", 50, "3"))
	equal(t, "a reset", follow(t, c, view, client.SubscribeOptions{}, 1).Reset, true)
}

func TestSubscriptionNoticesARestoreBeforeItsFirstCommit(t *testing.T) {
	c, proxy := setUp(t, client.Options{})
	var backup bytes.Buffer
	check(t, c.Export(t.Context(), "j", &backup))
	send(t, c, event("lost", 1, "1"))
	restore := func() {
		check(t, c.DeleteJob(t.Context(), "j"))
		_, err := c.Import(t.Context(), "j", &backup)
		check(t, err)
		send(t, c, event("a", 1, "2"))
		send(t, c, event("b", 1, "3"))
	}
	proxy.plan(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		defer restore()
		cutAfter(len("retry: 1000"))(w, r, server)
	})
	for commit, err := range c.Subscribe(t.Context(), "j", client.SubscribeOptions{After: "1"}) {
		check(t, err)
		equal(t, "a reset", commit.Reset, true)
		job, err := c.Job(t.Context(), "j")
		check(t, err)
		equal(t, "the position", commit.Position, job.Position)
		break
	}
}

func TestSubscriptionEndsWithItsJob(t *testing.T) {
	c, _ := setUp(t, client.Options{})
	var last error
	for _, last = range c.Subscribe(t.Context(), "j", client.SubscribeOptions{Snapshot: true}) {
		if last == nil {
			check(t, c.DeleteJob(t.Context(), "j"))
		}
	}
	equal(t, "the code", client.CodeOf(last), client.CodeUnknownJob)
}
