package aggregate_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/aggregate/aggregatetest"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rowfilter"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/zone"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func allFunctions() []aggregate.Definition { return slices.Collect(maps.Values(functions)) }

func open(t *testing.T, folder string, options errata.Options) *errata.DB {
	t.Helper()
	db, err := errata.Open(t.Context(), folder, options)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func create(t *testing.T, db *errata.DB, name, spec string) *errata.Job {
	t.Helper()
	j, _, err := db.CreateJob(t.Context(), name, json.RawMessage(spec))
	must(t, err)
	return j
}

// event is a put, or a retraction if it has an Op. Its time is in seconds.
type event struct {
	Op    string `json:"_op,omitempty"`
	ID    string `json:"id"`
	Time  int64  `json:"time"`
	Value int64  `json:"v"`
}

func put(t *testing.T, j *errata.Job, events any) {
	t.Helper()
	receipt, err := j.Put(t.Context(), events, errata.WriteOptions{})
	must(t, err)
	if receipt.Refused > 0 {
		t.Fatalf("refused: %+v", receipt)
	}
}

func rowsOf(t *testing.T, j *errata.Job) []errata.Row {
	t.Helper()
	var rows []errata.Row
	for row, err := range j.Results(errata.Filter{}).All(t.Context()) {
		must(t, err)
		rows = append(rows, row)
	}
	return rows
}

func verify(t *testing.T, folder, name string, definitions []aggregate.Definition) error {
	t.Helper()
	offline, err := job.OpenOffline(folder)
	must(t, err)
	offline.Functions, err = function.NewRegistry(definitions, nil)
	must(t, err)
	_, err = offline.Verify(name)
	return errors.Join(err, offline.Close())
}

// model is a job's events, from which it computes any row anew.
type model struct {
	names  []string
	events map[string]event
}

// aggregates returns the aggregates of a spec: the named functions, and a built-in one of each upkeep beside them.
func (m *model) aggregates() string {
	text := `{"max":{"fn":"max","field":"v"},"distinct":{"fn":"distinct","field":"v"}`
	for _, name := range m.names {
		text += fmt.Sprintf(`,%q:{"fn":"%s@1","field":"v","where":"v != 3"}`, name, name)
	}
	return text + "}"
}

// change returns some random puts, corrections and retractions, and applies them to the model.
func (m *model) change(random *rand.Rand, count, ids int, seconds int64) []event {
	var batch []event
	for range count {
		e := event{ID: fmt.Sprintf("e%05d", random.IntN(ids)), Time: random.Int64N(seconds), Value: random.Int64N(int64(ids))}
		_, exists := m.events[e.ID]
		if exists && random.IntN(2) == 0 {
			e.Op = "retract"
			delete(m.events, e.ID)
		} else {
			m.events[e.ID] = e
		}
		batch = append(batch, e)
	}
	return batch
}

// togglePoison retracts the events that the functions panic on, or puts two if there are none.
func (m *model) togglePoison(random *rand.Rand, seconds int64) []event {
	var batch []event
	for i, id := range []string{"poison 1", "poison 2"} {
		e := event{ID: id, Time: random.Int64N(seconds), Value: poison + int64(i)}
		if _, exists := m.events[id]; exists {
			e.Op = "retract"
			delete(m.events, id)
		} else {
			m.events[id] = e
		}
		batch = append(batch, e)
	}
	return batch
}

// expect compares values and errors with those that adding a span's events in order gives.
func (m *model) expect(t *testing.T, start, end int64, values json.RawMessage, failures map[string]string) {
	t.Helper()
	members := slices.DeleteFunc(slices.Collect(maps.Values(m.events)), func(e event) bool { return e.Time < start || e.Time >= end })
	slices.SortFunc(members, func(a, b event) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.ID, b.ID)) })
	var samples [][]any
	var different []int64
	for _, e := range members {
		different = append(different, e.Value)
		if e.Value != 3 {
			samples = append(samples, []any{e.Value})
		}
	}
	slices.Sort(different)
	different = slices.Compact(different)
	want := fmt.Sprintf(`{"max":%d,"distinct":%d`, slices.Max(different), len(different))
	wantFailures := map[string]string{}
	for _, name := range m.names {
		result, err := aggregatetest.Result(functions[name], nil, samples)
		if err != nil {
			result = json.RawMessage("null")
			wantFailures[name] = err.Error()
		}
		want += fmt.Sprintf(",%q:%s", name, result)
	}
	if string(values) != want+"}" || !maps.Equal(failures, wantFailures) {
		t.Fatalf("from %d to %d:\ngot  %s %v\nwant %s} %v", start, end, values, failures, want, wantFailures)
	}
}

