package errata_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/aggregate"
)

func TestJobsOutlastTheDB(t *testing.T) {
	folder := t.TempDir()
	db := openFolder(t, folder, errata.Options{})
	job, created, err := db.CreateJob(t.Context(), "j", sumSpec)
	check(t, err)
	equal(t, "created", created, true)
	put(t, job, reading{"a", "x", 1, "0.1"}, reading{"b", "x", 2, "0.2"})
	if _, err := errata.Open(t.Context(), folder, errata.Options{}); err == nil {
		t.Error("the folder was opened twice")
	}
	check(t, db.Close())

	db = openFolder(t, folder, errata.Options{})
	job, created, err = db.CreateJob(t.Context(), "j", sumSpec)
	check(t, err)
	equal(t, "created again", created, false)
	equal(t, "the rows", rows(t, job, errata.Filter{}), `x@0={"sum":0.3}`)

	other := sumSpec
	other.Lateness = time.Hour
	_, _, err = db.CreateJob(t.Context(), "j", other)
	equal(t, "the differences", fmt.Sprint(refused(t, err, errata.CodeJobExists).Differences), "[lateness]")
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, options := range map[string]errata.Options{
		"MaxMemory":  {MaxMemory: -1},
		"SinkHosts":  {SinkHosts: []string{"a/b"}},
		"Zoneinfo":   {Zoneinfo: t.TempDir()},
		"Aggregates": {Aggregates: []aggregate.Definition{{Name: "no version"}}},
	} {
		_, err := errata.Open(t.Context(), t.TempDir(), options)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a bad %s gave %v", want, err)
		}
	}
}

func TestStateOutgrowsMaxMemory(t *testing.T) {
	job := createJob(t, openFolder(t, t.TempDir(), errata.Options{MaxMemory: 1 << 16}), sumSpec)
	events := make([]reading, 5000)
	for i := range events {
		events[i] = reading{fmt.Sprint(i), fmt.Sprint(i), 1, "1"}
	}
	_, err := job.Put(t.Context(), events, plain)
	check(t, err)
	receipt, err := job.Put(t.Context(), reading{"7", "7", 1, "2"}, plain)
	check(t, err)
	if active := status(t, job).ActiveEvents; receipt.Replaced != 1 || active != 5000 {
		t.Errorf("the receipt is %+v, with %d active events", receipt, active)
	}
}

func TestDeletedJobIsNotItsSuccessor(t *testing.T) {
	db := openDB(t)
	old := createJob(t, db, sumSpec)
	position := status(t, old).Position
	check(t, db.DeleteJob(t.Context(), "j"))
	_, err := db.Job(t.Context(), "j")
	_ = refused(t, err, errata.CodeUnknownJob)

	successor := createJob(t, db, sumSpec)
	if _, err := old.Put(t.Context(), reading{"a", "x", 1, "1"}, plain); err == nil {
		t.Error("a deleted job took a write")
	}
	_, err = old.Status(t.Context())
	_ = refused(t, err, errata.CodeUnknownJob)
	_, _, err = old.Fork(t.Context(), "fork", errata.ForkOptions{})
	_ = refused(t, err, errata.CodeUnknownJob)
	equal(t, "the successor's version", status(t, successor).Version, 0)
	_, err = drain(successor.Changelog(t.Context(), errata.ChangelogOptions{After: position}))
	_ = refused(t, err, errata.CodeCursorExpired)
}

func TestPatchForkAndStatus(t *testing.T) {
	db := openDB(t)
	job := createJob(t, db, sumSpec)
	put(t, job, reading{"a", "x", 1, "1"}, reading{"b", "x", 11, "2"})
	check(t, job.Patch(t.Context(), errata.Spec{Retention: new(48 * time.Hour)}))
	equal(t, "the patched spec", bytes.HasSuffix(status(t, job).Spec, []byte(`"retention":"2d"}`)), true)
	equal(t, "the field", refused(t, job.Patch(t.Context(), json.RawMessage(`{"lateness":"1h"}`)), errata.CodeInvalidSpec).Field, "lateness")

	wider := sumSpec
	wider.Window.Size = time.Minute
	for name, test := range map[string]struct {
		spec json.Marshaler
		want string
	}{"wider": {wider, `x@0={"sum":3}`}, "same": {nil, `x@0={"sum":1} x@10={"sum":2}`}} {
		fork, created, err := job.Fork(t.Context(), name, errata.ForkOptions{Spec: test.spec})
		check(t, err)
		equal(t, "created", created, true)
		check(t, fork.WaitForReplay(t.Context()))
		equal(t, "the fork's rows", rows(t, fork, errata.Filter{}), test.want)
		equal(t, "the fork's state", status(t, fork).Fork.State, errata.ForkDone)
	}
	check(t, job.WaitForReplay(t.Context()))

	all, err := db.Jobs(t.Context())
	check(t, err)
	var listed []string
	for _, s := range all {
		listed = append(listed, fmt.Sprint(s.Name, ":", s.Version, s.ActiveEvents, s.Rows[errata.PhaseOpen]))
	}
	equal(t, "the jobs", strings.Join(listed, ", "), "j:1 2 2, same:1 2 2, wider:1 2 1")
}

