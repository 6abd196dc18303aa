//go:build unix

package cluster

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/cluster/natstest"
)

// The server that freezes is the worst one to lose: the leader of the object store, and the
// one that the transfer is connected to.
func TestTransfersOutliveAFrozenServer(t *testing.T) {
	t.Parallel()
	servers := startNATS(t)
	b := dialBus(t, NATS{URLs: servers.URLs(), Name: "test"})
	content := noise(8 * testChunkBytes)
	check(t, b.objects.put(t.Context(), "before", bytes.NewReader(content), testChunkBytes))
	info, err := b.objects.stream.Info(t.Context())
	check(t, err)
	leader := slices.Index([]string{natstest.Name(0), natstest.Name(1), natstest.Name(2)}, info.Cluster.Leader)
	await(t, "the connection is to the leader", func() bool {
		b = dialBus(t, NATS{URLs: servers.URLs(), Name: "test"})
		return b.conn.ConnectedServerName() == info.Cluster.Leader
	})

	// The download starts inside the upload, and freezes the server at its first chunk.
	download := &freezingWriter{freeze: func() { check(t, servers.Freeze(leader)) }}
	midway := readerFunc(func() error {
		check(t, b.objects.get(t.Context(), "before", download))
		return io.EOF
	})
	half := len(content) / 2
	upload := io.MultiReader(bytes.NewReader(content[:half]), midway, bytes.NewReader(content[half:]))
	check(t, b.objects.put(t.Context(), "during", upload, testChunkBytes))
	if !bytes.Equal(download.written, content) {
		t.Error("the download differs from what was stored")
	}
	hasObject(t, b, "during", content)
}

type freezingWriter struct {
	freeze  func()
	written []byte
}

func (w *freezingWriter) Write(b []byte) (int, error) {
	if w.written == nil {
		w.freeze()
	}
	w.written = append(w.written, b...)
	return len(b), nil
}
