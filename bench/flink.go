package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// compare runs Errata and then Flink on one input, and checks that their rows are equal.
func (w workload) compare(b *bench) error {
	w, path, err := b.prepare(w)
	if err != nil {
		return err
	}
	checked := 0
	f, err := b.repeat(func(f *figures) error {
		var ours table
		err := b.withJob(w.spec(), func(s *server) error {
			err := b.measureIngest(f, s, w, path)
			if err == nil && b.FlinkLib != "" {
				ours, err = s.rows()
			}
			return err
		})
		if err != nil || b.FlinkLib == "" {
			return err
		}
		checked = len(ours)
		err = b.checkWithFlink(f, "Flink", w, path, ours)
		if err == nil && w.hop {
			hop := w
			hop.flinkMode = "sql-hop"
			err = b.checkWithFlink(f, "HOP", hop, path, ours)
		}
		return err
	})
	if err == nil && b.FlinkLib != "" {
		fmt.Printf("all %d rows are equal in every run\n", checked)
		f.compareWith("Flink")
		if w.hop {
			f.compareWith("HOP")
		}
	}
	return err
}

func (f *figures) compareWith(peer string) {
	f.ratio("speed, Errata / "+peer, "Errata, events/s", peer+", events/s")
	f.ratio("peak memory, Errata / "+peer, "Errata, peak MiB", peer+", peak MiB")
}

type (
	window struct {
		Key        string
		Start, End int64
	}
	totals struct{ Count, Sum, Min, Max int64 }
	table  map[window]totals
)

func differences(ours, theirs table) error {
	for w, t := range ours {
		if theirs[w] != t {
			return fmt.Errorf("row %v is %v in Errata and %v in Flink", w, t, theirs[w])
		}
	}
	return fmt.Errorf("there are %d rows in Errata and %d in Flink", len(ours), len(theirs))
}

func eachLine[T any](r io.Reader, visit func(*T)) error {
	for dec := json.NewDecoder(bufio.NewReaderSize(r, 1<<20)); dec.More(); {
		var line T
		if err := dec.Decode(&line); err != nil {
			return err
		}
		visit(&line)
	}
	return nil
}

type resultRow struct {
	Key        []string
	Start, End time.Time
	Count      int64
	Values     totals
}

func (r *resultRow) split() (window, totals) {
	r.Values.Count = r.Count
	return window{r.Key[0], r.Start.UnixMilli(), r.End.UnixMilli()}, r.Values
}

func (s *server) rows() (table, error) {
	body, err := s.open(http.MethodGet, jobPath+"/results?format=ndjson", nil)
	if err != nil {
		return nil, err
	}
	rows := table{}
	err = eachLine(body, func(r *resultRow) {
		w, t := r.split()
		rows[w] = t
	})
	return rows, errors.Join(err, body.Close())
}

// runFlink passes some arguments to run-flink.sh, and adds the run's figures under a name.
func (b *bench) runFlink(f *figures, name string, args ...string) error {
	run := command("bash", append([]string{"bench/run-flink.sh"}, args...)...)
	run.Env = append(os.Environ(), "FLINK_LIB="+b.FlinkLib, "TMPDIR="+b.scratch)
	run.Stderr = nil // Flink's logging is kept for an error.
	printed, err := run.Output()
	var report struct {
		Rate    float64 `json:"events_per_second"`
		PeakKiB float64 `json:"peak_kib"`
	}
	if err != nil {
		return explain(err)
	}
	if err := json.Unmarshal(printed, &report); err != nil {
		return err
	}
	f.add(name+", events/s", report.Rate)
	f.add(name+", peak MiB", report.PeakKiB/1024)
	return nil
}

// checkWithFlink runs a workload in Flink, and fails unless it gives the same rows as Errata did.
func (b *bench) checkWithFlink(f *figures, name string, w workload, input string, ours table) error {
	output := filepath.Join(b.scratch, "flink.ndjson")
	if err := b.runFlink(f, name, input, output, w.flinkWindow, "2000", "30000", "2", w.flinkMode); err != nil {
		return err
	}
	file, err := os.Open(output)
	if err != nil {
		return err
	}
	rows := table{}
	err = eachLine(file, func(r *struct {
		window
		totals
	}) { // A later firing replaces an earlier one.
		r.End += w.endsEarlier
		rows[r.window] = r.totals
		if r.Count == 0 {
			delete(rows, r.window)
		}
	})
	if w.endsEarlier > 0 {
		dropAbsorbed(rows)
	}
	if err == nil && !maps.Equal(ours, rows) {
		err = differences(ours, rows)
	}
	return errors.Join(err, file.Close(), os.Remove(output))
}

// dropAbsorbed removes the sessions that fired and were then merged into larger ones,
// which Flink does not withdraw.
func dropAbsorbed(rows table) {
	byKey := map[string][]window{}
	for w := range rows {
		byKey[w.Key] = append(byKey[w.Key], w)
	}
	for _, windows := range byKey {
		slices.SortFunc(windows, func(a, b window) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End)) })
		outer := windows[0]
		for _, w := range windows[1:] {
			if w.End <= outer.End {
				delete(rows, w)
			} else {
				outer = w
			}
		}
	}
}

func explain(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	return err
}
