package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const (
	restating   = "?restate=true&reason=dispute"
	restateSpec = `"input": {"key": "k"}, "window": {"type": "tumbling", "size": "10s"}, "aggregates": {"sum": {"fn": "sum", "field": "v"}}`
)

// sums returns each row of a job as its start's seconds, its phase and its sum.
func (c *client) sums(path string) (text string) {
	for _, r := range decode[struct{ Rows []row }](c.t, []byte(c.get(path))).Rows {
		text += fmt.Sprintf("%s %s %s; ", r.Start[17:19], r.Phase, r.Values["sum"])
	}
	return text
}

func TestRestatingNeedsTheSettingTheReasonAndTheRight(t *testing.T) {
	t.Parallel()
	const admin, writer, event = "Authorization: Bearer a", "Authorization: Bearer w", `{"id":"a","k":"x","time":1,"v":1}`
	s := startServer(t, t.TempDir(), "--token", "a", "--write-token", "w")
	for job, setting := range map[string]string{"open": `, "restate": true`, "locked": ""} {
		s.expect(http.StatusCreated, "PUT /v1/jobs/"+job, "{"+restateSpec+setting+"}", admin)
		s.write("POST /v1/jobs/"+job+"/watermark", `{"to":10}`, writer)
	}
	const events = "POST /v1/jobs/open/events"
	contains(t, "no setting", s.expect(http.StatusBadRequest, "POST /v1/jobs/locked/events"+restating, event, admin), `whose spec has \"restate\": true`)
	contains(t, "no reason", s.expect(http.StatusBadRequest, events+"?restate=true&reason=+", event, admin), "is required with restate")
	contains(t, "no right", s.expect(http.StatusForbidden, events+restating, event, writer), "needs the right to write and restate")
	contains(t, "not asked", s.expect(http.StatusOK, events, event, admin, "Idempotency-Key: k"), "send it with restate=true and a reason")
	s.expect(http.StatusUnprocessableEntity, events+restating, event, admin, "Idempotency-Key: k")
	contains(t, "a dry run", s.expect(http.StatusOK, events+restating+"&dry_run=true", event, admin), `"phase":"final"`)
	contains(t, "all three", s.expect(http.StatusOK, events+restating, event, admin), `"restated":true`)
	contains(t, "the history", s.expect(http.StatusOK, "GET /v1/jobs/open/history?key=x&start=0&end=10", "", admin), `"by":"admin","reason":"dispute","restated":true`)
}

func TestPatchLetsFinalRowsBeRestated(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"hot": nil, "cold": {"--max-memory", "1"}} {
		t.Run(name, func(t *testing.T) {
			const job = "/v1/jobs/j"
			data := t.TempDir()
			s := startServer(t, data, flags...)
			s.createJob(job, "{"+restateSpec+"}")
			s.write("POST "+job+"/events", `{"id":"a","k":"x","time":1,"v":1} {"id":"b","k":"x","time":11,"v":2} {"id":"c","k":"x","time":21,"v":4}`)
			s.write("POST "+job+"/watermark", `{"to":10}`)
			s.expect(http.StatusOK, "PATCH "+job, `{"restate":true}`)
			s.write("POST "+job+"/watermark", `{"to":20}`)
			s.write("POST "+job+"/events"+restating, `{"id":"a","k":"x","time":1,"v":16}`)
			s.write("POST "+job+"/events"+restating, `{"id":"b","k":"x","time":11,"v":8}`)
			const want = "00 final 16; 10 final 8; 20 open 4; "
			equal(t, "the rows", s.sums(job+"/results"), want)
			equal(t, "the final rows", s.sums(job+"/results?phase=final"), "00 final 16; 10 final 8; ")
			equal(t, "the rows before", s.sums(job+"/results?as_of=4"), "00 final 1; 10 final 2; 20 open 4; ")

			s.expect(http.StatusOK, "PATCH "+job, `{"restate":false}`)
			s.write("POST "+job+"/watermark", `{"to":21}`)
			contains(t, "the status", s.get(job), `"sealed_events":2`)
			s.kill()
			check(t, serverCommand(t, "verify", "--data", data).Run())
			s = startServer(t, data, flags...)
			s.expect(http.StatusCreated, "PUT /v1/jobs/copy/import", s.get(job+"/export"))
			for _, path := range []string{job, "/v1/jobs/copy"} {
				equal(t, "the rows once they are locked", s.sums(path+"/results"), want)
				equal(t, "the rows before", s.sums(path+"/results?as_of=4"), "00 final 1; 10 final 2; 20 open 4; ")
			}
		})
	}
}

func TestChainsFollowRestatementsOrSaySo(t *testing.T) {
	t.Parallel()
	const source, follows, misses = "/v1/jobs/j", "/v1/jobs/follows", "/v1/jobs/misses"
	const rollUp = `"input": {"from": "j"}, "window": {"type": "tumbling", "size": "20s"}, "aggregates": {"sum": {"fn": "sum", "field": "sum"}}`
	data := t.TempDir()
	s := startServer(t, data)
	s.createJob(source, "{"+restateSpec+`, "restate": true, "emit": "final"}`)
	s.createJob(follows, "{"+rollUp+`, "restate": true}`)
	s.createJob(misses, "{"+rollUp+"}")
	s.write("POST "+source+"/events", `{"id":"a","k":"x","time":1,"v":1} {"id":"b","k":"x","time":21,"v":2}`)
	s.write("POST "+source+"/watermark", `{"to":30}`)
	s.write("POST "+source+"/events"+restating, `{"id":"b","k":"x","time":21,"v":4}`)
	isAt := func(version int) func(progress) bool {
		return func(p progress) bool { return p.Inputs[0].Version == version }
	}
	equal(t, "the error after a change to an open row", s.await(misses, isAt(3)).Inputs[0].LastError, "")

	s.write("POST "+source+"/events"+restating, `{"id":"a","k":"x","time":1,"v":8}`)
	s.await(misses, isAt(4))
	s.kill()
	s = startServer(t, data)
	equal(t, "the error of the job that follows", s.await(follows, isAt(4)).Inputs[0].LastError, "")
	equal(t, "its rows", s.sums(follows+"/results"), "00 final 8; 20 open 4; ")
	equal(t, "its restated commits", strings.Count(s.get(follows+"/changelog?format=json"), `"restated":true`), 1)
	contains(t, "the other's error", s.await(misses, isAt(4)).Inputs[0].LastError, "version 4 of job j changed rows that reach final ones here")
	equal(t, "its rows", s.sums(misses+"/results"), "00 final 1; 20 open 4; ")
}

func TestAJobThatRestatesCanReadOneThatIsNeverFinal(t *testing.T) {
	t.Parallel()
	const source, chained = "/v1/jobs/j", "/v1/jobs/chained"
	s := startServer(t, t.TempDir())
	s.createJob(source, "{"+restateSpec+`, "lateness": "forever"}`)
	s.createJob(chained, `{"input": {"from": "j"}, "window": {"type": "tumbling", "size": "20s"}, "restate": true,
		"aggregates": {"sum": {"fn": "sum", "field": "sum"}}}`)
	s.write("POST "+source+"/watermark", `{"to":30}`)
	s.write("POST "+source+"/events", `{"id":"a","k":"x","time":1,"v":1}`)
	s.await(chained, func(p progress) bool { return p.Inputs[0].Version == 2 })
	equal(t, "the rows", s.sums(chained+"/results"), "00 final 1; ")
}
