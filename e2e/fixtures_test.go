package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Beside the fixtures of releases, testdata/formats/1 holds two larger jobs: for each its
// compacted file, its export, and a sample of its answers. They are never written again.

const fixtureBatches = 45

func fixtureWrite(c *client, name string, n int) receipt {
	line := "POST /v1/jobs/" + name + "/events"
	if name == "joined" {
		line += "?input=" + []string{"a", "b"}[n%2]
	}
	return c.write(line, crashBatch(7, n), fmt.Sprint("Idempotency-Key: ", n))
}

// fixtureAnswers reads a job, and then writes on. It keeps to the fields that the first
// format's answers had, since answers may gain more.
func fixtureAnswers(c *client, name string) (answers string) {
	job := "/v1/jobs/" + name
	opened := upgrade{stored: fixtureBatches, added: c.version(job) - fixtureBatches}
	equal(c.t, "opening added at most one commit", opened.added == 0 || opened.added == 1, true)
	answers = c.get(job+"/results?format=csv") + c.get(job+"/results?format=csv&as_of=38")
	for i, r := range c.rows(job) {
		if i%50 == 0 {
			answers += fmt.Sprintln(decode[struct {
				Events []struct {
					ID, Time string
					Sealed   bool
				}
			}](c.t, []byte(c.get(job+"/members?key="+r.Key[0]+"&start="+r.Start+"&end="+r.End))))
		}
	}
	type commit struct {
		Version int
		Changes []struct {
			Op    string
			Cause []string
		}
	}
	page := decode[struct{ Commits []commit }](c.t, []byte(c.get(job+"/changelog?format=json&after=38")))
	page.Commits = slices.DeleteFunc(page.Commits, func(c commit) bool { return opened.wrote(c.Version) && len(c.Changes) == 0 })
	answers += fmt.Sprintln(page)
	answers += fmt.Sprintln(decode[struct{ Refused []struct{ ID, Code string } }](c.t, []byte(c.get(job+"/refused"))))
	for _, n := range []int{fixtureBatches - 1, fixtureBatches, fixtureBatches + 1} {
		written := fixtureWrite(c, name, n)
		written.Version = opened.released(written.Version)
		answers += fmt.Sprintln(written)
	}
	return answers + c.get(job+"/results?format=csv")
}

func unzipped(t *testing.T, path string) []byte {
	t.Helper()
	packed, err := os.ReadFile(path)
	check(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	contents, err := io.ReadAll(reader)
	check(t, err)
	return contents
}

// sameLines fails at the first line in which two texts differ.
func sameLines(t *testing.T, what, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		equal(t, fmt.Sprintf("line %d of %s", i+1, what), gotLines[i], wantLines[i])
	}
	equal(t, "the number of lines of "+what, len(gotLines), len(wantLines))
}

func TestEveryStoredFormatOpens(t *testing.T) {
	files, err := filepath.Glob("testdata/formats/*/*.db.gz")
	check(t, err)
	equal(t, "there are fixtures", len(files) > 0, true)
	for _, path := range files {
		file := strings.TrimSuffix(filepath.Base(path), ".gz")
		name, _, _ := strings.Cut(file, "@")
		t.Run(filepath.Base(filepath.Dir(path))+"/"+name, func(t *testing.T) {
			data, stem := t.TempDir(), filepath.Join(filepath.Dir(path), name)
			check(t, os.Mkdir(filepath.Join(data, "jobs"), 0o700))
			check(t, os.WriteFile(filepath.Join(data, "jobs", file), unzipped(t, path), 0o600))
			report, err := serverCommand(t, "verify", "--data", data).CombinedOutput()
			equal(t, "verify, which said "+string(report), err, nil)
			want := string(unzipped(t, stem+".answers.gz"))
			sameLines(t, "the file's answers", fixtureAnswers(startServer(t, data).client, name), want)
			s := startServer(t, t.TempDir())
			s.expect(http.StatusCreated, "PUT /v1/jobs/"+name+"/import", string(unzipped(t, stem+".errata.gz")))
			sameLines(t, "the export's answers", fixtureAnswers(s.client, name), want)
		})
	}
}
