package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/http/gen"
)

// follow reads the changelog in the background up to a version, and tells arrived of
// each commit.
func (s *server) follow(last uint64, arrived func(version uint64)) (<-chan error, error) {
	body, err := s.open(http.MethodGet, jobPath+"/changelog", nil)
	if err != nil {
		return nil, err
	}
	done := make(chan error, 1)
	go func() { done <- errors.Join(readCommits(body, last, arrived), body.Close()) }()
	return done, nil
}

func readCommits(stream io.Reader, last uint64, arrived func(uint64)) error {
	const overlap = 64 // This is longer than the start of a marker.
	marker := []byte("\nid: ")
	buffer := make([]byte, 64<<10)
	kept := 0
	for next := uint64(1); ; {
		n, err := stream.Read(buffer[kept:])
		text := buffer[:kept+n]
		for {
			_, id, _ := bytes.Cut(text, marker)
			version, rest, whole := bytes.Cut(id, []byte("@"))
			if !whole {
				break
			}
			if string(version) != strconv.FormatUint(next, 10) {
				return fmt.Errorf("version %s came where %d should", version, next)
			}
			arrived(next)
			if next == last {
				return nil
			}
			text = rest
			next++
		}
		kept = copy(buffer, text[max(0, len(text)-overlap):])
		if err != nil {
			return err
		}
	}
}

// pace is a steady load.
type pace struct {
	// lines is the size of a batch.
	lines   int
	every   time.Duration
	batches int
}

// latency measures from when a batch is due to be posted until its commit arrives.
func (b *bench) latency() error {
	live := emitAll
	live.perMs = 50                                                      // Event time then keeps pace with the clock, and does not run five times as fast.
	busy := pace{lines: 250, every: 5 * time.Millisecond, batches: 4000} // This is 50,000 events a second, past several checkpoints.
	long := busy
	long.batches *= 6 // In most of this run, windows become final and are sealed.
	calm := pace{lines: 20, every: 50 * time.Millisecond, batches: 200}
	_, err := b.repeat(func(f *figures) error {
		return errors.Join(
			b.paced(f, "live event time", live, long, 1, 0), b.paced(f, "fast event time", emitAll, busy, 1, 0),
			b.paced(f, "the same, beside a stalled reader", emitAll, busy, 1, 1),
			b.paced(f, "999 readers and a stalled one", emitAll, calm, 999, 1))
	})
	return err
}

func (b *bench) paced(f *figures, name string, w workload, p pace, readers, stalled int) error {
	w.lines = p.lines * p.batches
	path, err := b.input(w.shape)
	if err != nil {
		return err
	}
	return b.withJob(w.spec(), func(s *server) error {
		for range stalled {
			body, err := s.open(http.MethodGet, jobPath+"/changelog", nil)
			if err != nil {
				return err
			}
			defer func() { _ = body.Close() }()
		}
		var reading errgroup.Group
		arrivals := make([][]time.Time, readers)
		for i := range arrivals {
			done, err := s.follow(uint64(p.batches), func(uint64) { arrivals[i] = append(arrivals[i], time.Now()) })
			if err != nil {
				return err
			}
			reading.Go(func() error { return <-done })
		}
		due, err := s.postPaced(path, p)
		if err != nil {
			return err
		}
		if err := reading.Wait(); err != nil {
			return err
		}
		var waits []float64
		for _, times := range arrivals {
			for i, at := range times {
				waits = append(waits, milliseconds(at.Sub(due[i])))
			}
		}
		f.add(name+", p50 ms", quantile(waits, 0.5))
		f.add(name+", p99 ms", quantile(waits, 0.99))
		return nil
	})
}

// postPaced returns when each version was due. It does not wait for answers, so a
// pause counts against every batch that it holds up.
func (s *server) postPaced(path string, p pace) ([]time.Time, error) {
	due := make([]time.Time, p.batches)
	var posts errgroup.Group
	at := time.Now()
	for batch, err := range batches(path, p.lines, 0) {
		if err != nil {
			return nil, err
		}
		at = at.Add(p.every)
		at := at
		batch := bytes.Clone(batch)
		time.Sleep(time.Until(at))
		posts.Go(func() error {
			receipt, err := ask[gen.Receipt](s, http.MethodPost, jobPath+"/events", batch)
			if err == nil {
				due[receipt.Version-1] = at
			}
			return err
		})
	}
	return due, posts.Wait()
}
