package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// These tests do not run in parallel, since each has a browser.

const (
	gridRow  = ".rows .row"
	firstRow = "#row-0"
)

func TestConsoleMergesSplitsExplainsAndSurvivesARestart(t *testing.T) {
	b, data := startBrowser(t), t.TempDir()
	s := startServer(t, data)
	restart := func(data string) {
		s.kill()
		b.see("#connection", "Reconnecting")
		s = start(t, serverCommand(t, "--listen", s.address, "--data", data, "--log-format", "json"))
	}
	const job = "/v1/jobs/sessions"
	b.open(s.url)
	b.click("a", "Create one from an example")
	b.until(`document.querySelector("textarea")?.value`)
	b.click("button", "Create job")
	b.count(".timeline .bar", 11)

	b.click("button", "Merge")
	b.see(".story", "ada: 2 sessions merged into one, by bridge")
	b.count(".timeline .bar", 10)
	b.count(".timeline .trace", 2)

	b.click(gridRow, "09:24 → 10:03")
	b.count(".drawer .event", 5)
	b.see(".drawer .change", "v2 · by bridge")
	b.click("button", "Retract bridge")
	b.see(".preview", "a session split into 2")
	equal(t, "the version after a preview", s.version(job), 2)
	b.click("button", "Apply")
	b.see(".drawer", "This row no longer exists")
	b.count("dialog", 1)
	b.press(kb.Escape)
	b.count("dialog", 0)
	b.count(".timeline .bar", 11)

	restart(data)
	s.write("POST "+job+"/events", `{"id": "after", "user": "di", "time": "2024-01-31T10:00:00Z", "amount": 1}
		{"id": "old", "user": "di", "time": "2024-01-31T01:00:00Z", "amount": 1}`)
	b.see("#connection", "Live")
	b.see(".total", "12 rows at version 4")
	b.click(".tabs a", "Changelog")
	b.count(".commit", 4)
	b.click(".tabs a", "Refused")
	b.see(".refusal", "which is final")

	// Another job of the same name, at a later version, must not be mixed with the first.
	b.click(".tabs a", "Rows")
	restart(t.TempDir())
	s.createJob(job, `{"window": {"type": "tumbling", "size": "1h"}}`)
	for range 5 {
		s.write("POST "+job+"/events", `{"time": 0}`)
	}
	b.see(".total", "1 row at version 5")
}

func TestConsoleTourTakesTwoClicksOnAPhone(t *testing.T) {
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	b.do(chromedp.EmulateViewport(360, 740))
	b.open(s.url)
	fits := func() { b.until("document.documentElement.scrollWidth <= 360") }
	b.click("button", "Watch a session merge")
	b.see(".story", "merged into one")
	b.click("button", "Split")
	b.see(".story", "split into 2")
	fits()
	b.click(".top a", "API")
	b.click("summary", "Put and retract events")
	b.see("details[open]", "Idempotency-Key")
	fits()
}

func TestConsoleRunsEveryExample(t *testing.T) {
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	for name, steps := range map[string]int{"visits": 1, "billing": 3, "sensors": 1, "orders": 1} {
		b.open(s.url + "/#/new")
		b.click("input[value="+name+"]", "")
		b.until(`document.querySelector("textarea").value`)
		b.click("button", "Create job")
		for step := 1; step <= steps; step++ {
			b.see(".total", fmt.Sprint("at version ", step))
			b.click(".tour .primary", "")
			b.see("#toast", fmt.Sprint("Version ", step+1))
		}
		b.see(".total", fmt.Sprint("at version ", steps+1))
		b.click(firstRow, "")
		b.click(".event:last-child button", "Retract")
		b.click("button", "Apply")
		b.see(".total", fmt.Sprint("at version ", steps+2))
	}
}

