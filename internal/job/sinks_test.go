package job

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/journal"
	"github.com/errata-stream/errata/internal/spec"
)

const loopback = "127.0.0.1"

// received is a commit that a receiver took.
type received struct {
	Version  uint64
	Snapshot bool
	Changes  []json.RawMessage
	body     []byte
	header   http.Header
}

func (d received) signedWith(t *testing.T, secret string) bool {
	verifier, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	check(t, err)
	return verifier.Verify(d.body, d.header) == nil
}

type receiver struct {
	url  string
	down atomic.Bool
	gone atomic.Bool
	mu   sync.Mutex
	got  []received
}

func newReceiver(t *testing.T) *receiver {
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil || r.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if r.gone.Load() {
			w.WriteHeader(http.StatusGone)
			return
		}
		d := received{body: body, header: request.Header}
		if err := json.Unmarshal(body, &d); err != nil {
			t.Error(err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.got = append(r.got, d)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// take returns the deliveries since it was last called, whose versions must be a range.
func (r *receiver) take(t *testing.T, first, last uint64) (got []received) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	got, r.got = r.got, nil
	var versions, want []uint64
	for _, d := range got {
		versions = append(versions, d.Version)
	}
	for v := first; v <= last; v++ {
		want = append(want, v)
	}
	equal(t, "the versions delivered", versions, want)
	return got
}

// sinksTo is the setting, for URLs and secrets in turn.
func sinksTo(targets ...string) string {
	var list []string
	for target := range slices.Chunk(targets, 2) {
		list = append(list, fmt.Sprintf(`{"type":"webhook","url":%q,"secret":%q}`, target[0], target[1]))
	}
	return `"sinks":[` + strings.Join(list, ",") + `]`
}

func failing(s Status) bool { return s.Sinks[0].LastFailure != nil && !s.Sinks[0].LastFailure.Ended }

func TestSinkDeliversEachCommit(t *testing.T) {
	r, d := newReceiver(t), newFolder(t, loopback)
	j := d.newJob("j", tens(sinksTo(r.url, "key")+","))
	j.post(reading("a", "x", 1, 5))
	j.advance(2000)
	j.caughtUp()
	got := r.take(t, 1, 2)
	undated := func(body []byte) string {
		return regexp.MustCompile(`"at":"[^"]+"`).ReplaceAllString(string(body), "AT")
	}
	equal(t, "the first body", undated(got[0].body), `{"job":"j","version":1,"watermark":null,AT,"by":null,"reason":null,"changes":[{"op":"insert","before":null,"after":`+
		`{"key":["x"],"start":"1970-01-01T00:00:00.000Z","end":"1970-01-01T00:00:10.000Z","phase":"open","count":1,"values":{"v":5}},"cause":["a"]}]}`)
	equal(t, "the second", undated(got[1].body), `{"job":"j","version":2,"watermark":"1970-01-01T00:00:02.000Z",AT,"by":null,"reason":null,"changes":[]}`)
	equal(t, "the key", got[1].header.Get("Idempotency-Key"), "2@"+j.Incarnation())
	equal(t, "signed", got[1].signedWith(t, "key"), true)

	d.restart(loopback)
	j = d.job("j")
	j.advance(3000)
	j.caughtUp()
	r.take(t, 3, 3)
}

func TestSinkKeepsLargeCommitsWhole(t *testing.T) {
	r, j := newReceiver(t), newFolder(t, loopback).newJob("j", tens(`"lateness":"1h",`))
	j.fillUnevenly()
	check(t, j.Patch([]byte(`{`+sinksTo(r.url, "key")+`}`)))
	rows := 0
	for _, d := range r.take(t, 1, j.caughtUp().Version) {
		rows += strings.Count(string(d.body), `"op":"insert"`)
	}
	equal(t, "rows", rows, len(j.rows(nil)))
}

func TestCursorIsStoredWithoutAStop(t *testing.T) {
	r, j := newReceiver(t), newFolder(t, loopback).newJob("j", tens(""))
	check(t, j.Patch([]byte(`{`+sinksTo(r.url, "key")+`}`)))
	j.fillRounds(0, 2)
	j.until(func(Status) bool { return j.lowestPin() == 4 })
	check(t, j.writer.View(func(file *journal.Reader) error {
		stored, err := file.Store.Cursors()
		equal(t, "the cursors", stored, map[string]uint64{r.url: 4})
		return err
	}))
}

func TestPatchChangesSinks(t *testing.T) {
	a, b, d := newReceiver(t), newReceiver(t), newFolder(t, loopback)
	j := d.newJob("j", tens(sinksTo(a.url, "old")+","))
	patchAndWrite := func(sinks string) {
		check(t, j.Patch([]byte(`{`+sinks+`}`)))
		j.advance(1)
		j.caughtUp()
	}
	patchAndWrite(`"retention":"1h"`)
	equal(t, "signed, after another setting's patch", a.take(t, 1, 1)[0].signedWith(t, "old"), true)

	patchAndWrite(sinksTo(b.url, "other", a.url, "new"))
	equal(t, "signed with the new secret", a.take(t, 2, 2)[0].signedWith(t, "new"), true)
	b.take(t, 1, 2)
	err := j.Patch(fmt.Appendf(nil, `{"sinks":[{"url":%q}]}`, a.url))
	refusedFor(t, err, fault.InvalidSpec, "sinks.0.secret", "give its secrets again")

	patchAndWrite(sinksTo(b.url, "other"))
	d.restart(loopback)
	j = d.job("j")
	patchAndWrite(sinksTo(b.url, "other", a.url, "new"))
	b.take(t, 3, 4)
	a.take(t, 1, 4) // a sink that was removed starts again

	patchAndWrite(`"sinks":null`)
	equal(t, "sinks", j.status().Sinks, nil)
	equal(t, "the lowest pin", j.lowestPin(), nothingPinned)
}

func TestRetentionWaitsForALaggingSink(t *testing.T) {
	for _, taken := range []int{0, 2} {
		r, d := newReceiver(t), newFolder(t, loopback)
		j := d.newJob("j", tens(sinksTo(r.url, "key")+`,"retention":"10s",`))
		j.fillRounds(0, taken)
		j.caughtUp()
		r.down.Store(true)
		j.fillRounds(taken, 40)
		d.restart(loopback)
		j = d.job("j")
		s := j.until(failing).Sinks[0]
		equal(t, "the status", fmt.Sprint(s.Delivered, s.Lag, " ", s.LastFailure.Err.Error()),
			fmt.Sprint(2*taken, 80-2*taken, " the receiver answered 503 Service Unavailable"))
		const labels = `{job="j",sink="0"} `
		d.hasMetrics(fmt.Sprint("errata_sink_lag_commits"+labels, s.Lag), "errata_sink_up"+labels+"0",
			"errata_sink_errors_total"+labels, "errata_sink_last_error_timestamp_seconds"+labels)

		r.down.Store(false)
		equal(t, "failing", failing(j.caughtUp()), false)
		r.take(t, 1, 80)
		d.hasMetrics("errata_sink_lag_commits"+labels+"0", "errata_sink_up"+labels+"1")
		j.until(func(Status) bool { return j.lowestPin() == 80 })
		j.fillRounds(40, 41)
		j.takeCheckpoint()
		equal(t, "what has been delivered is kept", j.keepsVersion(10), false)
	}
}

func TestLateSinkStartsWithASnapshot(t *testing.T) {
	r, j := newReceiver(t), newFolder(t, loopback).newJob("j", `{"retention":"10s","input":{"time_unit":"s"},"window":{"type":"sliding","size":"20s","slide":"10s"}}`)
	j.fillRounds(0, 20)
	check(t, j.Patch([]byte(`{`+sinksTo(r.url, "key")+`}`)))
	got := r.take(t, j.Reader().Floor(), j.caughtUp().Version)
	equal(t, "snapshots", []bool{got[0].Snapshot, got[1].Snapshot}, []bool{true, false})
	equal(t, "the snapshot's rows", len(got[0].Changes), len(j.rows(new(j.Reader().Floor()))))
	equal(t, "it has some", len(got[0].Changes) > 0, true)
}

func TestSnapshotGoesInSignedParts(t *testing.T) {
	r, j := newReceiver(t), newFolder(t, loopback).newJob("j", `{"retention":"10s","input":{"time_unit":"s"},"window":{"type":"sliding","size":"40s","slide":"10s"}}`)
	j.fillRounds(0, 20)
	check(t, j.Patch(fmt.Appendf(nil, `{"sinks":[{"url":%q,"secret":"key","max_bytes":450}]}`, r.url)))
	j.caughtUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	rows, ids := 0, map[string]bool{}
	for _, part := range r.got {
		if part.Snapshot {
			rows += len(part.Changes)
			ids[part.header.Get("Webhook-Id")] = true
		}
		equal(t, "small and signed", len(part.body) <= 450 && part.signedWith(t, "key"), true)
	}
	equal(t, "the snapshot's rows", rows, len(j.rows(new(j.Reader().Floor()))))
	equal(t, "it has several parts, each with an ID of its own", len(ids) > 1 && len(ids) == rows, true)
}

func TestSilentReceiverHoldsUpNothing(t *testing.T) {
	asked := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		close(asked)
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	d := newFolder(t, loopback)
	j := d.newJob("j", tens(sinksTo(server.URL, "key")+","))
	j.advance(0)
	<-asked
	j.fillRounds(0, 5)
	equal(t, "the sink, with its first attempt unanswered", j.status().Sinks, []connect.SinkStatus{{Type: "webhook", URL: server.URL, Lag: 11}})
	check(t, d.Delete("j"))
}

func TestSinkHostMustBeAllowed(t *testing.T) {
	r, d := newReceiver(t), newFolder(t)
	sinks := sinksTo(r.url, "key")
	refusedFor(t, d.tryCreate("j", tens(sinks+",")), fault.InvalidSpec, "sinks.0.url", "--allow-sink-host")
	j := d.newJob("j", tens(""))
	refusedFor(t, j.Patch([]byte(`{`+sinks+`}`)), fault.InvalidSpec, "sinks.0.url", "--allow-sink-host")
	withSink, err := spec.Parse([]byte(tens(sinks + ",")))
	check(t, err)
	_, _, err = d.Fork(context.Background(), j.Job, "fork", withSink, FromHistory)
	refusedFor(t, err, fault.InvalidSpec, "sinks.0.url", "--allow-sink-host")

	d.restart(loopback)
	check(t, d.job("j").Patch([]byte(`{`+sinks+`}`)))
	d.restart()
	j = d.job("j")
	j.advance(0)
	equal(t, "the flag is named", strings.Contains(j.until(failing).Sinks[0].LastFailure.Err.Error(), "--allow-sink-host"), true)
	check(t, j.Patch([]byte(`{"retention":"1h"}`)))
	r.take(t, 1, 0)
}

func TestSinkSettingsInPatchesAndComparisons(t *testing.T) {
	r, d := newReceiver(t), newFolder(t, loopback)
	sinks := func(settings string) string { return fmt.Sprintf(`"sinks":[{"url":%q,%s}]`, r.url, settings) }
	const where, headers = `"where":"v > 3"`, `"headers":{"x-token":"hush"}`
	j := d.newJob("j", tens(sinks(where+","+headers)+","))
	patch := func(settings string) error { return j.Patch([]byte("{" + sinks(settings) + "}")) }
	equal(t, "the headers are shown", strings.Contains(string(j.Spec().Shown), "hush"), false)

	check(t, d.tryCreate("j", tens(sinks(where+`,"skip_empty":false,"headers":{"X-Token":"hush"}`)+",")))
	for setting, settings := range map[string]string{
		"where":      headers,
		"headers":    where + `,"headers":{"x-token":"other"}`,
		"max_bytes":  where + "," + headers + `,"max_bytes":1000`,
		"skip_empty": where + "," + headers + `,"skip_empty":true`,
	} {
		err := d.tryCreate("j", tens(sinks(settings)+","))
		equal(t, "the differences", fault.From(err).Differences, []string{"sinks.0." + setting})
	}

	refusedFor(t, patch(headers), fault.InvalidSpec, "sinks.0.where", "add the sink anew")
	refusedFor(t, patch(headers+`,"where":"v > 4"`), fault.InvalidSpec, "sinks.0.where", "add the sink anew")
	refusedFor(t, patch(where), fault.InvalidSpec, "sinks.0.headers", "give its headers again")
	check(t, j.Patch([]byte(`{"retention":"1h"}`)))
	j.post(reading("a", "x", 1, 5), reading("b", "y", 1, 2))
	j.caughtUp()
	got := r.take(t, 1, 1)[0]
	equal(t, "the changes that match", len(got.Changes), 1)
	equal(t, "the header", got.header.Get("X-Token"), "hush")

	check(t, patch(where+`,"headers":{},"skip_empty":true`))
	j.post(reading("c", "z", 1, 1))
	j.caughtUp()
	d.restart(loopback)
	j = d.job("j")
	j.post(reading("d", "z", 1, 9))
	j.caughtUp()
	equal(t, "the header, once removed", r.take(t, 3, 3)[0].header.Get("X-Token"), "")
}

func TestGoneSinkKeepsItsPlace(t *testing.T) {
	r, d := newReceiver(t), newFolder(t, loopback)
	r.gone.Store(true)
	j := d.newJob("j", tens(sinksTo(r.url, "key")+`,"retention":"10s",`))
	j.fillRounds(0, 5)
	j.until(failing)
	d.restart(loopback)
	j = d.job("j")
	equal(t, "the status", strings.Contains(j.until(failing).Sinks[0].LastFailure.Err.Error(), "has stopped"), true)
	d.hasMetrics(`errata_sink_up{job="j",sink="0"} 0`)

	r.gone.Store(false)
	check(t, j.Patch([]byte(`{}`)))
	equal(t, "failing", failing(j.caughtUp()), false)
	r.take(t, 1, 10)
}

func TestSinkMistakesAreRefused(t *testing.T) {
	d, url := newFolder(t, loopback), newReceiver(t).url
	for sinks, want := range map[string][2]string{
		`{}`:                                   {"sinks", "must be a list"},
		`[1]`:                                  {"sinks.0", "object"},
		`[null]`:                               {"sinks.0", ""},
		`[{}]`:                                 {"sinks.0.url", "required"},
		`[{"url":"URL","type":"email"}]`:       {"sinks.0.type", "webhook"},
		`[{"url":"URL","secrte":"s"}]`:         {"sinks.0.secrte", "not a setting"},
		`[{"url":"URL","secret":""}]`:          {"sinks.0.secret", "not empty"},
		`[{"url":"URL","secret":"whsec_!"}]`:   {"sinks.0.secret", "base64"},
		`[{"url":"URL"},{"url":"URL"}]`:        {"sinks.1.url", "earlier sink"},
		`[{"url":"/hook"}]`:                    {"sinks.0.url", "http or https"},
		`[{"url":"http://me:pass@HOST/hook"}]`: {"sinks.0.url", "password"},

		`[{"url":"URL","max_bytes":0}]`:       {"sinks.0.max_bytes", "whole number from 1"},
		`[{"url":"URL","max_bytes":"1MB"}]`:   {"sinks.0.max_bytes", "whole number from 1"},
		`[{"url":"URL","skip_empty":"yes"}]`:  {"sinks.0.skip_empty", "true or false"},
		`[{"url":"URL","where":"count +"}]`:   {"sinks.0.where", "column"},
		`[{"url":"URL","where":"count + 1"}]`: {"sinks.0.where", "true or false"},
		`[{"url":"URL","where":"total > 1"}]`: {"sinks.0.where", "which no row has"},

		`[{"url":"URL","headers":["hush"]}]`:                {"sinks.0.headers", "object"},
		`[{"url":"URL","headers":{"A":null}}]`:              {"sinks.0.headers", "string"},
		`[{"url":"URL","headers":{"A":["hush"]}}]`:          {"sinks.0.headers", "string"},
		`[{"url":"URL","headers":{"A: hush":""}}]`:          {"sinks.0.headers", "name that is not valid"},
		`[{"url":"URL","headers":{"":"hush"}}]`:             {"sinks.0.headers", "name that is not valid"},
		`[{"url":"URL","headers":{"A":"hush\r\nB: b"}}]`:    {"sinks.0.headers", "value for A"},
		`[{"url":"URL","headers":{"A":"hush\n"}}]`:          {"sinks.0.headers", "value for A"},
		`[{"url":"URL","headers":{"host":"hush"}}]`:         {"sinks.0.headers", "itself sets"},
		`[{"url":"URL","headers":{"WEBHOOK-ID":"hush"}}]`:   {"sinks.0.headers", "itself sets"},
		`[{"url":"URL","headers":{"a":"hush","A":"hush"}}]`: {"sinks.0.headers", "twice"},
		`[{"url":"URL","headers":{"A":"LONG"}}]`:            {"sinks.0.headers", "limit"},
	} {
		fill := strings.NewReplacer("URL", url, "HOST", strings.TrimPrefix(url, "http://"), "LONG", strings.Repeat("hush", 5000))
		err := d.tryCreate("j", tens(fill.Replace(`"sinks":`+sinks+`,`)))
		refusedFor(t, err, fault.InvalidSpec, want[0], want[1])
		equal(t, "a header's value is shown", strings.Contains(err.Error(), "hush"), false)
	}
}
