package e2e

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// broker is a Kafka cluster in this process, with the topic orders.
type broker struct {
	t       *testing.T
	address string
	client  *kgo.Client
	admin   *kadm.Client
}

func startKafka(t *testing.T, partitions int32, options ...kfake.Opt) *broker {
	t.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(2), kfake.SeedTopics(partitions, "orders"))...)
	check(t, err)
	t.Cleanup(cluster.Close)
	b := &broker{t: t, address: strings.Join(cluster.ListenAddrs(), ",")}
	b.client = b.newClient()
	b.admin = kadm.NewClient(b.client)
	return b
}

func (b *broker) newClient(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(b.address, ",")...), kgo.DefaultProduceTopic("orders"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	check(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

// flag returns the flag of the connection bus.
func (b *broker) flag() string { return "--connection=bus=kafka://" + b.address }

func (b *broker) produce(records ...*kgo.Record) {
	b.t.Helper()
	check(b.t, b.client.ProduceSync(b.t.Context(), records...).FirstErr())
}

// kcat runs a client that shares no code with the server's.
func (b *broker) kcat(stdin string, args ...string) string {
	b.t.Helper()
	cmd := command(b.t, peerProgram(b.t, "kcat"), append(args, "-b", b.address)...)
	cmd.Stdin = strings.NewReader(stdin)
	return succeed(b.t, cmd)
}

// order is an event with no ID, so many hours into 2024.
func order(partition int32, shop string, hour int) *kgo.Record {
	at := time.Date(2024, 1, 1, hour, 0, 0, 0, time.UTC).Format(time.RFC3339)
	return &kgo.Record{Partition: partition, Value: fmt.Appendf(nil, `{"shop": %q, "time": %q, "amount": 1}`, shop, at)}
}

const ordersTopic = `{"type": "kafka", "connection": "bus", "topic": "orders"}`

func TestKafkaPartitionsDaysApartCatchUpOnceWithNothingRefused(t *testing.T) {
	t.Parallel()
	b := startKafka(t, 3)
	const perPartition = 48_000
	for partition := range int32(3) {
		var records []*kgo.Record
		for i := range perPartition {
			records = append(records, order(partition, fmt.Sprint("p", partition), int(2-partition)*5*24+i/1000))
		}
		b.produce(records...)
	}
	data := t.TempDir()
	s := startServer(t, data, b.flag())
	s.createJob(orders, dailyTotals(ordersTopic, `, "watermark": {"delay": "1m", "idle": "1h"}`, ""))
	for kill := range 4 {
		s.await(orders, func(p progress) bool { return p.Version > 2*kill+1 || p.Inputs[0].Lag == 0 })
		s.kill()
		s = startServer(t, data, b.flag()).awaitReady()
	}
	status := s.caughtUp(orders)
	equal(t, "the refusals", status.RefusedEvents, 0)
	equal(t, "the rows", s.totals(orders), "p2=24000/24000 p2=24000/24000 p1=24000/24000 p1=24000/24000 p0=24000/24000 p0=24000/24000")
	equal(t, "the watermark", status.Watermark, "2024-01-02T22:59:00.000Z")
	contains(t, "what the watermark waits for", status.WaitingFor, "partition 2")
	contains(t, "the metrics", s.get("/metrics"), `errata_source_lag_records{input="",job="orders"} 0`)

	s.expect(http.StatusOK, "PATCH "+orders, `{"input": {"watermark": {"idle": "50ms"}}}`)
	awaitWords(t, "the watermark of idle partitions", func() string { return s.status(orders).Watermark }, "2024-01-12T")
}

func TestKafkaPartitionWithABacklogIsNotIdle(t *testing.T) {
	t.Parallel()
	b := startKafka(t, 3)
	// An open transaction keeps its partition's records from being read.
	slow := b.newClient(kgo.TransactionalID("slow"))
	check(t, slow.BeginTransaction())
	check(t, slow.ProduceSync(t.Context(), order(0, "aborted", 0)).FirstErr())
	b.produce(order(0, "old", 1), order(1, "new", 500))
	s := startServer(t, t.TempDir(), b.flag())
	s.createJob(orders, dailyTotals(ordersTopic, `, "watermark": {"delay": "0s", "idle": "50ms"}`, ""))
	status := s.await(orders, func(p progress) bool {
		partitions := p.Inputs[0].Source.Partitions
		return len(partitions) == 3 && partitions[1].Idle && partitions[2].Idle
	})
	equal(t, "the watermark, and whether the first partition is idle", fmt.Sprint(status.Watermark, status.Inputs[0].Source.Partitions[0].Idle), "false")
	check(t, slow.EndTransaction(t.Context(), kgo.TryAbort))
	equal(t, "the refusals", s.caughtUp(orders).RefusedEvents, 0)
	equal(t, "the rows", s.totals(orders), "old=1/1 new=1/1")

	_, err := b.admin.CreatePartitions(t.Context(), 1, "orders")
	check(t, err)
	check(t, b.newClient().ProduceSync(t.Context(), order(3, "added", 600)).FirstErr())
	eventually(t, "the rows with a new partition", func() string { return s.totals(orders) }, "old=1/1 new=1/1 added=1/1")
}

func TestKafkaFormatsTombstonesAndBadRecords(t *testing.T) {
	t.Parallel()
	record := func(key, value string, headers ...string) *kgo.Record {
		r := &kgo.Record{Key: []byte(key), Timestamp: time.UnixMilli(5000)}
		if value != "tombstone" {
			r.Value = []byte(value)
		}
		for pair := range slices.Chunk(headers, 2) {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
		}
		return r
	}
	change := func(op, side string, id, amount int) string {
		return fmt.Sprintf(`{"op": %q, %q: {"id": %d, "time": "2024-01-01", "shop": "a", "amount": %d}, "source": {"table": "orders"}}`, op, side, id, amount)
	}
	for _, c := range []struct {
		name, input string
		records     []*kgo.Record
		rows        string
		refused     []string
	}{
		{"plain", "", []*kgo.Record{
			record("1", `{"id": 1, "time": 1, "shop": "a", "amount": 1}`), record("", `not JSON`), record("1", "tombstone"), record("9", "tombstone"),
			record("", `[{"id": "x", "time": 1, "shop": "a", "amount": 2}, {"id": "y", "time": 1, "shop": "a", "amount": "ten"}]`),
			record("", "\ufeff{\n \"id\": \"z\", \"time\": 1, \"shop\": \"a\", \"amount\": 4\n}\n{\"time\": 1, \"shop\": \"a\", \"amount\": 8}"),
			record(`"z"`, "tombstone"), record("", "tombstone"), record("k", ""), record("", "\x00\x00\x00\x00\x01avro"), record("", `{"time": 1} {"time": 2}`),
		}, "a=2/10", []string{"1 not valid JSON", "4 ten", "7 key of a tombstone", "8 is empty", "9 schema registry", "10 more text follows"}},
		{"keys and timestamps", `, "id": "_key", "time": "_timestamp"`, []*kgo.Record{
			record("k", `{"shop": "a", "amount": 1}`), record("k", `{"shop": "a", "amount": 2}`), record("{}", `{"shop": "b"}`), record("{}", "tombstone"),
		}, "a=1/2", nil},
		{"repeats and arrivals", `, "on_repeat": "ignore", "time_default": "arrival"`, []*kgo.Record{
			record("", `{"id": 1, "shop": "a", "amount": 1}`), record("", `{"id": 1, "shop": "a", "amount": 2}`),
		}, "a=1/1", nil},
		{"cloudevents", `, "format": "cloudevents", "map": {"shop": "subject", "amount": "data.amount"}`, []*kgo.Record{
			record("", `{"specversion": "1.0", "type": "t", "source": "s", "id": "1", "time": "2024-01-01T00:00:00Z", "subject": "a", "data": {"amount": 1}}`),
			record("", `{"amount": 2}`, "ce_specversion", "1.0", "ce_type", "t", "ce_source", "s", "ce_id", "2", "ce_time", "2024-01-01T00:00:00Z",
				"ce_subject", "100% é", "content-type", "application/json"),
			record(`["s", "1"]`, "tombstone"), record("2", "tombstone"),
		}, "100% é=1/2", []string{"3 source and id"}},
		{"debezium", `, "format": "debezium"`, []*kgo.Record{
			record("", change("c", "after", 1, 1)), record("", change("c", "after", 2, 2)), record("", change("c", "after", 3, 4)), record("", change("u", "after", 1, 8)),
			record("", change("d", "before", 2, 2)), record(`{"id": 2}`, "tombstone"), record(`{"schema": {}, "payload": {"id": 3}}`, "tombstone"),
		}, "a=1/8", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			b := startKafka(t, 1)
			b.produce(c.records...)
			s := startServer(t, t.TempDir(), b.flag())
			s.createJob(orders, dailyTotals(ordersTopic, c.input, ""))
			s.caughtUp(orders)
			equal(t, "the rows", s.totals(orders), c.rows)
			refusals := s.refusals(orders)
			equal(t, fmt.Sprint("the number of ", refusals), len(refusals), len(c.refused))
			for i, want := range c.refused {
				offset, words, _ := strings.Cut(want, " ")
				equal(t, "a refusal's place", refusals[i].Place, "partition 0, offset "+offset)
				contains(t, "a refusal", refusals[i].Detail, words)
			}
		})
	}
}

func TestKafkaJobCannotBeginToUseTheKeysThatItHasNotStored(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), startKafka(t, 1).flag())
	s.createJob(orders, dailyTotals(ordersTopic, "", ""))
	byKey := `"spec": ` + dailyTotals(ordersTopic, `, "where": "_key != 'test'"`, "")
	contains(t, "a migration", s.expect(http.StatusBadRequest, "POST "+orders+"/migrate", "{"+byKey+"}"), "without _key")
	contains(t, "a fork", s.expect(http.StatusBadRequest, "POST "+orders+"/fork", `{"name": "copy", `+byKey+"}"), "without _key")
}

