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
			rate, err := b.ingest(s, w, path)
			f.add("Errata, events/s", rate)
			f.add("Errata, peak MiB", s.memory("VmHWM"))
			f.add("Errata, CPU µs an event", s.cpuSeconds()*1e6/float64(w.lines))
			if err == nil && b.FlinkLib != "" {
				ours, err = s.rows()
			}
			return err
		})
		if err != nil || b.FlinkLib == "" {
			return err
		}
		theirs, err := b.flink(f, w, path)
		checked = len(ours)
		if err == nil && !maps.Equal(ours, theirs) {
			err = differences(ours, theirs)
		}
		return err
	})
	if err == nil && b.FlinkLib != "" {
		fmt.Printf("all %d rows are equal in every run\n", checked)
		f.ratio("speed, Errata / Flink", "Errata, events/s", "Flink, events/s")
		f.ratio("peak memory, Errata / Flink", "Errata, peak MiB", "Flink, peak MiB")
	}
	return err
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

func (b *bench) flink(f *figures, w workload, input string) (table, error) {
	output := filepath.Join(b.scratch, "flink.ndjson")
	run := command("bash", "bench/run-flink.sh", input, output, w.flinkWindow, "2000", "30000", "2", w.flinkMode)
	run.Env = append(os.Environ(), "FLINK_LIB="+b.FlinkLib, "TMPDIR="+b.scratch)
	run.Stderr = nil // Flink's logging is kept for an error.
	printed, err := run.Output()
	var report struct {
		Rate    float64 `json:"events_per_second"`
		PeakKiB float64 `json:"peak_kib"`
	}
	if err != nil {
		return nil, explain(err)
	}
	if err := json.Unmarshal(printed, &report); err != nil {
		return nil, err
	}
	f.add("Flink, events/s", report.Rate)
	f.add("Flink, peak MiB", report.PeakKiB/1024)
	file, err := os.Open(output)
	if err != nil {
		return nil, err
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
	return rows, errors.Join(err, file.Close(), os.Remove(output))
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
