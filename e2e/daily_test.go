package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const dailySpec = `{"input": {"key": ["origin"], "watermark": {"delay": "2h"}}, "lateness": "24h",
	"window": {"type": "calendar", "unit": "day"}, "timezone": "America/New_York",
	"aggregates": {"destinations": {"fn": "distinct", "field": "dest"},
		"p90": {"fn": "quantile", "field": "delay", "q": 0.9},
		"busiest": {"fn": "top_k", "field": "dest", "k": 3}}}`

func TestJanuaryDaysSurviveKill(t *testing.T) {
	t.Parallel()
	folder, data := januaryFolder(t), t.TempDir()
	feed := slices.Collect(strings.Lines(gunzip(t, filepath.Join(folder, "flights.ndjson.gz"))))
	s := startServer(t, data)
	s.createJob(flights, dailySpec)
	for i, lines := range slices.Collect(slices.Chunk(feed, len(feed)/50)) {
		equal(t, "the refused lines", s.write("POST "+flights+"/events", strings.Join(lines, "")).Refused, 0)
		switch i {
		case 20:
			s.write("POST "+flights+"/checkpoint", "")
		case 22:
			s.kill()
			s = startServer(t, data)
		}
	}

	var got []string
	for line := range strings.Lines(s.get(flights + "/results?format=ndjson")) {
		got = append(got, decode[day](t, []byte(line)).String())
	}
	want := strings.Split(strings.TrimSpace(gunzip(t, filepath.Join(folder, "expected-daily.csv.gz"))), "\n")[1:]
	slices.Sort(got)
	slices.Sort(want)
	equal(t, "the rows", strings.Join(got, "\n"), strings.Join(want, "\n"))
	t.Logf("%d lines gave %d rows", len(feed), len(got))
}

// day is a row of the daily job.
type day struct {
	Key        [1]string
	Start, End string
	Count      int
	Values     struct {
		Destinations, P90 int
		Busiest           []struct {
			Item  string
			Score int
		}
	}
}

// String gives the day as a line of the expected file.
func (d day) String() string {
	var busiest []string
	for _, top := range d.Values.Busiest {
		busiest = append(busiest, fmt.Sprint(top.Item, "=", top.Score))
	}
	return fmt.Sprintf("%s,%s,%s,%d,%d,%d,%s",
		d.Key[0], d.Start, d.End, d.Count, d.Values.Destinations, d.Values.P90, strings.Join(busiest, " "))
}
