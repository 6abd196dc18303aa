//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/cluster/natstest"
)

// queue is one nats-server, with TLS and a password.
type queue struct {
	jetstream.JetStream
	t *testing.T
	// flag is that of the connection queue.
	flag string
}

func startJetStream(t *testing.T) queue {
	t.Helper()
	program, err := natstest.Program()
	check(t, err)
	files, trust := selfSigned(t)
	address := vacantAddress(t)
	host, port, _ := strings.Cut(address, ":")
	startPeer(t, command(t, program, "-js", "-sd", t.TempDir(), "-a", host, "-p", port, "--user", "me", "--pass", "p/ss", "--tls", "--tlscert", files[1], "--tlskey", files[3]))
	awaitListener(t, address)
	conn, err := nats.Connect("nats://"+address, nats.UserInfo("me", "p/ss"), nats.Secure(trust), nats.Timeout(time.Minute))
	check(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(t, err)
	return queue{js, t, "--connection=queue=nats://me:p%2Fss@" + address + "?tls_ca=" + files[1]}
}

func (q queue) create() jetstream.Stream {
	stream, err := q.CreateStream(q.t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}})
	check(q.t, err)
	return stream
}

func (q queue) publish(subject, data string) {
	_, err := q.Publish(q.t.Context(), subject, []byte(data))
	check(q.t, err)
}

func saleIn(shop string) string { return fmt.Sprintf(`{"shop": %q, "time": 1, "amount": 1}`, shop) }

// ordersStream returns a source with more members, after a comma.
func ordersStream(members string) string {
	return `{"type": "jetstream", "connection": "queue", "stream": "ORDERS"` + members + `}`
}

func TestJetStreamCountsEachMessageOnceThroughKills(t *testing.T) {
	t.Parallel()
	q := startJetStream(t)
	q.create()
	data := t.TempDir()
	s := startServer(t, data, q.flag)
	s.createJob(orders, dailyTotals(ordersStream(""), "", ""))
	s.createJob(visits, dailyTotals(ordersStream(`, "subject": "orders.eu.*"`), "", ""))
	for range 4 {
		for i := range 3000 {
			region := []string{"eu", "us", "us"}[i%3]
			_, err := q.PublishAsync("orders."+region+".x", []byte(saleIn(region)))
			check(t, err)
		}
		s.kill()
		<-q.PublishAsyncComplete()
		s = startServer(t, data, q.flag).awaitReady()
	}
	q.publish("orders.eu.k", `{"id": "k", "shop": "gone", "time": 1}`)
	q.publish("orders.eu.k", "")
	q.publish("orders.eu.x", "not JSON")
	q.publish("orders.us.x", saleIn("us"))
	s.caughtUp(orders)
	s.caughtUp(visits)
	equal(t, "all subjects", s.totals(orders), "eu=4000/4000 us=8001/8001")
	equal(t, "one subject", s.totals(visits), "eu=4000/4000")
	equal(t, "the refusal's place", s.refusals(visits)[0].Place, "sequence 12003")

	between := time.Now().Add(5 * time.Millisecond).UTC().Format("2006-01-02T15:04:05.000Z")
	time.Sleep(10 * time.Millisecond)
	q.publish("orders.eu.x", saleIn("before"))
	for job, start := range map[string]string{"latest": "latest", "timed": between} {
		s.createJob("/v1/jobs/"+job, dailyTotals(ordersStream(`, "start": "`+start+`"`), "", ""))
		s.caughtUp("/v1/jobs/" + job)
	}
	q.publish("orders.eu.x", saleIn("after"))
	eventually(t, "the rows from the latest", func() string { return s.totals("/v1/jobs/latest") }, "after=1/1")
	eventually(t, "the rows from a time", func() string { return s.totals("/v1/jobs/timed") }, "after=1/1 before=1/1")
}

func TestJetStreamGapsStopTheSource(t *testing.T) {
	t.Parallel()
	q := startJetStream(t)
	stream := q.create()
	publish := func(shops ...string) {
		for _, shop := range shops {
			q.publish("orders.x", saleIn(shop))
		}
	}
	publish("a", "deleted before the job", "a")
	check(t, stream.DeleteMsg(t.Context(), 2))
	s := startServer(t, t.TempDir(), q.flag)
	s.createJob(orders, dailyTotals(ordersStream(""), "", ""))
	s.caughtUp(orders)
	for _, c := range []struct {
		lose        func()
		words, rows string
	}{
		{func() {
			publish("b", "lost", "c")
			check(t, stream.DeleteMsg(t.Context(), 5))
		}, "sequence 5 of", "a=2/2 b=1/1 c=1/1"},
		{func() {
			publish("lost", "lost")
			check(t, stream.Purge(t.Context()))
			publish("d")
		}, "sequences 7 to 8", "a=2/2 b=1/1 c=1/1 d=1/1"},
		{func() {
			check(t, q.DeleteStream(t.Context(), "ORDERS"))
			q.create()
			publish("e")
		}, "made again", "a=2/2 b=1/1 c=1/1 d=1/1 e=1/1"},
	} {
		s.expect(http.StatusOK, "POST "+orders+"/source/pause", "")
		c.lose()
		s.expect(http.StatusOK, "POST "+orders+"/source/resume", "")
		s.awaitSource(orders, "stopped", c.words)
		s.expect(http.StatusOK, "POST "+orders+"/source/resume?skip_gap=true", "")
		s.caughtUp(orders)
		equal(t, "the rows after "+c.words, s.totals(orders), c.rows)
	}
	check(t, q.DeleteStream(t.Context(), "ORDERS"))
	q.create()
	s.awaitSource(orders, "stopped", "made again")
}

func TestJetStreamBucketIsReadAsItsEntries(t *testing.T) {
	t.Parallel()
	q := startJetStream(t)
	bucket, err := q.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "orders"})
	check(t, err)
	s := startServer(t, t.TempDir(), q.flag)
	s.createJob(orders, dailyTotals(`{"type": "jetstream", "connection": "queue", "stream": "KV_orders"}`, `, "id": "_key"`, ""))
	s.caughtUp(orders)
	s.expect(http.StatusOK, "POST "+orders+"/source/pause", "")
	for _, entry := range [][2]string{{"eu.1", "old"}, {"eu.1", "new"}, {"us.1", "gone"}} {
		_, err := bucket.PutString(t.Context(), entry[0], saleIn(entry[1]))
		check(t, err)
	}
	s.expect(http.StatusOK, "POST "+orders+"/source/resume", "")
	s.caughtUp(orders)
	check(t, bucket.Delete(t.Context(), "us.1"))
	s.caughtUp(orders)
	equal(t, "the rows", s.totals(orders), "new=1/1")
}
