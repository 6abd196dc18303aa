package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

const twinPath = "/v1/jobs/usage"

// twin is one of two servers whose jobs have the same events of the customer c7, and other events of other customers.
// Both have the same number of commits and the same watermark, so their answers must be the same but for times and
// incarnations.
type twin struct {
	*server
	customer *client
	others   *rand.Rand
	// said has every answer that the customer has had.
	said []string
}

// twinJob is a job of TestAKeysTokenLearnsNothingOfOtherKeys.
type twinJob struct {
	spec string
	// inputs has a query for each input, and refused the routes that cannot be narrowed.
	inputs  []string
	refused string
}

const (
	twinAggregates = `"aggregates": {"total": {"fn": "sum", "field": "n"}, "last": {"fn": "last", "field": "note", "where": "note != 'secret'"},
		"odd": {"fn": "custom", "init": "0", "step": "acc + (customer == 'secret' ? 0 : 1)", "merge": "a + b"}}`
	twinWindow = `"window": {"type": "tumbling", "size": "10s"}, "lateness": "10s", "restate": true`
	twinInput  = `{"key": ["customer", "model"], "where": "n != 13 && customer != 'secret-vip'"}`
)

var twinJobs = map[string]twinJob{
	"tumbling":   {spec: `{"input": ` + twinInput + `, ` + twinWindow + `, ` + twinAggregates + `}`},
	"sessions":   {spec: `{"input": ` + twinInput + `, "window": {"type": "session", "gap": "3s"}, "restate": true, "retention": "30s", ` + twinAggregates + `}`},
	"windowless": {spec: `{"input": ` + twinInput + `, "restate": true}`},
	"items": {
		spec: `{"input": {"each": "shares", "map": {"customer": "_item"}, "key": ["customer", "model"]}, ` + twinWindow + `,
			"aggregates": {"total": {"fn": "sum", "field": "n"}}}`,
		refused: "query",
	},
	"join": {
		spec: `{"inputs": {"l": {"key": "customer"}, "r": {"key": "customer"}}, "join": {"type": "left", "left": "l", "right": "r", "before": "5s",
			"key": ["l.customer", "l.model"]}, ` + twinWindow + `, "aggregates": {"total": {"fn": "sum", "field": "r.n"}}}`,
		inputs: []string{"input=l", "input=r"},
	},
	"regrouping join": {
		spec: `{"inputs": {"l": {"key": "model"}, "r": {"key": "model", "where": "customer == 'c7'"}}, "join": {"type": "left", "left": "l", "right": "r",
			"before": "5s", "key": ["l.customer", "l.model"]}, ` + twinWindow + `, "aggregates": {"total": {"fn": "sum", "field": "r.n"}}}`,
		inputs: []string{"input=l", "input=r"}, refused: "query members events",
	},
}

func twinEvent(random *rand.Rand, id, customer, note string, step int, shares ...string) string {
	shared, _ := json.Marshal(append(shares, customer))
	return fmt.Sprintf(`{"id": %q, "time": %d, "customer": %q, "shares": %s, "model": "m%d", "n": %d, "note": %q}`+"\n",
		id, 100+2*step-random.IntN(25), customer, shared, random.IntN(2), random.IntN(20), note)
}

// othersLines returns some lines of other customers. All that is theirs has "secret" in it, but for one's name.
func (tw *twin) othersLines(step int) (lines string) {
	for range tw.others.IntN(6) {
		id := fmt.Sprint("secret-", tw.others.IntN(20))
		customer := []string{"c77", "secret-a", "secret-vip", ""}[tw.others.IntN(4)]
		switch tw.others.IntN(8) {
		case 0:
			lines += fmt.Sprintf(`{"id": %q, "_op": "retract"}`+"\n", id)
		case 1:
			lines += `{"time": "secret"}` + "\n"
		default:
			lines += twinEvent(tw.others, id, customer, "secret", step)
		}
	}
	return lines
}

