package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
)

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

func TestConsoleTakesOnlyZonesThatADownloadCanHave(t *testing.T) {
	b := startBrowser(t)
	s := startMeter(t, startServer(t, t.TempDir()))
	b.open(s.url + "/#/jobs/meter/rows?tz=asia/tokyo")
	b.see(".grid", "Window (Asia/Tokyo)")
	contains(t, "the download", b.download("Download CSV", "meter-v1.csv"), "T09:00:00.000+09:00")
	b.open(s.url + "/#/jobs/meter/rows?tz=%2B09:00")
	b.see(".notice", "There is no time zone “+09:00”")
	b.see(".grid", "Window (UTC)")
}

func TestConsoleDownloadsTheRowsOfASpanThatMovesWithTheClock(t *testing.T) {
	const job = "/v1/jobs/recent"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(job, `{"input": {"key": "k"}, "window": {"type": "tumbling", "size": "1d"}}`)
	put := func(key string) {
		s.write("POST "+job+"/events", fmt.Sprintf(`{"id": %q, "k": %[1]q, "time": %d}`, key, time.Now().UnixMilli()))
	}
	put("first")
	b.open(s.url + "/#/jobs/recent/rows?from=-1h")
	b.see(".total", "1 row at version 1")
	b.tabTo(".grid a")
	put("second")
	b.see("main", "Newer rows are held back")
	contains(t, "the download", b.download("Download CSV", "recent-v2.csv"), "second")
	b.see(".total", "2 rows at version 2")
}

func TestConsoleSaysWhatARowLeavesOut(t *testing.T) {
	const job = "/v1/jobs/wide"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	s.createJob(job, `{}`)
	event := `{"a": "` + strings.Repeat("x", 300) + `", "id": "..", "time": 1`
	for i := range 27 {
		event += fmt.Sprintf(`, "f%02d": 1`, i)
	}
	s.write("POST "+job+"/events", event+"}")
	b.open(s.url + "/#/jobs/wide")
	b.see(firstRow, strings.Repeat("x", 200)+"…")
	b.see(".grid", "Not shown")
	b.see(firstRow, "6 fields")
	b.click(firstRow, "")
	b.click(".drawer button", "Versions")
	b.see(alert, "A browser cannot put the ID “..” in an address")
}
