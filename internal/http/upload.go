package http

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/errata-stream/errata/internal/fault"
)

// minUploadRate is the least that a client must send, in bytes a second.
const minUploadRate = 8 << 10

// upload reads a request's body as it is sent, and ends one that is too slow. It also has the
// memory that the request has reserved.
//
// The client has an allowance of time. Waiting for it uses the allowance up, and each byte that
// comes adds the time that it would take at minUploadRate, up to the timeout.
type upload struct {
	body        io.Reader
	connection  *http.ResponseController
	multiplexed bool          // It says that the connection carries other requests too, as in HTTP/2.
	timeout     time.Duration // It is how long the body may stall.
	allowance   time.Duration // It is how long the next Read may wait.
	anyRate     bool          // A handler sets it for a body that only a stall should end.
	err         error         // It is what ended the body, and every later Read returns it.
	memory      *reservation
	checkCaller func() error // Its error ends the body, so that a request does not outlast its token.
}

// uploadKey is the key of a request's upload in its context.
type uploadKey struct{}

// uploadOf returns the upload of a request that was admitted.
func uploadOf(r *http.Request) *upload { return r.Context().Value(uploadKey{}).(*upload) }

func newUpload(w http.ResponseWriter, r *http.Request, timeout time.Duration, memory *reservation) *upload {
	u := &upload{
		body: r.Body, connection: http.NewResponseController(w), multiplexed: r.ProtoMajor > 1,
		timeout: timeout, allowance: timeout, memory: memory, checkCaller: func() error { return nil },
	}
	switch {
	case r.ContentLength == 0:
		u.err = io.EOF
	case !u.multiplexed:
		// If the handler leaves the body unread, net/http reads it, and that must end too.
		u.setDeadline(time.Now().Add(timeout))
	}
	return u
}

func (u *upload) setDeadline(t time.Time) {
	_ = u.connection.SetReadDeadline(t) // It fails only for a writer that has no deadlines, such as a test's.
}

// Read sets no deadline once the body has ended, where one would cancel the request.
func (u *upload) Read(p []byte) (n int, err error) {
	if u.err != nil {
		return 0, u.err
	}
	began := time.Now()
	u.setDeadline(began.Add(u.allowance))
	n, u.err = u.body.Read(p)
	if u.multiplexed { // There a deadline would pass even between reads.
		u.setDeadline(time.Time{})
	}
	if !u.anyRate {
		earned := time.Duration(n) * time.Second / minUploadRate
		u.allowance = min(u.allowance-time.Since(began)+earned, u.timeout)
	}
	switch {
	case errors.Is(u.err, os.ErrDeadlineExceeded):
		u.err = fault.New(fault.Timeout, "the body stalled for the limit of %v, or fell that far behind %d KiB a second: "+
			"send it again, or raise --upload-timeout", u.timeout, minUploadRate>>10)
	case u.err == nil && u.memory.blocksOthers(u.timeout):
		u.err = u.memory.budget.refusal
	}
	if err := u.checkCaller(); err != nil {
		u.err = err
		return 0, err
	}
	return n, u.err
}

// abandon frees the memory of a request that is being refused. It then briefly discards up to
// limit bytes of the body, since many clients look for an answer only once they have sent everything.
func (u *upload) abandon(limit int64) {
	u.memory.release()
	if u.err == nil {
		u.setDeadline(time.Now().Add(time.Second))
		_, _ = io.CopyN(io.Discard, u.body, limit) // The request is refused either way.
	}
}

// reserve counts memory that a request is about to take, until the request has been answered.
func reserve(r *http.Request, bytes int64) error {
	return uploadOf(r).memory.take(r.Context(), bytes)
}
