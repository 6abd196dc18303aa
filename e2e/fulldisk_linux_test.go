package e2e

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// TestAFullDisk limits the size of the server's files while it runs.
func TestAFullDisk(t *testing.T) {
	const job = "/v1/jobs/kept"
	data := t.TempDir()
	s, steady := startServer(t, data), startServer(t, t.TempDir())
	s.createJob(job, crashSpecs[job])
	steady.createJob(job, crashSpecs[job])
	limitFiles := func(size uint64) {
		check(t, unix.Prlimit(s.process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
	}
	written := 0
	write := func() (status int, body string) {
		answer, err := s.RoundTrip(s.request("POST "+job+"/events", crashBatch(0, written)))
		check(t, err)
		defer func() { _ = answer.Body.Close() }()
		text, err := io.ReadAll(answer.Body)
		check(t, err)
		if answer.StatusCode == http.StatusOK {
			steady.write("POST "+job+"/events", crashBatch(0, written))
			written++
		}
		return answer.StatusCode, string(text)
	}
	limitFiles(400 << 10)
	status, body := write()
	for status == http.StatusOK && written < 1000 {
		status, body = write()
	}
	for range 3 {
		equal(t, "the status of "+body, status, http.StatusInsufficientStorage)
		contains(t, "the refusal", body, `"code":"storage_full"`)
		equal(t, "the version", s.version(job), written)
		sameRows(t, "while the disk is full", s.rows(job), steady.rows(job))
		status, body = write()
	}
	limitFiles(4 << 10)
	s.expect(http.StatusInsufficientStorage, "PUT /v1/jobs/another", crashSpecs[job])
	s.expect(http.StatusInsufficientStorage, "PUT /v1/jobs/another/import", s.get(job+"/export"))
	limitFiles(unix.RLIM_INFINITY)
	for want, attempts := written+5, 0; written < want; attempts++ {
		status, body = write()
		if status != http.StatusOK {
			equal(t, fmt.Sprint("writes resume, and not ", body), attempts < 600, true)
			time.Sleep(50 * time.Millisecond)
		}
	}
	s.kill()
	equal(t, "the export is a steady server's", startServer(t, data).get(job+"/export?audit=false") == steady.get(job+"/export?audit=false"), true)
}
