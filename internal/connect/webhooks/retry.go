package webhooks

import (
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"time"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/webhook"
)

// refusalIn returns the receiver's answer, or the zero one if err is another failure.
func refusalIn(err error) webhook.Refusal {
	if refusal, answered := errors.AsType[*webhook.Refusal](err); answered {
		return *refusal
	}
	return webhook.Refusal{}
}

// largeBody is the size from which a receiver may hang up on a body before it is all sent.
const largeBody = 64 << 10

// explain adds to the failure of a message what the sink does next, or what its owner can do.
func explain(err error, bodyBytes, changes int) error {
	remedy := "set or lower the sink's max_bytes, so that commits go in parts"
	if changes <= 1 {
		remedy = "max_bytes cannot split one change, so raise the receiver's limit"
	}
	hungUp := errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
	refusal := refusalIn(err)
	err = connect.PauseAfter(refusal.RetryAfter, err)
	switch {
	case refusal.Status == http.StatusGone:
		return connect.PauseAfter(connect.UntilResumed, fmt.Errorf("%w, so the sink has stopped: PATCH the job to resume it, or remove the sink", err))
	case refusal.Status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w to a body of %d bytes: %s", err, bodyBytes, remedy)
	case hungUp && bodyBytes >= largeBody:
		return fmt.Errorf("%w; if a body of %d bytes is too large for the receiver: %s", err, bodyBytes, remedy)
	case refusal.RetryAfter > 0:
		return fmt.Errorf("%w, and its Retry-After pauses the sink for %v", err, refusal.RetryAfter.Round(time.Second))
	}
	return err
}
