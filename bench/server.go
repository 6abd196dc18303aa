package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"
)

// server is a server process and its data folder.
type server struct {
	args   []string
	data   string
	cmd    *exec.Cmd
	url    string
	client *http.Client
	// token is sent with each request, unless it is "".
	token string
	// sendsKeys is whether each POST to the server has a random Idempotency-Key, as the Go client's do.
	sendsKeys bool
	// peakKiB is the most anonymous memory that any of its processes was seen with.
	peakKiB atomic.Int64
}

// newServer has the usual settings.
func (b *bench) newServer(data string, args ...string) *server {
	return &server{
		data:      data,
		sendsKeys: true,
		args:      append([]string{b.binary, "--listen=127.0.0.1:0", "--data", data, "--log-format=json", fmt.Sprint("--pprof=", b.Profile != "")}, args...),
		client:    &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}},
	}
}

// withServer runs use on a new server.
func (b *bench) withServer(use func(*server) error, args ...string) error {
	s := b.newServer(filepath.Join(b.scratch, "data"), args...)
	if err := s.start(); err != nil {
		return err
	}
	err := use(s)
	s.kill()
	return errors.Join(err, os.RemoveAll(s.data))
}

// withJob runs use on a new server with one job.
func (b *bench) withJob(spec string, use func(*server) error, args ...string) error {
	return b.withServer(func(s *server) error {
		if _, err := s.call(http.MethodPut, jobPath, []byte(spec)); err != nil {
			return err
		}
		return use(s)
	}, args...)
}

func (s *server) start() error {
	s.cmd = exec.Command(s.args[0], s.args[1:]...)
	stderr, err := s.cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := s.cmd.Start(); err != nil {
		return err
	}
	go s.watchMemory(s.cmd.Process.Pid)
	address := make(chan string)
	go func() {
		defer close(address)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			var entry struct{ Level, Msg, Address string }
			if err := json.Unmarshal(lines.Bytes(), &entry); err != nil || entry.Level != "INFO" {
				fmt.Fprintln(os.Stderr, lines.Text())
			} else if entry.Msg == "listening" {
				address <- entry.Address
			}
		}
	}()
	listening, ok := <-address
	if !ok {
		return errors.Join(errors.New("the server did not start"), s.cmd.Wait())
	}
	s.url = "http://" + listening
	return nil
}

// awaitReady returns once the server has recovered its jobs.
func (s *server) awaitReady() (err error) {
	const patience = 10 * time.Minute
	for began := time.Now(); time.Since(began) < patience; time.Sleep(10 * time.Millisecond) {
		_, err = s.call(http.MethodGet, "/readyz", nil)
		if err == nil {
			break
		}
	}
	return err
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait() // Its error only reports the kill.
	s.client.CloseIdleConnections()
}

// memory returns a line of the process's status, in MiB.
func (s *server) memory(name string) float64 { return memoryOf(s.cmd.Process.Pid, name) }

// watchMemory samples a process's anonymous memory until it ends, since the system keeps no peak of that.
func (s *server) watchMemory(pid int) {
	for mib := memoryOf(pid, "RssAnon"); mib > 0; mib = memoryOf(pid, "RssAnon") {
		s.peakKiB.Store(max(s.peakKiB.Load(), int64(mib*1024)))
		time.Sleep(20 * time.Millisecond)
	}
}

// peakAnonymous returns the most that watchMemory has seen, in MiB.
func (s *server) peakAnonymous() float64 { return float64(s.peakKiB.Load()) / 1024 }

func memoryOf(pid int, name string) (mib float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), name+":")
	_, _ = fmt.Sscan(rest, &mib) // The size stays 0 if the process has ended.
	return mib / 1024
}

func (s *server) cpuSeconds() (seconds float64) {
	metrics, _ := s.call(http.MethodGet, "/metrics", nil)
	_, rest, _ := strings.Cut(string(metrics), "\nprocess_cpu_seconds_total ")
	_, _ = fmt.Sscan(rest, &seconds)
	return seconds
}

// open returns the body of a successful answer, to read and close.
func (s *server) open(method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequest(method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	if s.sendsKeys && method == http.MethodPost {
		request.Header.Set("Idempotency-Key", rand.Text())
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		problem, _ := io.ReadAll(response.Body)
		return nil, errors.Join(fmt.Errorf("%s %s: %s", method, path, problem), response.Body.Close())
	}
	return response.Body, nil
}

func (s *server) call(method, path string, body []byte) ([]byte, error) {
	answer, err := s.open(method, path, body)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(answer)
	return text, errors.Join(err, answer.Close())
}

// ask is call for an answer in JSON.
func ask[T any](s *server, method, path string, body []byte) (answer T, err error) {
	text, err := s.call(method, path, body)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	return answer, err
}
