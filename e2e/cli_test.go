package e2e

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
)

const (
	cliSpec   = "input: {key: k, watermark: {delay: 0s}}\nwindow: {type: tumbling, size: 10s}\naggregates:\n  sum: {fn: sum, field: v}\n"
	cliEvents = `{"id":"a","k":"x","time":1,"v":0.1}` + "\n" + `{"id":"b","k":"x","time":2,"v":0.2}` + "\n"
	cliWindow = "1970-01-01T00:00:00.000Z,1970-01-01T00:00:10.000Z"
	cliHeader = "k,start,end,phase,count,sum\n"
)

// startCLI has a server with the job "j".
func startCLI(t *testing.T) (*cli, *server) {
	t.Parallel()
	s := startServer(t, t.TempDir())
	c := newCLI(t, s.url)
	c.exits(0, "jobs create j -", cliSpec)
	return c, s
}

func TestCLISendsEachForm(t *testing.T) {
	c, _ := startCLI(t)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(w, cliEvents)
	check(t, w.Close())
	encoder, err := zstd.NewWriter(nil)
	check(t, err)
	const csv = "Title\n\nID;K;Time;V\r\na;x;1970-01-01 00:00:01;0,1\r\nb;x;1970-01-01 00:00:02;0,2\r\n"
	for name, text := range map[string]string{
		"ndjson": cliEvents, "joined": "\ufeff" + strings.ReplaceAll(cliEvents, "\n", ""),
		"indented": strings.NewReplacer("{", "{\n ", ",", ",\n ", "}", "\n}").Replace(cliEvents),
		"array":    "[" + strings.Replace(cliEvents, "\n", ",", 1) + "]",
		"gzip":     zipped.String(), "zstd": string(encoder.EncodeAll([]byte(csv), nil)),
		"csv": csv, "tsv": strings.ReplaceAll(csv, ";", "\t"),
		"utf16": "\xff\xfe" + strings.Join(strings.Split(cliEvents, ""), "\x00") + "\x00",
	} {
		c.exits(0, "jobs create "+name+" -", cliSpec)
		c.file(name, text)
		contains(t, name, c.output("send --batch 1 "+name+" "+name), `"batches":2`)
		stdout, _ := c.exits(0, "send "+name, text)
		contains(t, name+" again", stdout, `"unchanged":2`)
		equal(t, name, c.output("results -f csv "+name), cliHeader+"x,"+cliWindow+",open,2,0.3\n")
	}
	c.complains(1, "send j", zipped.String()[:zipped.Len()-12], "unexpected EOF")
}

func TestCLINamesLinesOfTheFile(t *testing.T) {
	c, _ := startCLI(t)
	c.file("bad.json", "\n"+cliEvents+"\n{\n\"time\": 3\n}\n{\"time\": 4, \"v\": \"ten\"}\n{\"time\": 5}\n")
	c.complains(3, "send j bad.json --batch 2", "", "bad.json:8: invalid_event: v:")
	c.complains(4, "send j bad.json --batch 2 --skip-invalid", "", "bad.json:8: invalid_event: v:")
	c.file("late.csv", "id,time,v\nc,1970-01-01 00:01,1\n\nd,1970-01-01 00:01,1\ne,1970-01-01 00:00,1\n")
	c.complains(4, "send j late.csv --batch 2", "", "late.csv:5: late:")
}

