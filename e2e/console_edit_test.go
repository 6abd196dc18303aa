package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

const (
	meter     = "/v1/jobs/meter"
	meterSpec = `{"input": {"key": ["customer", "model"], "watermark": {"delay": "1d"}}, "window": {"type": "tumbling", "size": "1d"},
		"aggregates": {"tokens": {"fn": "sum", "field": "tokens"}}}`
	meterEvents = `
		{"id": "a", "time": "2013-01-01T10:00:00Z", "customer": "c7", "model": "small", "tokens": 10, "note": "first"}
		{"id": "b", "time": "2013-01-01T11:00:00Z", "customer": "c7", "model": "small", "tokens": 20}
		{"id": "c", "time": "2013-01-01T12:00:00Z", "customer": "c7", "model": "small", "tokens": 40}
		{"id": "d", "time": "2013-01-01T12:00:00Z", "customer": "c77", "model": "large", "tokens": 80}`
)

func startMeter(t *testing.T, s *server) *server {
	t.Helper()
	s.createJob(meter, meterSpec)
	s.write("POST "+meter+"/events", meterEvents)
	return s
}

// signIn enters a token in the dialog that asks for one.
func (b *browser) signIn(secret string) {
	b.t.Helper()
	b.tabTo(".token input")
	b.press(secret + kb.Enter)
	b.count("dialog", 0)
}

// correct opens the editor of an event of the open row, changes its text and asks for the preview.
func (b *browser) correct(button, old, text string) {
	b.t.Helper()
	b.click("button", button)
	b.replace(old, text)
	b.click("button", "Preview")
}

// closeDialog closes the topmost dialog, and waits until so many are left.
func (b *browser) closeDialog(left int) {
	b.t.Helper()
	b.click("dialog button", "Close")
	b.count("dialog", left)
}

func TestConsoleChangesOnlyWhatWasMeant(t *testing.T) {
	b := startBrowser(t)
	s := startMeter(t, startServer(t, t.TempDir()))
	g := startGateway(t, s)
	b.open(g.url + "/#/jobs/meter")
	b.click(gridRow, "c7 / small")

	b.correct("Correct a", `"a"`, `"d"`)
	b.see(alert, "Another event has that ID")
	b.focusField("event")
	b.replace(`"d"`, `"e"`)
	b.click("button", "Preview")
	b.see(".preview", "a is retracted, and a new event is put")
	b.closeDialog(1)

	b.correct("Correct a", "2013", "2023")
	b.see(".preview", "It makes 2 rows final. That is for good")
	b.click("button", "Apply")
	b.see(alert, "Type the job’s name")
	b.closeDialog(1)
	equal(t, "the version after those", s.version(meter), 1)

	// The write fails before it arrives, and someone else then changes the event.
	b.correct("Correct b", ": 20", ": 21")
	g.losesRequest.Store(true)
	b.click("button", "Apply")
	b.see(alert, "The outcome is unknown")
	s.write("POST "+meter+"/events", `{"id": "b", "time": "2013-01-01T11:00:00Z", "customer": "c7", "model": "small", "tokens": 25}`)
	b.see(".drawer .event", "tokens 25")
	b.click("button", "Apply")
	b.see(alert, "has changed since you opened it")
	b.closeDialog(1)
	contains(t, "the other's change", s.get(meter+"/events/b"), `"tokens":25`)

	// The write arrives, and its answer is lost.
	b.click("button", "Amend them")
	b.enter("field", "tokens")
	b.enter("value", "tokens * 2")
	b.click("button", "Preview")
	b.see(".preview", "tokens 75 → 150")
	g.losesAnswer.Store(true)
	b.click("button", "Apply")
	b.see(alert, "The outcome is unknown")
	b.lacks(".preview", "Nothing is written")
	b.click("button", "Apply")
	b.see("#toast", "Version 3: 3 replaced")
	equal(t, "the version after a repeat", s.version(meter), 3)

	// An amendment would reach an event that its preview has not shown.
	b.click("button", "Amend them")
	b.click("[name=retract]", "")
	b.click("button", "Preview")
	b.see(".preview", "3 retracted")
	s.write("POST "+meter+"/events", `{"id": "f", "time": "2013-01-01T11:00:00Z", "customer": "c7", "model": "small"}`)
	b.click("button", "Apply")
	b.see(".preview", "The job has changed since the preview")
	b.closeDialog(1)

	// The list of events follows every change, also one that leaves the row as it was.
	b.correct("Correct a", "first", "second")
	b.click("button", "Apply")
	b.see(".drawer .event", "note second")
	s.write("DELETE "+meter+"/events/c", "")
	b.count(".drawer .event", 3)
	b.see(".summary", "Events3")
}

