package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/longtest"
)

func TestSaaSExample(t *testing.T) {
	longtest.Only(t, "it bills 5,000 customers")
	t.Parallel()
	c := newCLI(t, startServer(t, t.TempDir()).url)
	c.folder = "../examples/saas"
	for _, folder := range []string{c.folder, c.folder + "/jobs"} { // The test cache then sees the files.
		_, err := os.ReadDir(folder)
		check(t, err)
	}
	c.env = append(os.Environ(), c.env...) // The page runs go.
	c.follow(filepath.Join(c.folder, "README.md"))
}

// column returns one column of some CSV, with spaces between its cells.
func column(csv string, index int) string {
	var cells []string
	for line := range strings.Lines(csv) {
		cells = append(cells, strings.Split(strings.TrimSpace(line), ",")[index])
	}
	return strings.Join(cells[1:], " ")
}

func TestKeptLevelsGoWithTheJob(t *testing.T) {
	t.Parallel()
	c := newCLI(t, startServer(t, t.TempDir()).url)
	const spec = `{input: {key: k}, retention: 1s, window: {type: tumbling, size: 10s, carry: true}, aggregates: {gb: {fn: peak, field: v, delta: true}%s}}`
	c.file("spec", fmt.Sprintf(spec, ""))
	c.file("more", fmt.Sprintf(spec, ", n: {fn: count}"))
	c.file("other", strings.Replace(fmt.Sprintf(spec, ""), "delta: true", "delta: false", 1))
	c.output("jobs create j spec")
	c.exits(0, "send j", "id,k,time,v\na,x,1,4\nb,y,2,7\n")
	c.output("watermark j 35")
	c.exits(0, "send j", "id,k,time,v\nc,x,36,1\n")
	peaks := func(job string) string { return column(c.output("results "+job+" -f csv"), 5) }
	equal(t, "the peaks", peaks("j"), "5 7")

	c.output("export j saved")
	c.output("import imported saved")
	c.output("fork j forked")
	c.complains(3, "migrate j other", "", "level")
	c.output("migrate j more")
	for _, job := range []string{"j", "imported", "forked"} {
		c.output("watermark " + job + " 55")
		equal(t, "the peaks of "+job, peaks(job), "5 7")
	}
	c.output("erase j --key y --reason test")
	c.output("watermark j 75")
	equal(t, "the peaks after an erasure", peaks("j"), "5")
}

func TestCarryAndItemsHaveLimits(t *testing.T) {
	t.Parallel()
	c := newCLI(t, startServer(t, t.TempDir()).url)
	c.file("spec", `{input: {each: list}, window: {type: tumbling, size: 1s, carry: true}, aggregates: {p: {fn: peak, field: _item}}}`)
	c.output("jobs create j spec")
	c.complains(3, "send j", `{"time":0,"list":[`+strings.Repeat("1,", 10_000)+`1]}`, "10001 items")
	c.exits(0, "send j", `{"time":0,"list":[1]}`)
	c.complains(3, "watermark j 2020-01-01", "", "100,000 rows")
	c.output("watermark j 2")
	equal(t, "the counts", column(c.output("results j -f csv"), 3), "1 0 0")
	c.complains(3, "results j --fill empty --to 2020-01-01", "", "1,000,000 rows")
}

func TestItemsWithoutAWindowFeedAChain(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	c := newCLI(t, s.url)
	c.file("items", `{input: {each: lines, key: _item.sku}}`)
	c.file("sums", `{input: {from: items, key: key.0}, window: {type: tumbling, size: 1h}, aggregates: {sold: {fn: sum, field: _item.n}}}`)
	c.output("jobs create items items")
	c.output("jobs create sums sums")
	c.exits(0, "send items", `{"id":"o","time":1,"lines":[{"sku":"tea","n":2},{"sku":"jam","n":1},{"sku":"tea","n":5}]}`)
	contains(t, "the rows", c.output("results items --key jam"), `"ids":["o","1"]`)
	c.exits(0, "send items", `{"id":"o","time":1,"lines":[{"sku":"tea","n":3},{"sku":"tea","n":5}]}`)
	pollFor(t, "the chain has the corrected order", func() bool { return column(c.output("results sums -f csv"), 5) == "8" })
}

