package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/errata-stream/errata/internal/engine/agg"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/spec"
)

// stage is a part of the server's work, and parts of the names of the functions that do it.
type stage struct {
	name      string
	functions []string
}

// stageList has the stages. A sample belongs to the first that has any function of its stack.
var stageList = []stage{
	{"collecting garbage", []string{"runtime.gcBgMarkWorker", "runtime.gcAssistAlloc", "runtime.bgsweep", "runtime.wbBufFlush"}},
	{"parsing", []string{"event.(*InputReader)"}},
	{"the idempotency key's fingerprint", []string{"errata.fingerprint"}},
	{"compressing the lines", []string{"store.PackLines"}},
	{"the ID index", []string{"idindex."}},
	{"sealing", []string{"rows.(*finals)", "(*Cold).SealSome"}},
	{"computing rows", []string{"rows.(*differ)", "rows.(*Table).Changes", "rows.(*Table).Settle"}},
	{"adding events to the ledger and to keys", []string{"resolve.Apply"}},
	{"bbolt's commit", []string{"bbolt.(*Tx).Commit"}},
	{"encoding commits", []string{"store.(*Store).Persist"}},
	{"HTTP, and all else", []string{""}},
}

// stages measures the CPU time of an event by stage, beside that of only parsing, compressing and writing it.
func (b *bench) stages() error {
	profiled := *b
	profiled.Profile = filepath.Join(b.scratch, "stages.prof")
	for _, named := range []struct {
		name string
		workload
	}{{"tumbling", tumbling}, {"session", session}, {"sliding", sliding}, {"corrections", corrected}, {"emit all", emitAll}} {
		fmt.Println(named.name + ", CPU ns an event")
		w, path, err := b.prepare(named.workload)
		if err != nil {
			return err
		}
		_, err = b.repeat(func(f *figures) error { return errors.Join(profiled.timeStages(f, w, path), b.timeFloor(f, w, path)) })
		if err != nil {
			return err
		}
	}
	return nil
}

// timeStages divides the server's CPU time by the shares that its profile has.
func (b *bench) timeStages(f *figures, w workload, path string) error {
	var total float64
	err := b.withJob(w.spec(), func(s *server) error {
		_, err := b.ingestAsRead(s, w, path)
		total = s.cpuSeconds() * 1e9 / float64(w.lines)
		return err
	})
	if err != nil {
		return err
	}
	traces, err := command("go", "tool", "pprof", "-traces", b.Profile).Output()
	if err != nil {
		return err
	}
	for i, share := range stageShares(string(traces)) {
		f.add(stageList[i].name, share*total)
	}
	f.add("the server in all", total)
	return nil
}

// stageShares reads what pprof prints of a profile's stacks. A rule and the stack's time come before each.
func stageShares(traces string) []float64 {
	shares := make([]float64, len(stageList))
	var total float64
	for _, trace := range strings.Split(traces, "-----\n")[1:] {
		first, stack, _ := strings.Cut(strings.TrimSpace(trace), " ")
		took, _ := time.ParseDuration(first) // It is 0 for what follows the last rule.
		isIn := func(function string) bool { return strings.Contains(stack, function) }
		shares[slices.IndexFunc(stageList, func(s stage) bool { return slices.ContainsFunc(s.functions, isIn) })] += took.Seconds()
		total += took.Seconds()
	}
	for i := range shares {
		shares[i] /= total
	}
	return shares
}

// timeFloor reads, parses, compresses, writes and syncs each batch in this process, and does nothing else.
func (b *bench) timeFloor(f *figures, w workload, path string) (err error) {
	job, err := spec.Parse([]byte(w.spec()))
	if err != nil {
		return err
	}
	schema := event.NewSchema(job, agg.NewPlan(job).Columns())
	file, err := os.Create(filepath.Join(b.scratch, "floor"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	var parsed event.Batch
	var compressed []byte
	began := ownCPUSeconds()
	err = sendBatches(path, 1, func(body []byte) (err error) {
		reader := schema.NewReader().Input(0)
		reader.Lines = parsed.Lines
		parsed, err = reader.ReadBatch(body, false)
		if err != nil {
			return err
		}
		compressed = s2.Encode(compressed[:cap(compressed)], body)
		_, err = file.Write(compressed)
		return errors.Join(err, file.Sync())
	})
	f.add("the floor", (ownCPUSeconds()-began)*1e9/float64(w.lines))
	return err
}

// ownCPUSeconds returns the CPU time of this process so far.
func ownCPUSeconds() float64 {
	const userField, ticksPerSecond = 11, 100
	stat, _ := os.ReadFile("/proc/self/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system float64
	_, _ = fmt.Sscan(strings.Join(fields[min(userField, len(fields)):], " "), &user, &system) // They stay 0 without /proc.
	return (user + system) / ticksPerSecond
}
