// Package natstest runs three NATS servers on loopback, for tests and benchmarks. It builds
// them from their Go module, so nothing links them.
package natstest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/deploy"
)

// Program returns the path of nats-server, which "go tool" builds once and keeps in the build cache.
var Program = sync.OnceValues(func() (string, error) {
	path, err := exec.Command("go", "tool", "-n", "nats-server").Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("building nats-server: %w\n%s", err, exit.Stderr)
	}
	return strings.TrimSpace(string(path)), err
})

// Password is the password of the NATS user "errata".
const Password = "only-for-tests"

const pollEvery = 25 * time.Millisecond

// Cluster is three NATS server processes that run with the configuration in deploy/nats.conf.
type Cluster struct {
	dir             string
	clients, routes [3]string
	processes       [3]*exec.Cmd
}

// Start starts the servers, with their data under dir. JetStream is ready a little later: see
// AwaitJetStream.
func Start(dir string) (*Cluster, error) {
	c := &Cluster{dir: dir}
	addresses, err := FreeAddresses(6)
	if err != nil {
		return nil, err
	}
	c.clients = [3]string(addresses)
	c.routes = [3]string(addresses[3:])
	err = os.WriteFile(filepath.Join(dir, "nats.conf"), deploy.NATS, 0o600)
	for i := 0; i < len(c.processes) && err == nil; i++ {
		err = c.Restart(i)
	}
	if err != nil {
		c.Stop()
	}
	return c, err
}

// AwaitJetStream returns once the servers have elected a leader. Until then they may drop
// a request, which costs its sender a whole timeout.
func (c *Cluster) AwaitJetStream(ctx context.Context) error {
	conn, err := nats.Connect(c.URLs(), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(pollEvery))
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for !hasLeader(ctx, js) {
		if ctx.Err() != nil {
			return fmt.Errorf("waiting for JetStream: %w", ctx.Err())
		}
		time.Sleep(pollEvery)
	}
	return nil
}

func hasLeader(ctx context.Context, js jetstream.JetStream) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*pollEvery)
	defer cancel()
	_, err := js.AccountInfo(ctx)
	return err == nil
}

// FreeAddresses returns different addresses on loopback that nothing listens on.
func FreeAddresses(n int) (addresses []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

// URLs returns the servers' addresses, with the user and the password.
func (c *Cluster) URLs() string {
	prefix := "nats://errata:" + Password + "@"
	return prefix + strings.Join(c.clients[:], ","+prefix)
}

// Name returns the name by which NATS reports a server.
func Name(server int) string { return fmt.Sprint("nats", server+1) }

// Restart starts a server that is not running, on the data that it had.
func (c *Cluster) Restart(server int) error {
	path, err := Program()
	if err != nil {
		return err
	}
	cmd := exec.Command(path, "-c", filepath.Join(c.dir, "nats.conf"), "-l", filepath.Join(c.dir, Name(server)+".log"))
	cmd.Env = []string{
		"NATS_NAME=" + Name(server), "NATS_PASSWORD=" + Password, fmt.Sprintf("NATS_DATA=%q", filepath.Join(c.dir, Name(server))),
		fmt.Sprintf("NATS_LISTEN=%q", c.clients[server]), fmt.Sprintf("NATS_ROUTE_LISTEN=%q", c.routes[server]),
	}
	for i, route := range c.routes {
		cmd.Env = append(cmd.Env, fmt.Sprintf(`NATS_ROUTE_%d="nats://route:%s@%s"`, i+1, Password, route))
	}
	cmd.Stderr = os.Stderr
	c.processes[server] = cmd
	return cmd.Start()
}

// Kill ends a server as kill -9 does, and waits for it.
func (c *Cluster) Kill(server int) {
	if cmd := c.processes[server]; cmd != nil && cmd.Process != nil {
		_ = cmd.Process.Kill() // The process may have ended already.
		_ = cmd.Wait()
	}
	c.processes[server] = nil
}

// Stop kills every server.
func (c *Cluster) Stop() {
	for server := range c.processes {
		c.Kill(server)
	}
}
