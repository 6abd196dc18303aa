package e2e

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"
)

// The answers for a feed of flights, computed as a batch with none of the server's code.

type flight struct {
	Op                  string `json:"_op"`
	ID, Origin, Tailnum string
	Time                time.Time
	Distance            int
	Delay               *int
}

// currentFlights returns what is left of a feed at its end, by time.
func currentFlights(t *testing.T, feed []string) []flight {
	t.Helper()
	byID := map[string]flight{}
	for _, line := range feed {
		if f := decode[flight](t, []byte(line)); f.Op == "retract" {
			delete(byID, f.ID)
		} else {
			byID[f.ID] = f
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b flight) int { return a.Time.Compare(b.Time) })
}

func number(n int) json.Number { return json.Number(strconv.Itoa(n)) }

func (rows table) add(key string, start, end time.Time, count int, values map[string]json.Number) {
	const layout = "2006-01-02T15:04:05.000Z"
	r := row{Key: []string{key}, Start: start.Format(layout), End: end.Format(layout), Count: count, Values: values}
	rows[r.identity()] = r
}

func hourlyRows(all []flight) []row {
	type hour struct {
		origin string
		start  time.Time
	}
	counts, delays := map[hour]int{}, map[hour][]int{}
	for _, f := range all {
		h := hour{f.Origin, f.Time.Truncate(time.Hour)}
		counts[h]++
		if f.Delay != nil {
			delays[h] = append(delays[h], *f.Delay)
		}
	}
	rows := table{}
	for h, count := range counts {
		values := map[string]json.Number{"total": "", "least": "", "worst": ""}
		if list := delays[h]; len(list) > 0 {
			total := 0
			for _, delay := range list {
				total += delay
			}
			values["total"], values["least"], values["worst"] = number(total), number(slices.Min(list)), number(slices.Max(list))
		}
		rows.add(h.origin, h.start, h.start.Add(time.Hour), count, values)
	}
	return rows.sorted()
}

func rotationRows(all []flight) []row {
	const gap = 8 * time.Hour
	byPlane := map[string][]flight{}
	for _, f := range all {
		byPlane[f.Tailnum] = append(byPlane[f.Tailnum], f)
	}
	rows := table{}
	for plane, legs := range byPlane {
		first, miles := 0, 0
		for i, leg := range legs {
			miles += leg.Distance
			if i+1 == len(legs) || legs[i+1].Time.Sub(leg.Time) >= gap {
				rows.add(plane, legs[first].Time, leg.Time.Add(gap), i+1-first, map[string]json.Number{"miles": number(miles)})
				first, miles = i+1, 0
			}
		}
	}
	return rows.sorted()
}
