package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	recordedRelease = flag.String("release", "", "write the fixture of this commit of .ci/releases")
	releaseBinaries = flag.String("release-bin", "", "the folder with that release's programs, server and errata")
)

const (
	jobWithSink       = "delivered"
	storedSinkCursor  = 3
	jobWithCheckpoint = "session"
)

// sinkAddresses are below the ports that systems hand out, so that they are likely to be free.
var sinkAddresses = map[storedForm]string{
	folderForm: "127.0.0.1:24781", exportsForm: "127.0.0.1:24782", clusterForm: "127.0.0.1:24783",
}

func TestRecordARelease(t *testing.T) {
	if *recordedRelease == "" {
		t.Skip("-release names none")
	}
	path, listed := fixturePaths(t)[fmt.Sprintf("%.7s", *recordedRelease)]
	equal(t, "the release is in .ci/releases", listed, true)
	serverBinary, fixture := filepath.Join(*releaseBinaries, "server"), t.TempDir()
	step := func(name string, run func(t *testing.T)) {
		// The end of a subtest stops its servers.
		if !t.Run(name, run) {
			t.FailNow()
		}
	}
	step("store folder", func(t *testing.T) { storeSampleJobs(t, serverBinary, fixture, folderForm) })
	step("store cluster", func(t *testing.T) { storeSampleJobs(t, serverBinary, fixture, clusterForm) })
	removeNATSLogs(t, fixture)
	for _, form := range storedForms {
		step("open "+string(form), func(t *testing.T) {
			scratch := t.TempDir()
			check(t, os.CopyFS(scratch, os.DirFS(fixture)))
			writeFixtureFile(t, fixture, string(form)+".json", recordTranscript(t, serverBinary, scratch, form))
		})
	}
	commands := recordCommands(t, "errata-server", serverBinary)
	commands = append(commands, recordCommands(t, "errata", filepath.Join(*releaseBinaries, "errata"))...)
	writeFixtureFile(t, fixture, "commands.json", commands)
	packFixture(t, fixture, path)
}

func writeFixtureFile[T any](t *testing.T, fixture, name string, value T) {
	t.Helper()
	text, err := json.Marshal(value)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(fixture, name), text, 0o600))
}

func removeNATSLogs(t *testing.T, fixture string) {
	t.Helper()
	logs, err := filepath.Glob(filepath.Join(fixture, string(clusterForm), "*.log"))
	check(t, err)
	for _, log := range logs {
		check(t, os.Remove(log))
	}
}

func recordCommands(t *testing.T, program, binary string) []commandHelp {
	t.Helper()
	overview := succeed(t, command(t, binary, "--help"))
	commands := []commandHelp{{Program: program, Offers: helpOffers(overview)}}
	_, list, found := strings.Cut(overview, "\nCommands:\n")
	equal(t, "the help of "+program+" lists commands", found, true)
	for _, name := range regexp.MustCompile(`(?m)^ ( [a-z][a-z-]*)+`).FindAllString(list, -1) {
		words := strings.Fields(name)
		help := succeed(t, command(t, binary, append(words, "--help")...))
		commands = append(commands, commandHelp{Program: program, Command: words, Offers: helpOffers(help)})
	}
	return commands
}

// emptyTranscripts returns a transcript for each sample job, with no exchanges yet.
func emptyTranscripts() (jobs []jobTranscript) {
	for _, job := range sampleJobs {
		jobs = append(jobs, jobTranscript{Name: job.name, Upstreams: job.upstreams})
	}
	return jobs
}

// firstRound returns the first round in which a job takes writes of its own.
func (j sampleJob) firstRound() int {
	if j.forkOf != "" || j.importOf != "" {
		return copyRound
	}
	return 0
}

// storeSampleJobs has a release write the stored rounds, and kills it, so that each job has a
// tail after its last checkpoint. The folder's server also writes the exports.
func storeSampleJobs(t *testing.T, binary, fixture string, form storedForm) {
	startFixtureSink(t, sinkAddresses[form], storedSinkCursor)
	s := startOnFixture(t, binary, fixture, form, sinkAddresses[form])
	var created []jobTranscript
	for round := range storedRounds {
		for _, job := range sampleJobs {
			if round == job.firstRound() {
				createSampleJob(s, job)
				created = append(created, jobTranscript{Name: job.name, Upstreams: job.upstreams})
			}
		}
		for _, job := range sampleJobs {
			if round >= job.firstRound() {
				storeRound(s, job, round)
				s.awaitChains(created)
			}
		}
		if form == clusterForm && round == copyRound {
			provokeClusterCheckpoint(s)
		}
	}
	s.await(jobWithSink, func(p jobProgress) bool { return p.Sinks[0].Version == storedSinkCursor })
	time.Sleep(time.Second) // The sink's cursor is stored in the background.
	if form == folderForm {
		storeExports(s, fixture)
	}
	s.kill()
	if form == clusterForm {
		time.Sleep(5 * time.Second) // The node's lease expires, so that no later clock has to pass it.
	}
}

