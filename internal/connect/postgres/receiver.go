package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// tick is how often the receiver looks whether the job has more on disk, while nothing else happens.
	tick = 100 * time.Millisecond
	// reportEvery is the longest time between two reports, which keep the server from hanging up.
	reportEvery = time.Second
	// maxSilence is how long a server may leave the reports unanswered.
	maxSilence = time.Minute
	// A receiver is at most maxChunks ahead of its reader, each of about chunkBytes at the most.
	chunkBytes, maxChunks = 128 << 10, 32
)

// receiver is the only user of a connection that streams a slot. It passes the messages on, and tells the server
// how far the job has them on disk. It goes on telling while its reader is behind.
type receiver struct {
	conn *pgconn.PgConn
	// durable returns the position up to which the server may forget its log.
	durable func() pglogrepl.LSN
	// chunks has the messages, some at a time. It is closed after a failure, which err then has.
	chunks chan [][]byte
	err    error

	reported            pglogrepl.LSN
	reportedAt, heardAt time.Time
}

func newReceiver(conn *pgconn.PgConn, durable func() pglogrepl.LSN) *receiver {
	return &receiver{conn: conn, durable: durable, chunks: make(chan [][]byte, maxChunks), heardAt: time.Now()}
}

// run receives until ctx ends or the connection fails.
func (r *receiver) run(ctx context.Context) {
	defer close(r.chunks)
	for r.err == nil {
		var chunk [][]byte
		chunk, r.err = r.receive()
		r.err = cmp.Or(r.err, r.pass(ctx, chunk))
	}
}

// receive returns the messages that have come, or none after a tick.
func (r *receiver) receive() (chunk [][]byte, _ error) {
	if err := r.conn.Conn().SetReadDeadline(time.Now().Add(tick)); err != nil {
		return nil, err
	}
	for size := 0; size == 0 || size < chunkBytes && r.conn.Frontend().ReadBufferLen() > 0; {
		received, err := r.conn.ReceiveMessage(context.Background())
		if pgconn.Timeout(err) {
			break
		}
		if err != nil {
			return chunk, err
		}
		switch m := received.(type) {
		case *pgproto3.CopyData:
			chunk = append(chunk, bytes.Clone(m.Data))
			size += len(m.Data)
		case *pgproto3.ErrorResponse:
			return chunk, pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return chunk, errors.New("the server has ended the stream, as it does when it shuts down")
		}
	}
	if len(chunk) == 0 && time.Since(r.heardAt) > maxSilence {
		return nil, errors.New("the server has been silent for a minute")
	}
	return chunk, nil
}

// pass waits until there is room for a chunk, and reports meanwhile.
func (r *receiver) pass(ctx context.Context, chunk [][]byte) error {
	for {
		if err := cmp.Or(ctx.Err(), r.reportIfDue()); err != nil || len(chunk) == 0 {
			return err
		}
		select {
		case r.chunks <- chunk:
			r.heardAt = time.Now()
			return nil
		case <-time.After(tick):
		case <-ctx.Done():
		}
	}
}

func (r *receiver) reportIfDue() error {
	age := time.Since(r.reportedAt)
	if age < tick {
		return nil
	}
	position := r.durable()
	if position == r.reported && age < reportEvery {
		return nil
	}
	r.reported = position
	r.reportedAt = time.Now()
	if err := r.conn.Conn().SetWriteDeadline(time.Now().Add(requestPatience)); err != nil {
		return err
	}
	// The server takes the position that is written as flushed too.
	update := pglogrepl.StandbyStatusUpdate{WALWritePosition: position, ReplyRequested: time.Since(r.heardAt) > reportEvery}
	return pglogrepl.SendStandbyStatusUpdate(context.Background(), r.conn, update)
}
