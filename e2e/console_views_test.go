package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// looks are the ways in which each view is checked.
var looks = []struct {
	theme         string
	width, height int64
}{{"light", 1280, 1000}, {"dark", 1280, 1000}, {"light", 360, 740}, {"dark", 360, 740}}

// inspect checks what the page shows now, in each look: axe-core finds nothing serious, and nothing needs scrolling sideways.
// If ERRATA_SCREENSHOTS names a folder, it saves a picture of each there.
func (b *browser) inspect(view, axe string) {
	b.t.Helper()
	evaluate[bool](b, "window.axe ? true : Boolean((() => {"+axe+"\n})() ?? true)")
	b.until(`!document.querySelector(".loading")`)
	for _, look := range looks {
		name := fmt.Sprint(view, "-", look.theme, "-", look.width)
		b.do(chromedp.EmulateViewport(look.width, look.height))
		b.until(`document.documentElement.dataset.theme = %s`, look.theme)
		b.until(`[document.documentElement, ...document.querySelectorAll("dialog")].every(e => e.scrollWidth <= e.clientWidth)`)
		faults := evaluate[[]string](b, `axe.run({resultTypes: ["violations"]}).then(found => found.violations
			.filter(fault => ["serious", "critical"].includes(fault.impact))
			.map(fault => fault.id + ": " + fault.nodes[0].html.slice(0, 150) + " " + fault.nodes[0].failureSummary))`)
		if len(faults) > 0 {
			b.t.Errorf("%s: %q", name, faults)
		}
		if folder := os.Getenv("ERRATA_SCREENSHOTS"); folder != "" {
			b.saveScreenshot(filepath.Join(folder, name+".png"))
		}
	}
	b.do(chromedp.EmulateViewport(looks[0].width, looks[0].height))
}

func (b *browser) saveScreenshot(path string) {
	b.t.Helper()
	params := page.CaptureScreenshotParams{}
	if !evaluate[bool](b, `Boolean(document.querySelector("dialog"))`) {
		size := evaluate[[2]float64](b, "[innerWidth, Math.min(2400, document.documentElement.scrollHeight)]")
		params = page.CaptureScreenshotParams{CaptureBeyondViewport: new(true), Clip: &page.Viewport{Width: size[0], Height: size[1], Scale: 1}}
	}
	shot, err := chromedp.Call(b.ctx, page.CaptureScreenshot, params)
	check(b.t, err)
	check(b.t, os.WriteFile(path, shot.Data, 0o600))
}

// startInspection returns a browser, and a function that inspects its view.
func startInspection(t *testing.T) (*browser, func(view string)) {
	t.Helper()
	b := startBrowser(t)
	axe, err := os.ReadFile("../internal/console/node_modules/axe-core/axe.min.js")
	if err != nil && os.Getenv("ERRATA_REQUIRE_BROWSER") == "" {
		t.Skip("axe-core is not installed: run .ci/console")
	}
	check(t, err)
	return b, func(view string) { b.inspect(view, string(axe)) }
}

func TestConsoleViewsOfAServerAreAccessible(t *testing.T) {
	b, inspect := startInspection(t)
	s := startGuarded(t, t.TempDir())
	b.open(s.url)
	b.see(".token", "Token")
	inspect("sign-in")
	b.signIn(adminSecret)
	b.see("main", "No jobs yet")
	inspect("jobs-empty")
	b.click(".top a", "New job")
	b.drop("calls.ndjson", []byte(meterEvents))
	b.see(".first-rows", "c77")
	inspect("new")
	b.click("button.choice", "Merge and split")
	b.see("dialog", "Create the example")
	inspect("example")
	b.click("button", "Create the example")
	b.click("button", "Merge")
	b.see(".story", "merged")
	inspect("tour")

	startMeter(t, s).issue(`{"name": "c7-page", "rights": ["read"], "jobs": ["meter"], "key": ["c7"], "expires_in": "1h"}`)
	b.click(".top a", "Jobs")
	b.count("a.job", 2)
	inspect("jobs")
	b.click(".top a", "Tokens")
	inspect("tokens")
	b.click("button", "Revoke c7-page")
	inspect("revoke")
	b.closeDialog(0)
	b.click(".top a", "API")
	b.click("summary", "Issue a token")
	inspect("api")
	b.open(s.url + "/#/jobs/missing")
	b.see("main", "no such job")
	inspect("missing")
}

func TestConsoleViewsOfAJobAreAccessible(t *testing.T) {
	b, inspect := startInspection(t)
	s := startMeter(t, startServer(t, t.TempDir(), startKafka(t, 2).flag(), "--allow-sink-host", "127.0.0.1"))
	s.expect(http.StatusOK, "PATCH "+meter, `{"restate": true}`)
	s.write("POST "+meter+"/events?reason=the+next+days", `{"id": "e", "time": "2013-01-05", "customer": "c7", "model": "small", "tokens": 5} `)
	s.write("POST "+meter+"/events", `{"id": "late", "time": "2013-01-01", "customer": "c7", "model": "small", "tokens": 5}`)
	b.open(s.url + "/#/jobs/meter/rows?order=-tokens")
	b.see(".total", "3 rows")
	inspect("rows")
	b.click(gridRow, "c77")
	b.see(".drawer .change", "caused by")
	inspect("row")
	b.click("button", "Versions")
	inspect("versions")
	b.closeDialog(1)
	b.correct("Restate d", "80", "8")
	b.press("dispute 812" + kb.Enter)
	b.see(".preview", "Apply")
	inspect("restate")
	b.closeDialog(1)
	b.click("button", "Amend them")
	inspect("amend")
	b.closeDialog(1)
	b.closeDialog(0)
	b.click("button", "Load events")
	inspect("load")
	b.closeDialog(0)
	for _, tab := range []string{"Changelog", "Refused", "Manage"} {
		b.click(".tabs a", tab)
		b.see(".tabs [aria-current]", tab)
		inspect(tab)
	}
	b.focusField("spec")
	b.replace(`"sum"`, `"max"`)
	b.click("button", "Preview the change")
	b.see(".preview", "Migrate")
	inspect("migrate")
	for _, operation := range []string{"Move the watermark", "Fork", "Erase", "Delete"} {
		b.click(".operation button", operation)
		inspect(operation)
		b.closeDialog(0)
	}

	s.createJob(orders, dailyTotals(ordersTopic, "", `, "sinks": [{"url": "`+s.url+`/nowhere"}]`))
	b.open(s.url + "/#/jobs/orders/details")
	b.see("main", "Partitions")
	b.see("tr", "0 records")
	b.see("tr", "Last error")
	inspect("details")
	b.click(".tabs a", "Rows")
	b.see("main", "No rows yet")
	s.kill()
	b.see(alert, "out of date")
	inspect("offline")
}
