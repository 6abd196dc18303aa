package errata_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/errata-stream/errata"
)

func TestPutTakesGoValues(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	for _, events := range []any{
		reading{"a", "x", 1, "12345678901234567890.000000000000000001"},
		[]map[string]any{{"id": "b", "k": "x", "time": seconds(2), "v": 0.1}},
		json.RawMessage(`{"id":"c","k":"x","time":3,"v":0.2,"note":"<&>"}`),
		[]reading(nil),
	} {
		_, err := job.Put(t.Context(), events, plain)
		check(t, err)
	}
	equal(t, "the rows", rows(t, job, errata.Filter{}), `x@0={"sum":12345678901234567890.300000000000000001}`)
	event, err := job.Event(t.Context(), "c")
	check(t, err)
	equal(t, "the event", string(event.Event), `{"id":"c","k":"x","time":3,"v":0.2,"note":"<&>"}`)
}

func TestPutNamesWhatIsWrong(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	_, err := job.Put(t.Context(), []any{reading{"a", "x", 1, "1"}, map[string]any{"id": "b", "time": 1, "v": "ten"}}, plain)
	e := refused(t, err, errata.CodeInvalidEvent)
	equal(t, "the place", fmt.Sprintf("%d %s %s", e.Line, e.Field, e.ID), "2 v b")
	equal(t, "the text", e.Error(), `invalid_event: line 2: v: "ten" is not a number`)
	for _, events := range []any{nil, 3, map[string]any{"v": math.NaN()}, make(chan int)} {
		_ = refused(t, errorOf(job.Put(t.Context(), events, plain)), errata.CodeInvalidEvent)
	}
	_ = refused(t, errorOf(job.Put(t.Context(), []byte(`{"time":1}`), plain)), errata.CodeInvalidRequest)
	_, err = job.Put(t.Context(), reading{"a", "x", 1, "1"}, errata.WriteOptions{Input: "other"})
	equal(t, "the field", refused(t, err, errata.CodeInvalidRequest).Field, "input")
	equal(t, "the version", status(t, job).Version, 0)
}

func utf16(t *testing.T, text string) []byte {
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
	check(t, err)
	return encoded
}

func TestSendTakesTheServersFormats(t *testing.T) {
	job := createJob(t, openDB(t), json.RawMessage(utf16(t, `{"input":{"key":"k"},"window":{"type":"tumbling","size":"10s"},
		"aggregates":{"sum":{"fn":"sum","field":"v"}}}`)))
	for _, batch := range []errata.Batch{
		{Body: []byte("k;time;v\né;1;1,5\n"), ContentType: "text/csv", Decimal: ","},
		{Body: []byte("k,time,v\n\xe9,1,1\n"), ContentType: "text/csv; charset=windows-1252"},
		{Body: utf16(t, `{"k":"é","time":1,"v":1}`)},
	} {
		_, err := job.Send(t.Context(), batch, plain)
		check(t, err)
	}
	receipt, err := job.Send(t.Context(), errata.Batch{Body: []byte("{\"k\":\"é\",\"time\":1,\"v\":1}\n{oops\n"), SkipInvalid: true}, plain)
	check(t, err)
	equal(t, "the refusal", fmt.Sprintf("%d %d %s", receipt.Refused, receipt.Refusals[0].Line, receipt.Refusals[0].Code), "1 2 invalid_event")
	equal(t, "the refused line", string(collect(t, job.Refused().All(t.Context()))[0].Event), `"{oops"`)
	equal(t, "the rows", rows(t, job, errata.Filter{}), `é@0={"sum":4.5}`)
}

func TestSendTakesABinaryCloudEvent(t *testing.T) {
	spec := sumSpec
	spec.Input = errata.InputSpec{Format: "cloudevents"}
	job := createJob(t, openDB(t), spec)
	header := map[string][]string{
		"Ce-Specversion": {"1.0"}, "Ce-Id": {"a"}, "Ce-Source": {"s"}, "Ce-Type": {"t"}, "Ce-Time": {"1970-01-01T00:00:01Z"},
	}
	receipt, err := job.Send(t.Context(), errata.Batch{Body: []byte(`{"v":2}`), ContentType: "application/json", Header: header}, plain)
	check(t, err)
	equal(t, "inserted", receipt.Inserted, 1)
	equal(t, "the caller's headers", len(header), 5)
}

func TestTransactionCommitsWholeOrNotAtAll(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	put(t, job, reading{"a", "x", 1, "1"})
	swap := errata.Transaction{Changes: []errata.TransactionChange{
		{Op: errata.OpPut, Event: reading{"b", "x", 2, "5"}}, {Op: errata.OpRetract, ID: "missing"},
	}}
	_ = refused(t, errorOf(job.Transact(t.Context(), swap, plain)), errata.CodeUnknownEvent)
	swap.Changes[1].ID = "a"
	swap.IfVersion = new(uint64(0))
	_ = refused(t, errorOf(job.Transact(t.Context(), swap, plain)), errata.CodeVersionMismatch)
	swap.IfVersion = new(uint64(1))

	dry, err := job.Transact(t.Context(), swap, errata.WriteOptions{DryRun: true})
	check(t, err)
	equal(t, "the dry run", fmt.Sprint(describe(dry.Changes[0].After), dry.Changes[0].Cause), `x@0={"sum":5}[a b]`)
	equal(t, "the rows before", rows(t, job, errata.Filter{}), `x@0={"sum":1}`)
	check(t, errorOf(job.Transact(t.Context(), swap, plain)))
	equal(t, "the rows after", rows(t, job, errata.Filter{}), `x@0={"sum":5}`)
	check(t, errorOf(job.Transact(t.Context(), json.RawMessage(utf16(t, `{"changes":[{"op":"retract","id":"b"}]}`)), plain)))
	equal(t, "the rows at last", rows(t, job, errata.Filter{}), "")
}

