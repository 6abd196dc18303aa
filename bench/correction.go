package main

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	sessionGap   = 5000
	timesEach    = 200
	countedStats = `{
		"different": {"fn": "distinct", "field": "value"},
		"top": {"fn": "top_k", "field": "value", "k": 10},
		"p90": {"fn": "quantile", "field": "value", "q": 0.9}
	}`
)

// correction is one retraction from a row of n events, whose values all differ.
type correction struct {
	name, window, aggregates string
	event                    func(n int64) int64
	// rows is how many rows the job has after the correction.
	rows int
}

// oneCorrection sets the cost of a correction in a large row against that in a small one.
func (b *bench) oneCorrection() error {
	corrections := []correction{
		{"split a session", session.window, aggregates, func(n int64) int64 { return n / 2 }, 2},
		{"retract a session's maximum", session.window, aggregates, func(n int64) int64 { return n / 3 }, 1},
		{"distinct, top_k and quantile", `{"type": "tumbling", "size": "1d"}`, countedStats, func(n int64) int64 { return n / 3 }, 1},
	}
	for _, c := range corrections {
		f, err := b.repeat(func(f *figures) error {
			return errors.Join(b.correct(f, c, 10_000), b.correct(f, c, 1_000_000))
		})
		if err != nil {
			return err
		}
		f.ratio("durable, 1,000,000 / 10,000", c.label(1_000_000, ""), c.label(10_000, ""))
		f.ratio("dry run, 1,000,000 / 10,000", c.label(1_000_000, dryRun), c.label(10_000, dryRun))
	}
	return nil
}

// dryRun shows the engine's share without the disk's, which would hide it.
const dryRun = "?dry_run=true"

func (c correction) label(n int64, query string) string {
	return fmt.Sprintf("%s%s, %d, µs", c.name, query, n)
}

// appendRowEvent writes event i of n. The middle one alone joins two halves, and the
// one a third of the way in has the highest value.
func appendRowEvent(dst []byte, i, n int64) []byte {
	at := firstTime + i
	if i >= n/2 {
		at += (sessionGap - 10) * min(i-n/2+1, 2)
	}
	return appendEvent(dst, i, 0, at, (i+n-n/3-1)%n)
}

func (b *bench) correct(f *figures, c correction, n int64) error {
	return b.withJob(fmt.Sprintf(`{"window": %s, "aggregates": %s}`, c.window, c.aggregates), func(s *server) error {
		var batch []byte
		for i := range n {
			batch = appendRowEvent(batch, i, n)
			if (i+1)%batchLines == 0 {
				if err := s.write("/events", batch); err != nil {
					return err
				}
				batch = batch[:0]
			}
		}
		retraction := fmt.Appendf(nil, `{"_op":"retract","id":"e%d"}`, c.event(n))
		for _, query := range []string{dryRun, ""} {
			var took []float64
			for i := range timesEach {
				if query == "" && i > 0 {
					if err := s.write("/events", appendRowEvent(nil, c.event(n), n)); err != nil {
						return err
					}
				}
				began := time.Now()
				if err := s.write("/events"+query, retraction); err != nil {
					return err
				}
				took = append(took, milliseconds(time.Since(began))*1000)
			}
			f.add(c.label(n, query), quantile(took, 0.5))
		}
		results, err := ask[struct{ Rows []struct{} }](s, http.MethodGet, jobPath+"/results", nil)
		if err == nil && len(results.Rows) != c.rows {
			err = fmt.Errorf("%s left %d rows", c.name, len(results.Rows))
		}
		return err
	})
}
