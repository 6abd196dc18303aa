//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/longtest"
)

// streamsWithErasedText returns the names of the streams, of jobs or of buckets, that have such a message.
func (c *nodes) streamsWithErasedText() (names []string) {
	js := c.jetStream()
	lister := js.ListStreams(c.t.Context())
	for info := range lister.Info() {
		stream, err := js.Stream(c.t.Context(), info.Config.Name)
		check(c.t, err)
		for seq := max(info.State.FirstSeq, 1); seq <= info.State.LastSeq; seq++ {
			if message, err := stream.GetMsg(c.t.Context(), seq); err == nil && hasErasedText(message.Data) { // The others are deleted.
				names = append(names, info.Config.Name)
				break
			}
		}
	}
	check(c.t, lister.Err())
	return names
}

func (c *nodes) awaitTask(job string) (state string) {
	c.t.Helper()
	c.await("the task has ended", func() bool {
		task := c.progress(job).Task
		state = task.State + ": " + task.Detail
		return task.State != "running"
	})
	return state
}

func TestClusterErasesAndMigratesThroughAFailover(t *testing.T) {
	longtest.Only(t, "it waits for a lease to end")
	t.Parallel()
	c := startNodes(t)
	c.must("PUT "+erasable, erasableSpec)
	c.must("PUT "+carrier, carrierSpec)
	for _, w := range erasableWrites() {
		c.must(w[0], w[1])
	}
	c.await("the chain has caught up", func() bool { return c.progress(carrier).caughtUp() })
	equal(t, "streams that have the customer at first", len(c.streamsWithErasedText()) >= 2, true)

	c.must(eraseRequest, eraseBody)
	contains(t, "the erasure", c.awaitTask(erasable), "done: ")
	equal(t, "the streams", fmt.Sprint(c.streamsWithErasedText()), "[]")
	c.await("no node's folder has the customer", func() bool {
		return len(filesWithErasedText(t, c.data(0)))+len(filesWithErasedText(t, c.data(1)))+len(filesWithErasedText(t, c.data(2))) == 0
	})

	owner := c.owner(erasable)
	c.must("PATCH "+carrier, `{"restate": true}`)
	c.must("POST "+erasable+"/migrate", `{"spec": `+strings.Replace(erasableSpec, `"10s"`, `"5s"`, 1)+`}`)
	c.servers[owner].kill()
	contains(t, "the migration", c.awaitTask(erasable), "done: ")
	c.must("POST "+erasable+"/events", `{"id":"last","k":"x","time":26,"v":32}`, "Idempotency-Key: last")
	c.await("the chain has caught up", func() bool { return c.progress(carrier).caughtUp() })
	survivor := c.clients[(owner+1)%len(c.clients)]
	equal(t, "the rows", survivor.sums(erasable+"/results"), "00 final 4; 20 open 16; 25 open 32; ")
	equal(t, "the chained rows", survivor.sums(carrier+"/results"), "00 final 4; 20 open 48; ")
	survivor.expect(http.StatusOK, "GET "+erasable+"/results?as_of=2", "")
}
