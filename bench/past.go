package main

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/errata-stream/errata/internal/http/gen"
)

// The parts in this file measure changes to a job's past. Each runs once.

const (
	restating = "?restate=true&reason=benchmark"
	dayMs     = 24 * hourMs
)

// restatedMonth restates single events of a final month that has 20 times --events.
func (b *bench) restatedMonth() error {
	h := &history{events: 20 * b.Events, keys: coldKeys, spanMs: monthMs, windowMs: monthMs}
	return b.withHistory(h, "1GiB", monthWindow+`, "restate": true`, func(r coldRun) error {
		if err := r.makeFinal(); err != nil {
			return err
		}
		status, err := ask[gen.Job](r.server, http.MethodGet, jobPath, nil)
		if err != nil {
			return err
		}
		fmt.Printf("%d rows are final, %d closing and %d open\n", status.Rows.Final, status.Rows.Closing, status.Rows.Open)
		h.query = restating
		return r.correctSome(h.maxima(), true)
	})
}

// makeFinal moves the watermark two days past the history.
func (r coldRun) makeFinal() error {
	return r.server.write("/watermark", fmt.Appendf(nil, `{"to": %d}`, monthStart+r.spanMs+2*dayMs))
}

// rewrites backfills a year of --events into final days, migrates those to half days and erases a key, each
// beside another writer.
func (b *bench) rewrites() error {
	const keys = 1000
	h := &history{events: b.Events, keys: keys, spanMs: 366 * dayMs, windowMs: dayMs, query: restating}
	return b.withJob(b.historySpec(`"window": {"type": "tumbling", "size": "1d"}, "restate": true`), func(s *server) error {
		r := coldRun{history: h, bench: b, server: s}
		if err := r.makeFinal(); err != nil {
			return err
		}
		backfill := func() error {
			_, err := h.post(s, 0, h.events)
			return err
		}
		migrate := func() error {
			h.windowMs = dayMs / 2
			return s.runTask("/migrate", `{"spec": `+b.historySpec(`"window": {"type": "tumbling", "size": "12h"}, "restate": true`)+`}`)
		}
		erase := func() error {
			h.retractKey(7)
			return s.runTask("/erase?reason=benchmark", `{"key": ["k7"]}`)
		}
		if err := r.timeStep("the backfill", backfill); err != nil {
			return err
		}
		if err := r.timeStep("the migration", migrate); err != nil {
			return err
		}
		return r.timeStep("the erasure", erase)
	}, "--max-memory", "256MiB")
}

// timeStep measures a step beside another writer, and checks the rows afterwards.
func (r coldRun) timeStep(name string, step func() error) error {
	began := time.Now()
	if err := r.besideWrites(step); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	report("seconds for "+name, time.Since(began).Seconds())
	report("peak anonymous MiB so far", r.server.peakAnonymous())
	return r.check(r.server)
}

// retractKey has a key's events count as retracted.
func (h *history) retractKey(key int) {
	h.corrected = map[int]int64{}
	for event := range h.events {
		if h.key(event) == key {
			h.corrected[event] = -1
		}
	}
}

// runTask starts a task, and returns once it is done.
func (s *server) runTask(route, body string) error {
	status, err := ask[gen.Job](s, http.MethodPost, jobPath+route, []byte(body))
	for err == nil && status.Task.State == "running" {
		time.Sleep(50 * time.Millisecond)
		status, err = ask[gen.Job](s, http.MethodGet, jobPath, nil)
	}
	if err == nil && status.Task.State != "done" {
		return errors.New(status.Task.Detail)
	}
	return err
}
