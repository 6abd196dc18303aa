package e2e

import (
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
	b.awaitDialogs(left)
}

// awaitDialogs waits until so many dialogs are left. An open row leaves the address a moment after its dialog has
// closed, and that would close a dialog that was opened meanwhile.
func (b *browser) awaitDialogs(left int) {
	b.t.Helper()
	b.count("dialog", left)
	if left == 0 {
		b.until(`!/[?&]row=/.test(location.hash)`)
	}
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
	b.see(".preview", "It makes 2 rows final. After that only a restatement")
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
	b.count("form[inert]", 1) // Another preview would make it a second write.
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

func TestConsoleWarnsOfWhatAWriteReaches(t *testing.T) {
	const job = "/v1/jobs/plain"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(job, `{"input": {"key": ["k"], "watermark": {"delay": "0s"}}, "window": {"type": "tumbling", "size": "1h"}, "lateness": "forever"}`)
	s.write("POST "+job+"/events", `
		{"id": "a", "time": "2024-01-01T00:10:00Z", "k": "x\ny"}
		{"id": "b", "time": "2024-01-01T05:10:00Z", "k": "x\ny"}
		{"id": "c", "time": "2024-01-01T05:10:00Z", "k": "xy"}`)

	// An amendment starts with the view's key, which has a line break, and with its times.
	b.open(s.url + "/#/jobs/plain/rows?key=x%0Ay&from=2024-01-01T04:00Z")
	b.see(".total", "1 row")
	b.click("button", "Amend…")
	b.enter("field", "misspelt")
	b.enter("value", "1")
	b.click("button", "Preview")
	b.see(".preview", "Preview: 1 replaced")
	b.see(".preview", "so set adds it")
	b.click("button", "Apply")
	b.see("#toast", "Version 2")
	contains(t, "the amended event", s.get(job+"/events/b"), "misspelt")

	// A mistyped year makes no row final.
	b.click(firstRow, "")
	b.correct("Correct b", "2024", "2026")
	b.see(".preview", "This moves the watermark to 2026-01-01 05:10")
	b.press(kb.Escape)
	b.see("#toast", "Press Escape again")
	b.press(kb.Escape)
	b.count("dialog", 1)

	// Going back discards no typed text without a warning either.
	b.correct("Correct b", "2024", "2026")
	b.until(`(history.back(), true)`)
	b.see("#toast", "Go back again")
	b.count("dialog", 2)
	b.until(`(history.back(), true)`)
	b.count("dialog", 0)

	// A load would overwrite what someone else has put since its preview.
	b.click("button", "Load events")
	b.enter("pasted", `{"id": "d", "time": "2024-01-01T05:00:00Z", "k": "mine"}`)
	b.click("button", "Preview")
	b.see(".preview", "Preview: 1 inserted")
	s.write("POST "+job+"/events", `{"id": "d", "time": "2024-01-01T05:00:00Z", "k": "theirs"}`)
	b.click("button", "Apply")
	b.see(".preview", "The job has changed since the preview")
	equal(t, "the version", s.version(job), 3)
}

func TestConsoleDoesNotAmendAJoinsRowByItsSpan(t *testing.T) {
	const job = "/v1/jobs/paid"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(job, `{"inputs": {"o": {"key": ["user"]}, "p": {"key": ["payer"]}}, "join": {"left": "o", "right": "p", "after": "30m"},
		"window": {"type": "tumbling", "size": "1h"}}`)
	s.write("POST "+job+"/events?input=o", `{"id": "1", "time": "2024-01-01T00:50:00Z", "user": "u"}`)
	s.write("POST "+job+"/events?input=p", `{"id": "2", "time": "2024-01-01T01:10:00Z", "payer": "u"}`)
	b.open(s.url + "/#/jobs/paid")
	b.click(firstRow, "")
	b.see(".drawer", "p:2")
	b.see(".summary", "Events1")
	b.lacks("button", "Amend them")
	b.closeDialog(0)
	b.click("a", "Manage")
	b.click("button", "Erase…")
	b.see("dialog label", "user or payer")
}