func TestCLIRetriesAndRepeats(t *testing.T) {
	c, s := startCLI(t)
	target, err := url.Parse(s.url)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var writes atomic.Int32
	lossy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && writes.Add(1)%2 == 1 { // commits, and loses the answer
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	defer lossy.Close()
	const anonymous = `{"time":1} {"time":2} {"time":3}`
	c.complains(0, "send j --batch 1 --url "+lossy.URL, anonymous, "trying again")
	for range 2 {
		c.exits(0, "send j --batch 2 --idempotency-key monday", anonymous)
	}
	contains(t, "the rows", c.output("results j"), `"count":6`)
	c.complains(1, "send j --retry-for 0 --url "+lossy.URL, anonymous, "503")
}

func TestCLIExitCodes(t *testing.T) {
	c, _ := startCLI(t)
	contains(t, "the version", c.output("--version"), "errata ")
	contains(t, "the help", c.output(""), "Exit codes")
	c.complains(2, "results", "", "--help")
	c.complains(2, "results j --format xml", "", "--format")
	c.complains(2, "jobs --url nowhere", "", "not a URL")
	c.complains(2, "explain j", "", "--event")
	c.complains(1, "send j missing", "", "missing")
	c.complains(3, "results other", "", "unknown_job")
	c.complains(3, "jobs create j {}", "", "job_exists")
	c.complains(3, "jobs create k {windw:1}", "", "invalid_spec")
	c.complains(3, "retract j nobody", "", "unknown_event")
	c.complains(3, "explain j --event nobody", "", "nobody")
	c.complains(3, "query j {form:1}", "", "form")
	c.output("watermark j 100")
	c.complains(3, "watermark j 99", "", "watermark_regression")
	c.complains(4, "send j", cliEvents, "2 line(s) were refused")
	c.output("jobs delete j")
	equal(t, "the jobs", c.output("jobs list -f json"), "[]\n")
}

func TestCLITokens(t *testing.T) {
	t.Parallel()
	const token = "a-token-for-this-test"
	c := newCLI(t, startServer(t, t.TempDir(), "--token", token).url)
	c.complains(3, "jobs", "", "unauthorized")
	c.file("token", token+"\n")
	c.output("jobs --token-file token")
	c.file("wrong", "another-token-for-this-test")
	c.env = append(c.env, "ERRATA_TOKEN_FILE=wrong")
	c.output("jobs --token " + token)
	c.env = c.env[:len(c.env)-1]
	contains(t, "the help of a command", c.output("help send"), "--skip-invalid")
	c.env = append(c.env, "ERRATA_TOKEN="+token)
	c.output("jobs")
	if strings.Contains(c.output("--help"), token) {
		t.Error("the help shows the token")
	}
}

func TestCLITrustsOnlyKnownCertificates(t *testing.T) {
	c, s := startCLI(t)
	target, err := url.Parse(s.url)
	check(t, err)
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(target))
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	defer front.Close()
	_, stderr := c.exits(1, "jobs --url "+front.URL, "")
	equal(t, "the lines of "+stderr, strings.Count(stderr, "\n"), 1)
	c.file("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	contains(t, "the jobs", c.output("jobs --ca-file ca.pem --url "+front.URL), `"name":"j"`)
}

func TestCLIReads(t *testing.T) {
	c, s := startCLI(t)
	c.exits(0, "send j", cliEvents+`{"k":"=a,\"b\"","time":3}`)
	equal(t, "the CSV", c.output("results j -f csv"), s.get("/v1/jobs/j/results?format=csv"))
	equal(t, "the NDJSON", c.output("results j"), s.get("/v1/jobs/j/results?format=ndjson"))
	contains(t, "a dry run", c.output("retract j a --dry-run"), `"cause":["a"]`)
	contains(t, "the receipt", c.output("retract j a b"), `"retracted":2`)
	equal(t, "the past", len(decode[[]row](t, []byte(c.output("results j --key x --as-of 1 -f json")))), 1)
	equal(t, "a query", c.output(`query j {"from":0} --group-by k -f csv`), "k,count,sum\n\"'=a,\"\"b\"\"\",1,\n")
	contains(t, "a row that is gone", c.output("explain j --key x --start 0 --end 10"), `{"row":null,"events":[],"history":[{"version":1`)
	contains(t, "a row as CSV", c.output("explain j --at 0 -f csv"), "\nevent,,")
	contains(t, "an event", c.output("explain j --event a"), `{"version":2,"op":"retract","event":null,"at":"`)
	contains(t, "the job", c.output("jobs show j -f table"), `"size": "10s"`)

	c.exits(0, "send j", `{"k":"\u001b[2J\u009b\u202e","time":3}`)
	for _, format := range []string{"table", "csv", "json"} {
		contains(t, format, c.output("results j -f "+format), `\u001b[2J\u009b\u202e`)
	}
}

func TestCLIExportAndImport(t *testing.T) {
	c, _ := startCLI(t)
	c.exits(0, "send j", cliEvents)
	c.output("export j saved")
	c.exits(3, "export other saved", "")
	files, err := os.ReadDir(c.folder)
	check(t, err)
	equal(t, "the files", len(files), 1)
	c.output("import copy saved")
	equal(t, "the copy", c.output("results copy"), c.output("results j"))
	export := c.output("export j -")
	c.exits(3, "import half -", export[:len(export)/2])
	c.exits(0, "import whole -", export)
}

func TestCLITailNoticesARestoreAtTheSameVersion(t *testing.T) {
	c, s := startCLI(t)
	c.output("export j saved")
	c.exits(0, "send j", cliEvents)
	position := decode[struct{ Position string }](t, []byte(s.get("/v1/jobs/j/results"))).Position
	equal(t, "the changes since", c.output("tail j --no-follow --after "+position), "")
	c.output("jobs delete j")
	c.output("import j saved")
	c.exits(0, "send j", `{"k":"y","time":1,"v":1}`)
	c.complains(0, "tail j --no-follow --after "+position, "", "reset")
}

func TestCLIPrintsWarnings(t *testing.T) {
	c, _ := startCLI(t)
	c.file("days.yaml", "timezone: Europe/Berlin\nwindow: {type: tumbling, size: 1d}\naggregates: {sum: {fn: sum, field: typo}}\n")
	for _, line := range []string{"jobs create days days.yaml", "jobs show days", "jobs list", "run days.yaml -"} {
		c.complains(0, line, cliEvents, "warning: timezone does not move")
	}
	for _, line := range []string{"run days.yaml - --batch 1", "send days --batch 1"} {
		_, stderr := c.exits(0, line, cliEvents)
		equal(t, "the warnings of the field in "+stderr, strings.Count(stderr, `has the field "typo"`), 1)
	}
	c.complains(0, "query days --group-by country", "", `warning: none of the events in the range has a value in the field "country"`)
}

func TestCLITailsALiveSend(t *testing.T) {
	c, _ := startCLI(t)
	equal(t, "no changes", c.output("tail j --no-follow"), "")
	tail, send := c.command("tail", "j", "--after", "0"), c.command("send", "j")
	var said strings.Builder
	tail.Stderr = &said
	changes, err := tail.StdoutPipe()
	check(t, err)
	events, err := send.StdinPipe()
	check(t, err)
	check(t, tail.Start())
	check(t, send.Start())
	_, err = io.WriteString(events, cliEvents) // and the pipe stays open
	check(t, err)
	line, err := bufio.NewReader(changes).ReadString('\n')
	check(t, err)
	contains(t, "the change", line, `{"version":1,"op":"insert"`)
	check(t, tail.Process.Signal(os.Interrupt))
	check(t, tail.Wait())
	contains(t, "the farewell", said.String(), "--after 1@")
	check(t, send.Process.Signal(os.Interrupt))
	_ = send.Wait()
	equal(t, "the exit code of an interrupted send", send.ProcessState.ExitCode(), 130)
	equal(t, "a snapshot", c.output("tail j --snapshot --no-follow -f csv"),
		"version,op,k,start,end,phase,count,sum,cause\n1,insert,x,"+cliWindow+",open,2,0.3,\n")
}

func TestCLIDocumentedExamples(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"../docs/cli.md", "../docs/recipes.md"} {
		newCLI(t, startServer(t, t.TempDir()).url).follow(path)
	}
}

// follow runs the commands on a page, which must print what it shows.
func (c *cli) follow(path string) {
	t := c.t
	page, err := os.ReadFile(path)
	check(t, err)
	script, want := transcript(string(page))
	cmd := command(t, "sh", "-ec", script)
	c.env = append(c.env, "PATH="+filepath.Dir(c.binary)+":"+os.Getenv("PATH"))
	cmd.Dir, cmd.Env = c.folder, c.env
	if got, err := cmd.CombinedOutput(); err != nil || string(got) != want {
		t.Errorf("the example printed (error: %v):\n%s\nand the page shows:\n%s", err, got, want)
	}
}
