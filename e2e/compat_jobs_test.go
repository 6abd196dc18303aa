package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// This file has the jobs that go into a new release's fixture, and the writes that they get.
// A fixture holds its own requests, so a change here does not affect the existing ones.
//
// No two events of a job share a millisecond, all keys have one length, and the only zone is
// one whose rules for 2024 are settled. So the answers depend neither on the order of ties
// nor on the version of the zone rules.

const (
	storedRounds = 12 // rounds of writes that the fixture holds
	laterRounds  = 3  // rounds that follow once it is opened
	copyRound    = 8  // the round before which forks and imports are made
)

// sampleJob is a job of a fixture. In its spec, TIMED stands for the usual settings of an
// input, TOTALS for two aggregates, and SINKS for a sink.
type sampleJob struct {
	name, spec string
	inputs     []string      // the named inputs that take writes
	upstreams  []string      // the jobs that it has inputs from
	forkOf     string        // the job that it is a fork of
	importOf   string        // the job whose export it is made from
	encode     sampleFormat  // by default, plain JSON
	round      time.Duration // the event time that a round covers; by default, a minute
	events     int           // the new events of a batch; by default, 5
	readOnly   bool          // whether all its inputs are from jobs
	manual     bool          // whether requests move its watermark and seal its events
	patch      string        // a change of its spec, made before copyRound
}

const (
	timedInput    = `"key": "k", "watermark": {"delay": "20s"}`
	sampleTotals  = `"aggregates": {"total": {"fn": "sum", "field": "v"}, "tags": {"fn": "distinct", "field": "tag"}}`
	minuteWindows = `"window": {"type": "tumbling", "size": "1m"}, "lateness": "90s"`
	joinedInputs  = `"inputs": {"a": {TIMED}, "b": {TIMED}}`
	joinedTotals  = `"aggregates": {"left": {"fn": "sum", "field": "a.v"}, "right": {"fn": "avg", "field": "b.v"}}`
	joinedSession = `"window": {"type": "session", "gap": "50s"}, "lateness": "90s"`
	allAggregates = `"aggregates": {
		"tagged": {"fn": "count", "field": "tag"}, "total": {"fn": "sum", "field": "v"},
		"least": {"fn": "min", "field": "v"}, "most": {"fn": "max", "field": "v"}, "mean": {"fn": "avg", "field": "v"},
		"spread": {"fn": "variance", "field": "v"}, "deviation": {"fn": "stddev", "field": "v"},
		"tags": {"fn": "distinct", "field": "tag"}, "common": {"fn": "top_k", "field": "tag", "k": 2},
		"heavy": {"fn": "top_k", "field": "tag", "k": 2, "weight": "v"}, "median": {"fn": "quantile", "field": "v", "q": 0.5},
		"open": {"fn": "first", "field": "v"}, "close": {"fn": "last", "field": "v"},
		"large": {"fn": "count", "where": "v > 50"},
		"trail": {"fn": "custom", "init": "''", "step": "acc + tag"},
		"merged": {"fn": "custom", "init": "0", "step": "acc + v", "merge": "a + b", "finish": "acc * 2"},
		"failing": {"fn": "custom", "init": "0", "step": "acc + tag"}}`
)

var bothSides = []string{"a", "b"}

