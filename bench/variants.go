package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/errata-stream/errata/internal/http/gen"
)

// variants measures the tumbling workload beside changes to it.
func (b *bench) variants() error {
	uuids, growing, oneKey, manyKeys := tumbling, tumbling, tumbling, tumbling
	uuids.uuids = true
	growing.aggregates = growingAggregates
	oneKey.keys = 1
	// Each key has an event in turn, and no window closes before the last watermark.
	manyKeys.keys = 1_000_000
	manyKeys.inTurn = true
	manyKeys.window = `{"type": "tumbling", "size": "1d"}`
	cases := []struct {
		name string
		workload
	}{
		{"tumbling", tumbling}, {"random UUIDs", uuids}, {"emit all, one reader", emitAll},
		{"distinct, top_k and quantile", growing}, {"one key", oneKey}, {"1,000,000 live keys", manyKeys},
	}
	f, err := b.repeat(func(f *figures) error {
		for _, c := range cases {
			w, path, err := b.prepare(c.workload)
			if err != nil {
				return err
			}
			err = b.withJob(w.spec(), func(s *server) error {
				rate, err := b.ingestAsRead(s, w, path)
				f.add(c.name+", events/s", rate)
				f.add(c.name+", peak MiB", s.memory("VmHWM"))
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	for i := 1; i < len(cases) && err == nil; i++ {
		f.ratio("speed, "+cases[i].name+" / tumbling", cases[i].name+", events/s", "tumbling, events/s")
	}
	return err
}

// overlap measures the aggregates whose states grow, in windows of which each event is in 360.
func (b *bench) overlap() error {
	w := workload{
		shape:  shape{lines: max(b.Events/10, 1), keys: 100, perMs: 1},
		window: `{"type": "sliding", "size": "6m", "slide": "1s"}`, aggregates: growingAggregates,
		inFlight: 2, // A batch spans 10 s, so one that three others overtook would be late.
	}
	path, err := b.input(w.shape)
	if err != nil {
		return err
	}
	_, err = b.repeat(func(f *figures) error {
		for _, w.emit = range []string{"fired", "all"} {
			err := b.withJob(w.spec(), func(s *server) error {
				idle := s.memory("VmHWM")
				rate, err := b.ingestAsRead(s, w, path)
				f.add("emit "+w.emit+", µs an event", 1e6/rate)
				f.add("emit "+w.emit+", bytes of peak memory an event", (s.memory("VmHWM")-idle)*(1<<20)/float64(w.lines))
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

// ingestAsRead is ingest. With emit all, its time ends when a reader of the changelog has the last commit.
func (b *bench) ingestAsRead(s *server, w workload, path string) (float64, error) {
	if w.emit != "all" {
		return b.ingest(s, w, path)
	}
	last := uint64((w.lines+batchLines-1)/batchLines + 1)
	read, err := s.follow(last, func(uint64) {})
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if _, err := b.ingest(s, w, path); err != nil {
		return 0, err
	}
	err = <-read
	return float64(w.lines) / time.Since(began).Seconds(), err
}

// scale measures the tumbling workload at its usual size and at ten times that.
func (b *bench) scale() error {
	large := tumbling
	large.lines = 10 * b.Events
	f, err := b.repeat(func(f *figures) error {
		return errors.Join(b.atScale(f, "1×", tumbling), b.atScale(f, "10×", large))
	})
	if err == nil {
		f.ratio("speed, 10× / 1×", "10× events/s", "1× events/s")
		for _, kind := range []string{"peak MiB", "anonymous MiB at the end"} {
			fmt.Printf("%-52s %12.2f\n", "bytes an added event, by "+kind,
				(f.median("10× "+kind)-f.median("1× "+kind))*(1<<20)/float64(9*b.Events))
		}
	}
	return err
}

func (b *bench) atScale(f *figures, name string, w workload) error {
	w, path, err := b.prepare(w)
	if err != nil {
		return err
	}
	return b.withJob(w.spec(), func(s *server) error {
		began := time.Now()
		if err := s.post(path, w.inFlight); err != nil {
			return err
		}
		f.add(name+" events/s", float64(w.lines)/time.Since(began).Seconds())
		f.add(name+" peak MiB", s.memory("VmHWM"))
		f.add(name+" anonymous MiB at the end", s.memory("RssAnon"))
		f.add(name+" disk / input", float64(sizeOf(s.data))/float64(sizeOf(path)))
		s.kill() // The last windows are still active.
		began = time.Now()
		if err := s.start(); err != nil {
			return err
		}
		status, err := ask[gen.Job](s, http.MethodGet, jobPath, nil) // This request waits for the recovery.
		f.add(name+" seconds to ready after kill -9", time.Since(began).Seconds())
		if err == nil && status.ActiveEvents+status.SealedEvents != uint64(w.lines) {
			err = fmt.Errorf("%d events are left of %d", status.ActiveEvents+status.SealedEvents, w.lines)
		}
		return errors.Join(err, timeReads(f, name, s, w))
	})
}

// timeReads takes the slowest first reading of a busy, a middling and a rare key.
func timeReads(f *figures, name string, s *server, w workload) error {
	var rows, members time.Duration
	for _, key := range []string{"k0", "k100", "k9999"} {
		began := time.Now()
		results, err := ask[struct{ Rows []gen.Row }](s, http.MethodGet, jobPath+"/results?key="+key, nil)
		rows = max(rows, time.Since(began))
		if err != nil || len(results.Rows) == 0 {
			return errors.Join(err, fmt.Errorf("no rows of %s among %d events", key, w.lines))
		}
		r := results.Rows[len(results.Rows)/2]
		began = time.Now()
		_, err = s.call(http.MethodGet, jobPath+"/members?key="+key+"&start="+r.Start+"&end="+r.End, nil)
		members = max(members, time.Since(began))
		if err != nil {
			return err
		}
	}
	f.add(name+" ms for one key's rows", milliseconds(rows))
	f.add(name+" ms for a page of a sealed row's members", milliseconds(members))
	return nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func sizeOf(path string) (size int64) {
	_ = filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}
