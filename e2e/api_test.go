package e2e

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

const (
	visits     = "/v1/jobs/visits"
	visitsSpec = `{"input": {"key": ["user"]}, "window": {"type": "tumbling", "size": "10s"},
		"aggregates": {"total": {"fn": "sum", "field": "amount"}}}`
	visitsFeed = `{"id": "a", "time": 1, "user": "ada", "amount": 0.1}
		{"id": "b", "time": 2, "user": "ada", "amount": 0.2}
		{"id": "c", "time": 12, "user": "bob"}`
)

// startVisits returns a server with one job at version 1.
func startVisits(t *testing.T, data string, args ...string) *server {
	t.Helper()
	s := startServer(t, data, args...)
	s.createJob(visits, visitsSpec)
	equal(t, "the first receipt", s.write("POST "+visits+"/events", visitsFeed), receipt{Version: 1, Inserted: 3})
	return s
}

func TestContractAndItsExamplesAreValid(t *testing.T) {
	t.Parallel()
	doc, err := openapi3.NewLoader().LoadFromFile(contractPath)
	check(t, err)
	check(t, doc.Validate(t.Context(), openapi3.EnableExamplesValidation()))

	// To the validator, the example of a stream is only a string.
	example, _ := doc.Paths.Find("/v1/jobs/{job}/changelog").Get.Responses.Status(http.StatusOK).
		Value.Content[eventStream].Example.(string)
	var consumer replica
	consumer.follow(&stream{newClient(t, ""), bufio.NewReader(strings.NewReader(example + "\n"))}, 1)
	equal(t, "rows in the example stream", len(consumer.sorted()), 1)
}

func TestContractRefusesWrongPayloads(t *testing.T) {
	t.Parallel()
	c, err := loadContract()
	check(t, err)
	for _, e := range []event{
		{"commit", "1@a", []byte(`{"version":1,"watermark":null}`)},
		{"commit", "1@a", []byte(`{"version":1,"watermark":null,"changes":0,"undocumented":1}`)},
		{"change", "", []byte(`{"op":"insert","before":null,"after":{"key":[]},"cause":[]}`)},
	} {
		if c.checkEvent(e) == nil {
			t.Errorf("%s passed as a %s", e.data, e.name)
		}
	}
}

