// Package e2e tests the built server from outside, over loopback sockets.
package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience ends a process that hangs, so that its test fails with the log.
const patience = 3 * time.Minute

var buildFolder string

func TestMain(m *testing.M) {
	var err error
	buildFolder, err = os.MkdirTemp("", "errata-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(buildFolder)
	os.Exit(code)
}

// readSources is for the test cache, which sees what a test reads, and not what its child processes do.
var readSources = sync.OnceValue(func() error {
	sources, err := filepath.Glob("../*.go")
	if err != nil {
		return err
	}
	sources = append(sources, "../go.mod", "../aggregate", "../api", "../client", "../cmd", "../connections", "../examples", "../internal", "../release")
	for _, source := range sources {
		if _, err := os.Stat(source); err != nil {
			return err
		}
		if err := filepath.WalkDir(source, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	return nil
})

var build, buildCLI = builder("errata-server", "../cmd/server"), builder("errata", "../cmd/errata")

// underRaceDetector reports whether these tests were built with -race.
func underRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// builder makes a binary once. It is static, as the Dockerfile's is, unless the tests run under
// the race detector: then the binary does too.
func builder(name, source string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		if err := readSources(); err != nil {
			return "", err
		}
		path := filepath.Join(buildFolder, name)
		cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, source)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if underRaceDetector() {
			cmd = exec.Command("go", "build", "-buildvcs=false", "-race", "-o", path, source)
		}
		if output, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", name, err, output)
		}
		return path, nil
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func contains(t *testing.T, what, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("%s lacks %q:\n%s", what, want, text)
	}
}

// command prepares a program that inherits no variables and ends with the test.
func command(t *testing.T, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{}
	return cmd
}

func serverCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := build()
	check(t, err)
	return command(t, binary, args...)
}

// server is a running process, and a client of it.
type server struct {
	*client
	address string
	process *os.Process
	stdout  *bufio.Reader
	// wait returns the exit code and the log, once the process has ended.
	wait func() (int, string)
}

func startServer(t *testing.T, data string, args ...string) *server {
	t.Helper()
	return start(t, serverCommand(t, append(args, "--listen", "127.0.0.1:0", "--data", data, "--log-format", "json")...))
}

// start runs a server that logs JSON, and returns once it listens.
func start(t *testing.T, cmd *exec.Cmd) *server {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	var log strings.Builder
	listening, logged := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(logged)
		for lines := bufio.NewScanner(io.TeeReader(stderr, &log)); lines.Scan(); {
			var entry struct{ Msg, Address string }
			if json.Unmarshal(lines.Bytes(), &entry) == nil && entry.Msg == "listening" {
				listening <- entry.Address
			}
		}
	}()
	s := &server{process: cmd.Process, stdout: bufio.NewReader(stdout)}
	s.wait = sync.OnceValues(func() (int, string) {
		<-logged
		_ = cmd.Wait() // the exit code tells
		return cmd.ProcessState.ExitCode(), log.String()
	})
	t.Cleanup(func() {
		s.kill()
		_, log := s.wait()
		if _, report, raced := strings.Cut(log, "WARNING: DATA RACE"); raced {
			t.Errorf("the server has a data race:%.8000s", report)
		}
		if t.Failed() {
			const shown = 8 << 10
			t.Logf("the end of the server's log:\n%s", log[max(0, len(log)-shown):])
		}
	})
	select {
	case s.address = <-listening:
	case <-logged:
		t.Fatal("the server ended before it listened")
	}
	s.client = newClient(t, "http://"+s.address)
	return s
}

// kill is kill -9.
func (s *server) kill() {
	_ = s.process.Kill() // it may have ended already
	s.wait()
}