// play makes a job's commits. The customer's lines come from a generator that is seeded alike for both twins.
func (tw *twin) play(job twinJob) {
	own := rand.New(rand.NewPCG(18, 18))
	for step := range 40 {
		lines := tw.othersLines(step) + twinEvent(own, fmt.Sprint("steady-", step), "c7", "own", step+12)
		for range own.IntN(4) {
			id := fmt.Sprint("own-", own.IntN(8))
			switch kind := own.IntN(8); {
			case kind == 0:
				lines += fmt.Sprintf(`{"id": %q, "_op": "retract"}`+"\n", id)
			case kind == 1: // The event moves to another customer, who differs between the twins.
				lines += twinEvent(own, id, fmt.Sprint("secret-", tw.address), "secret", step+12)
			case kind == 2 && job.refused == "query":
				lines += twinEvent(own, id, "c7", "secret", step, fmt.Sprint("secret-", tw.address))
			default:
				lines += twinEvent(own, id, "c7", "own", step)
			}
			lines += tw.othersLines(step)
		}
		query := "?on_invalid=skip&reason=secret-" + tw.address
		if step%3 == 0 {
			query += "&restate=true"
		}
		if job.inputs != nil {
			query += "&" + job.inputs[step%2]
		}
		tw.write("POST "+twinPath+"/events"+query, lines)
		if step%5 == 4 {
			tw.write("POST "+twinPath+"/watermark", fmt.Sprintf(`{"to": %d}`, 90+2*step))
		}
	}
}

var (
	stampTime   = regexp.MustCompile(`"at":"[^"]*"`)
	incarnation = regexp.MustCompile(`(@|"i":")[0-9a-f]{8}`)
	nextCursor  = regexp.MustCompile(`"next":"([^"]*)"`)
)

// ask notes the customer's answers to a request, page after page, with their cursors decoded. It returns the first status.
func (tw *twin) ask(line, body string) (status int) {
	for query := ""; ; {
		got, text := tw.customer.answer(line+query, body)
		if query == "" {
			status = got
		}
		next := nextCursor.FindStringSubmatch(text)
		if next != nil {
			decoded, _ := base64.RawURLEncoding.DecodeString(next[1])
			text = strings.Replace(text, next[1], string(decoded), 1)
			query = "&cursor=" + url.QueryEscape(next[1])
		}
		tw.note(fmt.Sprint(line, body, " ", got, " ", text))
		if next == nil {
			return status
		}
	}
}

func (tw *twin) note(text string) {
	tw.said = append(tw.said, incarnation.ReplaceAllString(stampTime.ReplaceAllString(text, "AT"), "INCARNATION"))
}

// askAll has the customer read all that it can.
func (tw *twin) askAll(job twinJob) {
	t := tw.t
	expect := func(route string, got int) {
		t.Helper()
		equal(t, "whether "+route+" is refused", got == http.StatusForbidden, strings.Contains(job.refused, route))
	}
	const get = "GET " + twinPath
	tw.ask("GET /v1/jobs", "")
	tw.ask(get, "")
	for _, path := range []string{
		"/results?limit=3", "/results?format=csv", "/results?key=c7&key=m1&format=ndjson", "/results?as_of=30&limit=5", "/results?fill=empty&from=0&to=300&limit=9",
		"/results?order=-count&top=1&limit=2", "/results?where=count>1&limit=2", "/history?limit=7", "/history?key=c7&key=m0&start=120&end=160&limit=1",
		"/changelog?format=json&limit=9", "/changelog?format=json&after=40&max_changes=1", "/results?newest_first=true&limit=3", "/history?newest_first=true&limit=4",
	} {
		expect("rows", tw.ask(get+path, ""))
	}
	for _, path := range []string{"/results?key=c77", "/results?key=c", "/history?key=", "/members?key=c77&key=m0&start=100&end=110", "/changelog?key=c77"} {
		equal(t, path, tw.ask(get+path, ""), http.StatusForbidden)
	}
	expect("query", tw.ask("POST "+twinPath+"/query", `{}`))
	expect("query", tw.ask("POST "+twinPath+"/query", `{"group_by": ["note", "customer", "l.note", "r.note"]}`))
	rows := decode[struct {
		Rows []struct {
			Key        []string
			Start, End string
		}
	}](t, []byte(tw.customer.get(twinPath+"/results"))).Rows
	equal(t, "whether the customer has rows", len(rows) > 3, true)
	for _, r := range rows {
		expect("members", tw.ask(get+"/members?limit=2&"+url.Values{"key": r.Key, "start": {r.Start}, "end": {r.End}}.Encode(), ""))
	}
	input := "_"
	if job.inputs != nil {
		input = job.inputs[0]
	}
	for i := range 20 {
		for _, id := range []string{fmt.Sprint("own-", i), fmt.Sprint("secret-", i)} {
			first := len(tw.said)
			expect("events", tw.ask(get+"/events/"+id+"?"+input, ""))
			expect("events", tw.ask(get+"/events/"+id+"/history?limit=2&"+input, ""))
			for i := first; i < len(tw.said); i++ {
				tw.said[i] = strings.ReplaceAll(tw.said[i], id, "ID")
			}
		}
	}
	last := fmt.Sprint(`"version":`, tw.version(twinPath), ",")
	for _, query := range []string{"", "?snapshot=true"} {
		changes := tw.customer.subscribe(twinPath + "/changelog" + query)
		for isOver := false; !isOver; {
			e, _ := changes.next()
			tw.note(e.name + " " + string(e.data))
			isOver = e.name == "commit" && strings.Contains(string(e.data), last)
		}
	}
}

