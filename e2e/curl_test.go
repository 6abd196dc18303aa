package e2e

import (
	"bufio"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// shell returns a way to run scripts written for a server at an address. Their
// requests go to this server instead, through its validating client.
func (s *server) shell(address string) func(script string) *exec.Cmd {
	t := s.t
	t.Helper()
	for _, program := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	target, err := url.Parse(s.url)
	check(t, err)
	relay := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: s.client,
	})
	t.Cleanup(relay.Close)
	return func(script string) *exec.Cmd {
		contains(t, "the script", script, address)
		cmd := command(t, "sh", "-ec", strings.ReplaceAll(script, address, relay.Listener.Addr().String()))
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "CURL_HOME=" + t.TempDir()}
		return cmd
	}
}

var consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")

// transcript splits a page's console blocks into commands, which start with "$ " and
// go on in indented lines, and their output.
func transcript(page string) (script, output string) {
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[1]) {
			if typed, ok := strings.CutPrefix(line, "$ "); ok || strings.HasPrefix(line, " ") {
				script += typed
			} else {
				output += line
			}
		}
	}
	return script, output
}

var commitTime = regexp.MustCompile(`"at":"[^"]+"`)

// withoutCommitTimes blanks the times of the commits in some JSON, which differ from one run to the next.
func withoutCommitTimes(text string) string { return commitTime.ReplaceAllString(text, `"at":""`) }

func TestDocumentedExamples(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"README.md", "docs/getting-started.md", "docs/operations.md", "docs/jobs.md", "docs/input.md", "docs/expressions.md",
		"examples/billing/README.md", "examples/visits/README.md", "examples/sensors/README.md",
		"docs/streams.md", "docs/changing.md", "examples/orders/README.md", "examples/rollup/README.md",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			page, err := os.ReadFile("../" + name)
			check(t, err)
			script, want := transcript(string(page))
			cmd := startServer(t, t.TempDir()).shell("127.0.0.1:8080")(script)
			cmd.Dir = filepath.Dir("../" + name)
			_, err = os.ReadDir(cmd.Dir) // so that the test cache sees the files that curl sends
			check(t, err)
			got, err := cmd.CombinedOutput()
			if err != nil || withoutCommitTimes(string(got)) != withoutCommitTimes(want) {
				t.Errorf("the example printed (error: %v):\n%s\nand the page shows:\n%s", err, got, want)
			}
		})
	}
}

func TestDemoCurlLines(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), "--demo")
	run := s.shell(s.address)
	nextLine := func() string {
		for {
			line, err := s.stdout.ReadString('\n')
			check(t, err)
			line = strings.TrimSpace(line)
			if strings.HasPrefix(line, "curl ") {
				return line
			}
		}
	}
	for _, want := range []string{
		`"refused_events":0`,
		"\nJFK,2013-01-01T10:00:00.000Z,2013-01-01T11:00:00.000Z,final,7,",
		`"id":"UA1545-EWR-0101"`,
		`"cause":["AA1813-JFK-0102"]`,
		`"code":"late"`,
		`"inserted":1`,
	} {
		line := nextLine()
		output, err := run(line).Output()
		check(t, err)
		contains(t, line, string(output), want)
	}

	// The last line follows the changelog until it is ended.
	curl := run("exec " + nextLine())
	output, err := curl.StdoutPipe()
	check(t, err)
	check(t, curl.Start())
	defer func() { _, _ = curl.Process.Kill(), curl.Wait() }()
	var consumer replica
	consumer.follow(&stream{s.client, bufio.NewReader(output)}, s.version(flights))
	want := decode[struct{ Rows []row }](t, []byte(s.get(flights+"/results?key=JFK"))).Rows
	sameRows(t, "JFK's changelog", consumer.sorted(), want)
}
