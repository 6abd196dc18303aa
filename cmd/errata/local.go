package main

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"

	"github.com/errata-stream/errata/client"
	api "github.com/errata-stream/errata/internal/http"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/zone"
)

// withLocalServer runs the server's own handler over a temporary folder, and connects to it with no socket.
func withLocalServer(ctx context.Context, zones *zone.Database, use func(*client.Client) error) error {
	folder, err := os.MkdirTemp("", "errata-run-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	log, collectors := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})), metrics.New()
	jobs, err := job.Open(folder, job.Config{Log: log, Metrics: collectors, Zones: zones})
	if err != nil {
		return err
	}
	defer func() { _ = jobs.Close() }() // its data is about to go
	running, stop := context.WithCancel(ctx)
	server := &http.Server{Handler: api.NewHandler(running, api.Config{
		Jobs: jobs, Metrics: collectors, Log: log, MaxRequestBytes: api.DefaultMaxRequestBytes,
	})}
	listener := &pipeListener{make(chan net.Conn), running}
	go func() { _ = server.Serve(listener) }() // until stop
	defer func() { stop(); _ = server.Close() }()
	c, err := client.New("http://localhost", client.Options{
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: listener.dial}},
		Timeout:    math.MaxInt64, RetryFor: -1,
	})
	if err != nil {
		return err
	}
	return use(c)
}

// pipeListener accepts connections in memory, until running ends.
type pipeListener struct {
	accepted chan net.Conn
	running  context.Context
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.accepted <- far:
		return near, nil
	case <-l.running.Done():
		return nil, errors.Join(l.running.Err(), near.Close())
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.running.Done():
		return nil, net.ErrClosed
	}
}

func (*pipeListener) Close() error   { return nil }
func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }
