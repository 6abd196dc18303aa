package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const adminSecret = "admin-secret"

// as returns a client of the same server whose requests have a token.
func (c *client) as(secret string) *client {
	other := newClient(c.t, c.url)
	other.token = secret
	return other
}

// startGuarded returns a server that needs tokens, with a client that has the admin's.
func startGuarded(t *testing.T, data string, args ...string) *server {
	t.Helper()
	s := startServer(t, data, append(args, "--token", adminSecret)...)
	s.token = adminSecret
	return s
}

// issue returns the secret of a new token.
func (c *client) issue(request string) string {
	c.t.Helper()
	return decode[struct{ Token string }](c.t, []byte(c.expect(http.StatusCreated, "POST /v1/tokens", request))).Token
}

// answer returns the status and the body of an answer that is no stream.
func (c *client) answer(line, body string) (int, string) {
	c.t.Helper()
	answer, err := c.RoundTrip(c.request(line, body))
	check(c.t, err)
	defer func() { _ = answer.Body.Close() }()
	if answer.Header.Get("Content-Type") == eventStream {
		return answer.StatusCode, ""
	}
	text, err := io.ReadAll(answer.Body)
	check(c.t, err)
	return answer.StatusCode, string(text)
}

func (c *client) tokenNames() string {
	c.t.Helper()
	var names []string
	for query := ""; ; {
		page := decode[struct {
			Tokens []struct{ Name string }
			Next   string
		}](c.t, []byte(c.get("/v1/tokens?limit=2"+query)))
		for _, token := range page.Tokens {
			names = append(names, token.Name)
		}
		if page.Next == "" {
			return strings.Join(names, " ")
		}
		query = "&cursor=" + page.Next
	}
}

// tokenKinds are what TestEveryRouteWithEveryKindOfToken issues. Its job is visits.
var tokenKinds = map[string]string{
	"reader":     `{"rights": ["read"], "jobs": ["visits"]}`,
	"all-reader": `{"rights": ["read"]}`,
	"writer":     `{"rights": ["write"], "jobs": ["vis*"]}`,
	"editor":     `{"rights": ["read", "write"], "jobs": ["visits"]}`,
	"restater":   `{"rights": ["restate"], "jobs": ["visits"]}`,
	"auditor":    `{"rights": ["read", "write", "restate"], "jobs": ["visits"]}`,
	"owner":      `{"rights": ["admin"], "jobs": ["visits"]}`,
	"neighbour":  `{"rights": ["admin"], "jobs": ["visit", "visits2*"]}`,
	"customer":   `{"rights": ["read"], "jobs": ["visits"], "key": ["ada"]}`,
}

// These list the kinds of token that may do something. A flag's token has the flag's name.
const (
	admins    = "--token owner"
	editors   = admins + " --write-token editor auditor"
	writers   = editors + " writer"
	readers   = editors + " --read-token reader all-reader"
	customers = readers + " customer"
	holders   = customers + " writer restater"
	everyone  = holders + " neighbour none wrong expired revoked"
)

// mayUse has the kinds of token that may use each operation, and mayAlsoSet those of them that may set a parameter to true.
var (
	mayUse = map[string]string{
		"getHealth": everyone, "getReadiness": everyone, "getOpenAPI": everyone,
		"getMetrics": "--token --write-token --read-token all-reader",
		"listJobs":   holders + " neighbour", "getOwnToken": holders + " neighbour", "getJob": holders,
		"preview": admins + " neighbour", "createToken": admins + " neighbour", "listTokens": admins + " neighbour", "revokeToken": admins + " neighbour",

		"createJob": admins, "patchJob": admins, "deleteJob": admins, "forkJob": admins, "importJob": admins, "migrateJob": admins,
		"eraseEvents": admins, "cancelTask": admins, "takeCheckpoint": admins,
		"pauseSource": admins, "resumeSource": admins, "pauseSink": admins, "resumeSink": admins,

		"postEvents": writers, "retractEvent": writers, "postTransaction": writers, "advanceWatermark": writers, "forget": writers, "amend": editors,

		"exportJob": readers, "listEvents": readers, "listRefused": readers, "probeLateness": readers,
		"getResults": customers, "getMembers": customers, "getEvent": customers, "getEventHistory": customers, "getRowHistory": customers,
		"query": customers, "getChangelog": customers,
	}
	mayAlsoSet = map[string]string{
		"restate": admins + " auditor", "dry_run": readers, "sinks": admins, "audit": everyone, "snapshot": everyone, "skip_gap": everyone, "newest_first": everyone,
	}
)

