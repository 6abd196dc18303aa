package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"
)

const (
	firstWait   = 100 * time.Millisecond
	longestWait = 5 * time.Second
)

// brokenError is a request that got no whole answer. It may have taken effect.
type brokenError struct{ error }

func (e brokenError) Unwrap() error { return e.error }

// connectionFailure marks an error as one to retry, unless waiting cannot mend it.
func connectionFailure(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return err
	}
	return brokenError{err}
}

// isTransient reports whether a request that failed with err may succeed if it is sent again.
func isTransient(err error) bool {
	if e, ok := errors.AsType[*Error](err); ok {
		switch e.Status {
		case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway,
			http.StatusServiceUnavailable, http.StatusGatewayTimeout, http.StatusInsufficientStorage:
			return true
		}
	}
	_, broken := errors.AsType[brokenError](err)
	return broken
}

// backoff spaces out the attempts of one run of failures.
type backoff struct {
	// since is the time of the run's first failure.
	since time.Time
	// step doubles with each failure. A wait is between half of it and all of it.
	step time.Duration
}

// pause waits after a failed attempt. It returns nil when it is time to try again, and otherwise
// the error to give up with. Unless endless is set, it gives up after RetryFor.
func (c *Client) pause(ctx context.Context, b *backoff, err error, endless bool) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !isTransient(err):
		return err
	case b.step == 0:
		b.since = time.Now()
	}
	b.step = min(max(2*b.step, firstWait), longestWait)
	wait := b.step/2 + rand.N(b.step/2)
	if e, ok := errors.AsType[*Error](err); ok {
		wait = max(wait, e.retryAfter)
	}
	if !endless && time.Since(b.since)+wait > c.options.RetryFor {
		return err
	}
	if c.options.OnRetry != nil {
		c.options.OnRetry(err, wait)
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w while waiting to retry: %w", ctx.Err(), err)
	}
}

// retry calls try until it succeeds or pause gives up.
func (c *Client) retry(ctx context.Context, try func() error) error {
	var b backoff
	for {
		err := try()
		if err == nil {
			return nil
		}
		err = c.pause(ctx, &b, err, false)
		if err != nil {
			return err
		}
	}
}
