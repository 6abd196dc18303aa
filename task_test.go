package errata_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/aggregate"
)

// gatedSpec is sumSpec with wider windows, and with an aggregate that a gate holds up.
var gatedSpec = json.RawMessage(`{"input": {"key": "k"}, "window": {"type": "tumbling", "size": "20s"},
	"aggregates": {"sum": {"fn": "sum", "field": "v"}, "n": {"fn": "gated@1", "field": "v"}}}`)

// gate keeps a migration to gatedSpec running, until it is opened. The request reads that spec once, and the
// task is held up when it reads it again.
type gate struct {
	readings        atomic.Int64
	reached, opened chan struct{}
	open            func()
}

func newGate() *gate {
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) options() errata.Options {
	configure := func(json.RawMessage) (func() aggregate.Accumulator, error) {
		if g.readings.Add(1) == 2 {
			close(g.reached)
			<-g.opened
		}
		return func() aggregate.Accumulator { return new(counter) }, nil
	}
	return errata.Options{Aggregates: []aggregate.Definition{{Name: "gated", Version: 1, Args: []aggregate.Kind{aggregate.Number}, Configure: configure}}}
}

type counter int64

func (c *counter) Add(aggregate.Args) { *c++ }

func (c *counter) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendInt(dst, int64(*c), 10), nil
}

// startGatedMigration returns a job whose migration is held up at the gate.
func startGatedMigration(t *testing.T) (*errata.Job, *gate) {
	g := newGate()
	db := openFolder(t, t.TempDir(), g.options())
	t.Cleanup(g.open)
	job := createJob(t, db, sumSpec)
	put(t, job, reading{"a", "x", 1, "1"}, reading{"b", "x", 11, "2"})
	check(t, job.Migrate(t.Context(), gatedSpec, errata.TaskOptions{By: "ops", Reason: "wider"}))
	<-g.reached
	return job, g
}

func TestAMigrationTakesTheWritesThatComeMeanwhile(t *testing.T) {
	job, g := startGatedMigration(t)
	put(t, job, reading{"a", "x", 1, "4"}, reading{"c", "x", 12, "8"})
	equal(t, "the rows meanwhile", rows(t, job, errata.Filter{}), `x@0={"sum":4} x@10={"sum":10}`)
	_ = refused(t, job.Erase(t.Context(), errata.Erasure{Key: []string{"x"}}, errata.TaskOptions{Reason: "asked"}), errata.CodeTaskRunning)

	g.open()
	check(t, job.WaitForTask(t.Context()))
	equal(t, "the rows", rows(t, job, errata.Filter{}), `x@0={"sum":14,"n":3}`)
	equal(t, "the rows before", rows(t, job, errata.Filter{AsOf: new(uint64(1))}), `x@0={"sum":1} x@10={"sum":2}`)
	record := status(t, job).Migrations[0]
	equal(t, "the record", record.By+" "+record.Reason, "ops wider")
	_, err := drain(job.Changelog(t.Context(), errata.ChangelogOptions{After: "1"}))
	_ = refused(t, err, errata.CodeCursorExpired)
}

func TestAMigrationThatIsCancelledChangesNothing(t *testing.T) {
	job, g := startGatedMigration(t)
	// This call gives up waiting, and has cancelled the task all the same.
	brief, end := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer end()
	equal(t, "the wait has ended", errors.Is(job.CancelTask(brief), context.DeadlineExceeded), true)
	g.open()
	_ = refused(t, job.WaitForTask(t.Context()), errata.CodeInvalidRequest)
	equal(t, "the task", *status(t, job).Task, errata.Task{
		Kind: errata.TaskMigrate, State: errata.TaskFailed, Detail: "nothing was changed, since it was cancelled",
	})
	equal(t, "the version", put(t, job, reading{"c", "x", 12, "8"}).Version, 2)
	equal(t, "the rows", rows(t, job, errata.Filter{}), `x@0={"sum":1} x@10={"sum":10}`)
}