// sampleJobs has each job after those that it reads or is made from.
var sampleJobs = []sampleJob{
	{name: "tumbling", spec: `{"input": {TIMED}, ` + minuteWindows + `, ` + allAggregates + `}`},
	{name: "sliding", spec: `{"input": {TIMED}, "window": {"type": "sliding", "size": "2m", "slide": "1m", "offset": "-10s"},
		"lateness": "1m", "emit": "fired", "trigger": {"type": "count", "count": 3}, TOTALS}`},
	{name: "cumulating", spec: `{"input": {TIMED, "where": "v > 10", "map": {"v": "v * 2"}},
		"window": {"type": "cumulating", "size": "3m", "step": "1m"}, "lateness": "90s", "emit": "final", TOTALS}`},
	{name: "calendar", round: 12 * time.Hour, encode: tableFormat, spec: `{"input": {TIMED}, "timezone": "Europe/Berlin",
		"window": {"type": "calendar", "unit": "day"}, "lateness": "12h", TOTALS}`},
	{name: "session", spec: `{"input": {TIMED}, "window": {"type": "session", "gap": "40s"}, "lateness": "90s", ` + allAggregates + `}`},
	{name: "session-cut", spec: `{"input": {TIMED}, "window": {"type": "session", "gap": "1m", "cut": "3m"}, "lateness": "1m", TOTALS}`},
	{name: "no-window", spec: `{"input": {TIMED}, "lateness": "2m"}`},
	{name: "manual", manual: true, spec: `{"input": {"key": ["k", "tag"]}, "cleanup": "manual", ` + minuteWindows + `, TOTALS}`},
	{name: "revisions", spec: `{"input": {TIMED, "revision": "rev"}, ` + minuteWindows + `, TOTALS}`},
	{name: "debezium", encode: debeziumFormat, spec: `{"input": {TIMED, "format": "debezium", "revision": "_position"}, ` + minuteWindows + `, TOTALS}`},
	{name: "cloudevents", encode: cloudEventsFormat, spec: `{"input": {"format": "cloudevents", "id": "subject", "key": "data.k",
		"where": "type != 'deleted'", "watermark": {"delay": "20s"}}, ` + minuteWindows + `, "aggregates": {"total": {"fn": "sum", "field": "data.v"}}}`},
	{name: "union", inputs: bothSides, events: 3, spec: `{` + joinedInputs + `, ` + minuteWindows + `, TOTALS}`},

	{name: "inner", inputs: bothSides, events: 3, spec: `{` + joinedInputs + `, ` + minuteWindows + `, ` + joinedTotals + `,
		"join": {"type": "inner", "left": "a", "right": "b", "before": "40s", "after": "20s", "key": ["a.tag"]}}`},
	{name: "left", inputs: bothSides, events: 3, spec: `{` + joinedInputs + `, "lateness": "2m",
		"join": {"type": "left", "left": "a", "right": "b", "before": "30s"}}`},
	{name: "asof", inputs: bothSides, events: 3, spec: `{` + joinedInputs + `, ` + minuteWindows + `, ` + joinedTotals + `,
		"join": {"type": "asof", "left": "a", "right": "b"}}`},
	{name: "inner-session", inputs: bothSides, events: 3, spec: `{` + joinedInputs + `, ` + joinedSession + `, ` + joinedTotals + `,
		"join": {"type": "inner", "left": "a", "right": "b", "before": "1m", "after": "20s"}}`},
	{name: "left-session", inputs: bothSides, events: 3, spec: `{` + joinedInputs + `, ` + joinedSession + `, ` + joinedTotals + `,
		"join": {"type": "left", "left": "a", "right": "b", "before": "30s"}}`},
	{name: "asof-session", inputs: bothSides, events: 3, spec: `{` + joinedInputs + `, ` + joinedSession + `, ` + joinedTotals + `,
		"join": {"type": "asof", "left": "a", "right": "b"}, "retention": "4m"}`},

	// This job has enough lines to fill several blocks, of which retention frees the first.
	{name: "retained", events: 60, patch: `{"retention": "2m"}`, spec: `{"input": {TIMED}, ` + minuteWindows + `, "retention": "3m", TOTALS}`},
	// This job's sink stops before the commits that retention has expired.
	{name: "delivered", spec: `{"input": {TIMED}, ` + minuteWindows + `, "retention": "2m", SINKS, TOTALS}`},

	{name: "forked", forkOf: "tumbling", spec: `{"input": {TIMED}, "window": {"type": "tumbling", "size": "2m"}, "lateness": "5m", TOTALS}`},
	{name: "forked-cut", forkOf: "delivered", spec: `{"input": {TIMED}, ` + minuteWindows + `, TOTALS}`},
	{name: "imported", importOf: "session-cut"},

	{name: "chained", upstreams: []string{"tumbling"}, readOnly: true, spec: `{"input": {"from": "tumbling", "key": ["key.0"]},
		"window": {"type": "tumbling", "size": "3m"}, "aggregates": {"total": {"fn": "sum", "field": "total"}}}`},
	{name: "chained-twice", upstreams: []string{"chained", "sliding"}, readOnly: true, spec: `{
		"inputs": {"a": {"from": "chained", "key": ["key.0"]}, "b": {"from": "sliding", "key": ["key.0"], "where": "count > 1"}},
		"window": {"type": "tumbling", "size": "6m"}, "aggregates": {"total": {"fn": "sum", "field": "total"}}}`},
	{name: "chained-join", upstreams: []string{"sliding"}, inputs: []string{"b"}, events: 3, spec: `{
		"inputs": {"a": {"from": "sliding", "key": ["key.0"]}, "b": {TIMED}}, "join": {"type": "asof", "left": "a", "right": "b"},
		"window": {"type": "tumbling", "size": "2m"}, "aggregates": {"right": {"fn": "sum", "field": "b.v"}}}`},
}

func (j sampleJob) path() string { return "/v1/jobs/" + j.name }