func TestEveryOperation(t *testing.T) {
	t.Parallel()
	s := startGuarded(t, t.TempDir(), "--allow-sink-host", "127.0.0.1")
	s.createJob(visits, visitsSpec)
	s.write("POST "+visits+"/events", visitsFeed)
	document, err := os.ReadFile(contractPath)
	check(t, err)
	s.expect(http.StatusCreated, "PUT /v1/jobs/restored/import", s.get(visits+"/export"))
	for _, step := range []struct {
		request, body string
		status        int
		want          string
	}{
		{"GET /healthz", "", 200, `"ok"`},
		{"GET /readyz", "", 200, `"ok"`},
		{"GET /openapi.yaml", "", 200, string(document)},
		{"GET /metrics", "", 200, `errata_events_total{job="visits",outcome="inserted"} 3`},
		{"PUT $JOB", visitsSpec, 200, `"version":1`},
		{"POST /v1/tokens", `{"name": "page", "rights": ["read"], "jobs": ["visits"], "key": ["ada"], "expires_in": "1h"}`, 201, `"token":"errata_`},
		{"GET /v1/tokens", "", 200, `"created_by":"admin"`},
		{"GET /v1/tokens/self", "", 200, `{"jobs":["*"],"name":"admin","rights":["admin"]}`},
		{"DELETE /v1/tokens/page", "", 204, ""},
		{"POST /v1/preview", `{"sample": "dGltZSx1c2VyCjEsYWRhCg=="}`, 200, `{"example":"ada","kind":"text","name":"user"}`},
		{"POST /v1/preview", `{"sample": "dGltZSx1c2VyCjEsYWRhCg==", "spec": ` + visitsSpec + `}`, 200, `"rows":[{"key":["ada"]`},
		{"GET /v1/jobs", "", 200, `"name":"visits"`},
		{"GET $JOB/events?limit=1", "", 200, `"next":`},
		{"GET $JOB/results?key=ada", "", 200, `"values":{"total":0.3}`},
		{"GET $JOB/results?key=bob&format=ndjson", "", 200, `"values":{"total":null}`},
		{"GET $JOB/results?format=csv", "", 200, "user,start,end,phase,count,total\n"},
		{"DELETE $JOB/events/b?dry_run=true", "", 200, `"cause":["b"]`},
		{"POST $JOB/transactions", `{"if_version": 1, "changes": [{"op": "retract", "id": "b"},
			{"op": "put", "event": {"id": "d", "time": 13, "user": "bob"}}]}`, 200, `"version":2`},
		{"DELETE $JOB/events/d", "", 200, `"retracted":1`},
		{"POST $JOB/watermark", `{"to": 10}`, 200, `"watermark":"1970-01-01T00:00:10.000Z"`},
		{"POST $JOB/forget", `{"to": 11}`, 200, `"version":5`},
		{"POST $JOB/events?on_invalid=skip", "{\"id\": \"e\", \"time\": 3}\nnot JSON", 200, `"refused":2`},
		{"POST $JOB/checkpoint", "", 200, `"version":6`},
		{"GET $JOB", "", 200, `"sealed_events":1`},
		{"GET $JOB/events/a", "", 200, `"sealed":true`},
		{"GET $JOB/members?key=ada&start=0&end=10", "", 200, `"id":"a"`},
		{"GET $JOB/members?key=ada&start=0&end=10&as_of=1", "", 200, `"id":"b"`},
		{"GET $JOB/results?as_of=1", "", 200, `"total":0.3`},
		{"GET $JOB/lateness?time=3", "", 200, `"accepted":false`},
		{"GET $JOB/refused", "", 200, `"event":"not JSON"`},
		{"GET $JOB/changelog?format=json&limit=2", "", 200, `"next":"2@`},
		{"GET $JOB/events/b/history", "", 200, `"event":null,"op":"retract","reason":null,"version":2}`},
		{"GET $JOB/history?key=ada&start=0&end=10", "", 200, `"cause":["b"],"version":2`},
		{"POST $JOB/query", `{"to": 10, "group_by": ["user"]}`, 200, `[{"count":1,"key":["ada"],"values":{"total":0.1}}]`},
		{"POST $JOB/fork", `{"name": "copy"}`, 201, `"total":6`},
		{"POST $JOB/fork", `{"name": "copy"}`, 200, `"from":"visits"`},

		{"PUT /v1/jobs/other", `{"input": {"where": "amount >"}}`, 400, `"field":"input.where"`},
		{"PATCH $JOB", `{"lateness": "1h"}`, 400, `"field":"lateness"`},
		{"POST $JOB/query", `{"last": "1h", "from": 0}`, 400, `"field":"last"`},
		{"GET $JOB/events/z/history", "", 404, `"not_found"`},
		{"POST $JOB/events", `{"time": 15, "amount": "ten"}`, 400, `"field":"amount"`},
		{"DELETE $JOB/events/c?dryrun=true", "", 400, `"invalid_request"`},
		{"GET $JOB/members?key=eve&start=0&end=10", "", 404, `"not_found"`},
		{"GET /nowhere", "", 404, `"not_found"`},
		{"POST $JOB/results", "", 405, `"method_not_allowed"`},
		{"PUT $JOB", `{"window": {"type": "session", "gap": "1s"}}`, 409, `"job_exists"`},
		{"DELETE $JOB/events/a", "", 409, `"late"`},
		{"DELETE $JOB/events/z", "", 409, `"unknown_event"`},
		{"POST $JOB/forget", `{"to": 5}`, 409, `"watermark_regression"`},
		{"POST $JOB/transactions", `{"if_version": 1, "changes": [{"op": "retract", "id": "c"}]}`, 409, `"version_mismatch"`},
		{"GET $JOB/changelog?format=json&after=99", "", 410, `"cursor_expired"`},
		{"GET $JOB", "", 200, `"version":6`},

		{"PATCH $JOB", `{"retention": "1s"}`, 200, `"retention":"1s"`},
		{"GET $JOB/results?key=ada", "", 200, `"rows":[]`},
		{"GET $JOB/events/a", "", 404, `"not_found"`},
		{"DELETE $JOB", "", 204, ""},
		{"GET $JOB", "", 404, `"unknown_job"`},
	} {
		contains(t, step.request, s.expect(step.status, strings.Replace(step.request, "$JOB", visits, 1), step.body), step.want)
	}
	exercisePauses(s, "restored")
	exerciseRewrites(s, "/v1/jobs/restored")
	for route, operation := range s.contract.operations {
		if _, done := s.succeeded.Load(operation.OperationID); !done {
			t.Errorf("%s was not exercised", route)
		}
	}
}

