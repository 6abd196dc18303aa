package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

// plainUser is the Dockerfile's user and group.
const plainUser = 65532

// imageRootsPath returns where the Dockerfile's last stage has the certificates that it trusts.
func imageRootsPath(t *testing.T) string {
	t.Helper()
	dockerfile, err := os.ReadFile("../Dockerfile")
	check(t, err)
	instruction := regexp.MustCompile(`(?m)^COPY --from=build \S+/ca-certificates\.crt (\S+)$`).FindSubmatch(dockerfile)
	equal(t, "the Dockerfile copies CA roots", instruction != nil, true)
	return string(instruction[1])
}

// emptyRoot lays out what the Dockerfile's last stage holds: the binary, /data, and the roots,
// which here are one certificate.
func emptyRoot(t *testing.T, trusted *x509.Certificate) string {
	t.Helper()
	binary, err := build()
	check(t, err)
	root := t.TempDir()
	program, data := filepath.Join(root, "errata-server"), filepath.Join(root, "data")
	check(t, os.Link(binary, program))
	check(t, errors.Join(os.Chmod(root, 0o755), os.Chmod(program, 0o755), os.Mkdir(data, 0o755)))
	roots := filepath.Join(root, imageRootsPath(t))
	check(t, os.MkdirAll(filepath.Dir(roots), 0o755))
	check(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: trusted.Raw}), 0o644))
	if err := os.Chown(data, plainUser, plainUser); err != nil {
		t.Skipf("root may not give files away here: %v", err)
	}
	return root
}

func TestRunsInAnEmptyRootAsAPlainUser(t *testing.T) {
	t.Parallel()
	if os.Getuid() != 0 {
		t.Skip("chroot needs root")
	}
	// The receiver's certificate is that of a CA, and is signed by it.
	receiver := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	root := emptyRoot(t, receiver.Certificate())
	inRoot := func(address string, args ...string) *exec.Cmd {
		cmd := command(t, "/errata-server", args...)
		cmd.Dir, cmd.Env = "/", []string{"ERRATA_LISTEN=" + address, "ERRATA_DATA=/data"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: plainUser, Gid: plainUser}}
		return cmd
	}
	if err := inRoot("127.0.0.1:0", "--help").Run(); errors.Is(err, syscall.EPERM) {
		t.Skipf("root may not chroot here: %v", err)
	}

	refusal, _ := inRoot(":8080").CombinedOutput()
	contains(t, "a start on the image's address with no token", string(refusal), "ERRATA_TOKEN")

	s := start(t, inRoot("127.0.0.1:0", "--log-format", "json", "--insecure", "--allow-sink-host", receiver.Listener.Addr().String()))
	s.createJob(visits, `{"window": {"type": "tumbling", "size": "1h"}, "timezone": "America/New_York", `+sinksTo(receiver.URL)+`}`)
	s.write("POST "+visits+"/events", `{"time": "2024-01-31 09:30"} {"time": "2024-07-31 09:30"}`)
	equal(t, "the results", s.get(visits+"/results?format=csv"), "start,end,phase,count\n"+
		"2024-01-31T14:00:00.000Z,2024-01-31T15:00:00.000Z,open,1\n"+
		"2024-07-31T13:00:00.000Z,2024-07-31T14:00:00.000Z,open,1\n")
	type sinkStatus struct {
		Version   int
		LastError string `json:"last_error"`
	}
	var sink sinkStatus
	pollFor(t, "an attempt to deliver", func() bool {
		sink = decode[struct{ Sinks []sinkStatus }](t, []byte(s.get(visits))).Sinks[0]
		return sink != sinkStatus{}
	})
	equal(t, "the HTTPS sink", sink, sinkStatus{Version: 1})
	contains(t, "the metrics", s.get("/metrics"), `errata_job_up{job="visits"} 1`)
	check(t, inRoot(s.address, "--health-check").Run())

	recovering := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer recovering.Close()
	probe := inRoot(recovering.Listener.Addr().String(), "--health-check")
	output, _ := probe.CombinedOutput()
	contains(t, "a failed health check", string(output), "not ready")
	equal(t, "its exit code", probe.ProcessState.ExitCode(), 1)

	check(t, s.process.Signal(syscall.SIGTERM))
	code, _ := s.wait()
	equal(t, "the server's exit code", code, 0)
}
