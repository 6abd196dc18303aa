package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const specText = `document.querySelector("[name=spec]").value`

func TestConsoleStartsFromAFile(t *testing.T) {
	const job = "/v1/jobs/tills"
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	g := startGateway(t, s)
	file := "Takings\r\n\r\nID;Day;Shop;Till;Net price\r\n" + strings.Repeat("0;01/02/2024;K\xf6ln;a;1,5\r\n", 20_000) + "1;13/02/2024;Bonn;b;1.234,50\r\n2;oops;Bonn;b;1\r\n"
	b.open(g.url + "/#/new")
	b.drop("tills.csv", []byte(file))
	b.until(specText+`.includes('"time": "Day"') && `+specText+`.includes(%s)`, `"field": "Net price"`)
	b.see(".first-rows", "time_format")

	b.focusField("input.time_format")
	b.press("%d/%m/%Y")
	b.choose("window.unit", "month")
	b.choose("key.1", "Till")
	b.click("button", "Add an aggregate")
	b.choose("fn.1", "max")
	b.enter("aggregate.1", "most")
	b.until(specText+`.includes(%s)`, `"most": {"fn": "max", "field": "ID"}`)
	b.see(".first-rows tr", "Köln / a2024-02-01 → 2024-03-01open11.50")

	b.focusField("spec")
	b.replace(`"month"`, `"year",`)
	b.see(".first-rows", "a name in double quotes is expected")
	b.see(".first-rows", "Line 8")
	b.replace(`"year",`, `"year"`)
	b.until(`document.querySelector("[name='window.unit']")?.value === "year"`)
	equal(t, "the jobs before one is created", s.get("/v1/jobs"), `{"jobs":[]}`+"\n")

	b.enter("name", "tills")
	g.losesAnswer.Store(true)
	b.click("button", "Create job")
	b.see(alert, "The outcome is unknown")
	b.click("button", "Create job")
	b.see(alert, "The job was created, and loading its data failed. line 20005")
	b.click("[name=skip]", "")
	g.losesAnswer.Store(true)
	b.click("button", "Create job")
	b.see(alert, "The outcome is unknown")
	b.click("button", "Create job")
	b.see(".total", "2 rows at version 1")
	b.see(".receipt", "Line 20,005")
	b.see(gridRow, "1234.5")

	b.click("button", "Load events")
	b.enter("pasted", `{"ID": "3", "Day": "2024-05-05", "Shop": "Ulm", "till": "c", "Net price": 2}`)
	b.click("button", "Preview")
	b.see(".preview", "Preview: 1 inserted")
	b.see(".preview .notice", "Till")
	equal(t, "the version after a preview", s.version(job), 1)
	b.click("button", "Apply")
	b.see(".total", "3 rows at version 2")
	b.see(".receipt", "Till")
}

func TestConsoleLoadsTheDataOnceTheSpecIsMended(t *testing.T) {
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	b.open(s.url + "/#/new")
	b.drop("sales.csv", []byte("id,day,zip,amount\n1,01/02/2024,01234,7\n"))
	b.until(specText+`.includes('"zip"') && `+specText+`.includes(%s)`, `"field": "amount"`)
	b.enter("name", "sales")
	b.click("button", "Create job")
	b.see(alert, "The job was created, and loading its data failed")
	b.focusField("input.time_format")
	b.press("%d/%m/%Y")
	b.click("button", "Create job")
	b.see(gridRow, "012342024-02-01")
}

func TestConsoleKeepsATypedSpecAndSendsItNoSample(t *testing.T) {
	const typed = `{"input": {"key": "mine"}}`
	b := startBrowser(t)
	s := startGuarded(t, t.TempDir())
	s.createJob("/v1/jobs/taken", typed)
	b.open(s.url + "/#/new")
	b.signIn(adminSecret)
	b.enter("spec", typed)
	b.click(".top a", "API")
	b.click(".top a", "New job")
	b.click("button.choice", "Web visits")
	b.click("dialog button", "Close")
	b.click("#token", "")
	b.signIn(s.issue(`{"name": "other", "rights": ["admin"]}`))
	b.do(chromedp.Reload())
	b.until(`document.querySelector("[name=spec]")?.value === %s`, typed)
	b.enter("pasted", "time,mine,other\n1,a,b\n")
	b.see(".first-rows", "1 inserted")
	b.until(specText+" === %s", typed)

	b.enter("name", "taken")
	b.click("button", "Create job")
	b.see(alert, "That name is taken")
	b.enter("pasted", " ")
	b.enter("name", "own")
	b.click("button", "Create job")
	b.see("main", "No rows yet")
	equal(t, "the versions", fmt.Sprint(s.version("/v1/jobs/taken"), s.version("/v1/jobs/own")), "0 0")
}

func TestConsoleSaysThatAChosenFileHasChanged(t *testing.T) {
	b := startBrowser(t)
	s := startMeter(t, startServer(t, t.TempDir()))
	path := filepath.Join(t.TempDir(), "more.csv")
	saveAndChoose := func(content string) {
		t.Helper()
		check(t, os.WriteFile(path, []byte(content), 0o600))
		b.until(`(e => e && !(e.value = ""))(document.querySelector("dialog [name=file]"))`) // A click on the field does this.
		b.do(chromedp.SetUploadFiles("dialog [name=file]", []string{path}))
	}
	const one, two = "id,time,tokens\nx,2013-01-02,1\n", "id,time,tokens\nx,2013-01-02,1\ny,2013-01-02,2\n"
	b.open(s.url + "/#/jobs/meter")
	b.click("button", "Load events")
	saveAndChoose(one)
	b.click("button", "Preview")
	b.see(".preview", "Preview: 1 inserted")
	check(t, os.WriteFile(path, []byte(two), 0o600))
	check(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
	b.click("button", "Apply")
	b.see(alert, "The file has changed since you chose it")
	equal(t, "the version", s.version(meter), 1)
	saveAndChoose(two)
	b.click("button", "Preview")
	b.see(".preview", "Preview: 2 inserted")
}

func TestConsoleKeepsTheSpaceAtTheEndOfAColumnsName(t *testing.T) {
	b := startBrowser(t)
	s := startServer(t, t.TempDir())
	b.open(s.url + "/#/new")
	b.drop("sales.ndjson", []byte(`{"id": 1, "time": "2024-01-01", "paid ": "2024-03-05", "shop": "a"}`))
	b.until(specText + `.includes('"shop"')`)
	b.choose("input.time", "paid ")
	b.see(".first-rows", "2024-03-05")
}

func TestConsoleNamesAnExampleWithinTheTokensJobs(t *testing.T) {
	b := startBrowser(t)
	s := startGuarded(t, t.TempDir())
	secret := s.issue(`{"name": "team", "rights": ["admin"], "jobs": ["team-*"]}`)
	b.open(s.url + "/#/new")
	b.signIn(secret)
	b.createExample("Web visits")
	b.see("h1", "team-visits")
}