func TestConsoleSettlesADispute(t *testing.T) {
	b := startBrowser(t)
	s := startMeter(t, startGuarded(t, t.TempDir()))
	s.as(s.issue(`{"name": "ingest", "rights": ["write"]}`)).write("POST "+meter+"/events?reason=recount",
		`{"id": "b", "time": "2013-01-01T11:00:00Z", "customer": "c7", "model": "small", "tokens": 2000}`)
	s.write("POST "+meter+"/watermark", `{"to": "2013-02-01"}`)
	b.open(s.url + "/#/jobs/meter")
	b.signIn(adminSecret)
	b.click(gridRow, "c7 / small")
	b.see(".drawer", "this job does not allow restatements")
	b.see(".change", "by ingest · “recount”")
	b.lacks("button", "Retract")
	b.click(".change button.link", "b")
	b.see(".version", "tokens 20 → 2000")
	b.closeDialog(1)
	b.click("button", "Allow restatements…")
	b.click("form button", "Allow restatements")

	b.correct("Restate b", "2000", "20")
	b.see(alert, "Give a reason")
	b.press("dispute 812" + kb.Enter)
	b.see(".preview", "tokens 2050 → 70")
	b.click("button", "Apply")
	b.see(".change:first-child", "by admin · restated · “dispute 812”")
	b.see(".summary", "tokens70")
	b.enter("history", "recount")
	b.count(".drawer .change", 1)

	b.click("button", "Amend them")
	b.enter("where", "tokens > 30")
	b.click("[name=retract]", "")
	b.enter("reason", "a test call")
	b.click("button", "Preview")
	b.see(".preview", "tokens 70 → 30")
	b.click("button", "Apply")
	b.see(".summary", "tokens30")

	b.closeDialog(0)
	b.click("#token", "")
	b.signIn(s.issue(`{"rights": ["read", "write"]}`))
	b.click(gridRow, "c7 / small")
	b.see(".drawer", "takes a token with the rights write and restate")
	b.see(".event", "tokens 10")
	b.lacks("button", "Restate")
}

func TestConsoleCorrectsAnEventWithAnAssignedID(t *testing.T) {
	const job = "/v1/jobs/plain"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(job, `{"window": {"type": "tumbling", "size": "1h"}, "retention": "1h"}`)
	s.write("POST "+job+"/events", `{"time": 0, "n": 41}`)
	b.open(s.url + "/#/jobs/plain")
	b.click(firstRow, "")
	b.correct("Correct", "41", "42")
	b.click("button", "Apply")
	b.see(".drawer .event", "n 42")
	b.count(".drawer .event", 1)
	b.closeDialog(0)
	b.leave()

	s.write("POST "+job+"/watermark", `{"to": 7200}`)
	b.see(".total", "0 rows at version 3")
}

