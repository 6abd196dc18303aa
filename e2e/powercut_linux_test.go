package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// These tests trace the server's system calls. For each answer, they rebuild the data folder
// from only what had been synced when the answer was sent, and start a server on that.

const (
	// slowSyncs delays each sync, so that an answer which does not wait for its sync overtakes it.
	slowSyncs = "delay_enter=10ms"
	// noSyncs turns syncing off: each sync reports success, and never reaches the kernel.
	noSyncs = "retval=0"
	// nestedData is the data folder, which the server has to make along with its parents.
	nestedData = "var/lib/errata"
)

// powerCut is the loss of power just as an answer is sent.
type powerCut struct {
	answer string
	left   fs.FS
}

// cutPowerAtEachAnswer lets clients use a new server, and returns a cut for each success that
// they were answered with.
func cutPowerAtEachAnswer(t *testing.T, tampering string, use func(*client)) (cuts []powerCut) {
	t.Helper()
	folder, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	s := startTraced(t, filepath.Join(folder, nestedData), tampering)
	// The only refusal in the trace parts the probes of readiness from the clients' answers.
	s.expect(http.StatusNotFound, "GET /v1/jobs/none", "")
	use(s.client)

	d := newDisk(t, folder)
	for _, e := range s.events() {
		d.replay(e)
		if e.name != "write" || e.isEnd {
			continue
		}
		switch sent := e.text(t, 1); {
		case strings.HasPrefix(sent, "HTTP/1.1 404"):
			cuts = nil
		case strings.HasPrefix(sent, "HTTP/1.1 2"):
			cuts = append(cuts, powerCut{sent, d.image(synced)})
		}
	}
	d.checkComplete()
	return cuts
}

// restart starts a server on what the cut left.
func (c powerCut) restart(t *testing.T) *server {
	t.Helper()
	folder := t.TempDir()
	check(t, os.CopyFS(folder, c.left))
	return startServer(t, filepath.Join(folder, nestedData)).awaitReady()
}

// holdings returns the name, the version and the rows of each job.
func (c *client) holdings() (text string) {
	c.t.Helper()
	for _, job := range decode[struct{ Jobs []struct{ Name string } }](c.t, []byte(c.get("/v1/jobs"))).Jobs {
		path := "/v1/jobs/" + job.Name
		text += fmt.Sprintln(job.Name, c.version(path)) + c.get(path+"/results?format=csv")
	}
	return text
}

// mutation is a request that changes what a server holds.
type mutation struct {
	status     int
	line, body string
}

// changesOfEachKind returns changes, and what a server holds after each.
func changesOfEachKind(t *testing.T) (changes []mutation, holdings []string) {
	const job = "/v1/jobs/kept"
	steady := startServer(t, t.TempDir())
	add := func(status int, line, body string) {
		steady.expect(status, line, body)
		changes = append(changes, mutation{status, line, body})
		holdings = append(holdings, steady.holdings())
	}
	add(http.StatusCreated, "PUT "+job, crashSpecs[job])
	add(http.StatusOK, "POST "+job+"/events", crashBatch(0, 10))
	add(http.StatusOK, "POST "+job+"/transactions", `{"changes": [{"op": "put", "event": {"id": "a", "k": 1, "time": 4000, "v": 1}}]}`)
	add(http.StatusOK, "DELETE "+job+"/events/a", "")
	add(http.StatusOK, "POST "+job+"/checkpoint", "")
	add(http.StatusOK, "POST "+job+"/watermark", `{"to": 9000}`)
	add(http.StatusCreated, "PUT /v1/jobs/copy/import", steady.get(job+"/export"))
	add(http.StatusCreated, "POST "+job+"/fork", `{"name": "fork"}`)
	add(http.StatusNoContent, "DELETE /v1/jobs/copy", "")
	return changes, holdings
}

// changesLostToPowerCuts returns each change that a cut at its answer undoes, wholly or in part.
func changesLostToPowerCuts(t *testing.T, tampering string) (lost, all []string) {
	changes, holdings := changesOfEachKind(t)
	cuts := cutPowerAtEachAnswer(t, tampering, func(c *client) {
		for _, change := range changes {
			c.expect(change.status, change.line, change.body)
		}
	})
	equal(t, "the answers in the trace", len(cuts), len(changes))
	for i, cut := range cuts {
		s := cut.restart(t)
		if s.holdings() != holdings[i] {
			lost = append(lost, changes[i].line)
		}
		all = append(all, changes[i].line)
		s.kill()
	}
	return lost, all
}

func TestPowerCutsLoseNothingAcknowledged(t *testing.T) {
	t.Parallel()
	lost, _ := changesLostToPowerCuts(t, slowSyncs)
	equal(t, "the changes that were lost", strings.Join(lost, ", "), "")
}

func TestPowerCutsLoseEverythingWithSyncingOff(t *testing.T) {
	t.Parallel()
	lost, all := changesLostToPowerCuts(t, noSyncs)
	equal(t, fmt.Sprintf("the lost changes %q are all", lost), slices.Equal(lost, all), true)
}

// Writes that arrive during a sync share the next one, and none may be answered before it.
func TestPowerCutsLoseNoneOfConcurrentWrites(t *testing.T) {
	t.Parallel()
	const job, writers, writesEach = "/v1/jobs/kept", 4, 4
	cuts := cutPowerAtEachAnswer(t, slowSyncs, func(c *client) {
		c.createJob(job, crashSpecs[job])
		var all sync.WaitGroup
		for range writers {
			all.Go(func() {
				for range writesEach {
					c.offer(job, `{"k": 1, "time": 1, "v": 1}`)
				}
			})
		}
		all.Wait()
	})
	equal(t, "the successes in the trace", len(cuts), 1+writers*writesEach)
	for _, cut := range cuts[1:] {
		_, body, _ := strings.Cut(cut.answer, "\r\n\r\n")
		acknowledged := decode[receipt](t, []byte(body)).Version
		s := cut.restart(t)
		kept := s.version(job)
		equal(t, fmt.Sprintf("version %d is among the %d that were kept", acknowledged, kept), acknowledged <= kept, true)
		equal(t, "the events in the row", s.rows(job)[0].Count, kept)
		s.kill()
	}
}
