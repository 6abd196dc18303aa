package e2e

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/longtest"
)

func TestReleaseFixtures(t *testing.T) {
	t.Parallel()
	for release, path := range fixturePaths(t) {
		t.Run(release, func(t *testing.T) {
			fixture := unpackFixture(t, path)
			t.Run("commands", func(t *testing.T) { checkCommands(t, fixture) })
			for _, form := range storedForms {
				t.Run(string(form), func(t *testing.T) {
					if form == clusterForm {
						longtest.Only(t, "each read of the transcript is a round through NATS")
					}
					t.Parallel()
					checkStoredForm(t, fixture, form)
				})
				t.Run(string(form)+" cold", func(t *testing.T) {
					longtest.Only(t, "each job is built again with a spill after every few events")
					t.Parallel()
					checkStoredForm(t, unpackFixture(t, path), form, tinyMemory...)
				})
			}
		})
	}
}

func readFixtureFile[T any](t *testing.T, fixture, name string) T {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(fixture, name))
	check(t, err)
	return decode[T](t, text)
}

func checkCommands(t *testing.T, fixture string) {
	builders := map[string]func() (string, error){"errata-server": build, "errata": buildCLI}
	for _, released := range readFixtureFile[[]commandHelp](t, fixture, "commands.json") {
		binary, err := builders[released.Program]()
		check(t, err)
		name := strings.Join(append([]string{released.Program}, released.Command...), " ")
		help := succeed(t, command(t, binary, append(released.Command, "--help")...))
		contains(t, "the help of "+name, strings.ReplaceAll(help, "\n", " "), "Usage: "+name+" ")
		checkStillOffered(t, name, released.Offers, helpOffers(help))
	}
}

func checkStillOffered(t *testing.T, where string, released, current []string) {
	t.Helper()
	for _, name := range released {
		if !slices.Contains(current, name) {
			t.Errorf("%s lacks %s, which the release had", where, name)
		}
	}
}

// checkStoredForm takes the steps that the release took in recordTranscript.
func checkStoredForm(t *testing.T, fixture string, form storedForm, flags ...string) {
	binary, err := build()
	check(t, err)
	released := readFixtureFile[formTranscript](t, fixture, string(form)+".json")
	if form == folderForm {
		verifyFolder(t, binary, filepath.Join(fixture, string(form)), released.Jobs)
	}
	sink := startFixtureSink(t, released.SinkAddress, math.MaxInt)
	s := startOnFixture(t, binary, fixture, form, released.SinkAddress, flags...)
	if form == exportsForm {
		s.importJobs(fixture, released.Jobs)
	}
	opened := awaitUpgrades(s, released.Jobs)

	for _, job := range released.Jobs {
		replayTogether(s, opened, job.Name, "as stored", job.Stored)
	}
	for _, job := range released.Jobs {
		for _, write := range job.Writes {
			check(t, replayExchange(s, opened, job.Name, write))
		}
		s.awaitChains(released.Jobs)
	}
	s.await(jobWithSink, jobProgress.settled)
	for _, job := range released.Jobs {
		replayTogether(s, opened, job.Name, "after the new writes", job.Written)
	}

	if difference := opened.difference(jobWithSink, released.Deliveries, sink.received(t)); difference != "" {
		t.Errorf("in the deliveries to the sink, %s", difference)
	}
	checkStillOffered(t, "/metrics", released.Metrics, s.metricNames())
	s.stopAndVerify(released.Jobs)
}

// awaitUpgrades returns once all jobs are open and have settled. Opening may add one commit
// to a job, and each commit that it adds to an upstream job makes one more.
func awaitUpgrades(s fixtureServer, jobs []jobTranscript) upgrades {
	s.t.Helper()
	opened := upgrades{}
	for _, job := range jobs {
		allowed := 1
		for _, upstream := range job.Upstreams {
			allowed += opened[upstream].added
		}
		version := s.await(job.Name, jobProgress.settled).Version
		added := version - job.Version
		if added < 0 || added > allowed {
			s.t.Fatalf("job %s was stored at version %d, and opened at version %d", job.Name, job.Version, version)
		}
		opened[job.Name] = upgrade{stored: job.Version, added: added}
	}
	return opened
}

// replayTogether sends requests that change nothing, and reports the first that fails. They
// go out together because a node's concurrent reads share one append to the job's stream.
func replayTogether(s fixtureServer, opened upgrades, job, when string, exchanges []exchange) {
	s.t.Helper()
	var group errgroup.Group
	group.SetLimit(fixtureConnections)
	failures := make([]error, len(exchanges))
	for i, released := range exchanges {
		group.Go(func() error {
			failures[i] = replayExchange(s, opened, job, released)
			return failures[i]
		})
	}
	if group.Wait() != nil {
		s.t.Fatalf("%s, %v", when, cmp.Or(failures...))
	}
}

// replayExchange returns an error if the server's answer departs from the release's.
func replayExchange(s fixtureServer, opened upgrades, job string, released exchange) error {
	answered, err := released.send(s.server)
	if err != nil {
		return err
	}
	if answered.Status != released.Status {
		return fmt.Errorf("%s: the answer is %d %.600s, and the release gave %d %.600s",
			released.Request, answered.Status, answered.Answer, released.Status, released.Answer)
	}
	if difference := opened.difference(job, released.Answer, answered.Answer); difference != "" {
		return fmt.Errorf("%s: %s", released.Request, difference)
	}
	return nil
}
