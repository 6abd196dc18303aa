package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const fogSpec = `{"inputs": {
		"flights": {"key": ["origin"], "watermark": {"delay": "2h"}},
		"weather": {"key": ["origin"], "watermark": {"delay": "2h"}}},
	"join": {"type": "asof", "left": "flights", "right": "weather"},
	"window": {"type": "tumbling", "size": "1d"}, "lateness": "24h",
	"aggregates": {"foggy": {"fn": "count", "where": "weather.visib < 2"},
		"fog_delay": {"fn": "sum", "field": "flights.delay", "where": "weather.visib < 2"}}}`

func TestJanuaryFlightsJoinWeatherInEitherOrder(t *testing.T) {
	t.Parallel()
	folder := januaryFolder(t)
	feed := slices.Collect(strings.Lines(gunzip(t, filepath.Join(folder, "flights.ndjson.gz"))))
	weather := gunzip(t, filepath.Join(folder, "weather.csv.gz"))
	want := csvRows(t, gunzip(t, filepath.Join(folder, "expected-fog.csv.gz")))
	european := strings.NewReplacer(",", ";", ".", ",", "\n", "\r\n", "visib", "Visib ").Replace(weather)
	for name, order := range map[string][]string{ // "" stands for the flights
		"weather first": {weather, ""}, "flights first": {"", weather}, "decimal commas": {european, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			data := t.TempDir()
			s := startServer(t, data)
			s.createJob(flights, fogSpec)
			for _, table := range order {
				if table != "" {
					r := s.write("POST "+flights+"/events?input=weather", table, "Content-Type: text/csv")
					equal(t, "the reports", r.Inserted, strings.Count(table, "\n")-1)
					continue
				}
				for lines := range slices.Chunk(feed, len(feed)/10) {
					equal(t, "the refused lines", s.write("POST "+flights+"/events?input=flights", strings.Join(lines, "")).Refused, 0)
				}
			}
			results := flights + "/results?format=csv"
			sameRows(t, "the rows", withoutPhases(csvRows(t, s.get(results))), want)
			s.kill()
			sameRows(t, "the rows after a kill", withoutPhases(csvRows(t, startServer(t, data).get(results))), want)
		})
	}
}