func (j sampleJob) fullSpec(sinkAddress string) string {
	sinks := sinksTo("http://" + sinkAddress + "/hook")
	return strings.NewReplacer("TIMED", timedInput, "TOTALS", sampleTotals, "SINKS", sinks).Replace(j.spec)
}

// sampleChange is a put or a retraction, before it is written in an input's format.
type sampleChange struct {
	id, key, tag    string
	time            time.Time
	cents, revision int
	retract         bool
}

// sampleFormat writes the body of a batch.
type sampleFormat func(changes []sampleChange) (contentType, body string)

const sampleTimeLayout = "2006-01-02T15:04:05.000Z"

func (c sampleChange) amount() string { return fmt.Sprintf("%d.%02d", c.cents/100, c.cents%100) }

func (c sampleChange) plain() string {
	if c.retract {
		return fmt.Sprintf(`{"_op":"retract","id":%q,"rev":%d}`, c.id, c.revision)
	}
	fields := fmt.Sprintf(`"k":%q,"time":%q,"v":%s,"tag":%q,"rev":%d`, c.key, c.time.Format(sampleTimeLayout), c.amount(), c.tag, c.revision)
	if c.id == "" {
		return "{" + fields + "}"
	}
	return fmt.Sprintf(`{"id":%q,%s}`, c.id, fields)
}

func plainFormat(changes []sampleChange) (contentType, body string) {
	for _, c := range changes {
		body += c.plain() + "\n"
	}
	return "application/x-ndjson", body + "{not JSON\n" + `{"id":"timeless","k":"ada"}` + "\n"
}

// tableFormat writes times without a zone, so that the job reads them in its own.
func tableFormat(changes []sampleChange) (contentType, body string) {
	body = "_op,id,k,time,v,tag\n"
	for _, c := range changes {
		if c.retract {
			body += fmt.Sprintf("retract,%s,,,,\n", c.id)
			continue
		}
		body += fmt.Sprintf(",%s,%s,%s,%s,%s\n", c.id, c.key, c.time.Format("2006-01-02 15:04:05.000"), c.amount(), c.tag)
	}
	return "text/csv", body
}

// debeziumFormat gives every other put a schema, under which the amount and the time are encoded.
func debeziumFormat(changes []sampleChange) (contentType, body string) {
	const schema = `{"type":"struct","fields":[{"field":"after","type":"struct","fields":[` +
		`{"field":"time","type":"int64","name":"io.debezium.time.Timestamp"},` +
		`{"field":"v","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]}]}`
	for i, c := range changes {
		source := fmt.Sprintf(`"source":{"connector":"postgresql","db":"shop","schema":"public","table":"sales","lsn":%d}`, 1000+c.revision)
		switch {
		case c.id == "": // A table's row always has a primary key.
		case c.retract:
			body += fmt.Sprintf(`{"op":"d","before":{"id":%q},"after":null,%s}`+"\n", c.id, source)
		case i%2 == 0:
			body += fmt.Sprintf(`{"op":"c","before":null,"after":%s,%s}`+"\n", c.plain(), source)
		default:
			amount := base64.StdEncoding.EncodeToString([]byte{byte(c.cents >> 8), byte(c.cents)})
			after := fmt.Sprintf(`{"id":%q,"k":%q,"time":%d,"v":%q,"tag":%q}`, c.id, c.key, c.time.UnixMilli(), amount, c.tag)
			body += fmt.Sprintf(`{"schema":%s,"payload":{"op":"u","before":null,"after":%s,%s}}`+"\n", schema, after, source)
		}
	}
	return "application/x-ndjson", body
}

func cloudEventsFormat(changes []sampleChange) (contentType, body string) {
	var events []string
	for _, c := range changes {
		if c.id == "" {
			continue
		}
		kind := "sold"
		if c.retract {
			kind = "deleted"
		}
		events = append(events, fmt.Sprintf(`{"specversion":"1.0","source":"/shop","id":"%d","type":%q,"subject":%q,"time":%q,"data":{"k":%q,"v":%s}}`,
			c.revision, kind, c.id, c.time.Format(sampleTimeLayout), c.key, c.amount()))
	}
	return "application/cloudevents-batch+json", "[" + strings.Join(events, ",") + "]"
}

// sampleFeed makes the writes of one job, round after round.
type sampleFeed struct {
	job    sampleJob
	random *rand.Rand
	serial int // of the last change; it is also its revision, and gives its time's milliseconds
}

// sampleStart is two days before Berlin's clocks went forward.
var sampleStart = time.Date(2024, time.March, 29, 6, 0, 0, 0, time.UTC)

