package conformance

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/cluster"
	"github.com/errata-stream/errata/internal/cluster/natstest"
	"github.com/errata-stream/errata/internal/conformance/wire"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/longtest"
)

// saga plays random writes, amendments, migrations and erasures on a service and on the model side by side.
// It cannot be worked out beforehand, since the service says how many versions a task takes.
type saga struct {
	t       *testing.T
	g       *generator
	s       *service
	model   modelSystem
	spec    string
	script  strings.Builder
	follows consumer
	// past has the rows of some versions, which no erasure has changed since.
	past map[uint64][]wire.Row
	// unsure is the time by which rows end that the model cannot be sure of: whether a migration computes rows
	// that have expired depends on which lines the job has freed by then.
	unsure wire.Time
	// hasChain is whether the job "chained" reads the job.
	hasChain bool
}

// expect fails with all that has been done so far.
func (a *saga) expect(what, got, want string) {
	a.t.Helper()
	if got != want {
		a.t.Fatalf("%s\n%s:\n%s\nwant:\n%s", &a.script, what, got, want)
	}
}

func (a *saga) note(format string, args ...any) { fmt.Fprintf(&a.script, format+"\n", args...) }

func (a *saga) play() {
	a.note("job %s", a.spec)
	a.hasChain = !strings.Contains(a.spec, "retention") // A row that expires stays in a chain.
	if a.hasChain {
		mustCall[wire.Status](a.s.job("chained"), http.MethodPut, "", `{"input":{"from":"test"},"restate":true,
			"window":{"type":"tumbling","size":`+a.g.ticks(20)+`},"aggregates":{"events":{"fn":"sum","field":"count"}}}`)
	}
	for range a.g.writes {
		pick(a.g, a.write, a.write, a.write, a.write, a.write, a.write, a.write, a.write, a.write, a.write,
			a.amend, a.amend, a.migrate, a.erase, a.sometimesAllowRestating)()
		a.upset(8)
		a.compare()
	}
	a.comparePast()
	a.compareCopies()
}

// upset restarts the service one time in n.
func (a *saga) upset(n int) {
	if !a.g.oneIn(n) {
		return
	}
	crash := !a.g.oneIn(3)
	a.note("restart crash=%t", crash)
	a.s.Restart(crash)
}

// skipTo gives the model the commits with which the service locks rows after a task.
func (a *saga) skipTo(version uint64) {
	for a.model.Status().Version < version {
		a.model.Step()
	}
}

func (a *saga) write() { a.perform(a.g.write()) }

func (a *saga) perform(w wire.Write) {
	a.note("%s", w)
	got, problem := a.s.Write(w)
	a.skipTo(max(got.Version, 1) - 1)
	a.expect("the receipt", outcome(got, problem), outcome(a.model.Write(w)))
}

func (a *saga) amend() {
	amendment := a.g.amendment()
	a.note("amend %+v", amendment)
	got, problem := a.s.Amend(amendment)
	a.skipTo(max(got.Version, 1) - 1)
	want, wantProblem := a.model.Amend(amendment)
	if problem == nil || wantProblem == nil { // Where there are several reasons to refuse, any may be given.
		a.expect("the receipt", outcome(got, problem), outcome(want, wantProblem))
	}
}

func (s *service) Amend(a wire.Amendment) (wire.Receipt, *wire.Problem) {
	body := struct {
		Key     []string          `json:"key,omitempty"`
		From    string            `json:"from"`
		To      string            `json:"to"`
		Where   string            `json:"where,omitempty"`
		Set     map[string]string `json:"set,omitempty"`
		Retract bool              `json:"retract,omitempty"`
	}{Key: a.Key, From: a.From.RFC3339(), To: a.To.RFC3339(), Where: a.Where, Retract: a.Field == ""}
	if a.Field != "" {
		body.Set = map[string]string{a.Field: a.Value}
	}
	path := "/amend?reason=test&dry_run=" + strconv.FormatBool(a.DryRun) + "&restate=" + strconv.FormatBool(a.Restate)
	if a.Input != "" {
		path += "&input=" + a.Input
	}
	text, err := json.Marshal(body)
	check(s.t, err)
	return s.commit(path, string(text), a.DryRun)
}

// taskStatus is what a job's status says of its tasks.
type taskStatus struct {
	Task       struct{ State, Detail string }
	Migrations []struct{ Version uint64 }
	Erasures   []struct {
		Version uint64
		Events  int
	}
}

