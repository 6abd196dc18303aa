package job

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/webhook"
)

const loopback = "127.0.0.1"

// delivery is a commit that a receiver took.
type delivery struct {
	Version  uint64
	Snapshot bool
	Changes  []json.RawMessage
	body     []byte
	header   http.Header
}

func (d delivery) signedWith(t *testing.T, secret string) bool {
	verifier, err := standardwebhooks.NewWebhookRaw([]byte(secret))
	check(t, err)
	return verifier.Verify(d.body, d.header) == nil
}

type receiver struct {
	url  string
	down atomic.Bool
	mu   sync.Mutex
	got  []delivery
}

func newReceiver(t *testing.T) *receiver {
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil || r.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		d := delivery{body: body, header: request.Header}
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
func (r *receiver) take(t *testing.T, first, last uint64) (got []delivery) {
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
	equal(t, "the first body", string(got[0].body), `{"job":"j","version":1,"watermark":null,"changes":[{"op":"insert","before":null,"after":`+
		`{"key":["x"],"start":"1970-01-01T00:00:00.000Z","end":"1970-01-01T00:00:10.000Z","phase":"open","count":1,"values":{"v":5}},"cause":["a"]}]}`)
	equal(t, "the second", string(got[1].body), `{"job":"j","version":2,"watermark":"1970-01-01T00:00:02.000Z","changes":[]}`)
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
	j.until(func(Status) bool { return j.holds.lowest() == 4 })
	check(t, j.view(func(h *journal) error {
		stored, err := h.store.Cursors()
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
	equal(t, "holds", len(j.holds.all), 0)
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
		equal(t, "the status", fmt.Sprint(s.Delivered, s.Lag, " ", s.LastFailure.Detail),
			fmt.Sprint(2*taken, 80-2*taken, " the receiver answered 503 Service Unavailable"))
		const labels = `{job="j",sink="0"} `
		d.hasMetrics(fmt.Sprint("errata_sink_lag_commits"+labels, s.Lag), "errata_sink_up"+labels+"0",
			"errata_sink_errors_total"+labels, "errata_sink_last_error_timestamp_seconds"+labels)

		r.down.Store(false)
		equal(t, "failing", failing(j.caughtUp()), false)
		r.take(t, 1, 80)
		d.hasMetrics("errata_sink_lag_commits"+labels+"0", "errata_sink_up"+labels+"1")
		j.until(func(Status) bool { return j.holds.lowest() == 80 })
		j.fillRounds(40, 41)
		j.takeCheckpoint()
		equal(t, "what has been delivered is kept", j.keepsVersion(10), false)
	}
}

func TestLateSinkStartsWithASnapshot(t *testing.T) {
	r, j := newReceiver(t), newFolder(t, loopback).newJob("j", `{"retention":"10s","input":{"time_unit":"s"},"window":{"type":"sliding","size":"20s","slide":"10s"}}`)
	j.fillRounds(0, 20)
	check(t, j.Patch([]byte(`{`+sinksTo(r.url, "key")+`}`)))
	got := r.take(t, j.Floor(), j.caughtUp().Version)
	equal(t, "snapshots", []bool{got[0].Snapshot, got[1].Snapshot}, []bool{true, false})
	equal(t, "the snapshot's rows", len(got[0].Changes), len(j.rows(new(j.Floor()))))
	equal(t, "it has some", len(got[0].Changes) > 0, true)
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
	equal(t, "the sink, with its first attempt unanswered", j.status().Sinks, []SinkStatus{{URL: server.URL, Lag: 11}})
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
	_, _, err = d.Fork(j.Job, "fork", withSink)
	refusedFor(t, err, fault.InvalidSpec, "sinks.0.url", "--allow-sink-host")

	d.restart(loopback)
	check(t, d.job("j").Patch([]byte(`{`+sinks+`}`)))
	d.restart()
	j = d.job("j")
	j.advance(0)
	equal(t, "the flag is named", strings.Contains(j.until(failing).Sinks[0].LastFailure.Detail, "--allow-sink-host"), true)
	check(t, j.Patch([]byte(`{"retention":"1h"}`)))
	r.take(t, 1, 0)
}

func TestSinkBacksOff(t *testing.T) {
	url := newReceiver(t).url
	synctest.Test(t, func(t *testing.T) {
		d := newFolder(t, loopback)
		d.newJob("j", tens(sinksTo(url, "key")+","))
		d.restart() // so that attempts fail without the network, which has no place in a bubble
		j := d.job("j")
		j.advance(0)
		var last time.Time
		for attempts, most := uint64(1), firstSinkPause/2; attempts < 14; attempts, most = attempts+1, min(2*most, maxSinkPause) {
			for synctest.Wait(); j.status().Sinks[0].Failures < attempts; synctest.Wait() {
				time.Sleep(most / 4)
			}
			at := j.status().Sinks[0].LastFailure.At
			if pause := at.Sub(last); attempts > 1 && (pause < most/2 || pause > most) {
				t.Fatalf("attempt %d came after %v, want half to all of %v", attempts, pause, most)
			}
			last = at
		}
		for asked, want := range map[time.Duration]time.Duration{7 * time.Second: 7 * time.Second, time.Hour: maxSinkPause} {
			equal(t, "the pause", j.failed(j.currentSinks()[0], &webhook.Refusal{RetryAfter: asked}, time.Second), want)
		}
	})
}

func TestSinkMistakesAreRefused(t *testing.T) {
	d, url := newFolder(t, loopback), newReceiver(t).url
	for sinks, want := range map[string][2]string{
		`{}`:                                   {"sinks", "must be a list"},
		`[1]`:                                  {"sinks.0", "object"},
		`[null]`:                               {"sinks.0", ""},
		`[{}]`:                                 {"sinks.0.url", "required"},
		`[{"url":"URL","type":"kafka"}]`:       {"sinks.0.type", "webhook"},
		`[{"url":"URL","secrte":"s"}]`:         {"sinks.0.secrte", "not a setting"},
		`[{"url":"URL","secret":""}]`:          {"sinks.0.secret", "not empty"},
		`[{"url":"URL","secret":"whsec_!"}]`:   {"sinks.0.secret", "base64"},
		`[{"url":"URL"},{"url":"URL"}]`:        {"sinks.1.url", "earlier sink"},
		`[{"url":"/hook"}]`:                    {"sinks.0.url", "http or https"},
		`[{"url":"http://me:pass@HOST/hook"}]`: {"sinks.0.url", "password"},
	} {
		source := strings.NewReplacer("URL", url, "HOST", strings.TrimPrefix(url, "http://")).Replace(`{"sinks":` + sinks + `}`)
		refusedFor(t, d.tryCreate("j", source), fault.InvalidSpec, want[0], want[1])
	}
}