// exercisePauses pauses and resumes a chain from a job, and its webhook.
func exercisePauses(s *server, upstream string) {
	const job = "/v1/jobs/paused"
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	s.createJob(job, `{"input": {"from": "`+upstream+`"}, "sinks": [{"url": "`+receiver.URL+`"}]}`)
	before := s.await(job, func(p progress) bool { return p.Inputs[0].Lag+p.Sinks[0].Lag == 0 }).Version
	contains(s.t, "a paused sink", s.expect(http.StatusOK, "POST "+job+"/sinks/0/pause", ""), `"paused":true`)
	contains(s.t, "a paused chain", s.expect(http.StatusOK, "POST "+job+"/source/pause", ""), "whose reading is paused")
	s.write("POST /v1/jobs/"+upstream+"/watermark", `{"to": 1}`)
	equal(s.t, "the lag of a paused chain", s.status(job).Inputs[0].Lag, 1)
	s.expect(http.StatusOK, "POST "+job+"/source/resume", "")
	equal(s.t, "the lag of a paused sink", s.await(job, func(p progress) bool { return p.Version > before }).Sinks[0].Lag, 1)
	s.expect(http.StatusOK, "POST "+job+"/sinks/0/resume", "")
	s.await(job, func(p progress) bool { return p.Sinks[0].Lag == 0 })
	s.expect(http.StatusNotFound, "POST "+job+"/sinks/1/pause", "")
	s.expect(http.StatusBadRequest, "POST /v1/jobs/"+upstream+"/source/pause", "")
	s.expect(http.StatusNoContent, "DELETE "+job, "")
}

// exerciseRewrites amends, migrates and erases in a job that has the first visits.
func exerciseRewrites(s *server, job string) {
	contains(s.t, "an amendment", s.expect(http.StatusOK, "POST "+job+"/amend", `{"key": ["ada"], "set": {"amount": "amount * 2"}}`), `"replaced":2`)
	contains(s.t, "a preview", s.expect(http.StatusOK, "POST "+job+"/migrate?dry_run=true", `{"spec": {"input": {"key": "user"}}}`), `"inserted":3`)
	contains(s.t, "a count", s.expect(http.StatusOK, "POST "+job+"/erase?dry_run=true&reason=asked", `{"key": ["ada"]}`), `"events":2`)
	s.expect(http.StatusNotFound, "DELETE "+job+"/task", "")
	for isCancelled := false; !isCancelled; s.awaitTask(job) { // The task may end before the request comes.
		s.expect(http.StatusAccepted, "POST "+job+"/erase?reason=asked", `{"ids": ["a"]}`)
		answer, err := s.RoundTrip(s.request("DELETE "+job+"/task", ""))
		check(s.t, err)
		check(s.t, answer.Body.Close())
		isCancelled = answer.StatusCode == http.StatusOK
	}
	s.expect(http.StatusAccepted, "POST "+job+"/migrate", `{"spec": {"input": {"key": "user"}}}`)
}

func TestCursorOfDeletedJobGetsResetAndSnapshot(t *testing.T) {
	t.Parallel()
	s := startVisits(t, t.TempDir())
	var old, fresh replica
	old.follow(s.subscribe(visits+"/changelog"), 1)
	s.expect(http.StatusNoContent, "DELETE "+visits, "")
	s.createJob(visits, visitsSpec)
	s.write("POST "+visits+"/events", `{"id": "x", "time": 1, "user": "eve"}`)
	s.write("POST "+visits+"/events", `{"id": "y", "time": 11, "user": "eve"}`)

	changes := s.subscribe(visits+"/changelog", "Last-Event-ID: "+old.lastID)
	first, _ := changes.next()
	equal(t, "the first event", first.name, "reset")
	fresh.follow(changes, 2)
	sameRows(t, "the snapshot", fresh.sorted(), s.rows(visits))
	s.write("DELETE "+visits+"/events/x", "")
	fresh.follow(changes, 3)
	sameRows(t, "the stream after the snapshot", fresh.sorted(), s.rows(visits))
}