func TestEveryRouteWithEveryKindOfToken(t *testing.T) {
	t.Parallel()
	s := startGuarded(t, t.TempDir(), "--write-token", "write-secret", "--read-token", "read-secret")
	s.createJob(visits, visitsSpec)
	secrets := map[string]string{
		"--token": adminSecret, "--write-token": "write-secret", "--read-token": "read-secret", "none": "",
		"expired": s.issue(`{"rights": ["admin"], "expires_in": "1ms"}`), "revoked": s.issue(`{"name": "gone", "rights": ["admin"]}`),
	}
	s.expect(http.StatusNoContent, "DELETE /v1/tokens/gone", "")
	for kind, request := range tokenKinds {
		secrets[kind] = s.issue(request)
	}
	secrets["wrong"] = secrets["owner"] + "X"
	equal(t, "the kinds of token", fmt.Sprint(slices.Sorted(maps.Keys(secrets))), fmt.Sprint(slices.Sorted(slices.Values(strings.Fields(everyone)))))

	has := func(kinds, kind string) bool { return slices.Contains(strings.Fields(kinds), kind) }
	// A parameter that no route has makes a request that is let in fail before it has any effect.
	path := strings.NewReplacer("{job}", "visits", "{id}", "a", "{sink}", "0", "{name}", "nobody")
	for route, operation := range s.contract.operations {
		allowed, isListed := mayUse[operation.OperationID]
		if !isListed {
			t.Fatalf("mayUse does not say who may use %s", route)
		}
		queries := map[string]string{"": everyone}
		for _, parameter := range operation.Parameters {
			if p := parameter.Value; p.Schema.Value.Type.Is("boolean") {
				if mayAlsoSet[p.Name] == "" {
					t.Fatalf("mayAlsoSet does not say who may set %s", p.Name)
				}
				queries["&"+p.Name+"=true"] = mayAlsoSet[p.Name]
				queries["&"+p.Name+"=1"] = mayAlsoSet[p.Name]
				queries["&"+p.Name+"=false"] = everyone
			}
		}
		for kind, secret := range secrets {
			holder := s.as(secret)
			for query, alsoAllowed := range queries {
				line := path.Replace(route) + "?unknown" + query
				status, text := holder.answer(line, "")
				what := fmt.Sprintf("%s with the token %s, answered %.300s", line, kind, text)
				switch {
				case has(allowed, kind) && has(alsoAllowed, kind):
					equal(t, "whether it is let in: "+what, status == http.StatusOK || status == http.StatusBadRequest, true)
				case has("none wrong expired revoked", kind):
					equal(t, what, status, http.StatusUnauthorized)
				default:
					equal(t, what, status, http.StatusForbidden)
				}
			}
		}
	}
}

func TestNoTokenIssuesMoreThanItHas(t *testing.T) {
	t.Parallel()
	s := startGuarded(t, t.TempDir())
	s.createJob(visits, visitsSpec)
	s.issue(`{"name": "other", "rights": ["read"], "jobs": ["visits", "a-1"]}`)
	team := s.as(s.issue(`{"name": "team", "rights": ["admin"], "jobs": ["a-*", "b"], "expires_in": "1h"}`))
	for _, request := range []string{`"jobs": ["*"]`, `"jobs": ["a*"]`, `"jobs": ["b*"]`, `"jobs": ["a-1", "c"]`, `"expires_in": "2h"`, `"jobs": ["visits"], "key": ["ada"]`} {
		team.expect(http.StatusForbidden, "POST /v1/tokens", `{"rights": ["read"], `+request+`}`)
	}
	for request, field := range map[string]string{
		`{}`: "rights", `{"rights": ["root"]}`: "rights", `{"rights": ["read"], "jobs": []}`: "jobs", `{"rights": ["read"], "jobs": ["*s"]}`: "jobs",
		`{"rights": ["read"], "key": ["ada"]}`: "jobs", `{"rights": ["read"], "jobs": ["visits"], "key": []}`: "key",
		`{"rights": ["read"], "jobs": ["visits"], "key": null}`: "key", `{"rights": ["read"], "jobs": ["visits"], "key": [null]}`: "key",
		`{"rights": ["read"], "jobs": ["visits"], "key": ["a", "b"]}`:       "key",
		`{"rights": ["read", "write"], "jobs": ["visits"], "key": ["ada"]}`: "key", `{"rights": ["read"], "expires_in": "0s"}`: "expires_in",
		`{"rights": ["read"], "name": "admin"}`: "name", `{"rights": ["read"], "name": "a b"}`: "name", `{"rights": ["read"], "expires": "1h"}`: "expires",
	} {
		contains(t, request, s.expect(http.StatusBadRequest, "POST /v1/tokens", request), `"field":"`+field+`"`)
	}
	contains(t, "a name that is taken", s.expect(http.StatusConflict, "POST /v1/tokens", `{"name": "team", "rights": ["read"]}`), "token_exists")

	member := s.as(team.issue(`{"name": "member", "rights": ["admin"]}`))
	intern := s.as(member.issue(`{"name": "intern", "rights": ["write"], "jobs": ["a-1*"]}`))
	type described struct {
		Jobs      []string
		ExpiresAt string `json:"expires_at"`
	}
	self := func(c *client) string { return fmt.Sprint(decode[described](t, []byte(c.get("/v1/tokens/self")))) }
	equal(t, "what a token has by default", self(member), self(team))
	equal(t, "the team's tokens", team.tokenNames(), "intern member team")
	team.expect(http.StatusNotFound, "DELETE /v1/tokens/other", "")
	member.expect(http.StatusNotFound, "DELETE /v1/tokens/team", "")
	s.issue(`{"name": "lasting", "rights": ["write"], "jobs": ["b"]}`)
	team.expect(http.StatusNotFound, "DELETE /v1/tokens/lasting", "")

	member.createJob("/v1/jobs/a-1", visitsSpec)
	intern.write("POST /v1/jobs/a-1/events", visitsFeed)
	contains(t, "a commit's stamp", team.get("/v1/jobs/a-1/changelog?format=json"), `"by":"intern"`)
	equal(t, "the jobs in the team's list", strings.Count(team.get("/v1/jobs"), `"spec"`), 1)

	s.expect(http.StatusNoContent, "DELETE /v1/tokens/team", "")
	s.issue(`{"name": "team", "rights": ["admin"]}`)
	for _, revoked := range []*client{team, member, intern} {
		revoked.expect(http.StatusUnauthorized, "GET /v1/tokens/self", "")
	}
	equal(t, "the tokens that are left", s.tokenNames(), "lasting other team")
}