func TestKafkaStartsWhereItIsTold(t *testing.T) {
	t.Parallel()
	b := startKafka(t, 2)
	for day, shop := range []string{"first", "second"} {
		record := order(0, shop, 0)
		record.Timestamp = time.Date(2024, 1, 1+day, 0, 0, 0, 0, time.UTC)
		b.produce(record)
	}
	data := t.TempDir()
	s := startServer(t, data, b.flag())
	starts := map[string]string{"earliest": "first=1/1 second=1/1 third=1/1", "2024-01-02": "second=1/1 third=1/1", "latest": "third=1/1"}
	for start := range starts {
		s.createJob("/v1/jobs/"+start, dailyTotals(strings.Replace(ordersTopic, "}", `, "start": "`+start+`"}`, 1), "", ""))
		s.caughtUp("/v1/jobs/" + start)
	}
	s.kill()
	b.produce(order(1, "third", 0))
	s = startServer(t, data, b.flag()).awaitReady()
	for start, want := range starts {
		s.caughtUp("/v1/jobs/" + start)
		equal(t, "the rows from "+start, s.totals("/v1/jobs/"+start), want)
	}
}

func TestKafkaGapsStopTheSource(t *testing.T) {
	t.Parallel()
	b := startKafka(t, 1)
	b.produce(order(0, "a", 0))
	data := t.TempDir()
	s := startServer(t, data, b.flag())
	s.createJob(orders, dailyTotals(ordersTopic, "", ""))
	s.caughtUp(orders)
	cli := newCLI(t, s.url)
	cli.output("pause orders")
	b.produce(order(0, "lost", 0), order(0, "lost", 0), order(0, "b", 0))
	_, err := b.admin.DeleteRecords(t.Context(), kadm.Offsets{"orders": {0: {Topic: "orders", At: 3}}})
	check(t, err)
	s.kill()
	s = startServer(t, data, b.flag()).awaitReady()
	in := s.status(orders).Inputs[0]
	equal(t, "the source after a restart", fmt.Sprint(in.Source.State, in.Paused, in.Lag), "pausedtrue 3")

	cli = newCLI(t, s.url)
	contains(t, "the resumed source", cli.output("resume orders"), "offsets 1 to 2 of partition 0")
	s.awaitSource(orders, "stopped", "were deleted")
	contains(t, "the metrics", s.get("/metrics"), `errata_source_up{input="",job="orders"} 0`)
	cli.output("resume orders --skip-gap --reason accepted")
	s.caughtUp(orders)
	equal(t, "the rows", s.totals(orders), "a=1/1 b=1/1")
	contains(t, "the changelog", s.get(orders+"/changelog?format=json&after=0"), `"reason":"accepted"`)

	_, err = b.admin.DeleteTopic(t.Context(), "orders")
	check(t, err)
	_, err = b.admin.CreateTopic(t.Context(), 1, 1, nil, "orders")
	check(t, err)
	s.awaitSource(orders, "stopped", "deleted and made again")
	check(t, b.newClient().ProduceSync(t.Context(), order(0, "c", 0)).FirstErr())
	s.kill()
	s = startServer(t, data, b.flag()).awaitReady()
	s.awaitSource(orders, "stopped", "deleted and made again")
	s.expect(http.StatusOK, "POST "+orders+"/source/resume?skip_gap=true", "")
	s.caughtUp(orders)
	equal(t, "the rows", s.totals(orders), "a=1/1 b=1/1 c=1/1")
}