func TestOnlyItemsSeeTheirOwnFields(t *testing.T) {
	t.Parallel()
	c := newCLI(t, startServer(t, t.TempDir()).url)
	c.file("spec", `{input: {each: lines, key: _item.sku, map: {twice: _item.n * 2}}, window: {type: tumbling, size: 1h}, aggregates: {n: {fn: sum, field: twice}}}`)
	c.output("jobs create j spec")
	_, warnings := c.exits(0, "send j", `{"id":"empty","time":1,"lines":[]}`)
	equal(t, "the warnings of an empty list", warnings, "")
	c.exits(0, "send j", `{"id":"a","time":1,"lines":[{"sku":"tea","n":1},{"sku":"jam","n":2}]} {"id":"b","time":1,"lines":[{"sku":"tea","n":4}]}`)
	for _, line := range []string{
		"erase j --reason test --where _item.sku!='tea'", "erase j --reason test --where twice==nil",
		"amend j --key jam --set _item.n=9", "amend j --key jam --set other=twice", "amend j --where _item.n==nil --retract",
	} {
		c.complains(3, line, "", "is a field of their items")
	}
	c.complains(3, "jobs create other -", `{input: {each: lines, where: _item.n > 0}}`, "filter the list")
	c.output("erase j --reason test --where any(lines,#.sku=='jam')")
	equal(t, "the sums", column(c.output("results j -f csv"), 5), "8")
}

func TestEventsWithoutATimeKeepTheOneOfTheirArrival(t *testing.T) {
	t.Parallel()
	c := newCLI(t, startServer(t, t.TempDir()).url)
	c.file("spec", `{input: {time_default: arrival}}`)
	c.output("jobs create j spec")
	c.exits(0, "send j", `{"id":"now"} {"id":"then","time":"2020-01-01"}`)
	recent := c.output("results j --from=-1h --to 1h")
	equal(t, "the number of recent rows", strings.Count(recent, "\n"), 1)
	contains(t, "the recent row", recent, `"ids":["now"]`)
	time.Sleep(2 * time.Millisecond)
	c.output("fork j forked")
	equal(t, "the rows of a fork", c.output("results forked"), c.output("results j"))
}

func TestShapedRowsAreTheSameInEveryFormat(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	c := newCLI(t, s.url)
	c.file("spec", `{input: {key: k}, window: {type: tumbling, size: 10s}, aggregates: {v: {fn: sum, field: v}}}`)
	c.output("jobs create j spec")
	c.exits(0, "send j", "k,time,v\na,1,1.5\nb,1,3\nc,1,2\nd,1,9\na,21,4\nb,21,0.25\n")
	c.exits(0, "send j", "k,time,v\nc,2,100\n")
	const query = "/v1/jobs/j/results?as_of=1&fill=previous&where=k!%3D%27d%27&order=-v,k&top=2&tz=Asia/Kolkata"
	const flags = "results j --as-of 1 --fill previous --where k!='d' --order=-v,k --top 2 --tz Asia/Kolkata"
	csv := s.get(query + "&format=csv")
	equal(t, "the values", column(csv, 5), "3 2 3 1.5 4 0.25")
	contains(t, "the bounds", csv, "1970-01-01T05:30:10.000+05:30")
	equal(t, "the command's CSV", c.output(flags+" -f csv"), csv)
	equal(t, "the command's NDJSON", c.output(flags), s.get(query+"&format=ndjson"))

	var paged strings.Builder
	for cursor, isFirst := "", true; isFirst || cursor != ""; isFirst = false {
		page := decode[struct {
			Rows []json.RawMessage
			Next string
		}](t, []byte(s.get(query+"&limit=1&cursor="+cursor)))
		paged.WriteString(string(page.Rows[0]) + "\n")
		cursor = page.Next
	}
	equal(t, "the pages", paged.String(), c.output(flags))

	parquet := c.output(flags + " -f parquet")
	c.file("again", `{input: {time: start}, window: {type: tumbling, size: 10s}, aggregates: {v: {fn: sum, field: v}}}`)
	sums, _ := c.exits(0, "run again - -f csv", parquet)
	equal(t, "the sums of the Parquet file", column(sums, 4), "5 4.5 4.25")
	c.complains(2, "jobs list -f parquet", "", "only for the rows")
	c.complains(3, "results j --tz Berlin", "", "tz")
}