func TestWatermarkMakesRowsFinal(t *testing.T) {
	job := createJob(t, openDB(t), sumSpec)
	put(t, job, reading{"a", "x", 1, "1"})
	receipt, err := job.AdvanceWatermark(t.Context(), seconds(10), plain)
	check(t, err)
	equal(t, "the watermark", *receipt.Watermark, seconds(10))
	equal(t, "the final rows", rows(t, job, errata.Filter{Phase: errata.PhaseFinal}), `x@0={"sum":1}`)

	_, err = job.Retract(t.Context(), errata.Retraction{ID: "a"}, plain)
	late := refused(t, err, errata.CodeLate)
	equal(t, "the final row", fmt.Sprint(late.Window.Key, late.Window.End.Unix(), late.Watermark.Unix()), "[x] 10 10")
	equal(t, "a late put", put(t, job, reading{"b", "x", 2, "1"}).Refusals[0].Code, errata.CodeLate)
	lateness, err := job.Lateness(t.Context(), errata.Probe{Key: []string{"x"}, Time: seconds(2)})
	check(t, err)
	equal(t, "the probe", lateness.Code, errata.CodeLate)

	_ = refused(t, errorOf(job.AdvanceWatermark(t.Context(), seconds(9), plain)), errata.CodeWatermarkRegression)
	_ = refused(t, errorOf(job.Forget(t.Context(), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC), plain)), errata.CodeInvalidRequest)
}

func TestIdempotencyKeysOutlastTheDB(t *testing.T) {
	folder := t.TempDir()
	writeAll := func(job *errata.Job) (duplicates []bool) {
		note := func(receipt *errata.Receipt, err error) {
			check(t, err)
			duplicates = append(duplicates, receipt.Duplicate)
		}
		note(job.Put(t.Context(), map[string]any{"id": "a", "k": "x", "time": 1, "v": 1}, errata.WriteOptions{IdempotencyKey: "put"}))
		note(job.Retract(t.Context(), errata.Retraction{ID: "a"}, errata.WriteOptions{IdempotencyKey: "retract"}))
		note(job.Transact(t.Context(), errata.Transaction{}, errata.WriteOptions{IdempotencyKey: "transact"}))
		note(job.AdvanceWatermark(t.Context(), seconds(5), errata.WriteOptions{IdempotencyKey: "advance"}))
		return duplicates
	}
	db := openFolder(t, folder, errata.Options{})
	equal(t, "the first time", fmt.Sprint(writeAll(createJob(t, db, sumSpec))), "[false false false false]")
	check(t, db.Close())
	job := createJob(t, openFolder(t, folder, errata.Options{}), sumSpec)
	equal(t, "the second time", fmt.Sprint(writeAll(job)), "[true true true true]")

	_, err := job.AdvanceWatermark(t.Context(), seconds(6), errata.WriteOptions{IdempotencyKey: "advance"})
	_ = refused(t, err, errata.CodeIdempotencyConflict)
	_, err = job.AdvanceWatermark(t.Context(), seconds(6), errata.WriteOptions{IdempotencyKey: strings.Repeat("k", 1025)})
	_ = refused(t, err, errata.CodeInvalidRequest)
}

func TestRepeatIsKnownByItsBytesAndNotItsText(t *testing.T) {
	const text = `{"changes":[]}`
	job := createJob(t, openDB(t), sumSpec)
	keyed := errata.WriteOptions{IdempotencyKey: "k"}
	check(t, errorOf(job.Transact(t.Context(), json.RawMessage(utf16(t, text)), keyed)))
	_ = refused(t, errorOf(job.Transact(t.Context(), json.RawMessage(text), keyed)), errata.CodeIdempotencyConflict)
}

func TestCallersMayReuseAndChangeMemory(t *testing.T) {
	const writers, batches = 4, 25
	spec, err := json.Marshal(sumSpec)
	check(t, err)
	job := createJob(t, openDB(t), json.RawMessage(spec))
	written := string(spec)
	clear(spec)
	clear(status(t, job).Spec)
	equal(t, "the spec", string(status(t, job).Spec), written)

	var running sync.WaitGroup
	for writer := range writers {
		running.Go(func() {
			var body []byte
			for i := range batches {
				body = fmt.Appendf(body[:0], `{"id":"%d-%d","k":"x","time":1,"v":1}`, writer, i)
				if _, err := job.Send(t.Context(), errata.Batch{Body: body}, plain); err != nil {
					t.Error(err)
				}
				clear(body)
			}
		})
	}
	running.Wait()
	for range 2 { // The first round spoils all that it is given.
		row := collect(t, job.Results(errata.Filter{}).All(t.Context()))[0]
		equal(t, "the row", describe(&row), `x@0={"sum":100}`)
		for _, member := range collect(t, job.Members(row.Window, errata.MemberOptions{}).All(t.Context())) {
			equal(t, "a member is as sent", bytes.HasPrefix(member.Event, []byte(`{"id":"`+member.ID+`"`)), true)
			clear(member.Event)
		}
		last := collect(t, job.Changelog(t.Context(), errata.ChangelogOptions{After: "99"}))[0].Changes[0]
		equal(t, "the last change", describe(last.After), `x@0={"sum":100}`)
		clear(last.After.Values)
		clear(row.Values)
		clear(row.Key)
	}
}