// brokenWriter fails every write.
type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestExportAndImport(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	put(t, job, reading{"a", "x", 1, "1.5"})
	var export bytes.Buffer
	check(t, job.Export(t.Context(), &export, errata.ExportOptions{}))
	equal(t, "the writer's error", errors.Is(job.Export(t.Context(), brokenWriter{}, errata.ExportOptions{}), io.ErrClosedPipe), true)

	other := openDB(t)
	_, err := other.Import(t.Context(), "copy", bytes.NewReader(export.Bytes()[:export.Len()-1]), errata.ImportOptions{})
	_ = refused(t, err, errata.CodeInvalidRequest)
	imported, err := other.Import(t.Context(), "copy", &export, errata.ImportOptions{})
	check(t, err)
	equal(t, "the copy's rows", rows(t, imported, errata.Filter{}), `x@0={"sum":1.5}`)
	_, err = other.Import(t.Context(), "copy", nil, errata.ImportOptions{})
	_ = refused(t, err, errata.CodeJobExists)
}

// errorOf drops a call's result.
func errorOf[T any](_ T, err error) error { return err }

// everyCall returns a call of each method of DB and Job that can fail, by the method's name.
func everyCall(ctx context.Context, db *errata.DB, job *errata.Job) map[string]func() error {
	made := func(_ *errata.Job, _ bool, err error) error { return err }
	window := errata.Window{Key: []string{"x"}, Start: seconds(0), End: seconds(10)}
	return map[string]func() error{
		"CreateJob":        func() error { return made(db.CreateJob(ctx, "j", sumSpec)) },
		"Job":              func() error { return errorOf(db.Job(ctx, "j")) },
		"Jobs":             func() error { return errorOf(db.Jobs(ctx)) },
		"DeleteJob":        func() error { return db.DeleteJob(ctx, "other") },
		"Import":           func() error { return errorOf(db.Import(ctx, "copy", strings.NewReader(""), errata.ImportOptions{})) },
		"Status":           func() error { return errorOf(job.Status(ctx)) },
		"Patch":            func() error { return job.Patch(ctx, errata.Spec{}) },
		"Fork":             func() error { return made(job.Fork(ctx, "fork", errata.ForkOptions{})) },
		"Amend":            func() error { return errorOf(job.Amend(ctx, errata.Amendment{Where: "false", Retract: true}, plain)) },
		"Migrate":          func() error { return job.Migrate(ctx, sumSpec, errata.TaskOptions{}) },
		"PreviewMigration": func() error { return errorOf(job.PreviewMigration(ctx, sumSpec)) },
		"Erase": func() error {
			return job.Erase(ctx, errata.Erasure{Where: "false"}, errata.TaskOptions{Reason: "asked"})
		},
		"PreviewErasure":   func() error { return errorOf(job.PreviewErasure(ctx, errata.Erasure{Where: "false"})) },
		"PauseSource":      func() error { return job.PauseSource(ctx, "") },
		"ResumeSource":     func() error { return job.ResumeSource(ctx, "", errata.ResumeOptions{}) },
		"PauseSink":        func() error { return job.PauseSink(ctx, 0) },
		"ResumeSink":       func() error { return job.ResumeSink(ctx, 0) },
		"WaitForTask":      func() error { return job.WaitForTask(ctx) },
		"CancelTask":       func() error { return job.CancelTask(ctx) },
		"WaitForReplay":    func() error { return job.WaitForReplay(ctx) },
		"Checkpoint":       func() error { return errorOf(job.Checkpoint(ctx)) },
		"Export":           func() error { return job.Export(ctx, io.Discard, errata.ExportOptions{}) },
		"Put":              func() error { return errorOf(job.Put(ctx, reading{"a", "x", 1, "1"}, plain)) },
		"Send":             func() error { return errorOf(job.Send(ctx, errata.Batch{Body: []byte("[]")}, plain)) },
		"Retract":          func() error { return errorOf(job.Retract(ctx, errata.Retraction{ID: "b"}, plain)) },
		"Transact":         func() error { return errorOf(job.Transact(ctx, errata.Transaction{}, plain)) },
		"AdvanceWatermark": func() error { return errorOf(job.AdvanceWatermark(ctx, seconds(0), plain)) },
		"Forget":           func() error { return errorOf(job.Forget(ctx, seconds(0), plain)) },
		"Results":          func() error { return errorOf(drain(job.Results(errata.Filter{}).All(ctx))) },
		"Members":          func() error { return errorOf(job.Members(window, errata.MemberOptions{}).Page(ctx, "", 1)) },
		"Events":           func() error { return errorOf(drain(job.Events().All(ctx))) },
		"Event":            func() error { return errorOf(job.Event(ctx, "a")) },
		"EventHistory":     func() error { return errorOf(drain(job.EventHistory("a").All(ctx))) },
		"RowHistory":       func() error { return errorOf(drain(job.RowHistory(errata.HistoryFilter{}).All(ctx))) },
		"SearchRefused":    func() error { return errorOf(drain(job.SearchRefused(errata.RefusedFilter{}).All(ctx))) },
		"Refused":          func() error { return errorOf(drain(job.Refused().All(ctx))) },
		"Lateness":         func() error { return errorOf(job.Lateness(ctx, errata.Probe{})) },
		"Query":            func() error { return errorOf(job.Query(ctx, errata.Query{})) },
		"VersionAt":        func() error { return errorOf(job.VersionAt(ctx, time.Now())) },
		"Changelog":        func() error { return errorOf(drain(job.Changelog(ctx, errata.ChangelogOptions{}))) },
	}
}

