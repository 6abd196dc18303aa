package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// The console's tests do not run in parallel, since each has a browser.

const (
	gridRow  = ".grid tbody tr"
	firstRow = gridRow + ":first-child"
	alert    = "[role=alert]"
)

// createExample creates the example with a title, under the name that the console suggests.
func (b *browser) createExample(title string) {
	b.t.Helper()
	b.click("button.choice", title)
	b.click("button", "Create the example")
}

func TestConsoleMergesSplitsExplainsAndSurvivesARestart(t *testing.T) {
	b, data := startBrowser(t), t.TempDir()
	s := startServer(t, data)
	restart := func(data string) {
		s.kill()
		b.see("#connection", "Reconnecting")
		b.see(alert, "What is shown is out of date")
		b.see(".stale", "at version")
		s = start(t, serverCommand(t, "--listen", s.address, "--data", data, "--log-format", "json"))
	}
	const job = "/v1/jobs/sessions"
	b.open(s.url)
	b.click("a", "Create one from your data or an example")
	b.createExample("Merge and split")
	b.count(".timeline .bar", 11)

	b.click("button", "Merge")
	b.see(".story", "ada: 2 sessions merged into one, by bridge")
	b.count(".timeline .bar", 10)
	b.count(".timeline .trace", 2)

	b.click(gridRow, "09:24 → 10:03")
	b.count(".drawer .event", 5)
	b.see(".drawer .change", "caused by bridge")
	b.count(".drawer .related", 2)
	b.click("button", "Retract bridge")
	b.see(".preview", "a session split into 2")
	equal(t, "the version after a preview", s.version(job), 2)
	b.click("button", "Apply")
	b.see(".drawer", "Version 3 has no such row")
	b.click(".change:first-child .related a", "09:24")
	b.see(".drawer .related", "Took the place of ada 2024-01-31 09:24 → 10:03")
	b.count("dialog", 1)
	b.press(kb.Escape)
	b.awaitDialogs(0)
	b.count(".timeline .bar", 11)
	b.leave()

	restart(data)
	s.write("POST "+job+"/events", `{"id": "after", "user": "di", "time": "2024-01-31T10:00:00Z", "amount": 1}
		{"id": "old", "user": "di", "time": "2024-01-31T01:00:00Z", "amount": 1}`)
	b.see("#connection", "Live")
	b.see(".total", "12 rows at version 4")
	b.count(".stale", 0)
	b.click(".tabs a", "Changelog")
	b.count(".commit", 4)
	b.click(".tabs a", "Refused")
	b.see(".refusal", "which is final")
	b.lacks("main", "PATCH")

	// Another job of the same name, at a later version, has neither the first one's rows nor its tour.
	b.click(".tabs a", "Rows")
	b.see(".total", "12 rows")
	restart(t.TempDir())
	b.see("main", "There is no such job")
	b.lacks("main", "version")
	s.createJob(job, `{"window": {"type": "tumbling", "size": "1h"}}`)
	for range 5 {
		s.write("POST "+job+"/events", `{"time": 0}`)
	}
	b.see(".total", "1 row at version 5")
	b.count(".tour", 0)
	b.lacks("main", "POST")
}

func TestConsoleOnAPhone(t *testing.T) {
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	b.do(chromedp.EmulateViewport(360, 740))
	b.open(s.url)
	b.click("button", "Watch a session merge")
	b.see(".story", "merged into one")
	b.click("button", "Split")
	b.see(".story", "split into 2")
	b.until(`[...document.querySelectorAll("td.number")].every(e => e.getBoundingClientRect().right <= 360)`)

	b.click(firstRow, "")
	b.click(".event button", "Retract")
	b.click("button", "Apply")
	b.see("#toast:popover-open", "1 retracted")
	b.until(`!history.back()`)
	b.count("dialog", 0)
	b.see("h1", "sessions")
}

func TestConsoleRunsEveryExample(t *testing.T) {
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	for title, outcomes := range map[string][]string{
		"Web visits": {"retracted"}, "Monthly billing": {"replaced", "the watermark is at 2024-02-07", "refused"},
		"Sensor backfill": {"inserted"}, "Orders and payments": {"inserted"},
	} {
		b.open(s.url + "/#/new")
		b.createExample(title)
		for step, outcome := range outcomes {
			b.see(".total", fmt.Sprint("at version ", step+1))
			b.click(".tour .primary", "")
			b.see("#toast", fmt.Sprint("Version ", step+2))
			b.see("#toast", outcome)
			if outcome == "refused" {
				b.see(".receipt", "which is final")
			}
		}
		b.see(".total", fmt.Sprint("at version ", len(outcomes)+1))
	}
	b.open(s.url + "/#/jobs/orders/details")
	b.see("main", "The join's after holds the job's watermark back by 1h more")

	version := s.version(visits)
	b.open(s.url + "/#/new")
	b.click("button.choice", "Web visits")
	b.until(`document.querySelector("dialog [name=name]")?.value === "visits-2"`)
	b.enter("name", "visits")
	b.click("button", "Create the example")
	b.see(alert, "That name is taken")
	equal(t, "the version of the job that has the name", s.version(visits), version)
}