// runTask starts a task, at times kills the service, and returns once the task has ended.
func (a *saga) runTask(path, body string) (status taskStatus) {
	a.note("%s %s", path, body)
	mustCall[taskStatus](a.s, http.MethodPost, path+"?reason=test", body)
	a.upset(3)
	await(a.t, "the task ends", func() bool {
		status = mustCall[taskStatus](a.s, http.MethodGet, "", "")
		return status.Task.State != "running"
	})
	a.note("%s: %s", status.Task.State, status.Task.Detail)
	return status
}

func (a *saga) migrate() {
	spec, undo := a.g.respec(a.t, a.spec)
	status := a.runTask("/migrate", `{"spec":`+spec+`}`)
	isDone := status.Task.State == "done"
	if isDone {
		a.skipTo(status.Migrations[len(status.Migrations)-1].Version - 1)
	}
	next, isReadable, err := a.model.Migrate(spec)
	check(a.t, err)
	expired, _ := a.model.Expired()
	if expired == wire.None { // Otherwise the job may refuse for lack of events, or pass over some that it cannot read.
		a.expect("whether the migration is done", strconv.FormatBool(isDone), strconv.FormatBool(isReadable))
	}
	if !isDone {
		undo()
		return
	}
	a.model = modelSystem{next}
	a.spec = spec
	if expired != wire.None {
		a.unsure = expired
		// With the next commit those rows have expired in any case.
		a.perform(wire.Write{Kind: wire.Batch, Input: a.g.inputs[0].name, Lines: []wire.Line{{Retract: "nothing"}}})
	}
}

func (a *saga) sometimesAllowRestating() {
	if !a.g.oneIn(3) {
		return
	}
	a.g.restates = !a.g.restates
	s := decode[settings](a.t, []byte(a.spec))
	s["restate"] = []byte(strconv.FormatBool(a.g.restates))
	a.spec = s.text(a.t)
	status := a.runTask("/migrate", `{"spec":`+a.spec+`}`)
	a.expect("the task", status.Task.State, "done")
	a.skipTo(status.Migrations[len(status.Migrations)-1].Version - 1)
	a.model.SetRestate(a.g.restates)
}

func (a *saga) erase() {
	regroups := bytes.Contains(decode[settings](a.t, []byte(a.spec))["join"], []byte(`"key"`))
	erasure := a.g.erasure(!regroups)
	body, err := json.Marshal(erasure)
	check(a.t, err)
	status := a.runTask("/erase", string(body))
	a.expect("the task", status.Task.State, "done")
	record := status.Erasures[len(status.Erasures)-1]
	a.skipTo(record.Version - 1)
	a.model.Erase(erasure)
	clear(a.past)
}

func (a *saga) expectRows(what string, rows []wire.Row) {
	a.t.Helper()
	a.expect(what, sortedLines(rows, a.unsure), sortedLines(a.model.Results(), a.unsure))
}

// compare holds the rows, the folded changelog and the chained job to the model.
func (a *saga) compare() {
	status := a.s.Status()
	rows := a.s.mustList("/results", asOf(status.Version)).Rows
	a.skipTo(status.Version)
	want := a.model.Status()
	a.expectRows("the results", rows)
	a.expect("the version and the watermark", fmt.Sprint(status.Version, status.Watermark), fmt.Sprint(want.Version, want.Watermark))
	a.expect("the counts of rows", fmt.Sprint(status.Rows.Open, status.Rows.Closing, status.Rows.Final),
		fmt.Sprint(want.Rows.Open, want.Rows.Closing, len(rows)-want.Rows.Open-want.Rows.Closing))
	a.past[status.Version] = rows
	if a.g.oneIn(3) { // The consumer and the chain also have to catch up over several tasks.
		return
	}
	a.follows.catchUp(a.s)
	a.skipTo(a.follows.version)
	expired, _ := a.model.Expired()
	a.expect("the folded changelog", a.follows.rowsAfter(expired), sortedLines(a.model.Emitted(), expired))
	if a.hasChain {
		a.compareChain()
	}
}

func (a *saga) compareChain() {
	chained := a.s.job("chained")
	var input struct {
		Version   uint64
		LastError string `json:"last_error"`
	}
	await(a.t, "the chain has caught up", func() bool {
		status := mustCall[struct{ Inputs []json.RawMessage }](chained, http.MethodGet, "", "")
		check(a.t, json.Unmarshal(status.Inputs[0], &input))
		return input.Version >= a.follows.version || input.LastError != "" && a.s.node == nil
	})
	a.expect("the chain's refusals", wire.Lines(chained.Refused()), "")
	batch := openModel(a.t, `{"window":{"type":"tumbling","size":`+a.g.ticks(20)+`},"aggregates":{"events":{"fn":"sum","field":"v"}}}`)
	var lines []wire.Line
	for _, r := range a.model.Emitted() {
		lines = append(lines, wire.Line{Put: fmt.Sprintf(`{"time":%s,"v":%d}`, r.End-1, r.Count)})
	}
	batch.Write(wire.Write{Kind: wire.Transaction, Lines: lines})
	rows := chained.mustList("/results", asOf(chained.Status().Version)).Rows
	for i := range rows {
		rows[i].Phase = "open"
	}
	a.expect("the chained job's rows, with "+cmp.Or(input.LastError, "no error"), wire.Lines(rows), wire.Lines(batch.Results()))
}

