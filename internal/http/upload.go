package http

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/errata-stream/errata/internal/fault"
)

// minUploadRate is in bytes a second.
const minUploadRate = 8 << 10

// upload is a request's body as it is sent, and the memory that the request holds.
// Waiting for the client uses up its credit, and the bytes that come restore it.
type upload struct {
	body          io.Reader
	connection    *http.ResponseController
	multiplexed   bool
	stall, credit time.Duration
	anyRate       bool // only a stall ends it
	err           error
	memory        lease
}

type uploadKey struct{}

// uploadOf is for any request that was admitted.
func uploadOf(r *http.Request) *upload { return r.Context().Value(uploadKey{}).(*upload) }

func newUpload(w http.ResponseWriter, r *http.Request, stall time.Duration, memory lease) *upload {
	u := &upload{
		body: r.Body, connection: http.NewResponseController(w), multiplexed: r.ProtoMajor > 1,
		stall: stall, credit: stall, memory: memory,
	}
	if r.ContentLength == 0 {
		u.err = io.EOF
	} else if !u.multiplexed { // net/http reads a body that the handler leaves
		u.setDeadline(time.Now().Add(stall))
	}
	return u
}

func (u *upload) setDeadline(t time.Time) {
	_ = u.connection.SetReadDeadline(t) // a test's recorder has none
}

// Read sets no deadline past the body's end, where one would cancel the request.
func (u *upload) Read(p []byte) (n int, err error) {
	if u.err != nil {
		return 0, u.err
	}
	began := time.Now()
	u.setDeadline(began.Add(u.credit))
	n, u.err = u.body.Read(p)
	if u.multiplexed { // there a deadline passes even between reads
		u.setDeadline(time.Time{})
	}
	if !u.anyRate {
		u.credit = min(u.credit-time.Since(began)+time.Duration(n)*time.Second/minUploadRate, u.stall)
	}
	if errors.Is(u.err, os.ErrDeadlineExceeded) {
		u.err = fault.New(fault.Timeout, "the body stalled for the limit of %v, or fell that far behind %d KiB a second: "+
			"send it again, or raise --upload-timeout", u.stall, minUploadRate>>10)
	} else if u.err == nil && u.memory.blocks(u.stall) {
		u.err = u.memory.budget.refusal
	}
	return n, u.err
}

// abandon frees the request's memory and briefly reads on, since many clients look for
// an answer only once they have sent everything.
func (u *upload) abandon(limit int64) {
	if u.memory.release(); u.err == nil {
		u.setDeadline(time.Now().Add(time.Second))
		_, _ = io.CopyN(io.Discard, u.body, limit) // the request is refused either way
	}
}

// reserve counts memory that a request is about to take, until it is answered.
func reserve(r *http.Request, bytes int64) error {
	return uploadOf(r).memory.take(r.Context(), bytes)
}