func TestEveryCallFailsAfterClose(t *testing.T) {
	db := openDB(t)
	job := createJob(t, db, sumSpec)
	check(t, db.Close())
	check(t, db.Close())
	calls := everyCall(t.Context(), db, job)
	for name, call := range calls {
		if err := call(); !errors.Is(err, errata.ErrClosed) || !errors.Is(err, errata.CodeUnavailable) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	methods := []string{}
	for _, receiver := range []reflect.Type{reflect.TypeOf(db), reflect.TypeOf(job)} {
		for method := range receiver.Methods() {
			methods = append(methods, method.Name)
		}
	}
	tested := append(slices.Collect(maps.Keys(calls)), "Close", "Name")
	equal(t, "the methods", fmt.Sprint(slices.Sorted(slices.Values(tested))), fmt.Sprint(slices.Sorted(slices.Values(methods))))
}

func TestEveryCallHeedsItsContext(t *testing.T) {
	db := openDB(t)
	job := createJob(t, db, sumSpec)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, call := range everyCall(ended, db, job) {
		if err := call(); !errors.Is(err, context.Canceled) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	equal(t, "the version", status(t, job).Version, 0)
	equal(t, "Open", errors.Is(errorOf(errata.Open(ended, t.TempDir(), errata.Options{})), context.Canceled), true)
}

func TestCloseDuringEveryCall(t *testing.T) {
	db := openDB(t)
	job := createJob(t, db, sumSpec)
	put(t, job, reading{"a", "x", 1, "1"})
	// These calls are refused while the DB is open, too.
	usual := map[string]errata.Code{
		"DeleteJob": errata.CodeUnknownJob, "Import": errata.CodeInvalidRequest, "Retract": errata.CodeUnknownEvent,
		"CancelTask": errata.CodeNotFound, "WaitForTask": errata.CodeInvalidRequest,
		"PauseSource": errata.CodeInvalidRequest, "ResumeSource": errata.CodeInvalidRequest, "PauseSink": errata.CodeNotFound, "ResumeSink": errata.CodeNotFound,
	}
	// Tasks run beside the other calls, and end the reads that they overtake.
	isForATask := func(err error) bool {
		return errors.Is(err, errata.CodeTaskRunning) || errors.Is(err, errata.CodeCursorExpired) || strings.Contains(err.Error(), "erased during the request")
	}
	var started, running sync.WaitGroup
	for name, call := range everyCall(t.Context(), db, job) {
		started.Add(1)
		running.Go(func() {
			err := call()
			started.Done()
			for err == nil || errors.Is(err, usual[name]) || isForATask(err) {
				time.Sleep(time.Millisecond)
				err = call()
			}
			if !errors.Is(err, errata.ErrClosed) {
				t.Errorf("%s gave %v", name, err)
			}
		})
	}
	started.Wait()
	for range 2 {
		running.Go(func() {
			if err := db.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
}
