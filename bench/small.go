package main

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/http/gen"
)

const (
	connections = 256
	smallFor    = 4 * time.Second
)

// smallWrites sets posts of single events against bbolt commits of single values.
func (b *bench) smallWrites() error {
	f, err := b.repeat(func(f *figures) error {
		rate, err := b.bareCommits()
		f.add("bbolt, commits/s", rate)
		return errors.Join(err, b.withJob(tumbling.spec(), func(s *server) error {
			rate, err := s.ingestSingles()
			f.add("Errata, events/s", rate)
			return err
		}))
	})
	if err == nil {
		f.ratio("Errata / bbolt", "Errata, events/s", "bbolt, commits/s")
	}
	return err
}

// ingestSingles posts single events on many connections for a while, and returns the events per second.
func (s *server) ingestSingles() (float64, error) {
	var sent atomic.Int64
	var posts errgroup.Group
	began := time.Now()
	for range connections {
		posts.Go(func() error { return s.postSingles(&sent, began.Add(smallFor)) })
	}
	err := posts.Wait()
	took := time.Since(began)
	status, statusErr := ask[gen.Job](s, http.MethodGet, jobPath, nil)
	return float64(status.ActiveEvents+status.SealedEvents) / took.Seconds(), errors.Join(err, statusErr)
}

// postSingles posts one event at a time on one connection. It writes the requests by
// hand, since http.Client would take more of the machine than the server does.
func (s *server) postSingles(sent *atomic.Int64, until time.Time) error {
	host := strings.TrimPrefix(s.url, "http://")
	conn, err := net.Dial("tcp", host)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	var event []byte
	for answers := bufio.NewReader(conn); time.Now().Before(until); {
		n := sent.Add(1)
		event = appendEvent(event[:0], n, n%usualKeys, firstTime+n/10, n%1000)
		var keyHeader string
		if s.sendsKeys {
			keyHeader = "Idempotency-Key: " + rand.Text() + "\r\n"
		}
		const request = "POST " + jobPath + "/events HTTP/1.1\r\nHost: %s\r\n%sContent-Length: %d\r\n\r\n%s"
		if _, err := fmt.Fprintf(conn, request, host, keyHeader, len(event), event); err != nil {
			return err
		}
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return err
		}
		if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK { // Close reads the body.
			return errors.Join(err, errors.New(response.Status))
		}
	}
	return nil
}

func appendEvent(dst []byte, id, key, time, value int64) []byte {
	return fmt.Appendf(dst, `{"id":"e%d","key":"k%d","time":%d,"value":%d}`+"\n", id, key, time, value)
}

func (b *bench) bareCommits() (rate float64, err error) {
	path := filepath.Join(b.scratch, "bare.db")
	db, err := bolt.Open(path, 0o600, nil)
	if err != nil {
		return 0, err
	}
	var n int64
	began := time.Now()
	for ; err == nil && time.Since(began) < smallFor; n++ {
		err = db.Update(func(tx *bolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists([]byte("events"))
			if err != nil {
				return err
			}
			return bucket.Put(binary.BigEndian.AppendUint64(nil, uint64(n)), appendEvent(nil, n, n, firstTime, n))
		})
	}
	return float64(n) / time.Since(began).Seconds(), errors.Join(err, db.Close(), os.Remove(path))
}
