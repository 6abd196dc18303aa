package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// lacking skips a test that needs something, or fails it if ERRATA_REQUIRE_PEERS is set.
func lacking(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("ERRATA_REQUIRE_PEERS") != "" {
		t.Fatalf("%s is missing: run .ci/peers", what)
	}
	t.Skipf("%s is missing: run .ci/peers", what)
}

// peerProgram finds a program that is not ours.
func peerProgram(t *testing.T, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	lacking(t, name)
	return ""
}

// succeed returns the standard output of a command that must exit with 0.
func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &complaints)
	}
	return string(output)
}

// startPeer runs a program until the test ends, and shows its log if the test fails.
func startPeer(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	var log strings.Builder
	cmd.Stderr = &log
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		if t.Failed() {
			t.Logf("the log of %s:\n%s", cmd.Path, &log)
		}
	})
}

// pollFor returns once done does, and fails only if that takes as long as a hang.
func pollFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func vacantAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, listener.Close())
	return listener.Addr().String()
}

func awaitListener(t *testing.T, address string) {
	t.Helper()
	pollFor(t, "a listener at "+address, func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
}

// deployFile returns a file of deploy/ after replacements, each of which must apply.
func deployFile(t *testing.T, name string, oldNew ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../deploy", name))
	check(t, err)
	for i := 0; i < len(oldNew); i += 2 {
		contains(t, name, string(text), oldNew[i])
	}
	return strings.NewReplacer(oldNew...).Replace(string(text))
}

// folderWith returns a new folder with those files.
func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return folder
}