func TestConsoleExploresByItsAddress(t *testing.T) {
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(meter, meterSpec)
	var lines strings.Builder
	for day := 1; day <= 28; day++ {
		for i := range 15 {
			if day != 3 {
				fmt.Fprintf(&lines, `{"id": "%d-%d", "time": "2013-01-%02[1]d", "customer": "c%[2]d", "model": "small", "tokens": %[3]d}`+"\n", day, i, 100*day+i)
			}
		}
	}
	s.write("POST "+meter+"/events", lines.String())
	s.write("DELETE "+meter+"/events/28-1", "")
	b.open(s.url + "/#/jobs/meter")
	b.see(".total", "The first 300 rows at version 2")
	b.see(firstRow, "2013-01-28")
	b.click("button", "Show more rows")
	b.see(".total", "404 rows")

	b.enter("key.0", "c1 ")
	b.enter("from", "2013-01-02")
	b.enter("to", "2013-01-05")
	b.press(kb.Enter)
	b.until(`location.hash === "#/jobs/meter/rows?key=c1&from=2013-01-02&to=2013-01-05"`)
	b.see(".total", "2 rows")
	b.click("summary", "gaps")
	b.choose("fill", "previous")
	b.see(gridRow, "2013-01-03 → 2013-01-04final0201")
	b.enter("tz", "Asia/Tokyo")
	b.press(kb.Enter)
	b.see(firstRow, "2013-01-02 09:00 → 2013-01-03 09:00")
	b.click(".tabs a", "Changelog")
	b.see(".commit", "over 8 changes")
	b.click(".tabs a", "Rows")
	b.see(".total", "3 rows")
	equal(t, "the download", b.download("Download CSV", "meter-v2.csv"),
		s.get(meter+"/results?key=c1&from=2013-01-02&to=2013-01-05&fill=previous&tz=Asia/Tokyo&format=csv"))

	b.click("a", "Clear")
	b.choose("order", "-tokens")
	b.enter("top", "2")
	b.enter("where", "tokens > 2700 && tokens != 2814")
	b.press(kb.Enter)
	b.see(".total", "4 rows")
	b.see(firstRow, "2813")
	contains(t, "the ranked download", b.download("Download NDJSON", "meter-v2.ndjson")[:30], `{"key":["c13","small"]`)
	b.enter("where", "tokens >")
	b.press(kb.Enter)
	b.see(alert, "where")

	b.open(s.url + "/#/jobs/meter/rows?key=c1&from=2013-01-28&as_of=1")
	b.see(".notice", "an earlier moment")
	b.click(firstRow, "")
	b.see(".drawer .event", "2801")
	b.lacks("button", "Retract")

	// A row that is opened from an old commit is shown as it is now.
	b.open(s.url + "/#/jobs/meter/changelog?key=c1")
	b.click("button", "Show all its changes")
	b.click(".commit:last-child a", "2013-01-28 → 2013-01-29")
	b.see(".drawer", "Version 2 has no such row")
}

func TestConsoleHoldsRowsStillAndReachesAllOfEachList(t *testing.T) {
	const job = "/v1/jobs/raw"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(job, `{}`)
	s.createJob(meter, meterSpec)
	var lines strings.Builder
	for i := range 120 {
		fmt.Fprintf(&lines, `{"id": "e%03d", "time": 0} {"id": "gone-%[1]d", "_op": "retract"}`+"\n", i)
	}
	s.write("POST "+job+"/events", strings.ReplaceAll(lines.String(), "} {", "}\n{"))
	b.open(s.url + "/#/jobs/raw")
	b.tabTo(".grid a")
	b.press(kb.End)
	s.write("POST "+job+"/events", `{"id": "newer", "time": 1}`)
	b.see(".held", "held back")
	b.count(gridRow, 120)
	b.press(kb.Enter)
	b.see(".drawer .event", "e119")
	b.see(".drawer .change", "e119")
	b.lacks(".drawer", "Show more")
	b.closeDialog(0)
	b.click("button", "Show the latest")
	b.see(firstRow, "newer")

	b.click(".tabs a", "Refused")
	b.see(".refusal:first-child", "gone-119")
	b.enter("search", `gone-7"`)
	b.press(kb.Enter)
	b.count(".refusal", 1)

	s.write("POST "+meter+"/events", strings.ReplaceAll(lines.String(), "} {", "}\n{"))
	for range 20 {
		s.write("POST "+meter+"/events", `{"time": 0}`)
	}
	b.open(s.url + "/#/jobs/meter/changelog")
	b.count(".commit", 16)
	b.click("button", "Show older commits")
	b.count(".commit", 21)
	b.click("button", "and 116 more")
	b.see(".causes", "e119")
}