func (m *model) expectRows(t *testing.T, j *errata.Job) {
	t.Helper()
	rows := rowsOf(t, j)
	if len(rows) == 0 {
		t.Fatal("the job has no rows")
	}
	for _, row := range rows {
		m.expect(t, row.Start.Unix(), row.End.Unix(), row.Values, row.Errors)
	}
}

func TestRowsDependOnlyOnTheirEvents(t *testing.T) {
	mixes := map[string][]string{
		"unordered": {"sketch", "set", "merging_set", "highest", "fragile", "growing_fragile"},
		"ordered":   {"merging_digest", "digest", "sketch", "merging_set", "uncreatable"},
	}
	for _, c := range []struct {
		name, settings string
		ids, steps     int
		seconds        int64
	}{
		{"sessions that merge and split", `"window":{"type":"session","gap":"12s"}`, 80, 40, 200},
		{"sessions that are not emitted", `"window":{"type":"session","gap":"12s"},"emit":"final"`, 80, 20, 200},
		{"sliding windows", `"window":{"type":"sliding","size":"100s","slide":"50s"}`, 400, 12, 150},
		{"a row with inner nodes", `"window":{"type":"tumbling","size":"1h"}`, 6000, 6, 3600},
	} {
		for mix, names := range mixes {
			t.Run(c.name+", "+mix, func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(1, 2))
				folder := t.TempDir()
				m := &model{names: names, events: map[string]event{}}
				db := open(t, folder, errata.Options{Aggregates: allFunctions()})
				j := create(t, db, "j", `{"input":{"time_unit":"s"},`+c.settings+`,"aggregates":`+m.aggregates()+`}`)
				put(t, j, m.change(random, 2*c.ids, c.ids, c.seconds))
				for step := range c.steps {
					m.expectRows(t, j)
					batch := m.change(random, 1+random.IntN(8), c.ids, c.seconds)
					if step%2 == 1 {
						batch = append(batch, m.togglePoison(random, c.seconds)...)
					}
					put(t, j, batch)
				}
				m.expectRows(t, j)

				answer, err := j.Query(t.Context(), errata.Query{})
				must(t, err)
				m.expect(t, 0, c.seconds, answer.Rows[0].Values, answer.Rows[0].Errors)

				before := rowsOf(t, j)
				must(t, db.Close())
				must(t, verify(t, folder, "j", allFunctions()))
				j, err = open(t, folder, errata.Options{Aggregates: allFunctions()}).Job(t.Context(), "j")
				must(t, err)
				if !reflect.DeepEqual(rowsOf(t, j), before) {
					t.Error("the rows differ after a restart")
				}
			})
		}
	}
}

const setSpec = `{"window":{"type":"tumbling","size":"1h"},"aggregates":{"a":{"fn":"set@1","field":"v"}}}`

// describe returns the values and errors of a job's rows.
func describe(t *testing.T, j *errata.Job) string {
	t.Helper()
	var text string
	for _, row := range rowsOf(t, j) {
		text += string(row.Values) + row.Errors["a"]
	}
	return text
}

func expectRows(t *testing.T, j *errata.Job, want string) {
	t.Helper()
	if got := describe(t, j); got != want {
		t.Errorf("job %s has %s, want %s", j.Name(), got, want)
	}
}

func TestAPanicIsARowsErrorUntilItsEventIsCorrected(t *testing.T) {
	var log bytes.Buffer
	db := open(t, t.TempDir(), errata.Options{Aggregates: allFunctions(), Log: slog.New(slog.NewTextHandler(&log, nil))})
	j := create(t, db, "j", setSpec)
	put(t, j, []event{{ID: "a", Time: 1, Value: 1}, {ID: "c", Time: 3, Value: poison + 1}, {ID: "b", Time: 2, Value: poison}})
	expectRows(t, j, `{"a":null}set@1 panicked in Add: cannot take 1000000`)
	put(t, j, event{ID: "b", Time: 2, Value: 2})
	expectRows(t, j, `{"a":null}set@1 panicked in Add: cannot take 1000001`)
	put(t, j, event{ID: "c", Op: "retract"})
	expectRows(t, j, `{"a":{"size":2}}`)
	must(t, db.Close())
	if strings.Count(log.String(), "an aggregate panicked") != 1 || !strings.Contains(log.String(), "valueOf") {
		t.Errorf("the log should have the panic once, with its stack:\n%s", &log)
	}
}

