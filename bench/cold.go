package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/http/gen"
)

// The parts in this file measure jobs whose state is far larger than --max-memory. Each runs once.

const (
	monthWindow = `"window": {"type": "calendar", "unit": "month"}, "lateness": "1d"`
	hourWindow  = `"window": {"type": "tumbling", "size": "1h"}, "lateness": "forever"`
	coldKeys    = 100_000
)

// coldRun is one server with one job, and the input that it is sent.
type coldRun struct {
	*history
	bench  *bench
	server *server
}

func report(name string, value float64) { fmt.Printf("%-64s %12.2f\n", name, value) }

// historySpec returns the spec of a job that takes a history, with some more settings.
func (b *bench) historySpec(settings string) string {
	return fmt.Sprintf(`{"input": {"id": "id", "key": ["key"]}, %s, "emit": %q, "aggregates": %s}`, settings, b.Emit, aggregates)
}

// withHistory sends a history to a job under a limit of memory, and then measures more.
func (b *bench) withHistory(h *history, limit, window string, measure func(coldRun) error) error {
	return b.withJob(b.historySpec(window), func(s *server) error {
		run := coldRun{history: h, bench: b, server: s}
		if err := run.load(); err != nil {
			return err
		}
		if err := errors.Join(measure(run), h.check(s)); err != nil {
			return err
		}
		report("peak anonymous MiB, over all of this", s.peakAnonymous())
		return nil
	}, "--max-memory", limit)
}

// load sends the events, a tenth at a time.
func (r coldRun) load() error {
	var rates []float64
	profiled := make(chan error, 1)
	for tenth := range 10 {
		if tenth == 9 {
			go func() { profiled <- r.bench.profile(r.server) }()
		}
		rate, err := r.post(r.server, r.events*tenth/10, r.events*(tenth+1)/10)
		if err != nil {
			return err
		}
		rates = append(rates, rate)
	}
	fmt.Printf("%d events; events/s in each tenth: %.0f\n", r.events, rates)
	report("speed, last tenth / first", rates[9]/rates[0])
	report("peak anonymous MiB while loading", r.server.peakAnonymous())
	report("bytes of disk an event", float64(sizeOf(r.server.data))/float64(r.events))
	return <-profiled
}

// month measures 20 times --events in one open month.
func (b *bench) month() error {
	h := &history{events: 20 * b.Events, keys: coldKeys, spanMs: monthMs, windowMs: monthMs}
	return b.withHistory(h, "1GiB", monthWindow, func(r coldRun) error {
		maxima := h.maxima()
		for _, cached := range []bool{true, false} {
			if err := r.restart(cached); err != nil {
				return err
			}
			if err := r.correctSome(maxima, cached); err != nil {
				return err
			}
		}
		if err := r.readFiles(); err != nil {
			return err
		}
		return r.closeMonth()
	})
}

// smallBudget measures twice --events in the same month, with little memory.
func (b *bench) smallBudget() error {
	h := &history{events: 2 * b.Events, keys: coldKeys, spanMs: monthMs, windowMs: monthMs}
	return b.withHistory(h, "128MiB", monthWindow, func(r coldRun) error {
		if err := r.restart(true); err != nil {
			return err
		}
		if err := r.correctSome(h.maxima(), true); err != nil {
			return err
		}
		return r.closeMonth()
	})
}

// manyRows measures twice --events hourly rows that are closing and never final.
func (b *bench) manyRows() error {
	const hours = 100
	h := &history{events: 2 * b.Events, keys: 2 * b.Events / hours, spanMs: hours * hourMs, windowMs: hourMs, inTurn: true}
	return b.withHistory(h, "1GiB", hourWindow, func(r coldRun) error {
		for hour := range int64(hours) {
			if err := r.server.write("/watermark", fmt.Appendf(nil, `{"to": %d}`, monthStart+(hour+1)*hourMs)); err != nil {
				return err
			}
		}
		return r.timePages()
	})
}

// manyKeys measures as many keys as --events, with two events each.
func (b *bench) manyKeys() error {
	h := &history{events: 2 * b.Events, keys: b.Events, spanMs: monthMs, windowMs: monthMs, inTurn: true}
	return b.withHistory(h, "1GiB", monthWindow, coldRun.timePages)
}

func cacheLabel(cached bool) string {
	if cached {
		return ""
	}
	return ", file out of the page cache"
}

func (r coldRun) files() []string {
	files, _ := filepath.Glob(filepath.Join(r.server.data, "jobs", "*")) // The pattern is well formed.
	return files
}

// readFiles brings the job's file back into the page cache.
func (r coldRun) readFiles() error { return command("cat", r.files()...).Run() }

