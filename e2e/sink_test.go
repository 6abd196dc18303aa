package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	sinkKey    = "a key for these tests only"
	sinkSecret = "whsec_YSBrZXkgZm9yIHRoZXNlIHRlc3RzIG9ubHk="
)

func sinksTo(url string) string {
	return fmt.Sprintf(`"sinks": [{"type": "webhook", "url": %q, "secret": %q}]`, url, sinkSecret)
}

type delivery struct {
	Version int
	Changes []change
}

// flakyReceiver fails at random, before or after it takes a commit.
type flakyReceiver struct {
	t        *testing.T
	verifier *standardwebhooks.Webhook

	mu                sync.Mutex
	random            *rand.Rand
	bodies            map[string]string // by idempotency key
	taken             []delivery
	failures, repeats int
}

func (r *flakyReceiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the server was killed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.verifier.Verify(body, request.Header); err != nil {
		r.t.Error(err)
	}
	luck := r.random.IntN(16)
	if luck > 1 {
		r.take(request.Header.Get("Idempotency-Key"), body)
	}
	if luck > 3 {
		return
	}
	r.failures++
	if luck%2 == 0 {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(http.StatusInternalServerError)
}

func (r *flakyReceiver) take(key string, body []byte) {
	if first, repeated := r.bodies[key]; repeated {
		r.repeats++
		if first != string(body) {
			r.t.Errorf("%s came again with another body", key)
		}
		return
	}
	var d delivery
	if err := json.Unmarshal(body, &d); err != nil {
		r.t.Error(err)
	}
	r.bodies[key], r.taken = string(body), append(r.taken, d)
}

func (r *flakyReceiver) commits() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.taken)
}

// built returns what the commits make, which must have come in order.
func (r *flakyReceiver) built() replica {
	r.mu.Lock()
	defer r.mu.Unlock()
	built := replica{table: table{}}
	for _, d := range r.taken {
		equal(r.t, "the next version", d.Version, built.version+1)
		for _, c := range d.Changes {
			built.apply(r.t, c)
		}
		built.version = d.Version
	}
	return built
}

func TestFlakyReceiverEndsWithTheResults(t *testing.T) {
	t.Parallel()
	verifier, err := standardwebhooks.NewWebhook(sinkSecret)
	check(t, err)
	receiver := &flakyReceiver{t: t, verifier: verifier, random: rand.New(rand.NewPCG(3, 4)), bodies: map[string]string{}}
	hook := httptest.NewServer(receiver)
	t.Cleanup(hook.Close)
	random, data := rand.New(rand.NewPCG(5, 6)), t.TempDir()
	restart := func() *server {
		return startServer(t, data, "--allow-sink-host", hook.Listener.Addr().String()).awaitReady()
	}
	feed, sales := salesFeed(random, 30)
	s := restart()
	s.createJob(minutes, "{"+minutesSettings+", "+sinksTo(hook.URL)+"}")

	// Each server is killed a few commits on, so first amid writes and then amid its backlog.
	next := 0
	for goal := 2; goal < len(feed); goal += 2 + random.IntN(8) {
		next = s.sendUntilKilled(feed, next, func(<-chan struct{}) {
			s.await(minutes, func(progress) bool { return receiver.commits() >= goal })
		})
		s = restart()
	}
	for ; next < len(feed); next++ {
		s.write("POST "+minutes+"/events", feed[next], fmt.Sprint("Idempotency-Key: ", next))
	}
	s.await(minutes, progress.caughtUp)

	built := receiver.built()
	receiver.mu.Lock()
	defer receiver.mu.Unlock()
	t.Logf("%d failures and %d repeats", receiver.failures, receiver.repeats)
	equal(t, "there were failures and repeats", receiver.failures > 0 && receiver.repeats > 0, true)
	equal(t, "the last version", built.version, len(feed))
	sameRows(t, "the receiver's table", built.sorted(), s.rows(minutes))
	byMinute, _ := batchAnswer(sales)
	sameRows(t, "against the batch answer", withoutPhases(built.sorted()), byMinute)
}

func TestSecretIsNeverShown(t *testing.T) {
	t.Parallel()
	hook := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(hook.Close)
	s := startServer(t, t.TempDir(), "--allow-sink-host", hook.Listener.Addr().String(), "--log-level", "debug")
	sinks := strings.Replace(sinksTo(hook.URL), `"secret"`, `"headers": {"Authorization": "`+sinkKey+`"}, "secret"`, 1)
	shown := []string{s.expect(http.StatusCreated, "PUT "+minutes, "{"+sinks+"}")}
	s.write("POST "+minutes+"/events", fmt.Sprintf(`{"time": %d}`, time.Now().Unix()))
	failed := s.await(minutes, func(p progress) bool { return p.Sinks[0].Failing })
	equal(t, "the sink", failed.Sinks[0], follower{Lag: 1, URL: hook.URL, Failing: true, LastError: "the receiver answered 404 Not Found"})
	for _, tc := range []struct {
		status     int
		line, body string
	}{
		{http.StatusOK, "PUT " + minutes, "{" + sinks + "}"},
		{http.StatusConflict, "PUT " + minutes, "{}"},
		{http.StatusOK, "PATCH " + minutes, `{"retention": "1h"}`},
		{http.StatusOK, "PATCH " + minutes, "{" + sinks + "}"},
		{http.StatusBadRequest, "PATCH " + minutes, `{"lateness": "1h"}`},
		{http.StatusBadRequest, "PUT " + hours, "{" + sinks},
		{http.StatusBadRequest, "PUT " + hours, "{" + strings.Replace(sinks, "whsec_", "whsec_!", 1) + "}"},
		{http.StatusBadRequest, "PUT " + hours, "{" + strings.Replace(sinks, "Authorization", "Host", 1) + "}"},
		{http.StatusCreated, "POST " + minutes + "/fork", `{"name": "plain"}`},
		{http.StatusCreated, "POST " + minutes + "/fork", `{"name": "hooked", "spec": {` + sinks + `}}`},
		{http.StatusOK, "GET " + minutes, ""},
		{http.StatusOK, "GET /v1/jobs", ""},
		{http.StatusOK, "GET /metrics", ""},
	} {
		shown = append(shown, s.expect(tc.status, tc.line, tc.body))
	}
	equal(t, "the sinks of a fork without a spec", len(decode[progress](t, []byte(s.get("/v1/jobs/plain"))).Sinks), 0)
	s.await("/v1/jobs/hooked", func(p progress) bool { return p.Sinks[0].Failing })
	check(t, s.process.Signal(syscall.SIGTERM))
	_, log := s.wait()
	contains(t, "the log", log, "a delivery failed")
	for _, text := range append(shown, log) {
		if strings.Contains(text, sinkKey) || strings.Contains(text, base64.RawStdEncoding.EncodeToString([]byte(sinkKey))) {
			t.Errorf("the secret is in %s", text)
		}
	}
}
