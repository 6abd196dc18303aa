package e2e

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// tracedCalls are the system calls that change a file or a folder, sync one, or send an answer.
// A question mark lets a processor lack the call.
const tracedCalls = "openat,mkdirat,?renameat,renameat2,unlinkat,pwrite64,ftruncate,fsync,fdatasync,write"

// tracedServer is a server whose system calls strace records.
type tracedServer struct {
	*server
	traceFile string
}

// startTraced starts a server under strace, which tampers with each sync as its option
// --inject describes.
func startTraced(t *testing.T, data, tampering string) tracedServer {
	t.Helper()
	traceFile := filepath.Join(t.TempDir(), "trace")
	options := []string{
		"--daemonize", // The process that the test starts and kills is then the server itself.
		"--follow-forks", "--decode-fds=path", "--strings-in-hex=all", "--string-limit=16777216", "--signal=none",
		"--output=" + traceFile, "--trace=" + tracedCalls, "--inject=fsync,fdatasync:" + tampering,
	}
	program := serverCommand(t, "--listen", "127.0.0.1:0", "--data", data, "--log-format", "json")
	cmd := command(t, peerProgram(t, "strace"), append(options, program.Args...)...)
	return tracedServer{start(t, cmd).awaitReady(), traceFile}
}

// systemCall is one call of a trace.
type systemCall struct {
	name string
	args []string
	// result is negative if the call failed, never returned, or was not let through to the kernel.
	result int
}

// traceEvent is the start or the end of a call. Other threads' calls may come between the two.
type traceEvent struct {
	*systemCall
	isEnd bool
}

var (
	callStart = regexp.MustCompile(`^(\d+) +(\w+)\((.*?)(?: <unfinished \.\.\.>|\) += (.*))$`)
	callEnd   = regexp.MustCompile(`^(\d+) +<\.\.\. \w+ resumed>.*\) += (.*)$`)
)

// events stops the server, and returns all that it did, in order.
func (s tracedServer) events() (events []traceEvent) {
	check(s.t, s.process.Signal(os.Interrupt))
	s.wait() // This waits for strace too, which shares the server's log.
	trace, err := os.ReadFile(s.traceFile)
	check(s.t, err)
	latestOfThread := map[string]*systemCall{}
	for line := range strings.SplitSeq(string(trace), "\n") {
		var thread, result string
		if match := callStart.FindStringSubmatch(line); match != nil {
			thread, result = match[1], match[4]
			latestOfThread[thread] = &systemCall{name: match[2], args: strings.Split(match[3], ", "), result: -1}
			events = append(events, traceEvent{latestOfThread[thread], false})
		} else if match := callEnd.FindStringSubmatch(line); match != nil {
			thread, result = match[1], match[2]
		}
		number := result[:len(result)-len(strings.TrimLeft(result, "0123456789"))]
		if number != "" && !strings.Contains(result, "INJECTED") {
			latestOfThread[thread].result = atoi(s.t, number)
			events = append(events, traceEvent{latestOfThread[thread], true})
		}
	}
	return events
}

// text returns an argument that is a string, or the path of one that is a file descriptor.
func (c *systemCall) text(t *testing.T, arg int) string {
	_, escaped, _ := strings.Cut(c.args[arg], `\x`)
	if end := strings.IndexAny(escaped, `">`); end >= 0 {
		escaped = escaped[:end]
	}
	text, err := hex.DecodeString(strings.ReplaceAll(escaped, `\x`, ""))
	check(t, err)
	return string(text)
}

func atoi(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(text)
	check(t, err)
	return n
}
