package e2e

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each folder of testdata/formats holds what one stored format wrote: for each job its
// file, its export, and the answers that it gave. They are never written again.

const fixtureBatches = 45

var newFixture = flag.String("new-fixture", "", "write a folder of testdata/formats under this name")

var fixtureSpecs = map[string]string{
	"retained": crashSpecs["/v1/jobs/retained"],
	"joined": `{"inputs":{"a":{"key":"k","time_unit":"ms","watermark":{"delay":"1s"}},"b":{"key":"k","time_unit":"ms","watermark":{"delay":"1s"}}},` +
		`"join":{"type":"asof","left":"a","right":"b"},"window":{"type":"sliding","size":"4s","slide":"2s"},"emit":"fired","lateness":"1s",` +
		`"aggregates":{"mean":{"fn":"avg","field":"b.v"},"kinds":{"fn":"distinct","field":"a.v"}}}`,
}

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
	answers += fmt.Sprintln(decode[struct {
		Commits []struct {
			Version int
			Changes []struct {
				Op    string
				Cause []string
			}
		}
	}](c.t, []byte(c.get(job+"/changelog?format=json&after=38"))))
	answers += fmt.Sprintln(decode[struct{ Refused []struct{ ID, Code string } }](c.t, []byte(c.get(job+"/refused"))))
	for _, n := range []int{fixtureBatches - 1, fixtureBatches, fixtureBatches + 1} {
		answers += fmt.Sprintln(fixtureWrite(c, name, n))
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
			equal(t, "the file answers as it did", fixtureAnswers(startServer(t, data).client, name) == want, true)
			s := startServer(t, t.TempDir())
			s.expect(http.StatusCreated, "PUT /v1/jobs/"+name+"/import", string(unzipped(t, stem+".errata.gz")))
			equal(t, "the export answers as it did", fixtureAnswers(s.client, name) == want, true)
		})
	}
}

func TestWriteANewFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("-new-fixture names none")
	}
	folder, data := filepath.Join("testdata/formats", *newFixture), t.TempDir()
	check(t, os.Mkdir(folder, 0o750))
	keep := func(name string, contents []byte) {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, err := writer.Write(contents)
		check(t, err)
		check(t, writer.Close())
		check(t, os.WriteFile(filepath.Join(folder, name+".gz"), packed.Bytes(), 0o600))
	}
	for name, spec := range fixtureSpecs {
		s := startServer(t, data)
		s.createJob("/v1/jobs/"+name, spec)
		for n := range fixtureBatches {
			if fixtureWrite(s.client, name, n); n%6 == 5 {
				s.expect(http.StatusOK, "POST /v1/jobs/"+name+"/checkpoint", "")
			}
		}
		keep(name+".errata", []byte(s.get("/v1/jobs/"+name+"/export")))
		s.kill() // so that the file has a tail to replay
		check(t, serverCommand(t, "compact", name, "--data", data).Run())
		paths, err := filepath.Glob(filepath.Join(data, "jobs", name+"@*"))
		check(t, err)
		file, err := os.ReadFile(paths[0])
		check(t, err)
		keep(filepath.Base(paths[0]), file)
		s = startServer(t, data)
		keep(name+".answers", []byte(fixtureAnswers(s.client, name)))
		s.kill()
	}
}
