package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The texts of the customer who is erased. They are too irregular for compression to hide them.
const (
	erasedKey  = "Zq8xWv3Kp7Jm"
	erasedNote = "Hy5Tb9Rn2Lc6"
	erasedID   = "Gd4Fs1Qw0Ue7"
)

const (
	erasable     = "/v1/jobs/usage"
	erasableSpec = `{"input": {"key": "k", "where": "v != 0"}, "window": {"type": "tumbling", "size": "10s"},
		"aggregates": {"sum": {"fn": "sum", "field": "v"}, "notes": {"fn": "distinct", "field": "note"}}}`
	// carrierSpec reads that job, and keeps its keys.
	carrier     = "/v1/jobs/carrier"
	carrierSpec = `{"input": {"from": "usage", "key": "key.0"}, "window": {"type": "tumbling", "size": "20s"},
		"aggregates": {"sum": {"fn": "sum", "field": "sum"}}}`
	eraseRequest = "POST " + erasable + "/erase?reason=request+4411"
	eraseBody    = `{"key": ["` + erasedKey + `"]}`
)

// erasableWrites leave the customer in final and open rows, and in lines of every outcome.
func erasableWrites() (writes [][2]string) {
	event := func(id string, time, v any) string {
		return fmt.Sprintf(`{"id":"%s%s","k":%q,"time":%v,"v":%v,"note":%q}`+"\n", erasedID, id, erasedKey, time, v, erasedNote)
	}
	const events = "POST " + erasable + "/events?on_invalid=skip"
	return [][2]string{
		{events, event("a", 1, 1) + event("b", 2, 2) + event("filtered", 3, 0) + `{"id":"other","k":"x","time":4,"v":4}`},
		{events, event("a", 1, 8) + event("invalid", 5, `"ten"`) + `{"_op":"retract","id":"` + erasedID + `b"}`},
		{"POST " + erasable + "/watermark", `{"to": 20}`},
		{"POST " + erasable + "/checkpoint", ""},
		{events, event("late", 6, 1) + event("open", 21, 1) + `{"id":"more","k":"x","time":22,"v":16}` + "\n" + `{"k":"` + erasedKey + `", broken`},
	}
}

func hasErasedText(text []byte) bool {
	return bytes.Contains(text, []byte(erasedKey)) || bytes.Contains(text, []byte(erasedNote)) || bytes.Contains(text, []byte(erasedID))
}

// filesWithErasedText returns the paths of such files under a folder.
func filesWithErasedText(t *testing.T, folder string) (paths []string) {
	t.Helper()
	check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); hasErasedText(content) { // A folder has none, and a file may be gone by now.
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

// answersAbout returns what a job says about itself through a version.
func answersAbout(get func(path string) string, job string, version int) []byte {
	paths := []string{"", "/export", "/events", "/refused", "/history?start=0&end=100"}
	for v := range version {
		paths = append(paths, fmt.Sprint("/results?as_of=", v+1))
	}
	var all []byte
	for _, path := range paths {
		all = append(all, get(job+path)...)
	}
	return all
}

func TestErasureLeavesNoByte(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"hot": nil, "cold": {"--max-memory", "1"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			data := t.TempDir()
			s := startServer(t, data, flags...)
			s.createJob(erasable, erasableSpec)
			s.createJob(carrier, carrierSpec)
			for _, w := range erasableWrites() {
				s.expect(http.StatusOK, w[0], w[1])
			}
			s.await(carrier, progress.caughtUp)
			s.expect(http.StatusCreated, "POST "+erasable+"/fork", `{"name": "copy"}`)
			equal(t, "the files that have the customer at first", len(filesWithErasedText(t, data)) >= 3, true)
			equal(t, "the answers at first", hasErasedText(answersAbout(s.get, carrier, s.version(carrier))), true)
			consumer := replica{mayRewrite: true}
			live := s.subscribe(erasable + "/changelog")
			consumer.follow(live, s.version(erasable))

			contains(t, "no reason", s.expect(http.StatusBadRequest, "POST "+erasable+"/erase", eraseBody), "reason")
			s.expect(http.StatusAccepted, eraseRequest, eraseBody)
			equal(t, "the task", s.awaitTask(erasable),
				"done: version 5 erased 4 event(s), in 9 line(s). These forks keep their own copies, so erase there too: copy")
			files := filesWithErasedText(t, data)
			equal(t, fmt.Sprint("the count of ", files), len(files), 1)
			contains(t, "the fork's file", filepath.Base(files[0]), "copy")
			for _, job := range []string{erasable, carrier} {
				equal(t, "the answers of "+job, hasErasedText(answersAbout(s.get, job, s.version(job))), false)
				contains(t, "the record", s.get(job), `"reason":"request 4411"`)
				equal(t, "the rows of "+job, s.sums(job+"/results"), "00 final 4; 20 open 16; ")
			}
			consumer.follow(live, s.version(erasable))
			equal(t, "the resets", consumer.resets, 1)
			sameRows(t, "the changelog", consumer.sorted(), s.rows(erasable))
			s.expect(http.StatusGone, "GET "+erasable+"/changelog?format=json&after=2", "")
			s.kill()
			_, log := s.wait()
			equal(t, "the log", hasErasedText([]byte(log)), false)
			check(t, serverCommand(t, "verify", "--data", data).Run())
		})
	}
}

func TestRowsOutlastTheirEvents(t *testing.T) {
	t.Parallel()
	const job, settings = "/v1/jobs/j", restateSpec + `, "restate": true, "retention": "10s", "row_retention": "100s"`
	s := startServer(t, t.TempDir())
	s.createJob(job, "{"+settings+"}")
	s.write("POST "+job+"/events", `{"id":"a","k":"x","time":1,"v":1} {"id":"b","k":"y","time":2,"v":2} {"id":"c","k":"x","time":41,"v":4}`)
	s.write("POST "+job+"/watermark", `{"to":50}`)
	equal(t, "the rows", s.sums(job+"/results"), "00 final 1; 00 final 2; 40 final 4; ")
	s.expect(http.StatusNotFound, "GET "+job+"/events/a", "")
	contains(t, "a restatement", s.expect(http.StatusOK, "POST "+job+"/events"+restating, `{"id":"a","k":"x","time":1,"v":8}`), "cannot be restated")

	s.expect(http.StatusAccepted, "POST "+job+"/migrate", `{"spec": {`+strings.Replace(settings, `"10s"}`, `"5s"}`, 1)+`}}`)
	contains(t, "a migration", s.awaitTask(job), "have outlasted their events, so they cannot be migrated")
	s.expect(http.StatusAccepted, "POST "+job+"/erase?reason=asked", `{"key": ["y"]}`)
	contains(t, "an erasure", s.awaitTask(job), "done")
	equal(t, "the rows after it", s.sums(job+"/results"), "00 final 1; 40 final 4; ")
	s.write("POST "+job+"/watermark", `{"to":110}`)
	equal(t, "the rows at last", s.sums(job+"/results"), "40 final 4; ")
}