func TestAJobReadsOnlyJobsOfItsToken(t *testing.T) {
	t.Parallel()
	s := startGuarded(t, t.TempDir())
	s.createJob(visits, visitsSpec)
	const chain = `{"inputs": {"own": {}, "theirs": {"from": "visits"}}}`
	s.createJob("/v1/jobs/a-chain", chain)
	team := s.as(s.issue(`{"rights": ["admin"], "jobs": ["a-*"]}`))
	team.createJob("/v1/jobs/a-own", `{"inputs": {"own": {}}}`)
	team.createJob("/v1/jobs/a-next", `{"input": {"from": "a-own"}}`)
	for _, request := range [][2]string{
		{"PUT /v1/jobs/a-new", chain},
		{"PUT /v1/jobs/a-new", `{"input": {"from": "missing"}}`},
		{"PUT /v1/jobs/a-new/import", s.get("/v1/jobs/a-chain/export")},
		{"POST /v1/jobs/a-chain/fork", `{"name": "a-new"}`},
		{"POST /v1/jobs/a-own/fork", `{"name": "a-new", "spec": ` + chain + `}`},
		{"POST /v1/jobs/a-own/fork", `{"name": "elsewhere"}`},
		{"POST /v1/jobs/visits/fork", `{"name": "a-new"}`},
		{"POST /v1/jobs/a-own/migrate", `{"spec": ` + chain + `}`},
		{"POST /v1/jobs/a-chain/migrate?dry_run=true", `{"spec": ` + chain + `}`},
	} {
		team.expect(http.StatusForbidden, request[0], request[1])
	}
	team.expect(http.StatusCreated, "POST /v1/jobs/a-own/fork", `{"name": "a-new"}`)
}

// awaitEnd reads a stream until it ends, and returns how many changes it had.
func (s *stream) awaitEnd() (changes int) {
	s.t.Helper()
	for e, ok := s.next(); ok; e, ok = s.next() {
		if e.name == "change" {
			changes++
		}
	}
	return changes
}

func TestTokensOutlastAKillAndTheirEndEndsStreams(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s := startGuarded(t, data, "--log-level", "debug")
	s.createJob(visits, visitsSpec)
	kept := s.issue(`{"name": "kept", "rights": ["read"], "jobs": ["visits"], "key": "ada"}`)
	revoked := s.issue(`{"name": "revoked", "rights": ["read"]}`)
	changes := s.as("").subscribe(visits + "/changelog?access_token=" + revoked)
	s.expect(http.StatusNoContent, "DELETE /v1/tokens/revoked", "")
	changes.awaitEnd()
	s.as(s.issue(`{"name": "brief", "rights": ["read"], "expires_in": "2s"}`)).subscribe(visits + "/changelog").awaitEnd()
	s.kill()

	_, log := s.wait()
	stored, err := os.ReadFile(filepath.Join(data, "tokens.db"))
	check(t, err)
	random := kept[strings.LastIndex(kept, "_"):]
	equal(t, "whether the file or the log has a secret", strings.Contains(string(stored)+log, random), false)

	s = startGuarded(t, data).awaitReady()
	s.as(kept).get(visits + "/results")
	s.as(revoked).expect(http.StatusUnauthorized, "GET "+visits+"/results", "")
	equal(t, "the tokens", s.tokenNames(), "kept")
	s.issue(`{"name": "brief", "rights": ["read"]}`)
	s.kill()

	open := startServer(t, data).awaitReady()
	open.as(kept).expect(http.StatusForbidden, "GET "+visits+"/export", "")
	contains(t, "issuing without --token", open.expect(http.StatusForbidden, "POST /v1/tokens", `{"rights": ["read"]}`), "--token")
}