func TestConsoleOperatesAJob(t *testing.T) {
	b := startBrowser(t)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	s := startMeter(t, startServer(t, t.TempDir(), "--allow-sink-host", "127.0.0.1"))
	confirm := func(name, button string) {
		t.Helper()
		b.see(".notice", "This cannot be undone")
		b.enter("confirmation", "wrong")
		b.click("button.danger", button)
		b.see(alert, "Type the job’s name")
		b.enter("confirmation", name)
		b.click("button.danger", button)
	}
	editSpec := func(old, text string) {
		t.Helper()
		b.focusField("spec")
		b.replace(old, text)
		b.click("button", "Preview the change")
	}
	b.open(s.url + "/#/jobs/meter/manage")
	b.click("button", "Move the watermark")
	b.enter("to", "2013-01-03")
	b.press(kb.Enter)
	b.see(".preview", "It makes 2 rows final")
	confirm("meter", "Apply")
	b.see(".stats", "2013-01-03 00:00")

	editSpec(`"window"`, `"sinks": [{"url": "`+receiver.URL+`"}], "window"`)
	b.click("button", "Patch")
	b.see("#toast", "patched")
	b.click(".tabs a", "Details")
	b.click("button", "Pause")
	s.write("POST "+meter+"/watermark", `{"to": "2013-01-04"}`)
	b.see("tr", "1 commitpaused")
	b.click("button", "Resume")
	b.see("tr", "0 commitshealthy")

	b.click(".tabs a", "Manage")
	editSpec(`"sum"`, `"max"`)
	b.see(".preview", `aggregates.tokens.fn"sum""max"`)
	b.see(".preview", "1 updated, 0 deleted, 1 unchanged")
	b.see(".preview", "tokens 70 → 40")
	s.expect(http.StatusOK, "PATCH "+meter, `{"sinks": []}`)
	b.see(".notice", "Someone has changed the job’s spec")
	b.click("button", "Start again")
	editSpec(`"sum"`, `"max"`)
	b.enter("reason", "peaks")
	confirm("meter", "Migrate")
	b.see(".task", "The migration is done")

	b.click("button", "Erase…")
	b.enter("key.0", "c7")
	b.enter("reason", "asked")
	b.press(kb.Enter)
	b.see(".preview", "This erases 3 events")
	confirm("meter", "Erase")
	b.see(".task", "The erasure is done")
	equal(t, "the rows after it", len(s.rows(meter)), 1)
	s.expect(http.StatusCreated, "PUT /v1/jobs/imported/import", b.download("Export", "meter.errata"))

	b.click("button", "Fork…")
	b.enter("name", "imported")
	b.click("form button", "Fork")
	b.see(alert, "That name is taken")
	b.enter("name", "trial")
	b.click("form button", "Fork")
	b.see("h1", "trial")
	b.see(gridRow, "c77")
	b.click(".tabs a", "Manage")
	b.click("button", "Delete…")
	confirm("trial", "Delete job")
	b.count("a.job", 2)
	s.expect(http.StatusNotFound, "GET /v1/jobs/trial", "")
}

func TestConsoleIssuesAndRevokesTokens(t *testing.T) {
	b := startBrowser(t)
	s := startMeter(t, startGuarded(t, t.TempDir()))
	b.open(s.url + "/#/tokens")
	b.signIn(adminSecret)
	b.see("main", "No tokens have been issued")
	issue := func(name string) string {
		b.enter("name", name)
		b.enter("jobs", "meter")
		b.enter("key", "c7")
		b.enter("expires_in", "1h")
		b.click("button", "Issue token")
		b.see("dialog pre", "errata_")
		defer b.closeDialog(0)
		return evaluate[string](b, `document.querySelector("dialog pre").textContent`)
	}
	first, second := issue("first"), issue("second")
	b.click("button", "Revoke first")
	b.enter("confirmation", "first")
	b.press(kb.Enter)
	b.see("#toast", "Revoked first")
	s.as(first).expect(http.StatusUnauthorized, "GET "+meter, "")

	b.click("#token", "")
	b.signIn(second)
	b.click(".top a", "Jobs")
	b.click("a.job", "meter")
	b.click(firstRow, "")
	b.count(".drawer .event", 3)
	b.lacks("body", "c77")
	b.count(".tabs a", 3)
	s.expect(http.StatusNoContent, "DELETE /v1/tokens/second", "")
	b.see("main", "This server needs a token")
	b.lacks("body", "small")
}
