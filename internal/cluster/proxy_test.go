package cluster

import (
	"io"
	"math"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errata-stream/errata/internal/cluster/natstest"
)

// proxy stands before one NATS server, and looks to its clients like a server that freezes
// once a number of bytes have passed. They then find the other servers by themselves.
type proxy struct {
	url    string
	budget atomic.Int64
}

func startProxy(t *testing.T, servers *natstest.Cluster) *proxy {
	first, _, _ := strings.Cut(servers.URLs(), ",")
	address, err := url.Parse(first)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{url: strings.Replace(first, address.Host, listener.Addr().String(), 1)}
	p.freezeAfter(math.MaxInt64)
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(meteredWriter{p, to, t.Context().Done()}, from)
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", address.Host)
			if err != nil { // it is still starting
				_ = client.Close()
				continue
			}
			go forward(client, server)
			go forward(server, client)
		}
	}()
	return p
}

func (p *proxy) freezeAfter(bytes int64) { p.budget.Store(bytes) }

func (p *proxy) isFrozen() bool { return p.budget.Load() < 0 }

type meteredWriter struct {
	proxy *proxy
	to    io.Writer
	done  <-chan struct{}
}

func (w meteredWriter) Write(b []byte) (int, error) {
	if w.proxy.budget.Add(-int64(len(b))) < 0 {
		<-w.done
		return 0, net.ErrClosed
	}
	return w.to.Write(b)
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 2*time.Minute {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
