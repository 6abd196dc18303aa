package e2e

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// eachFlightFeed runs a test on the sample and on all of January. want returns the rows of one of flightJobs.
func eachFlightFeed(t *testing.T, test func(t *testing.T, feed []string, want func(job int) []row)) {
	t.Run("sample", func(t *testing.T) {
		t.Parallel()
		feed := slices.Collect(strings.Lines(gunzip(t, "../internal/demo/flights.ndjson.gz")))
		test(t, feed, func(job int) []row { return flightJobs[job].compute(currentFlights(t, feed)) })
	})
	t.Run("January", func(t *testing.T) {
		t.Parallel()
		folder := januaryFolder(t)
		test(t, slices.Collect(strings.Lines(gunzip(t, filepath.Join(folder, "flights.ndjson.gz")))), func(job int) []row {
			return csvRows(t, gunzip(t, filepath.Join(folder, "expected-"+flightJobs[job].name+".csv.gz")))
		})
	})
}

func TestFlightsThatWereHeldBackAreRestated(t *testing.T) {
	t.Parallel()
	eachFlightFeed(t, func(t *testing.T, feed []string, want func(int) []row) {
		var early, held []string
		for _, line := range feed {
			if id := decode[struct{ ID string }](t, []byte(line)).ID; crc32.ChecksumIEEE([]byte(id))%7 == 0 {
				held = append(held, line)
			} else {
				early = append(early, line)
			}
		}
		s := startServer(t, t.TempDir())
		for i, job := range flightJobs {
			path := "/v1/jobs/" + job.name
			s.createJob(path, `{"restate": true, `+job.spec[1:])
			s.sendAll("POST "+path+"/events", early)
			s.write("POST "+path+"/watermark", `{"to": "2014-01-01"}`)
			contains(t, "the status", s.get(path), `"rows":{"closing":0,"final":`)
			equal(t, "refused without restate", s.write("POST "+path+"/events", held[0]).Refused, 1)

			s.sendAll("POST "+path+"/events"+restating, held)
			results := s.rows(path)
			sameRows(t, "the results", withoutPhases(results), want(i))
			equal(t, "the final rows", strings.Count(s.get(path+"/results?format=csv"), ",final,"), len(results))
			consumer := replica{mayRewrite: true}
			consumer.follow(s.subscribe(path+"/changelog"), s.version(path))
			sameRows(t, "the changelog", consumer.sorted(), results)
			t.Logf("%s: %d of %d lines were restated, which gave %d rows", job.name, len(held), len(feed), len(results))
		}
	})
}

// sendAll posts lines in batches, of which none may be refused.
func (c *client) sendAll(request string, lines []string) {
	c.t.Helper()
	for batch := range slices.Chunk(lines, 1000) {
		equal(c.t, "the refused lines", c.write(request, strings.Join(batch, "")).Refused, 0)
	}
}

func TestFlightsAreMigratedUnderWritesAndAKill(t *testing.T) {
	t.Parallel()
	eachFlightFeed(t, func(t *testing.T, feed []string, want func(int) []row) {
		const hourly, sessions = 0, 1
		data := t.TempDir()
		s := startServer(t, data)
		s.createJob(flights, flightJobs[sessions].spec)
		batches := slices.Collect(slices.Chunk(feed, len(feed)/200))
		next := 0
		send := func(count int) {
			for range min(count, len(batches)-next) {
				r := s.write("POST "+flights+"/events", strings.Join(batches[next], ""), fmt.Sprint("Idempotency-Key: ", next))
				equal(t, "the accepted lines", r.Inserted+r.Replaced+r.Retracted+r.Unchanged, len(batches[next]))
				next++
			}
		}
		send(len(batches) / 2)
		before, version := s.rows(flights), s.version(flights)
		consumer := replica{mayRewrite: true}
		consumer.follow(s.subscribe(flights+"/changelog"), version)

		s.expect(http.StatusAccepted, "POST "+flights+"/migrate", `{"spec": `+flightJobs[hourly].spec+`}`)
		send(1)
		stateAtKill := decode[progress](t, []byte(s.get(flights))).Task.State
		s.kill()
		s = startServer(t, data)
		live := s.subscribe(flights+"/changelog", "Last-Event-ID: "+consumer.lastID)
		during := 0
		for ; decode[progress](t, []byte(s.get(flights))).Task.State == "running" && next < len(batches); during++ {
			send(1)
		}
		contains(t, "the task", s.awaitTask(flights), "done: ")
		send(len(batches))

		results := s.rows(flights)
		sameRows(t, "the results", withoutPhases(results), want(hourly))
		consumer.follow(live, s.version(flights))
		sameRows(t, "the changelog", consumer.sorted(), results)
		equal(t, "the resets", consumer.resets, 1)
		sameRows(t, "the sessions from before", csvRows(t, s.get(fmt.Sprint(flights, "/results?format=csv&as_of=", version))), before)
		equal(t, "a repeat from before", s.write("POST "+flights+"/events", strings.Join(batches[0], ""), "Idempotency-Key: 0").Duplicate, true)
		s.kill()
		check(t, serverCommand(t, "verify", "--data", data).Run())
		t.Logf("the task was %s at the kill, and %d writes came while it ran again; %d rows", stateAtKill, during, len(results))
	})
}
