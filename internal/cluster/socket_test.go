package cluster

import (
	"context"
	"net"
	"testing"
)

func TestHangingUpEndsAWriteThatNobodyReads(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { check(t, listener.Close()) }()
	open, disconnect := context.WithCancel(t.Context())
	defer disconnect()
	conn, err := dialer{open}.Dial("tcp", listener.Addr().String())
	check(t, err)
	go disconnect()
	for err == nil {
		_, err = conn.Write(make([]byte, 1<<20))
	}
	fails(t, "the write", err, net.ErrClosed)
	_, err = dialer{open}.Dial("tcp", listener.Addr().String())
	fails(t, "dialing again", err, context.Canceled)
}