func TestJoinsChainsForksAndImports(t *testing.T) {
	db := open(t, t.TempDir(), errata.Options{Aggregates: allFunctions()})
	source := create(t, db, "source", setSpec)
	put(t, source, []event{{ID: "a", Time: 1, Value: 5}, {ID: "b", Time: 2, Value: 7}})

	fork, _, err := source.Fork(t.Context(), "fork", errata.ForkOptions{Spec: json.RawMessage(strings.Replace(setSpec, "set@1", "highest@1", 1))})
	must(t, err)
	must(t, fork.WaitForReplay(t.Context()))
	expectRows(t, fork, `{"a":7}`)

	var export bytes.Buffer
	must(t, source.Export(t.Context(), &export, errata.ExportOptions{}))
	imported, err := db.Import(t.Context(), "imported", &export, errata.ImportOptions{})
	must(t, err)
	expectRows(t, imported, `{"a":{"size":2}}`)

	chained := create(t, db, "chained", `{"input":{"from":"source"},"window":{"type":"tumbling","size":"1h"},
		"aggregates":{"a":{"fn":"highest@1","field":"a.size"}}}`)
	for deadline := time.Now().Add(time.Minute); len(rowsOf(t, chained)) == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	expectRows(t, chained, `{"a":2}`)

	joined := create(t, db, "joined", `{"inputs":{"l":{"key":"time"},"r":{"key":"time"}},"join":{"left":"l","right":"r"},
		"window":{"type":"tumbling","size":"1h"},"aggregates":{"a":{"fn":"highest@1","field":"r.v"}}}`)
	write := func(input string, events ...event) {
		_, err := joined.Put(t.Context(), events, errata.WriteOptions{Input: input})
		must(t, err)
	}
	write("l", event{ID: "a", Time: 1})
	write("r", event{ID: "b", Time: 1, Value: 4}, event{ID: "c", Time: 1, Value: 9})
	expectRows(t, joined, `{"a":9}`)
	write("r", event{ID: "c", Op: "retract"})
	expectRows(t, joined, `{"a":4}`)
}

// filesIn returns the contents of the files under a folder whose paths hold a text.
func filesIn(t *testing.T, folder, text string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	must(t, filepath.WalkDir(folder, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(strings.TrimPrefix(path, folder), text) {
			files[path], err = os.ReadFile(path)
		}
		return err
	}))
	return files
}