func TestKafkaWithTLSAndSASL(t *testing.T) {
	t.Parallel()
	files, _ := selfSigned(t)
	certificate, err := tls.LoadX509KeyPair(files[1], files[3])
	check(t, err)
	options := []kfake.Opt{kfake.TLS(&tls.Config{Certificates: []tls.Certificate{certificate}}), kfake.EnableSASL()}
	mechanisms := []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}
	for _, mechanism := range mechanisms {
		options = append(options, kfake.Superuser(mechanism, mechanism, "p@ss/word"))
	}
	b := startKafka(t, 1, options...)
	flags := []string{"--connection=wrong=kafka://PLAIN:other@" + b.address + "?tls_ca=" + files[1], "--connection=untrusted=kafka://" + b.address + "?tls=true"}
	for _, mechanism := range mechanisms {
		flags = append(flags, fmt.Sprintf("--connection=%s=kafka://%[1]s:p%%40ss%%2Fword@%s?sasl=%[1]s&tls_ca=%[3]s", mechanism, b.address, files[1]))
	}
	s := startServer(t, t.TempDir(), flags...)
	create := func(connection string) string {
		s.createJob("/v1/jobs/"+connection, dailyTotals(strings.Replace(ordersTopic, "bus", connection, 1), "", ""))
		return "/v1/jobs/" + connection
	}
	for _, mechanism := range mechanisms {
		equal(t, "the source with "+mechanism, s.caughtUp(create(mechanism)).Inputs[0].Source.State, "reading")
	}
	s.awaitSource(create("wrong"), "failing", "password")
	s.awaitSource(create("untrusted"), "failing", "certificate")
}