func TestConsoleByKeyboardOffersWhatTheTokenMayDoAndKeepsEveryDigit(t *testing.T) {
	const job = "/v1/jobs/ledger"
	b := startBrowser(t)
	s := startGuarded(t, t.TempDir(), "--write-token", "write-secret", "--read-token", "read-secret")
	s.createJob(job, `{"window": {"type": "tumbling", "size": "1h"}, "emit": "final", "aggregates": {"total": {"fn": "sum", "field": "amount"}}}`)
	s.write("POST "+job+"/events", `{"id": "a", "time": 0, "amount": 12345678901234567890.1, "serial": 9007199254740993, "price": 1.50} {"time": 3600}`)
	openRow := func() {
		b.see(gridRow, "12345678901234567890.1")
		b.tabTo(".grid a")
		b.press(kb.ArrowDown + kb.Enter)
		b.see(".drawer .event", "9007199254740993")
	}

	b.open(s.url + "/#/api")
	b.see("#connection", "Locked")
	b.click(".top a", "Jobs")
	b.tabTo(".token input")
	b.press("wrong" + kb.Enter)
	b.see(".token", "does not know this token")
	b.replace("wrong", "é"+kb.Enter)
	b.see(".token", "only ASCII")
	b.replace("é", "read-secret"+kb.Enter)
	b.see("#token", "Token: read")
	b.tabTo("a.job")
	b.press(kb.Enter)
	openRow()
	for _, offer := range []string{"Correct", "Retract", "Amend", "Load events", "New job", "Tokens"} {
		b.lacks("a, button", offer)
	}
	b.press(kb.Escape)
	b.awaitDialogs(0)

	b.tabTo("#token")
	b.press(kb.Enter)
	b.tabTo(".token input")
	b.press("write-secret" + kb.Enter)
	b.see("#token", "Token: write")
	openRow()
	b.tabTo("[aria-label='Correct a']")
	b.press(kb.Enter)
	b.replace("890.1", "890.25")
	b.press("\t" + kb.Enter)
	b.tabTo(".preview .primary")
	b.press(kb.Enter)
	b.see(gridRow, "12345678901234567890.25")
	contains(t, "the event", s.get(job+"/events/a"), `"amount":12345678901234567890.25,"serial":9007199254740993,"price":1.50`)

	b.press(kb.Escape)
	b.awaitDialogs(0)
	b.click("#token", "")
	b.click("button", "Forget token")
	b.see("main", "This server needs a token")
	b.lacks("body", "12345678901234567890")
}

func TestConsoleShowsUsersTextAsText(t *testing.T) {
	const text, job = `</text><img src=x class=injected onerror=alert(1)>`, "/v1/jobs/raw"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(job, `{"input": {"key": "k"}}`)
	event := fmt.Sprintf(`{"id": %[1]q, "time": 0, "k": %[1]q, %[1]q: %[1]q, "__proto__": {"n": 1}}`, text)
	s.write("POST "+job+"/events?on_invalid=skip&reason="+url.QueryEscape(text), event+"\n"+text)
	asText := func(selector string) {
		t.Helper()
		b.see(selector, text)
		b.count(".injected", 0)
	}
	b.open(s.url + "/#/jobs/raw")
	asText(".timeline")
	asText("thead")
	b.click(firstRow, "")
	asText(".stamp")
	b.click("button", "Versions")
	asText(".version")
	b.press(kb.Escape)
	b.click("button", "Retract")
	asText(".preview")
	b.open(s.url + "/#/jobs/raw/changelog")
	asText(".commit")
	b.click(".tabs a", "Refused")
	asText(".refusal")

	s.expect(http.StatusCreated, "POST "+job+"/fork", `{"name": "lossy", "spec": {"input": {"time": "k"}}}`)
	b.open(s.url + "/#/jobs/lossy")
	b.see(".tags", "fork lost 1 change")
	asText(".notice")

	b.open(s.url + "/#/new")
	b.enter("pasted", event)
	asText("select")
	asText(".first-rows")
}

func TestConsoleReferenceHasCommandsAndASearch(t *testing.T) {
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	b.open(s.url + "/#/api")
	b.click("summary", "PUT/v1/jobs/{job}Create a job")
	b.see("details[open] .copyable", "curl -X PUT")
	succeed(t, s.shell(s.address)(evaluate[string](b, `document.querySelector("details[open] .copyable pre").textContent`)+" -s --fail"))
	equal(t, "the job that the command has created", s.version(visits), 0)

	b.click("aside input", "")
	b.press("no such words")
	b.see("main", "No match")
	b.replace("no such words", "Safe to repeat")
	b.count("details:not([hidden])", 1)
	b.click("details[open] button.link", "Spec")
	b.see("#schema-Spec[open]", "row_retention")
}