func TestARequestDoesNotOutlastItsToken(t *testing.T) {
	t.Parallel()
	s := startGuarded(t, t.TempDir())
	s.createJob(visits, visitsSpec)
	s.write("POST "+visits+"/events", visitsFeed)
	brief := s.as(s.issue(`{"rights": ["admin"], "expires_in": "2s"}`))
	body, sender := io.Pipe()
	request := brief.request("POST "+visits+"/erase?reason=asked", "")
	request.Body, request.GetBody, request.ContentLength = body, nil, -1
	time.AfterFunc(2100*time.Millisecond, func() {
		_, _ = io.WriteString(sender, `{"key": ["ada"]}`) // The answer tells.
		_ = sender.Close()
	})
	answer, err := brief.RoundTrip(request)
	check(t, err)
	check(t, answer.Body.Close())
	equal(t, "the status", answer.StatusCode, http.StatusUnauthorized)
	equal(t, "whether the job has a task", strings.Contains(s.get(visits), `"task"`), false)
}

func TestTokensFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := startGuarded(t, t.TempDir())
	s.createJob(visits, visitsSpec)
	s.write("POST "+visits+"/events", visitsFeed)
	c := newCLI(t, s.url)
	c.env = append(c.env, "ERRATA_TOKEN="+adminSecret)
	c.file("ada.token", c.output("tokens create ada --rights read --jobs visits --key ada --expires-in 90d"))
	equal(t, "the rows", strings.Count(c.output("results visits --token-file ada.token"), "\n"), 1)
	contains(t, "the token itself", c.output("tokens self --token-file ada.token"), `"key":["ada"]`)
	contains(t, "a token in JSON", c.output("tokens create --rights read,write -f json"), `"token":`)
	contains(t, "the list", c.output("tokens list -f csv"), `ada,read,visits,"[""ada""]",admin,`)
	c.complains(3, "tokens create --rights read --jobs=", "", "jobs")
	c.complains(2, "tokens create --rights read --expires-in=", "", "--expires-in")
	c.output("tokens revoke ada")
	c.complains(3, "results visits --token-file ada.token", "", "revoked")
	c.complains(3, "tokens revoke ada", "", "no issued token")
}

func TestUsagePageExample(t *testing.T) {
	t.Parallel()
	const folder = "../examples/usage-page"
	b := startBrowser(t)
	site := httptest.NewServer(http.FileServer(http.Dir(folder)))
	defer site.Close()
	s := startGuarded(t, t.TempDir(), "--cors-origin", site.URL)
	page, err := os.ReadFile(folder + "/README.md")
	check(t, err)
	runBlock := func(n int) string {
		script, _, _ := strings.Cut(strings.Split(string(page), "```sh\n")[n], "```")
		cmd := s.shell("127.0.0.1:8080")("export ERRATA_URL=http://127.0.0.1:8080 ERRATA_TOKEN=" + adminSecret + "\n" + script)
		cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(newCLI(t, "").binary)+":"+os.Getenv("PATH"))
		cmd.Dir = folder
		return strings.TrimSpace(succeed(t, cmd))
	}
	b.open(strings.Replace(runBlock(2), "http://127.0.0.1:8000", site.URL, 1) + "&server=" + s.url)
	const cells = `[...document.querySelectorAll("td")].map(e => e.textContent).join(" ") === %s`
	b.until(cells, "2025-05-06 small 1 120")
	runBlock(3)
	b.until(cells, "2025-05-06 small 1 100")
	s.write("POST /v1/jobs/usage/events", `{"time": "2025-05-07", "customer": "c7", "model": "<b>", "tokens": 12345678901234567891}`)
	b.until(cells, "2025-05-07 <b> 1 12345678901234567891 2025-05-06 small 1 100")
	s.expect(http.StatusAccepted, "POST /v1/jobs/usage/erase?reason=asked", `{"ids": ["a"]}`)
	b.until(cells, "2025-05-07 <b> 1 12345678901234567891")
	s.expect(http.StatusNoContent, "DELETE /v1/tokens/"+s.tokenNames(), "")
	b.see("#state", "This page has expired")
}