func TestAKeysTokenLearnsNothingOfOtherKeys(t *testing.T) {
	t.Parallel()
	for name, job := range twinJobs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var twins [2]*twin
			for i := range twins {
				tw := &twin{server: startGuarded(t, t.TempDir()), others: rand.New(rand.NewPCG(uint64(i), 7))}
				tw.createJob(twinPath, job.spec)
				tw.createJob("/v1/jobs/secret", `{}`)
				tw.customer = tw.as(tw.issue(`{"name": "page", "rights": ["read"], "jobs": ["usage"], "key": ["c7"]}`))
				tw.play(job)
				tw.askAll(job)
				twins[i] = tw
			}
			for i, said := range twins[0].said {
				equal(t, "the other twin's answer", twins[1].said[i], said)
				equal(t, "whether others' events show in "+said, strings.Contains(said, "secret"), false)
			}
			equal(t, "the number of answers", len(twins[1].said), len(twins[0].said))
			first := twins[0]
			equal(t, "the customer's rows", first.customer.get(twinPath+"/results"), first.get(twinPath+"/results?key=c7"))
			c := newCLI(t, first.url)
			equal(t, "its rows on the command line", c.output("results usage -f csv --token "+first.customer.token),
				c.output("results usage -f csv --key c7 --token "+adminSecret))
		})
	}
}

