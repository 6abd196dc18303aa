package cluster

import (
	"context"
	"net"

	"github.com/nats-io/nats.go"
)

// dialer makes the sockets of a NATS connection, and closes them when a context ends.
//
// The NATS client holds its connection's lock while it dials, shakes hands and writes, and
// every call waits for that lock whatever its own context says. Closing the socket is the
// only way to free those calls from a server that has stopped reading.
type dialer struct{ open context.Context }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: nats.DefaultTimeout}).DialContext(d.open, network, address)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn, unwatch: context.AfterFunc(d.open, func() { _ = conn.Close() })}, nil
}

// socket is a connection that its dialer closes when the dialer's context ends.
type socket struct {
	net.Conn
	unwatch func() bool
}

func (s *socket) Close() error {
	s.unwatch()
	return s.Conn.Close()
}
