package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// trickle sends an endless body, a byte after each pause, and returns the status line.
func (c *client) trickle(line string, pause time.Duration, headers ...string) string {
	c.t.Helper()
	request := c.request(line, "", headers...)
	body, feed := io.Pipe()
	defer func() { _ = body.Close() }()
	request.Body, request.ContentLength = body, -1
	go func() {
		for _, err := feed.Write([]byte(" ")); err == nil; _, err = feed.Write([]byte(" ")) {
			select {
			case <-time.After(pause):
			case <-request.Context().Done():
			}
		}
	}()
	answer, err := c.RoundTrip(request)
	check(c.t, err)
	check(c.t, answer.Body.Close())
	return answer.Proto + " " + answer.Status
}

// beginUpload announces a body of events, sends its start, and returns the connection.
func (s *server) beginUpload(job string, length int, start string) net.Conn {
	s.t.Helper()
	connection, err := net.Dial("tcp", s.address)
	check(s.t, err)
	s.t.Cleanup(func() { _ = connection.Close() })
	_, err = fmt.Fprintf(connection, "POST %s/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", job, length, start)
	check(s.t, err)
	return connection
}

func statusOn(t *testing.T, connection net.Conn) int {
	t.Helper()
	answer, err := http.ReadResponse(bufio.NewReader(connection), nil)
	check(t, err)
	check(t, answer.Body.Close())
	return answer.StatusCode
}

// offer posts events, from any goroutine, and returns the status.
func (c *client) offer(job, body string) int {
	answer, err := c.RoundTrip(c.request("POST "+job+"/events", body))
	if err != nil {
		c.t.Error(err)
		return 0
	}
	defer func() { _ = answer.Body.Close() }()
	if text, _ := io.ReadAll(answer.Body); answer.StatusCode == http.StatusTooManyRequests &&
		(answer.Header.Get("Retry-After") == "" || !bytes.Contains(text, []byte("--max-in-flight-bytes"))) {
		c.t.Errorf("the refusal does not say what to do: %s", text)
	}
	return answer.StatusCode
}

// flood posts a body many times at once. Each must get that status or 429, and one that status.
func (c *client) flood(job, body string, times, status int) {
	var all sync.WaitGroup
	var served atomic.Bool
	for range times {
		all.Go(func() {
			if got := c.offer(job, body); got == status {
				served.Store(true)
			} else if got != http.StatusTooManyRequests {
				c.t.Errorf("got status %d, want %d or 429", got, status)
			}
		})
	}
	all.Wait()
	equal(c.t, "one was served", served.Load(), true)
}

func TestSmallBodiesThatInflate(t *testing.T) {
	t.Parallel()
	s := startCapped(t, usualCapBytes, t.TempDir())
	s.createJob(visits, visitsSpec)
	for _, newWriter := range []func(io.Writer) (io.WriteCloser, error){
		func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
		func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, zstd.WithWindowSize(32*mebibyte)) },
	} {
		compress := func(text string) string {
			var out strings.Builder
			w, err := newWriter(&out)
			check(t, err)
			_, err = io.WriteString(w, text)
			check(t, err)
			check(t, w.Close())
			return out.String()
		}
		full := compress(padded(`{"time": 1}_`, " ", 64*mebibyte))
		equal(t, "at the limit", s.write("POST "+visits+"/events", full).Inserted, 1)
		contains(t, "the refusal", s.expect(http.StatusRequestEntityTooLarge, "POST "+visits+"/events", full+compress(" ")), "64 MiB")
		s.flood(visits, strings.Repeat(full, 32), 24, http.StatusRequestEntityTooLarge)
	}
}

// Served all at once, either flood would take more than the cap.
func TestManyLargeBodiesAtOnce(t *testing.T) {
	t.Parallel()
	s := startCapped(t, usualCapBytes, t.TempDir())
	s.createJob(visits, visitsSpec)
	s.flood(visits, padded(`{"time": 1}_`, " ", 48*mebibyte), 24, http.StatusOK)
	s.flood(visits, strings.Repeat(`{"time":1}`+"\n", 300_000)+"{}", 48, http.StatusBadRequest)
	s.write("POST "+visits+"/events", visitsFeed)
}

func TestSlowUploadsEndAndStreamsDoNot(t *testing.T) {
	t.Parallel()
	s := startCapped(t, usualCapBytes, t.TempDir(), "--upload-timeout", "2s")
	s.createJob(visits, visitsSpec)
	changes := s.subscribe(visits + "/changelog")
	stalled, unread := s.beginUpload(visits, 100, "{"), s.beginUpload("/v1/jobs/none", 100, "{")
	equal(t, "a trickle", s.trickle("POST "+visits+"/events", 300*time.Millisecond), "HTTP/1.1 408 Request Timeout")
	equal(t, "a stall", statusOn(t, stalled), http.StatusRequestTimeout)
	equal(t, "a stall that nothing reads", statusOn(t, unread), http.StatusNotFound)

	const pieces, pieceBytes = 30, 8 << 10
	steady := s.beginUpload(visits, len(visitsFeed)+pieces*pieceBytes, visitsFeed)
	for range pieces {
		time.Sleep(100 * time.Millisecond)
		_, err := io.WriteString(steady, strings.Repeat(" ", pieceBytes))
		check(t, err)
	}
	equal(t, "a long and steady upload", statusOn(t, steady), http.StatusOK)
	new(replica).follow(changes, 1)
}

func TestBusyJobLeavesRoomForAQuietOne(t *testing.T) {
	t.Parallel()
	const busy = "/v1/jobs/busy"
	s := startCapped(t, usualCapBytes, t.TempDir(), "--max-in-flight-bytes", fmt.Sprint(4*mebibyte), "--upload-timeout", "2m")
	s.createJob(busy, visitsSpec)
	s.createJob(visits, visitsSpec)
	large := padded(`{"time": 1}_`, " ", 16*mebibyte)
	for range 100 {
		s.beginUpload(busy, 64*mebibyte, "{")
	}
	equal(t, "a body over the whole budget, beside lengths that lie", s.offer(busy, large), http.StatusOK)

	var uploads []net.Conn
	for full := false; !full; full = s.offer(busy, large) != http.StatusOK {
		for range 100 {
			uploads = append(uploads, s.beginUpload(busy, mebibyte, strings.Repeat(" ", 40<<10)))
		}
	}
	equal(t, "the busy job", s.offer(busy, large[:mebibyte]), http.StatusTooManyRequests)
	equal(t, "the quiet job", s.offer(visits, large[:mebibyte/8]), http.StatusOK)
	equal(t, "its rows", len(s.rows(visits)), 1)
	for _, connection := range uploads {
		check(t, connection.Close())
	}
	equal(t, "the busy job, later", s.offer(busy, large), http.StatusOK)
}

func TestStreamPastTheLimitIsToldToRetry(t *testing.T) {
	t.Parallel()
	s := startCapped(t, usualCapBytes, t.TempDir(), "--max-streams", "4")
	for _, job := range []string{visits, "/v1/jobs/quiet"} {
		s.createJob(job, visitsSpec)
		s.write("POST "+job+"/events", visitsFeed)
	}
	for range 2 {
		new(replica).follow(s.subscribe(visits+"/changelog"), 1)
	}
	equal(t, "a third stream", s.get(visits+"/changelog"), "retry: 1000\n\n")
	new(replica).follow(s.subscribe("/v1/jobs/quiet/changelog"), 1)
}
