package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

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

func TestConsoleKeepsTheSpecOfAMigrationThatFails(t *testing.T) {
	b := startBrowser(t)
	s := startMeter(t, startServer(t, t.TempDir()))
	b.open(s.url + "/#/jobs/meter/manage")
	b.focusField("spec")
	b.replace(`"field": "tokens"`, `"field": "cost"`)
	b.click("button", "Preview the change")
	b.enter("confirmation", "meter")
	s.write("POST "+meter+"/events", `{"id": "unreadable", "time": "2013-01-02T10:00:00Z", "cost": "much"}`)
	b.click("button.danger", "Migrate")
	b.see(".task", "nothing was changed")
	b.click(".tabs a", "Details")
	b.click(".tabs a", "Manage")
	b.until(`document.querySelector("[name=spec]")?.value.includes(%s)`, `"field": "cost"`)
}