func TestAKeysTokenIsBoundToItsJobAndItsKeyFields(t *testing.T) {
	t.Parallel()
	s := startGuarded(t, t.TempDir())
	specOf := func(input string) string {
		return `{"input": ` + input + `, "window": {"type": "tumbling", "size": "10s"}}`
	}
	migrate := func(input string) {
		t.Helper()
		s.expect(http.StatusAccepted, "POST "+twinPath+"/migrate", `{"spec": `+specOf(input)+`}`)
		s.awaitTask(twinPath)
	}
	issue := func() *client { return s.as(s.issue(`{"rights": ["read"], "jobs": ["usage"], "key": ["c7"]}`)) }
	s.createJob(twinPath, specOf(`{"key": "referrer"}`))
	s.write("POST "+twinPath+"/events", `{"id": "secret", "time": 1, "referrer": "c7", "customer": "c8"} {"id": "own", "time": 1, "customer": "c7"}`)
	referrer := issue()
	changes := referrer.subscribe(twinPath + "/changelog?after=1")

	migrate(`{"key": "customer"}`)
	equal(t, "the changes in a stream of the old key", changes.awaitEnd(), 0)
	referrer.expect(http.StatusForbidden, "GET "+twinPath+"/results", "")
	referrer.expect(http.StatusForbidden, "GET "+twinPath, "")
	equal(t, "its list", referrer.get("/v1/jobs"), `{"jobs":[]}`+"\n")
	customer := issue()
	customer.expect(http.StatusForbidden, "GET "+twinPath+"/results?as_of=1", "")
	customer.expect(http.StatusForbidden, "GET "+twinPath+"/members?start=0&end=10&as_of=1", "")
	customer.expect(http.StatusGone, "GET "+twinPath+"/changelog?format=json", "")
	customer.expect(http.StatusNotFound, "GET "+twinPath+"/events/secret/history", "")
	equal(t, "the history from before the migration", customer.get(twinPath+"/history"), `{"changes":[]}`+"\n")

	migrate(`{"key": "customer", "where": "time > 0"}`)
	contains(t, "the members after a migration that keeps the key", customer.get(twinPath+"/members?start=0&end=10&as_of=2"), `"own"`)
	migrate(`{"key": "customer", "map": {"customer": "referrer"}}`)
	customer.expect(http.StatusForbidden, "GET "+twinPath+"/results", "")

	s.expect(http.StatusNoContent, "DELETE "+twinPath, "")
	s.createJob(twinPath, specOf(`{"key": "customer"}`))
	customer.expect(http.StatusForbidden, "GET "+twinPath+"/results", "")

	s.createJob("/v1/jobs/shares", `{"input": {"each": "customers", "key": "_item"}}`)
	contains(t, "a job whose rows have whole events of several keys",
		s.expect(http.StatusForbidden, "POST /v1/tokens", `{"rights": ["read"], "jobs": ["shares"], "key": ["c7"]}`), "cannot narrow")
}

func TestAKeysTokenOfAChainIsBoundToTheJobsAboveIt(t *testing.T) {
	t.Parallel()
	s := startGuarded(t, t.TempDir())
	const window = `"window": {"type": "tumbling", "size": "10s"}`
	issue := func(job string) *client {
		return s.as(s.issue(`{"rights": ["read"], "jobs": ["` + job + `"], "key": ["7"]}`))
	}
	s.createJob("/v1/jobs/top", `{"input": {"key": "customer"}, `+window+`}`)
	s.createJob("/v1/jobs/middle", `{"input": {"from": "top", "key": "key.0"}, `+window+`}`)
	s.createJob(twinPath, `{"input": {"from": "middle", "key": "key.0"}, `+window+`}`)
	s.write("POST /v1/jobs/top/events", `{"time": 1, "customer": 8, "shop": 7}`)
	s.await(twinPath, func(p progress) bool { return p.Version == 1 })
	customer := issue("usage")
	changes := customer.subscribe(twinPath + "/changelog")
	s.expect(http.StatusAccepted, "POST /v1/jobs/top/migrate", `{"spec": {"input": {"key": ["shop", "customer"]}, `+window+`}}`)
	equal(t, "the changes in a stream of the old key", changes.awaitEnd(), 0)
	customer.expect(http.StatusForbidden, "GET "+twinPath+"/results", "")
	shop := issue("usage")
	equal(t, "the rows of the new key", len(shop.rows(twinPath)), 1)
	shop.expect(http.StatusForbidden, "GET "+twinPath+"/results?as_of=1", "")

	s.createJob("/v1/jobs/items", `{"input": {"each": "shares", "key": "_item"}}`)
	s.createJob("/v1/jobs/bills", `{"input": {"from": "items", "key": "key.0"}, `+window+`}`)
	bills := issue("bills")
	bills.get("/v1/jobs/bills/results")
	bills.expect(http.StatusForbidden, "GET /v1/jobs/bills/members?start=0&end=10", "")
	bills.expect(http.StatusForbidden, "POST /v1/jobs/bills/query", "{}")

	s.createJob("/v1/jobs/trades", `{"inputs": {"a": {"key": "buyer"}, "b": {"key": "seller"}}}`)
	trader := issue("trades")
	s.expect(http.StatusAccepted, "POST /v1/jobs/trades/migrate", `{"spec": {"inputs": {"a": {"key": "seller"}, "b": {"key": "buyer"}}}}`)
	s.awaitTask("/v1/jobs/trades")
	trader.expect(http.StatusForbidden, "GET /v1/jobs/trades/results", "")
}