// comparePast holds earlier versions to what was read then, under the specs of their time.
func (a *saga) comparePast() {
	expired, floor := a.model.Expired()
	for version, rows := range a.past {
		if version >= floor {
			got := a.s.mustList("/results", asOf(version)).Rows
			a.expect(fmt.Sprintf("the results as of v%d", version), sortedLines(got, expired), sortedLines(rows, expired))
		}
	}
}

// compareCopies checks the job's file, an import of its export, and a fork of its current events.
func (a *saga) compareCopies() {
	response := a.s.send(http.MethodGet, "/export", "")
	var export strings.Builder
	_, err := io.Copy(&export, response.Body)
	check(a.t, cmp.Or(err, response.Body.Close()))
	imported := a.s.job("imported")
	mustCall[wire.Status](imported, http.MethodPut, "/import", export.String())
	a.expect("the rows of an import", wire.Lines(imported.Results()), wire.Lines(a.s.Results()))

	_, isReadable, err := a.model.Migrate(a.spec)
	check(a.t, err)
	if isReadable {
		mustCall[wire.Status](a.s, http.MethodPost, "/fork", `{"name":"current","start":"current","spec":`+a.spec+`}`)
		a.expectRows("the rows of a fork", a.s.job("current").Results())
	}
	if a.s.node == nil {
		a.verify()
	}
}

// verify checks that every job's stored changes, rows and members are what its journal gives.
func (a *saga) verify() {
	folder, err := job.OpenOffline(steadyCopy(a.t, a.s.dir))
	check(a.t, err)
	defer func() { check(a.t, folder.Close()) }()
	for _, name := range folder.Jobs() {
		_, err := folder.Verify(name)
		a.expect("the error of verifying "+name, fmt.Sprint(err), "<nil>")
	}
}

// eachSaga has count sagas for each kind of join, for two inputs without a join, and for one input.
func eachSaga(t *testing.T, firstSeed uint64, count int, open func(t *testing.T, spec string, options errata.Options) *service) {
	kinds := append([]string{"plain"}, joinChoices...)
	for k, kind := range kinds {
		for i := range count * *scale {
			seed := firstSeed + uint64(i*len(kinds)+k)
			t.Run(fmt.Sprintf("%s-%d", cmp.Or(kind, "union"), seed), func(t *testing.T) {
				t.Parallel()
				g := newGenerator(seed, sparse)
				g.restates = g.oneIn(2)
				window := windowChoices[(i+k)%len(windowChoices)]
				g.rewrites = true
				g.meters = g.oneIn(3)
				if kind != "plain" {
					g.nameInputs("a", "b")
				} else if g.oneIn(2) && window.settings != "" {
					g.itemFields = []string{"v"}
				}
				spec := g.spec(window, strings.TrimPrefix(kind, "plain"))
				if strings.Contains(spec, "retention") && g.oneIn(2) {
					spec = strings.Replace(spec, `"retention"`, `"row_retention":`+g.ticks(25)+`,"retention"`, 1)
				}
				var options errata.Options
				if g.oneIn(2) || *alwaysCold {
					options.MaxMemory = 1
				}
				a := &saga{t: t, g: g, s: open(t, spec, options), model: openModel(t, spec), spec: spec, past: map[uint64][]wire.Row{}, unsure: wire.None}
				a.follows.rows = map[string]wire.Row{}
				a.play()
			})
		}
	}
}

func TestServiceAgreesWithModelOnRewrites(t *testing.T) {
	eachSaga(t, 6_000_000, longtest.Size(2, kindsOfWindow), openServiceWith)
}

func TestClusterAgreesWithModelOnRewrites(t *testing.T) {
	longtest.Only(t, "a node takes a while to join its cluster")
	servers, err := natstest.Start(t.TempDir())
	check(t, err)
	t.Cleanup(servers.Stop)
	check(t, servers.AwaitJetStream(t.Context()))
	eachSaga(t, 7_000_000, 1, func(t *testing.T, spec string, options errata.Options) *service {
		return openNode(t, spec, options, cluster.NATS{URLs: servers.URLs(), Name: rand.Text()})
	})
}