// restart kills the server, and measures how long it takes until the job answers again.
func (r coldRun) restart(cached bool) error {
	s := r.server
	s.kill()
	if !cached {
		for _, file := range r.files() {
			if err := command("dd", "if="+file, "iflag=nocache", "count=0", "status=none").Run(); err != nil {
				return err
			}
		}
	}
	began := time.Now()
	if err := s.start(); err != nil {
		return err
	}
	err := s.awaitReady()
	report("seconds to ready after kill -9"+cacheLabel(cached), time.Since(began).Seconds())
	return err
}

// correctSome replaces and retracts events one at a time: random ones, and then the maxima of keys.
func (r coldRun) correctSome(maxima []int, cached bool) error {
	const corrections = 1000
	chance := rand.New(rand.NewPCG(uint64(len(r.corrected)), 0))
	picks := map[string]func() int{
		"a random event":  func() int { return chance.IntN(r.events) },
		"a key's maximum": func() int { return maxima[chance.IntN(len(maxima))] },
	}
	for _, kind := range slices.Sorted(maps.Keys(picks)) {
		var waits []float64
		for len(waits) < corrections {
			event := picks[kind]()
			if _, isTaken := r.corrected[event]; isTaken {
				continue
			}
			value := int64(-1)
			if len(waits)%2 == 0 {
				value = (firstValue(event) + 1 + chance.Int64N(maxValue-1)) % maxValue
			}
			took, err := r.correct(r.server, event, value)
			if err != nil {
				return err
			}
			waits = append(waits, milliseconds(took))
		}
		report("p50 ms to correct "+kind+cacheLabel(cached), quantile(waits, 0.5))
		report("p99 ms to correct "+kind+cacheLabel(cached), quantile(waits, 0.99))
	}
	return nil
}

// closeMonth closes the month and then makes it final, beside a writer of the next month's events. It
// goes on until all the month's events are sealed.
func (r coldRun) closeMonth() error { return r.besideWrites(r.advanceAndSeal) }

// besideWrites does some work while events are written that start three days after the history, and
// reports the longest wait of those writes.
func (r coldRun) besideWrites(work func() error) error {
	const linesPerWrite = 100
	var longest time.Duration
	working, done := context.WithCancel(context.Background())
	var writing errgroup.Group
	writing.Go(func() error {
		for working.Err() == nil {
			next := history{events: r.events, keys: r.keys, spanMs: r.spanMs + 3*24*hourMs}
			first := r.events + r.later
			r.later += linesPerWrite
			body := next.batch(nil, first, first+linesPerWrite)
			began := time.Now()
			if err := r.server.write("/events", body); err != nil {
				return err
			}
			longest = max(longest, time.Since(began))
			time.Sleep(5 * time.Millisecond)
		}
		return nil
	})
	err := work()
	done()
	err = errors.Join(err, writing.Wait())
	report("longest wait of another write meanwhile, ms", milliseconds(longest))
	return err
}

func (r coldRun) advanceAndSeal() error {
	s := r.server
	for day, phase := range []string{"closing", "final"} {
		time.Sleep(time.Second)
		began := time.Now()
		if err := s.write("/watermark", fmt.Appendf(nil, `{"to": %d}`, monthStart+monthMs+day*24*hourMs)); err != nil {
			return err
		}
		report("ms for the watermark that makes the month "+phase, milliseconds(time.Since(began)))
	}
	began := time.Now()
	// A list of the active events waits until the sealed ones have left.
	_, err := s.call(http.MethodGet, jobPath+"/events?limit=1", nil)
	report("seconds until its events are sealed", time.Since(began).Seconds())
	return err
}

// timePages takes the slowest of some readings of the first page of results, and of one key's rows.
func (r coldRun) timePages() error {
	const readings = 10
	status, err := ask[gen.Job](r.server, http.MethodGet, jobPath, nil)
	if err != nil {
		return err
	}
	fmt.Printf("%d rows are open and %d closing\n", status.Rows.Open, status.Rows.Closing)
	var first, ofKey time.Duration
	for i := range readings {
		for path, longest := range map[string]*time.Duration{"": &first, fmt.Sprint("?key=k", r.keys*i/readings): &ofKey} {
			began := time.Now()
			page, err := ask[struct{ Rows []gen.Row }](r.server, http.MethodGet, jobPath+"/results"+path, nil)
			*longest = max(*longest, time.Since(began))
			if err != nil || len(page.Rows) == 0 {
				return errors.Join(err, fmt.Errorf("/results%s has no rows", path))
			}
		}
	}
	report("ms for the first page of results", milliseconds(first))
	report("ms for one key's rows", milliseconds(ofKey))
	return r.restart(true)
}
