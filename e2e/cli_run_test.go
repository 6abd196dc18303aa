package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func runFlights(t *testing.T, spec, feed string, want []row) {
	c := newCLI(t, "")
	c.file("spec.json", spec)
	feed, err := filepath.Abs(feed)
	check(t, err)
	for _, flags := range [][]string{nil, {"--batch", "500"}} {
		output, err := c.command(append([]string{"run", "spec.json", feed, "--format", "csv"}, flags...)...).Output()
		check(t, err)
		rows := csvRows(t, string(output))
		sameRows(t, "the rows", withoutPhases(rows), want)
		equal(t, "the last row's phase", rows[len(rows)-1].Phase, "final")
	}
}

func TestRunSampleFlights(t *testing.T) {
	t.Parallel()
	const feed = "../internal/demo/flights.ndjson.gz"
	for _, job := range flightJobs {
		runFlights(t, job.spec, feed, job.compute(currentFlights(t, slices.Collect(strings.Lines(gunzip(t, feed))))))
	}
}

func TestRunJanuaryFlights(t *testing.T) {
	t.Parallel()
	folder := januaryFolder(t)
	for _, job := range flightJobs {
		want := csvRows(t, gunzip(t, filepath.Join(folder, "expected-"+job.name+".csv.gz")))
		runFlights(t, job.spec, filepath.Join(folder, "flights.ndjson.gz"), want)
	}
}

func TestRunHoldsTheWatermark(t *testing.T) {
	t.Parallel()
	c := newCLI(t, "")
	c.file("spec.yaml", cliSpec+"retention: 1s\nsinks: [{url: 'http://sink.invalid'}]\n")
	c.file("newer", `{"k":"x","time":25}`)
	c.file("older", cliEvents)
	const first, second = cliHeader + "x," + cliWindow + ",final,2,0.3\n", "x,1970-01-01T00:00:20.000Z,1970-01-01T00:00:30.000Z,"
	equal(t, "the rows", c.output("run spec.yaml newer older -f csv"), first+second+"final,1,\n")
	equal(t, "the rows, kept open", c.output("run spec.yaml newer older -f csv --keep-open"), first+second+"open,1,\n")
	stdout, stderr := c.exits(4, "run spec.yaml newer older -f csv --batch 1", "")
	equal(t, "the rows of a replay", stdout, cliHeader+second+"final,1,\n")
	contains(t, "the refusals", stderr, "older:2: late:")
	equal(t, "the changes", strings.Count(c.output("run spec.yaml older --changelog --batch 1"), "\n"), 3)
	equal(t, "no events", c.output("run spec.yaml - --changelog --keep-open"), "")
	c.complains(4, "run spec.yaml -", `{"time":"9000-01-01"}`, "future")
	c.complains(3, "run spec.yaml -", `{"time":`, "standard input:1:")
	c.complains(3, "run - older", "windw: 1", "windw")
}

func TestRunJoinsFiles(t *testing.T) {
	t.Parallel()
	c := newCLI(t, "")
	c.file("spec.yaml", `
inputs:
  payments: {key: k, watermark: {delay: 1s}}
  orders: {key: k, watermark: {delay: 0s}}
join: {left: orders, right: payments, after: 1m}
window: {type: tumbling, size: 10s}
aggregates: {sum: {fn: sum, field: payments.v}}`)
	c.file("o.json", `{"k":"x","time":1}`)
	c.file("p.csv", "k,time,v\nx,1970-01-01 00:00:30,2.5\n")
	equal(t, "the rows", c.output("run spec.yaml orders=o.json payments=p.csv -f csv"), cliHeader+"x,"+cliWindow+",final,1,2.5\n")
	contains(t, "kept open", c.output("run spec.yaml orders=o.json p.csv --input payments --keep-open"), `"phase":"open"`)
	c.complains(2, "run spec.yaml o.json", "", "INPUT=FILE")
}