func createSampleJob(s fixtureServer, job sampleJob) {
	spec := job.fullSpec(sinkAddresses[s.form])
	creation := exchange{Request: "PUT " + job.path(), Body: spec}
	if job.forkOf != "" {
		creation = exchange{Request: "POST /v1/jobs/" + job.forkOf + "/fork", Body: fmt.Sprintf(`{"name": %q, "spec": %s}`, job.name, spec)}
	}
	if job.importOf != "" {
		export := exchange{Request: "GET /v1/jobs/" + job.importOf + "/export"}.mustSend(s.t, s.server)
		creation = exchange{Request: "PUT " + job.path() + "/import", Body: string(export)}
	}
	creation.mustSend(s.t, s.server)
	s.await(job.name, jobProgress.caughtUp)
}

func storeRound(s fixtureServer, job sampleJob, round int) {
	if round == copyRound && job.patch != "" {
		exchange{Request: "PATCH " + job.path(), Body: job.patch}.mustSend(s.t, s.server)
	}
	for _, write := range sampleWrites(job)[round] {
		answered, err := write.send(s.server)
		check(s.t, err)
		// A transaction is refused if its event was filtered out or is late.
		if answered.Status != http.StatusOK && answered.Status != http.StatusConflict {
			s.t.Fatalf("%s was answered with %s", write.Request, answered.Answer)
		}
	}
	// The second checkpoint frees what retention has expired before the first, and a tail follows it.
	if round == 3 || round == storedRounds-2 {
		exchange{Request: "POST " + job.path() + "/checkpoint"}.mustSend(s.t, s.server)
	}
}

// provokeClusterCheckpoint makes one job's stream long enough for a checkpoint object. Each
// read appends a message, which counts as 2 KiB towards the 16 MiB that make one due.
func provokeClusterCheckpoint(s fixtureServer) {
	for range 8192 {
		exchange{Request: "GET /v1/jobs/" + jobWithCheckpoint + "/refused?limit=1"}.mustSend(s.t, s.server)
	}
}

func storeExports(s fixtureServer, fixture string) {
	folder := filepath.Join(fixture, string(exportsForm))
	check(s.t, os.Mkdir(folder, 0o700))
	for _, job := range sampleJobs {
		export := exchange{Request: "GET " + job.path() + "/export"}.mustSend(s.t, s.server)
		check(s.t, os.WriteFile(filepath.Join(folder, job.name+".errata"), export, 0o600))
	}
}

// recordTranscript has a release open one form of its fixture, read it, write on and read again.
func recordTranscript(t *testing.T, binary, fixture string, form storedForm) formTranscript {
	recorded := formTranscript{Jobs: emptyTranscripts(), SinkAddress: sinkAddresses[form]}
	sink := startFixtureSink(t, recorded.SinkAddress, math.MaxInt)
	s := startOnFixture(t, binary, fixture, form, recorded.SinkAddress)
	if form == exportsForm {
		s.importJobs(fixture, recorded.Jobs)
	}
	recorders := make([]*jobRecorder, len(sampleJobs))
	for i, job := range sampleJobs {
		recorded.Jobs[i].Version = s.await(job.name, jobProgress.settled).Version
		recorders[i] = &jobRecorder{s: s, job: job, stored: recorded.Jobs[i].Version}
	}
	for i, recorder := range recorders {
		recorded.Jobs[i].Stored = recorder.recordStored()
	}
	for i, recorder := range recorders {
		recorded.Jobs[i].Writes = recorder.recordWrites()
		s.awaitChains(recorded.Jobs)
	}
	s.await(jobWithSink, jobProgress.settled)
	for i, recorder := range recorders {
		recorded.Jobs[i].Written = recorder.recordWritten()
	}
	recorded.Deliveries, recorded.Metrics = sink.received(t), s.metricNames()
	if form != exportsForm { // An export has no sinks.
		deliveries := decode[struct{ Commits []delivery }](t, recorded.Deliveries).Commits
		equal(t, "the first version that the sink was sent", deliveries[0].Version, storedSinkCursor+1)
	}
	s.stopAndVerify(recorded.Jobs)
	return recorded
}

// jobRecorder sends one job's requests to a release, and keeps the answers.
type jobRecorder struct {
	s         fixtureServer
	job       sampleJob
	stored    int // the job's last version in the fixture
	exchanges []exchange
}

// unpromisedFields hold prose, or depend on the run. A transcript leaves them out.
var unpromisedFields = []string{"detail", "title", "warnings", "waiting_for", "node"}

const wholeList = "limit=10000"

func (r *jobRecorder) record(request exchange) exchange {
	t := r.s.t
	answered, err := request.send(r.s.server)
	check(t, err)
	if answered.Status == http.StatusBadRequest || answered.Status >= http.StatusInternalServerError {
		t.Fatalf("%s was answered with %s", request.Request, answered.Answer)
	}
	answer, err := decodeExactly(answered.Answer)
	check(t, err)
	equal(t, "the next page of "+request.Request, answer.(jsonObject)["next"], nil)
	removeUnpromisedFields(answer)
	answered.Answer, err = json.Marshal(answer)
	check(t, err)
	r.exchanges = append(r.exchanges, answered)
	return answered
}