func TestConsoleByKeyboardWithTokensKeepsEveryDigit(t *testing.T) {
	const admin, job = "Authorization: Bearer admin-secret", "/v1/jobs/ledger"
	b := startBrowser(t)
	s := startServer(t, t.TempDir(), "--token", "admin-secret", "--write-token", "write-secret", "--read-token", "read-secret")
	s.expect(http.StatusCreated, "PUT "+job, `{"window": {"type": "tumbling", "size": "1h"}, "emit": "final",
		"aggregates": {"total": {"fn": "sum", "field": "amount"}}}`, admin)
	s.write("POST "+job+"/events", `{"id": "a", "time": 0, "amount": 12345678901234567890.1, "serial": 9007199254740993, "price": 1.50}`, admin)
	correct := func() {
		b.see(gridRow, "12345678901234567890.1") // an open row, which this changelog does not carry
		b.tabTo(".grid")
		b.press(kb.Enter)
		b.tabTo("[aria-label='Correct a']")
		b.press(kb.Enter)
		b.replace("890.1", "890.25")
		b.press("\t" + kb.Enter)
	}

	b.open(s.url)
	b.tabTo(".token input")
	b.press("wrong" + kb.Enter)
	b.see(".token", "does not know this token")
	b.replace("wrong", "read-secret"+kb.Enter)
	b.tabTo("a.job")
	b.press(kb.Enter)
	correct()
	b.see(".editor [role=alert]", "token")
	for dialogs := 1; dialogs >= 0; dialogs-- {
		b.press(kb.Escape)
		b.count("dialog", dialogs)
	}

	b.tabTo("#token")
	b.press(kb.Enter)
	b.tabTo(".token input")
	b.press("write-secret" + kb.Enter)
	b.count("dialog", 0)
	correct()
	b.tabTo(".preview .primary")
	b.press(kb.Enter)
	b.see(gridRow, "12345678901234567890.25")
	contains(t, "the event", s.expect(http.StatusOK, "GET "+job+"/events/a", "", admin),
		`"amount":12345678901234567890.25,"serial":9007199254740993,"price":1.50`)
}

func TestConsoleShowsEventTextAsText(t *testing.T) {
	const text, job = `</text><img src=x class=injected onerror=alert(1)>`, "/v1/jobs/raw"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(job, `{"input": {"key": "k"}}`)
	event := fmt.Sprintf(`{"id": %[1]q, "time": 0, "k": %[1]q, %[1]q: %[1]q, "__proto__": {"n": 1}}`, text)
	s.write("POST "+job+"/events?on_invalid=skip", event+"\n"+text)
	asText := func(selector string) {
		t.Helper()
		b.see(selector, text)
		b.count(".injected", 0)
	}
	b.open(s.url + "/#/jobs/raw")
	asText(".timeline")
	asText(".head")
	b.click(firstRow, "")
	b.click("button", "Versions")
	asText(".event .list")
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
}

func TestConsoleCorrectsAnEventWithAnAssignedID(t *testing.T) {
	const job = "/v1/jobs/plain"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(job, `{"window": {"type": "tumbling", "size": "1h"}, "retention": "1h"}`)
	s.write("POST "+job+"/events", `{"time": 0, "n": 41}`)
	b.open(s.url + "/#/jobs/plain")
	b.click(firstRow, "")
	b.click("button", "Correct")
	b.replace("41", "42")
	b.click("button", "Preview")
	b.click("button", "Apply")
	b.see(".drawer .event", "n 42")
	b.count(".drawer .event", 1)

	s.write("POST "+job+"/watermark", `{"to": 7200}`)
	b.see(".total", "0 rows at version 3") // retention emits no change
	equal(t, "the rows that are kept", len(s.rows(job)), 0)
}

func TestConsoleWithManyRows(t *testing.T) {
	const job = "/v1/jobs/many"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(job, `{"input": {"key": "k"}, "window": {"type": "tumbling", "size": "1s"}}`)
	post := func(from, to int) {
		var lines strings.Builder
		for i := from; i < to; i++ {
			fmt.Fprintf(&lines, `{"id": "e%d", "k": "k%d", "time": %d}`+"\n", i, i%10, i/10)
		}
		s.write("POST "+job+"/events", lines.String())
	}
	post(0, 100_000)
	b.open(s.url + "/#/jobs/many")
	b.see(".total", "100,000 rows at version 1")
	b.see(".plots", "Keys 1–8 of 10")
	b.until(`document.querySelectorAll("*").length < 5000`)
	s.write("DELETE "+job+"/events/e50000", "")
	b.see(".total", "99,999 rows at version 2")
	b.tabTo(".grid")
	b.press(kb.End + kb.Enter)
	b.see(".drawer .event strong", "e9")
	b.see(".drawer h2", "k9 · 1970-01-01 00:00 →")

	// Past its bound the console keeps the newest rows, and reaches the others by key.
	b.press(kb.Escape)
	post(100_000, 200_000)
	b.see(".notice", "of 199,999 rows: ending after")
	b.tabTo(".grid")
	b.press(kb.Home)
	b.see(firstRow, "05:33:19")
	b.click(".notice input[placeholder]", "")
	b.press("k3" + kb.Enter)
	b.see(".total", "20,000 rows")
}