func TestAJobWaitsForItsMissingFunction(t *testing.T) {
	folder := t.TempDir()
	db := open(t, folder, errata.Options{Aggregates: allFunctions()})
	needy := create(t, db, "needy", setSpec)
	create(t, db, "plain", `{}`)
	put(t, needy, []event{{ID: "a", Time: 1, Value: 5}, {ID: "b", Time: 2, Value: 7}})
	var export bytes.Buffer
	must(t, needy.Export(t.Context(), &export, errata.ExportOptions{}))
	must(t, db.Close())
	before := filesIn(t, folder, "needy")

	otherVersion := functions["set"]
	otherVersion.Version = 2
	available := []aggregate.Definition{otherVersion}
	expectRefusal := func(what string, err error, code errata.Code, advice string) {
		t.Helper()
		const want = `"set@1" is not registered: the registered aggregates are set@2`
		if err == nil || errata.CodeOf(err) != code || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	db = open(t, folder, errata.Options{Aggregates: available})
	_, err := db.Job(t.Context(), "needy")
	expectRefusal("the stored job", err, errata.CodeUnavailable, "register set@1")
	plain, err := db.Job(t.Context(), "plain")
	must(t, err)
	put(t, plain, event{ID: "a", Time: 1})
	_, _, err = db.CreateJob(t.Context(), "new", json.RawMessage(setSpec))
	expectRefusal("a new job", err, errata.CodeInvalidSpec, "")
	_, _, err = plain.Fork(t.Context(), "fork", errata.ForkOptions{Spec: json.RawMessage(setSpec)})
	expectRefusal("a fork", err, errata.CodeInvalidSpec, "")
	_, err = db.Import(t.Context(), "imported", &export, errata.ImportOptions{})
	expectRefusal("an import", err, errata.CodeInvalidSpec, "")
	_, err = plain.Query(t.Context(), errata.Query{Aggregates: json.RawMessage(`{"a":{"fn":"set@1","field":"v"}}`)})
	expectRefusal("a query", err, errata.CodeInvalidSpec, "")
	must(t, db.Close())
	expectRefusal("verify", verify(t, folder, "needy", available), "", "")

	if len(before) == 0 || !reflect.DeepEqual(filesIn(t, folder, "needy"), before) {
		t.Errorf("the job's %d files have changed", len(before))
	}
	needy, err = open(t, folder, errata.Options{Aggregates: allFunctions()}).Job(t.Context(), "needy")
	must(t, err)
	expectRows(t, needy, `{"a":{"size":2}}`)
}

func TestStatesCountAgainstTheLimitOnMemory(t *testing.T) {
	// Undeclared is a sketch that does not say how large it is. The events alone fit the limit.
	undeclared := functions["sketch"]
	undeclared.Name = "undeclared"
	undeclared.StateBytes = 0
	huge := functions["sketch"]
	huge.Name = "huge"
	huge.StateBytes = 16 << 20
	for name, fits := range map[string]bool{"undeclared": true, "sketch": true, "huge": false} {
		db := open(t, t.TempDir(), errata.Options{Aggregates: append(allFunctions(), undeclared, huge), MaxMemory: 32 << 20})
		j := create(t, db, "j", strings.Replace(setSpec, "set@1", name+"@1", 1))
		var err error
		for batch := 0; batch < 5 && err == nil; batch++ {
			events := make([]event, 1000)
			for i := range events {
				events[i] = event{ID: fmt.Sprint(batch, "-", i), Time: 1, Value: int64(batch*len(events) + i)}
			}
			_, err = j.Put(t.Context(), events, errata.WriteOptions{})
		}
		if fits && err != nil || !fits && !errors.Is(err, errata.CodeOverloaded) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// storedSum is a sum whose partial states are stored with cold events.
type storedSum struct {
	total int64
	// added counts the calls of Add in all such accumulators.
	added *atomic.Int64
}

func (s *storedSum) Add(args aggregate.Args) {
	value, _ := strconv.ParseInt(args.Text(0), 10, 64)
	s.total += value
	s.added.Add(1)
}

func (s *storedSum) Merge(later aggregate.Accumulator) { s.total += later.(*storedSum).total }
func (s *storedSum) MarshalBinary() ([]byte, error)    { return s.AppendResult(nil) }

func (s *storedSum) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendInt(dst, s.total, 10), nil
}

func (s *storedSum) UnmarshalBinary(data []byte) (err error) {
	s.total, err = strconv.ParseInt(string(data), 10, 64)
	if s.total == 13 {
		panic("unlucky")
	}
	return err
}

func TestMarshaledStatesStandInForColdEvents(t *testing.T) {
	var added atomic.Int64
	stored := aggregate.Definition{
		Name: "stored", Version: 1, Args: []aggregate.Kind{aggregate.Text},
		New: func() aggregate.Accumulator { return &storedSum{added: &added} },
	}
	db := open(t, t.TempDir(), errata.Options{Aggregates: []aggregate.Definition{stored}, MaxMemory: 1})
	j := create(t, db, "j", strings.Replace(setSpec, "set@1", "stored@1", 1))
	put := func(j *errata.Job, events ...event) {
		_, err := j.Put(t.Context(), events, errata.WriteOptions{})
		must(t, err)
	}
	events := make([]event, 5000)
	for i := range events {
		events[i] = event{ID: fmt.Sprint(i), Time: int64(i % 900), Value: 2}
	}
	put(j, events...)
	expectRows(t, j, `{"a":10000}`)
	added.Store(0)
	put(j, event{ID: "7", Time: 7, Value: 4})
	expectRows(t, j, `{"a":10002}`)
	if added.Load() > 1000 {
		t.Errorf("one correction added %d events", added.Load())
	}

	unlucky := create(t, db, "unlucky", strings.Replace(setSpec, "set@1", "stored@1", 1))
	put(unlucky, event{ID: "a", Time: 1, Value: 13})
	put(unlucky, event{ID: "b", Time: 2, Value: 1})
	for row, err := range unlucky.Results(errata.Filter{}).All(t.Context()) {
		must(t, err)
		if text := fmt.Sprintf("%s %s", row.Values, row.Errors); !strings.Contains(text, "failed to unmarshal") {
			t.Errorf("a state that cannot be read gave %s", text)
		}
	}
}

func TestExpressionsOverRowsReachIntoAResult(t *testing.T) {
	registry, err := function.NewRegistry(allFunctions(), nil)
	must(t, err)
	sink := `"sinks":[{"url":"http://127.0.0.1/unused","where":"a.size > 1"}],"window"`
	parsed, err := spec.ParseNew([]byte(strings.Replace(setSpec, `"window"`, sink, 1)), rules.Current, zone.Embedded(), registry)
	must(t, err)
	filter, err := rowfilter.New(parsed, parsed.Sinks[0].Where)
	must(t, err)
	for values, want := range map[string]bool{`{"a":{"size":1}}`: false, `{"a":{"size":2}}`: true} {
		var r row.Row
		r.Phase = row.Open
		r.Values = []byte(values)
		got, err := filter.Matches(r)
		if got != want || err != nil {
			t.Errorf("%s: got %v, %v", values, got, err)
		}
	}
}
