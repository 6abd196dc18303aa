package errata_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/errata-stream/errata"
)

// sumSpec adds up the field v by the key k, in windows of ten seconds.
var sumSpec = errata.Spec{
	Input:      errata.InputSpec{Key: []string{"k"}},
	Window:     errata.WindowSpec{Type: "tumbling", Size: 10 * time.Second},
	Aggregates: errata.AggregateSpecs{{Name: "sum", Fn: "sum", Field: "v"}},
}

// reading is an event for sumSpec. Its time is in seconds.
type reading struct {
	ID   string      `json:"id"`
	Key  string      `json:"k"`
	Time int         `json:"time"`
	V    json.Number `json:"v"`
}

var plain errata.WriteOptions

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// refused asserts that an error has a code, and returns its details.
func refused(t *testing.T, err error, code errata.Code) *errata.Error {
	t.Helper()
	e, ok := errors.AsType[*errata.Error](err)
	if !ok || !errors.Is(err, code) || errata.CodeOf(err) != code {
		t.Fatalf("got the error %v, want one with the code %s", err, code)
	}
	return e
}

func openFolder(t *testing.T, folder string, options errata.Options) *errata.DB {
	t.Helper()
	db, err := errata.Open(t.Context(), folder, options)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// openDB opens a DB in memory. The server's tests put the same calls to a folder.
func openDB(t *testing.T) *errata.DB {
	t.Helper()
	db, err := errata.OpenInMemory(t.Context(), errata.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func createJob(t *testing.T, db *errata.DB, spec json.Marshaler) *errata.Job {
	t.Helper()
	job, _, err := db.CreateJob(t.Context(), "j", spec)
	check(t, err)
	return job
}

func put(t *testing.T, job *errata.Job, events ...reading) *errata.Receipt {
	t.Helper()
	receipt, err := job.Put(t.Context(), events, plain)
	check(t, err)
	return receipt
}

func status(t *testing.T, job *errata.Job) *errata.Status {
	t.Helper()
	found, err := job.Status(t.Context())
	check(t, err)
	return found
}

// drain returns the items of a sequence, and the error that ended it.
func drain[T any](items iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

func collect[T any](t *testing.T, items iter.Seq2[T, error]) []T {
	t.Helper()
	all, err := drain(items)
	check(t, err)
	return all
}

// describe writes a row as its key, its start in seconds and its values.
func describe(row *errata.Row) string {
	return fmt.Sprintf("%s@%d=%s", strings.Join(row.Key, ","), row.Start.Unix(), row.Values)
}

func rows(t *testing.T, job *errata.Job, filter errata.Filter) string {
	t.Helper()
	var described []string
	for _, row := range collect(t, job.Results(filter).All(t.Context())) {
		described = append(described, describe(&row))
	}
	return strings.Join(described, " ")
}

func seconds(n int64) time.Time { return time.Unix(n, 0).UTC() }