func removeUnpromisedFields(value jsonValue) {
	switch value := value.(type) {
	case jsonObject:
		for _, name := range unpromisedFields {
			delete(value, name)
		}
		for _, field := range value {
			removeUnpromisedFields(field)
		}
	case []jsonValue:
		for _, item := range value {
			removeUnpromisedFields(item)
		}
	}
}

func (r *jobRecorder) read(route string) exchange {
	return r.record(exchange{Request: "GET " + r.job.path() + route})
}

// take returns the exchanges since the last call.
func (r *jobRecorder) take() []exchange {
	exchanges := r.exchanges
	r.exchanges = nil
	return exchanges
}

func (r *jobRecorder) recordStored() []exchange {
	floor, ids := r.readPresent()
	for _, id := range ids {
		r.read("/events/" + url.PathEscape(id))
		r.read("/events/" + url.PathEscape(id) + "/history?" + wholeList)
	}
	for version := max(floor-1, 0); version <= r.stored; version++ {
		r.read(fmt.Sprintf("/results?%s&as_of=%d", wholeList, version))
	}
	r.readRowsAndMembers(fmt.Sprintf("%s&as_of=%d", wholeList, (floor+r.stored)/2))
	r.repeatStoredWrites()
	return r.take()
}

// repeatStoredWrites records the receipts of the writes whose idempotency keys are stored. A
// dry run finds those, since a write with any other key would commit.
func (r *jobRecorder) repeatStoredWrites() {
	repeated := 0
	for _, write := range slices.Concat(sampleWrites(r.job)[r.job.firstRound():storedRounds]...) {
		trial := write
		if strings.Contains(trial.Request, "?") {
			trial.Request += "&dry_run=true"
		} else {
			trial.Request += "?dry_run=true"
		}
		answered, err := trial.send(r.s.server)
		check(r.s.t, err)
		if decode[struct{ Duplicate bool }](r.s.t, answered.Answer).Duplicate {
			r.record(write)
			repeated++
		}
	}
	equal(r.s.t, "job "+r.job.name+" has idempotency keys", repeated > 0, !r.job.readOnly)
}

func (r *jobRecorder) recordWrites() []exchange {
	for _, write := range slices.Concat(sampleWrites(r.job)[storedRounds:]...) {
		r.record(write)
	}
	return r.take()
}

func (r *jobRecorder) recordWritten() []exchange {
	r.readPresent()
	return r.take()
}

// readPresent reads every list of the job. It returns the last expired version, and the IDs
// of the events that the lists name.
func (r *jobRecorder) readPresent() (floor int, ids []string) {
	t := r.s.t
	r.read("")
	r.read("/history?" + wholeList)
	r.record(exchange{Request: "POST " + r.job.path() + "/query", Body: `{"aggregates": {"events": {"fn": "count"}}}`})
	named := r.readRowsAndMembers(wholeList)
	named = append(named, listedIDs(t, r.read("/events?"+wholeList))...)
	named = append(named, listedIDs(t, r.read("/refused?"+wholeList))...)

	changelog := r.read("/changelog?format=json&after=0&" + wholeList)
	for changelog.Status == http.StatusGone {
		floor++
		changelog = r.read(fmt.Sprintf("/changelog?format=json&after=%d&%s", floor, wholeList))
	}
	// An upgrade may shift the versions after the stored one, so no request names them.
	equal(t, "job "+r.job.name+" retains its last stored commit", floor < r.stored, true)
	type causes struct{ Cause []string }
	for _, commit := range decode[struct{ Commits []struct{ Changes []causes } }](t, changelog.Answer).Commits {
		for _, change := range commit.Changes {
			named = append(named, change.Cause...)
		}
	}
	unique := map[string]bool{}
	for _, id := range named {
		unique[id] = true
	}
	delete(unique, "") // A line that is not JSON has no ID.
	return floor, slices.Sorted(maps.Keys(unique))
}

// readRowsAndMembers returns the IDs of the members.
func (r *jobRecorder) readRowsAndMembers(query string) (ids []string) {
	type rowIdentity struct {
		Key        []string
		Start, End string
	}
	rows := decode[struct{ Rows []rowIdentity }](r.s.t, r.read("/results?"+query).Answer).Rows
	equal(r.s.t, "job "+r.job.name+" has rows at "+query, len(rows) > 0, true)
	for _, row := range rows {
		identity := url.Values{"key": row.Key, "start": {row.Start}, "end": {row.End}}
		ids = append(ids, listedIDs(r.s.t, r.read("/members?"+identity.Encode()+"&"+query))...)
	}
	return ids
}

// listedIDs returns the IDs in a list of events or of refused lines.
func listedIDs(t *testing.T, list exchange) (ids []string) {
	t.Helper()
	page := decode[struct{ Events, Refused []struct{ ID string } }](t, list.Answer)
	for _, item := range append(page.Events, page.Refused...) {
		ids = append(ids, item.ID)
	}
	return ids
}