// sampleWrites returns a job's requests, by round.
func sampleWrites(job sampleJob) [][]exchange {
	rounds := make([][]exchange, storedRounds+laterRounds)
	if job.readOnly {
		return rounds
	}
	if job.round == 0 {
		job.round = time.Minute
	}
	if job.events == 0 {
		job.events = 5
	}
	if job.inputs == nil {
		job.inputs = []string{""}
	}
	feed := sampleFeed{job: job, random: rand.New(rand.NewPCG(1, uint64(len(job.spec))))}
	for round := range rounds {
		for _, input := range job.inputs {
			rounds[round] = append(rounds[round], feed.batch(round, input))
		}
		rounds[round] = append(rounds[round], feed.otherWrites(round)...)
		for i := range rounds[round] {
			write := &rounds[round][i]
			write.Headers = append(write.Headers, fmt.Sprintf("Idempotency-Key: %s-%d-%d", job.name, round, i))
		}
	}
	return rounds
}

func sampleID(round, index int) string { return fmt.Sprintf("e%02d-%02d", round, index) }

func (f *sampleFeed) startOf(round int) time.Time {
	return sampleStart.Add(time.Duration(round) * f.job.round)
}

func (f *sampleFeed) put(id string, round int) sampleChange {
	f.serial++
	seconds := time.Duration(f.random.IntN(int(f.job.round.Seconds()))) * time.Second
	return sampleChange{
		id:       id,
		key:      []string{"ada", "bob", "cyd"}[f.random.IntN(3)],
		tag:      []string{"x", "y", "z"}[f.random.IntN(3)],
		time:     f.startOf(round).Add(seconds + time.Duration(f.serial%999)*time.Millisecond),
		cents:    f.random.IntN(10000),
		revision: f.serial,
	}
}

func (f *sampleFeed) retraction(id string, round int) sampleChange {
	change := f.put(id, round)
	change.retract = true
	return change
}

// batch has new events, and a line for each other outcome.
func (f *sampleFeed) batch(round int, input string) exchange {
	var changes []sampleChange
	for index := range f.job.events {
		changes = append(changes, f.put(sampleID(round, index), round))
	}
	changes = append(changes, changes[0])
	if round < storedRounds {
		// An assigned ID holds the version, which an upgrade may shift in the later rounds.
		changes = append(changes, f.put("", round))
	}
	// With revisions, this retraction leaves a tombstone that keeps the next round's older put out.
	changes = append(changes, f.retraction(sampleID(round, 99), round))
	if round >= 1 {
		outdated := f.put(sampleID(round-1, 99), round)
		outdated.revision = 0
		changes = append(changes, outdated, f.put(sampleID(round-1, 0), round-1), f.retraction(sampleID(round-1, 1), round-1))
	}
	if round >= 5 {
		changes = append(changes, f.put(sampleID(round, 98), round-5), f.retraction(sampleID(round-4, 0), round-4))
	}
	if round == storedRounds-1 && !f.job.manual {
		future := f.put(sampleID(round, 97), round)
		future.time = future.time.AddDate(4000, 0, 0)
		changes = append(changes, future)
	}
	encode := f.job.encode
	if encode == nil {
		encode = plainFormat
	}
	contentType, body := encode(changes)
	request := "POST " + f.job.path() + "/events?on_invalid=skip"
	if input != "" {
		request += "&input=" + input
	}
	return exchange{Request: request, Headers: []string{"Content-Type: " + contentType}, Body: body}
}

// otherWrites makes the kinds of commit that are not batches.
func (f *sampleFeed) otherWrites(round int) (writes []exchange) {
	path, query := f.job.path(), ""
	if input := f.job.inputs[0]; input != "" {
		query = "?input=" + input
	}
	advance := func(route string, to time.Time) exchange {
		return exchange{Request: "POST " + path + route + query, Body: fmt.Sprintf(`{"to": %q}`, to.Format(sampleTimeLayout))}
	}
	switch round % 4 {
	case 1:
		if f.job.encode != nil {
			break // A transaction takes only plain events.
		}
		body := fmt.Sprintf(`{"changes": [{"op": "retract", "id": %q}, {"op": "put", "event": %s}]}`,
			sampleID(round, 2), f.put(sampleID(round, 96), round).plain())
		writes = append(writes, exchange{Request: "POST " + path + "/transactions" + query, Body: body})
	case 2:
		writes = append(writes, exchange{Request: "DELETE " + path + "/events/" + sampleID(round, 2) + query})
	case 3:
		writes = append(writes, advance("/watermark", f.startOf(round+1)))
	}
	if f.job.manual && round%5 == 3 {
		writes = append(writes, advance("/forget", f.startOf(round+1)))
	}
	return writes
}
