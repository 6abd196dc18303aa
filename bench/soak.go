package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/http/gen"
)

const (
	soakSpec = `{"input": {"id": "id", "key": ["key"], "watermark": {"delay": "2s"}}, "window": {"type": "tumbling", "size": "5s"},
		"lateness": "10s", "retention": "1m", "aggregates": ` + aggregates + `}`
	soakWindowMs = 5000
	soakKeys     = 1000
	// soakBatch is how many lines are sent every 50 ms.
	soakBatch = 500
	soakReach = 20_000
)

// ledger is what the rows that are not yet final should hold, by the writer's own count.
type ledger struct {
	mu      sync.Mutex
	rows    map[window]totals
	checked int
}

type soakEvent struct{ key, time, value int64 }

func (l *ledger) add(e soakEvent, by int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	start := e.time / soakWindowMs * soakWindowMs
	w := window{fmt.Sprint("k", e.key), start, start + soakWindowMs}
	l.rows[w] = (totals{Count: l.rows[w].Count + by, Sum: l.rows[w].Sum + by*e.value})
	if l.rows[w].Count == 0 {
		delete(l.rows, w)
	}
}

// soak keeps writers, readers and retention going, checks every final row, and prints the
// server's memory and disk for each quarter of the time.
func (b *bench) soak() error {
	return b.withJob(soakSpec, func(s *server) error {
		l := &ledger{rows: map[window]totals{}}
		failing, cancel := context.WithTimeout(context.Background(), b.Soak)
		defer cancel()
		work, running := errgroup.WithContext(failing)
		var lines, reads int
		work.Go(func() (err error) { lines, err = s.soakWrites(running, l); return errors.Join(err, s.finish()) })
		work.Go(func() error { return s.checkFinalRows(l) })
		work.Go(func() (err error) { reads, err = s.soakReads(running); return err })
		for quarter, began := 1, time.Now(); quarter <= 4 && running.Err() == nil; quarter++ {
			var memory, disk float64
			for ; time.Since(began) < b.Soak*time.Duration(quarter)/4 && running.Err() == nil; time.Sleep(time.Second) {
				memory = max(memory, s.memory("VmRSS"))
				disk = max(disk, float64(sizeOf(s.data))/(1<<20))
			}
			fmt.Printf("quarter %d: at most %.0f MiB of memory and %.0f MiB of disk\n", quarter, memory, disk)
		}
		if err := work.Wait(); err != nil {
			return err
		}
		if len(l.rows) > 0 {
			return fmt.Errorf("%d rows never became final", len(l.rows))
		}
		fmt.Printf("%d lines and %d reads; all %d final rows are right\n", lines, reads, l.checked)
		return nil
	})
}

// soakWrites posts new events, replacements and retractions. Event time is its own, so
// that a stall makes nothing late.
func (s *server) soakWrites(running context.Context, l *ledger) (lines int, err error) {
	const every = 50 * time.Millisecond
	random := rand.New(rand.NewPCG(1, 1))
	recent := make([]*soakEvent, soakReach)
	var batch []byte
	ticks := time.NewTicker(every)
	defer ticks.Stop()
	for next, now := int64(0), int64(firstTime); err == nil && running.Err() == nil; now += every.Milliseconds() {
		batch = batch[:0]
		for range soakBatch {
			id := next - 1 - random.Int64N(soakReach)
			kind := random.IntN(20)
			if kind > 1 || id < 0 || recent[id%soakReach] == nil {
				id = next
				kind = 2
				next++
			} else {
				l.add(*recent[id%soakReach], -1)
			}
			recent[id%soakReach] = nil
			if kind == 0 {
				batch = fmt.Appendf(batch, `{"_op":"retract","id":"e%d"}`+"\n", id)
				continue
			}
			e := soakEvent{random.Int64N(soakKeys), now - random.Int64N(4000), random.Int64N(1000)}
			l.add(e, 1)
			recent[id%soakReach] = &e
			batch = appendEvent(batch, id, e.key, e.time, e.value)
		}
		err = s.write("/events", batch)
		lines += soakBatch
		<-ticks.C
	}
	return lines, err
}

// checkFinalRows follows the changelog, up to the last watermark.
func (s *server) checkFinalRows(l *ledger) error {
	body, err := s.open(http.MethodGet, jobPath+"/changelog", nil)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		data, _ := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if bytes.Contains(data, []byte(`"watermark":"9999`)) {
			return nil
		}
		if !bytes.Contains(data, []byte(`"phase":"final"`)) {
			continue
		}
		var change struct{ After resultRow }
		if err := json.Unmarshal(data, &change); err != nil {
			return err
		}
		w, got := change.After.split()
		l.mu.Lock()
		want := l.rows[w]
		delete(l.rows, w)
		l.checked++
		l.mu.Unlock()
		if got.Count != want.Count || got.Sum != want.Sum {
			return fmt.Errorf("row %v is %v, and should be %v", w, got, want)
		}
	}
	return errors.Join(errors.New("the changelog ended"), lines.Err())
}

// soakReads reads rows, members, an earlier version and a query, and now and then an export.
func (s *server) soakReads(running context.Context) (reads int, _ error) {
	for round := 0; running.Err() == nil; round++ {
		time.Sleep(time.Second)
		key := fmt.Sprint("k", round%soakKeys)
		var results struct {
			Version uint64
			Rows    []gen.Row
		}
		text, err := s.call(http.MethodGet, jobPath+"/results?phase=closing&key="+key, nil)
		if err != nil {
			return reads, err
		}
		if err := json.Unmarshal(text, &results); err != nil || len(results.Rows) == 0 {
			continue
		}
		r := results.Rows[0]
		paths := []string{"/members?key=" + key + "&start=" + r.Start + "&end=" + r.End, "/results?format=csv"}
		if round%10 == 0 {
			paths = append(paths, fmt.Sprint("/results?as_of=", results.Version-min(results.Version, 100), "&key=", key))
		}
		if round%60 == 0 {
			paths = append(paths, "/export")
		}
		_, err = s.call(http.MethodPost, jobPath+"/query", fmt.Appendf(nil, `{"from": %q, "key": [%q]}`, r.Start, key))
		for i := 0; i < len(paths) && err == nil; i++ {
			_, err = s.call(http.MethodGet, jobPath+paths[i], nil)
		}
		reads += 2 + len(paths)
		if err != nil && running.Err() == nil { // The last watermark expires what was being read.
			return reads, err
		}
	}
	return reads, nil
}
