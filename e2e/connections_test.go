package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

func (c *client) status(job string) progress {
	c.t.Helper()
	return decode[progress](c.t, []byte(c.get(job)))
}

// eventually polls until a text is the wanted one, and shows the last if that takes as long as a hang.
func eventually(t *testing.T, what string, get func() string, want string) {
	t.Helper()
	got := get()
	for began := time.Now(); got != want && time.Since(began) < time.Minute; got = get() {
		time.Sleep(20 * time.Millisecond)
	}
	equal(t, what, got, want)
}

// caughtUp returns a job's status once its sources have no lag and no error, and then its sinks have none.
func (c *client) caughtUp(job string) (last progress) {
	c.t.Helper()
	eventually(c.t, "what "+job+" is behind with", func() (behind string) {
		last = c.status(job)
		for _, f := range last.Inputs {
			if f.Lag > 0 || f.LastError != "" {
				behind += fmt.Sprintf("an input, by %d: %s", f.Lag, f.LastError)
			}
		}
		for _, f := range last.Sinks {
			if f.Lag > 0 || f.Failing {
				behind += fmt.Sprintf("a sink, by %d: %s", f.Lag, f.LastError)
			}
		}
		return behind
	}, "")
	return last
}

// awaitWords polls until a text has some words.
func awaitWords(t *testing.T, what string, get func() string, words string) {
	t.Helper()
	eventually(t, what, func() string {
		if text := get(); !strings.Contains(text, words) {
			return text
		}
		return words
	}, words)
}

// awaitSource waits until a job's first source is in a state, and its error has some words.
func (c *client) awaitSource(job, state, words string) {
	c.t.Helper()
	awaitWords(c.t, "the source's error", func() string {
		in := c.status(job).Inputs[0]
		if in.Source.State != state {
			return "the state " + in.Source.State
		}
		return in.LastError
	}, words)
}

func (c *client) awaitSinkError(job, words string) {
	c.t.Helper()
	awaitWords(c.t, "the sink's error", func() string { return c.status(job).Sinks[0].LastError }, words)
}

// totals returns a job's rows as "key=count/total", in order.
func (c *client) totals(job string) string {
	c.t.Helper()
	var all []string
	for _, r := range c.rows(job) {
		all = append(all, fmt.Sprintf("%s=%d/%s", strings.Join(r.Key, ","), r.Count, r.Values["total"]))
	}
	return strings.Join(all, " ")
}

type refusal struct{ ID, Code, Detail, Place string }

func (c *client) refusals(job string) []refusal {
	c.t.Helper()
	return decode[struct{ Refused []refusal }](c.t, []byte(c.get(job+"/refused"))).Refused
}

// storedEvent returns the text of the event that has an ID.
func (c *client) storedEvent(job, id string) string {
	c.t.Helper()
	return string(decode[struct{ Event json.RawMessage }](c.t, []byte(c.get(job+"/events/"+id))).Event)
}

// dailyTotals returns a spec that sums amounts by shop and day. Each argument is members of JSON, after commas if there are any.
func dailyTotals(source, ofInput, ofJob string) string {
	return `{"input": {"source": ` + source + `, "key": ["shop"]` + ofInput + `}, "window": {"type": "tumbling", "size": "1d"},
		"aggregates": {"total": {"fn": "sum", "field": "amount"}}` + ofJob + `}`
}

const orders = "/v1/jobs/orders"

func TestConnectionsComeFromFlagsAndFilesAndShowNoCredential(t *testing.T) {
	t.Parallel()
	const password = "s3cr3t"
	nowhere := vacantAddress(t)
	file := secretFile(t, []byte("\ufeff# The brokers\r\n\r\nbus = 'kafka://me:"+password+"@"+nowhere+","+nowhere+"?sasl=SCRAM-SHA-512'\r\n"+
		"queue=nats://"+password+"@"+nowhere+"\r\n"))
	data := t.TempDir()
	s := startServer(t, data, "--log-level=debug", "--connections-file", file, "--connection", "shop=postgres://me:"+password+"@"+nowhere+"/shop?password="+password)
	s.createJob(orders, `{"inputs": {"a": {"source": {"type": "postgres", "connection": "shop", "table": "t"}},
		"b": {"source": {"type": "kafka", "connection": "bus", "topic": "t"}}, "c": {"source": {"type": "jetstream", "connection": "queue", "stream": "t"}}},
		"sinks": [{"type": "postgres", "connection": "shop", "table": "out"}, {"type": "kafka", "connection": "bus", "topic": "out"}]}`)
	status := s.await(orders, func(p progress) bool {
		return p.Inputs[0].LastError != "" && p.Inputs[1].LastError != "" && p.Inputs[2].LastError != "" && p.Sinks[0].Failing && p.Sinks[1].Failing
	})
	equal(t, "the source's URL", status.Inputs[2].Source.URL, "nats://"+nowhere+"?stream=t")
	equal(t, "the sink's URL", status.Sinks[0].URL, "postgres://"+nowhere+"/shop?table=out")
	metrics := s.get("/metrics")
	contains(t, "the metrics", metrics, `errata_source_up{input="b",job="orders"} 0`)
	shown := s.get(orders) + s.get("/v1/jobs") + metrics + s.get(orders+"/export?sinks=true")

	for spec, want := range map[string]string{
		dailyTotals(`{"type": "kafka", "connection": "other", "topic": "t"}`, "", ""):                    `no connection \"other\"`,
		dailyTotals(`{"type": "kafka", "connection": "shop", "topic": "t"}`, "", ""):                     "is for the type postgres",
		dailyTotals(`{"type": "kafka", "connection": "kafka://a:`+password+`@b", "topic": "t"}`, "", ""): "must be the name of a connection",
		`{"sinks": [{"type": "kafka", "connection": "other", "topic": "t"}]}`:                            `"field":"sinks.0.connection"`,
	} {
		refused := s.expect(http.StatusBadRequest, "PUT /v1/jobs/other", spec)
		contains(t, "the refusal", refused, want)
		shown += refused
	}
	s.kill()
	_, log := s.wait()
	if strings.Contains(shown+log, password) {
		t.Errorf("the password is shown:\n%s%s", shown, log)
	}

	s = startServer(t, data).awaitReady()
	s.awaitSource(orders, "failing", "start it with --connection shop=URL")
	s.expect(http.StatusOK, "PATCH "+orders, `{"retention": "1d"}`)

	for _, given := range []string{
		"postgres://me:" + password + "@host/db?sslmode=require", "a=postgres://me:12/" + password + "@host/db", "a=postgres://me:" + password + "@host/db?sslmode=x",
		"a=mysql://me:" + password + "@host", "a=kafka://me:" + password + "%@host", "a=kafka://me:" + password, "a=nats://host?" + password,
	} {
		output, err := serverCommand(t, "--listen=127.0.0.1:0", "--data", t.TempDir(), "--connection", given).CombinedOutput()
		if err == nil || !strings.Contains(string(output), "--connection") || strings.Contains(string(output), password) {
			t.Errorf("--connection %s gave %v: %s", given, err, output)
		}
	}
}
