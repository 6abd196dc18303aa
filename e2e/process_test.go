package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestSIGTERMEndsStreamsAndExitsCleanly(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s := startVisits(t, data)
	before := s.rows(visits)
	streams := []*stream{s.subscribe(visits + "/changelog"), s.subscribe(visits + "/changelog?snapshot=true&key=ada")}
	for _, changes := range streams {
		new(replica).follow(changes, 1)
	}

	check(t, s.process.Signal(syscall.SIGTERM))
	for _, changes := range streams {
		if e, ok := changes.next(); ok {
			t.Errorf("the stream went on with %s", e.data)
		}
	}
	code, log := s.wait()
	equal(t, "the exit code", code, 0)
	contains(t, "the log", log, `"msg":"stopped"`)
	sameRows(t, "after a restart", startServer(t, data).rows(visits), before)
}

func TestFlagsAreVariables(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	cmd := serverCommand(t)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{
		"ERRATA_LISTEN=127.0.0.1:0", "ERRATA_DATA=" + data, "ERRATA_DEMO=true",
		"ERRATA_LOG_FORMAT=json", "ERRATA_LOG_LEVEL=debug", "ERRATA_MAX_REQUEST_BYTES=100",
	}
	s := start(t, cmd)
	if strings.HasSuffix(s.address, ":8080") {
		t.Errorf("the server listens on %s", s.address)
	}
	contains(t, "the jobs", s.get("/v1/jobs"), `"name":"flights"`)
	contains(t, "the refusal", s.expect(http.StatusRequestEntityTooLarge, "POST "+flights+"/events", visitsFeed), "100 bytes")
	check(t, s.process.Signal(syscall.SIGTERM))
	_, log := s.wait()
	contains(t, "the log", log, `"level":"DEBUG","msg":"request"`)
	if files, err := os.ReadDir(data); len(files) == 0 {
		t.Errorf("the data folder is empty: %v", err)
	}
}

func TestSecondServerOnAFolderIsRefused(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	first := startVisits(t, data)
	second := serverCommand(t, "--listen", "127.0.0.1:0", "--data", data)
	output, _ := second.CombinedOutput()
	equal(t, "the exit code", second.ProcessState.ExitCode(), 1)
	contains(t, "the log", string(output), "another server is using the data folder")
	equal(t, "the first server's next version", first.write("DELETE "+visits+"/events/a", "").Version, 2)
}