func TestKafkaSinkHasEachChangeOnceAsKcatSeesIt(t *testing.T) {
	t.Parallel()
	b := startKafka(t, 2)
	data := t.TempDir()
	s := startServer(t, data, b.flag())
	s.createJob(orders, dailyTotals(ordersTopic, "", `, "sinks": [{"type": "kafka", "connection": "bus", "topic": "totals"}]`))
	for round := range 6 {
		var lines strings.Builder
		for i := range 50 {
			fmt.Fprintf(&lines, `%[1]d={"id": %[1]d, "time": 1, "shop": "s%d", "amount": %d}`+"\n", i, (i+round)%(9-round), round)
		}
		b.kcat(lines.String()+"7=\n", "-P", "-t", "orders", "-K", "=", "-Z")
		s.await(orders, func(p progress) bool { return p.Inputs[0].Lag == 0 })
		s.kill()
		s = startServer(t, data, b.flag()).awaitReady()
	}
	s.caughtUp(orders)
	// compacted returns the topic's rows, and counts its records.
	compacted := func() (rows []row, records int) {
		byKey := map[string]row{}
		for line := range strings.Lines(b.kcat("", "-C", "-t", "totals", "-e", "-q", "-X", "isolation.level=read_committed", "-f", `%k\t%s\n`)) {
			key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			records++
			delete(byKey, key)
			if value != "" {
				byKey[key] = decode[row](t, []byte(value))
			}
		}
		return slices.SortedFunc(maps.Values(byKey), func(a, b row) int { return strings.Compare(a.identity(), b.identity()) }), records
	}
	rows, records := compacted()
	sameRows(t, "the topic", rows, s.rows(orders))
	equal(t, "the records", records, strings.Count(s.get(orders+"/changelog?format=json&after=0&limit=1000"), `"op":`))

	s.expect(http.StatusAccepted, "POST "+orders+"/erase?reason=asked", `{"key": ["s1"]}`)
	s.awaitTask(orders)
	s.caughtUp(orders)
	rows, _ = compacted()
	equal(t, "the rows after an erasure", len(rows), 3)
	sameRows(t, "the topic after an erasure", rows, s.rows(orders))
}

func TestKafkaSinkIsFencedAndSkipsNoLargeRow(t *testing.T) {
	t.Parallel()
	b := startKafka(t, 1)
	const spec = `{"input": {"key": "user"}, "sinks": [{"type": "kafka", "connection": "bus", "topic": "orders", "max_bytes": %d}]}`
	s := startServer(t, t.TempDir(), b.flag())
	s.createJob(visits, fmt.Sprintf(spec, 1000))
	s.write("POST "+visits+"/events?reason=first", `{"id": "a", "time": 1, "user": "ada", "note": "`+strings.Repeat("x", 2000)+`"}`)
	s.awaitSinkError(visits, "too large for a record")
	s.expect(http.StatusOK, "PATCH "+visits, fmt.Sprintf(spec, 10_000))
	s.caughtUp(visits)

	other := startServer(t, t.TempDir(), b.flag())
	other.createJob(visits, fmt.Sprintf(spec, 1000))
	consumer := b.newClient(kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var records []*kgo.Record
	for len(records) < 2 {
		records = append(records, consumer.PollFetches(t.Context()).Records()...)
	}
	equal(t, "the key", string(records[0].Key), `{"key":["ada"],"start":"1970-01-01T00:00:01.000Z","end":"1970-01-01T00:00:01.001Z","ids":["a"]}`)
	contains(t, "the headers", fmt.Sprintf("%s", records[0].Headers), "{errata-reason first}")
	equal(t, "the new job's tombstone for the old one's row", string(records[1].Key)+string(records[1].Value), string(records[0].Key))
	s.write("POST "+visits+"/events", `{"id": "b", "time": 1, "user": "bob"}`)
	s.awaitSinkError(visits, "has taken the topic")
}