func TestAMigrationThatCannotBeDoneSaysWhy(t *testing.T) {
	db := openDB(t)
	job := createJob(t, db, sumSpec)
	put(t, job, reading{"a", "x", 1, "1"})
	_, _, err := db.CreateJob(t.Context(), "totals", json.RawMessage(`{"input": {"from": "j"}, "window": {"type": "tumbling", "size": "1h"},
		"aggregates": {"sum": {"fn": "sum", "field": "sum"}}}`))
	check(t, err)
	const window = `"window": {"type": "tumbling", "size": "10s"}`
	for spec, want := range map[string]string{
		`{"input": {"id": "k"}}`: "cannot change",
		`{"inputs": {"a": {}}}`:  "between input and inputs",
		`{` + window + `, "aggregates": {"total": {"fn": "sum", "field": "v"}}}`: `job totals reads this one, and would break: it reads the field "sum"`,
		`{` + window + `, "aggregates": {"sum": {"fn": "sum", "field": "k"}}}`:   `cannot read 1 event(s), such as "a"`,
	} {
		_, previewErr := job.PreviewMigration(t.Context(), json.RawMessage(spec))
		err := job.Migrate(t.Context(), json.RawMessage(spec), errata.TaskOptions{})
		if err == nil {
			err = job.WaitForTask(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) || fmt.Sprint(previewErr) != err.Error() {
			t.Errorf("%s gave %v, and its preview %v", spec, err, previewErr)
		}
	}
	equal(t, "the version", status(t, job).Version, 1)
}

func TestAnAmendmentWarnsOfAFieldThatItOnlyAdds(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	put(t, job, reading{"a", "x", 1, "1"})
	for field, want := range map[string]string{"v": "[]", "w": `[none of the events has the field "w", so set adds it]`} {
		receipt, err := job.Amend(t.Context(), errata.Amendment{Key: []string{"x"}, Set: map[string]errata.Expression{field: "5"}}, plain)
		check(t, err)
		equal(t, "the warnings", fmt.Sprint(receipt.Warnings), want)
	}
}

func TestAnAmendmentIsAtomic(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	put(t, job, reading{"a", "x", 1, "1"}, reading{"b", "x", 11, "0"}, reading{"c", "y", 12, "4"})
	amend := func(field string, value errata.Expression, options errata.WriteOptions) (*errata.Receipt, error) {
		return job.Amend(t.Context(), errata.Amendment{Key: []string{"x"}, Set: map[string]errata.Expression{field: value}}, options)
	}
	_, err := amend("v", "8 / v", plain)
	equal(t, "the event that fails", refused(t, err, errata.CodeInvalidEvent).ID, "b")
	_, err = amend("id", "'z'", plain)
	_ = refused(t, err, errata.CodeInvalidRequest)
	once := errata.WriteOptions{IdempotencyKey: "once"}
	for _, isRepeat := range []bool{false, true} {
		receipt, err := amend("v", "v + 2", once)
		check(t, err)
		equal(t, "the receipt", fmt.Sprint(receipt.Version, receipt.Replaced, receipt.Duplicate), fmt.Sprint(2, 2, isRepeat))
	}
	equal(t, "the rows", rows(t, job, errata.Filter{}), `x@0={"sum":3} x@10={"sum":2} y@10={"sum":4}`)
}

// Each amendment must change exactly the events that were put before it.
func TestAmendmentsAndMigrationsRaceWithWrites(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	const events = 300
	var putAt [events]uint64
	var writing sync.WaitGroup
	writing.Go(func() {
		for i := range events {
			putAt[i] = put(t, job, reading{strconv.Itoa(i), "x", 1, "0"}).Version
		}
	})
	writing.Go(func() {
		for i := range 6 {
			next := sumSpec
			next.Window.Size = time.Duration(11+i) * time.Second
			check(t, errors.Join(job.Migrate(t.Context(), next, errata.TaskOptions{}), job.WaitForTask(t.Context())))
		}
	})
	var amendedAt []uint64
	for range 30 {
		receipt, err := job.Amend(t.Context(), errata.Amendment{Key: []string{"x"}, Set: map[string]errata.Expression{"v": "v + 1"}}, plain)
		check(t, err)
		amendedAt = append(amendedAt, receipt.Version)
	}
	writing.Wait()
	sum := 0
	for _, version := range putAt {
		earlier, _ := slices.BinarySearch(amendedAt, version)
		sum += len(amendedAt) - earlier
	}
	equal(t, "the rows", rows(t, job, errata.Filter{}), fmt.Sprintf(`x@0={"sum":%d}`, sum))
}
