package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// testdata/upgrade holds the files and exports of four jobs that the first release wrote,
// by its order of events and the zone rules of 2025c. They are never written again.

// upgradedJobs has each job's rows before and after, upstream jobs first.
var upgradedJobs = []struct{ name, storedVersion, before, after string }{
	{"candles", "3", `
		2025-05-06T09:00:00.000Z,2025-05-06T09:01:00.000Z,final,12,101,109
		2025-05-06T09:01:00.000Z,2025-05-06T09:02:00.000Z,open,12,101,109`, `
		2025-05-06T09:00:00.000Z,2025-05-06T09:01:00.000Z,final,12,101,109
		2025-05-06T09:01:00.000Z,2025-05-06T09:02:00.000Z,open,12,101,112`},
	{"closes", "3", `
		2025-05-06T00:00:00.000Z,2025-05-07T00:00:00.000Z,open,2,218`, `
		2025-05-06T00:00:00.000Z,2025-05-07T00:00:00.000Z,open,2,221`},
	{"months", "2", `
		2026-11-01T07:00:00.000Z,2026-12-01T08:00:00.000Z,final,1
		2026-12-01T08:00:00.000Z,2027-01-01T08:00:00.000Z,open,3`, `
		2026-11-01T07:00:00.000Z,2026-12-01T08:00:00.000Z,final,1
		2026-12-01T08:00:00.000Z,2027-01-01T07:00:00.000Z,open,2
		2027-01-01T07:00:00.000Z,2027-02-01T07:00:00.000Z,open,1`},
	{"priced", "3", `
		1,2025-05-06T09:00:00.000Z,2025-05-06T10:00:00.000Z,final,1,9
		1,2025-05-06T10:00:00.000Z,2025-05-06T11:00:00.000Z,open,1,9`, `
		1,2025-05-06T09:00:00.000Z,2025-05-06T10:00:00.000Z,final,1,9
		1,2025-05-06T10:00:00.000Z,2025-05-06T11:00:00.000Z,open,1,10`},
}

func checkUpgraded(s *server) {
	rows := func(path string) string { return strings.Join(strings.Fields(s.get(path))[1:], " ") }
	for _, upgraded := range upgradedJobs {
		job := "/v1/jobs/" + upgraded.name
		s.await(job, progress.caughtUp)
		equal(s.t, "the rows of "+job, rows(job+"/results?format=csv"), strings.Join(strings.Fields(upgraded.after), " "))
		equal(s.t, "the earlier rows of "+job, rows(job+"/results?format=csv&as_of="+upgraded.storedVersion), strings.Join(strings.Fields(upgraded.before), " "))
		var reader replica
		reader.follow(s.subscribe(job+"/changelog"), s.version(job))
		sameRows(s.t, "the changelog of "+job, reader.sorted(), s.rows(job))
	}
}

func TestUpgradeCorrectsWhatTheFirstReleaseLeftOpen(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/upgrade/*.db.gz")
	check(t, err)
	folder, imported := t.TempDir(), t.TempDir()
	check(t, os.Mkdir(filepath.Join(folder, "jobs"), 0o700))
	for _, path := range files {
		check(t, os.WriteFile(filepath.Join(folder, "jobs", strings.TrimSuffix(filepath.Base(path), ".gz")), unzipped(t, path), 0o600))
	}
	s := startServer(t, imported)
	for _, job := range upgradedJobs {
		s.expect(http.StatusCreated, "PUT /v1/jobs/"+job.name+"/import", string(unzipped(t, "testdata/upgrade/"+job.name+".errata.gz")))
	}
	s.kill()
	for _, data := range []string{folder, folder, imported} {
		report, err := serverCommand(t, "verify", "--data", data).CombinedOutput()
		equal(t, "verify, which said "+string(report), err, nil)
		s := startServer(t, data)
		checkUpgraded(s)
		s.kill()
	}
}
