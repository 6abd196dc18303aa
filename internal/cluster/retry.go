package cluster

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Every call to NATS is one request with a deadline. Nothing here uses a consumer or a
// watcher, which lives on one NATS server and falls silent when that server freezes.

const (
	// attemptTimeout is for one request to NATS, and appendTimeout for all the attempts at
	// one message: long enough for a stream to elect another leader.
	attemptTimeout = 1500 * time.Millisecond
	appendTimeout  = 15 * time.Second
	retryPause     = 50 * time.Millisecond

	// stallTimeout is for all the attempts at one chunk of an object. A whole object has no limit.
	stallTimeout    = 30 * time.Second
	minChunkTimeout = 50 * time.Millisecond
	maxChunkTimeout = 8 * time.Second
)

// retry repeats an attempt until it succeeds, fails permanently or has taken appendTimeout in all.
// Each attempt gets attemptTimeout.
func retry(ctx context.Context, attempt func(context.Context) error) error {
	return repeat(ctx, appendTimeout, func() error {
		limited, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		return attempt(limited)
	})
}

// chunkRetrier repeats the attempts at each chunk of one object. Their timeout follows the
// time that chunks take, so that a fast link soon repeats a request that a frozen server
// swallowed, and a slow link is not filled with repeats.
type chunkRetrier struct{ timeout time.Duration }

func (r *chunkRetrier) retry(ctx context.Context, attempt func(context.Context) error) error {
	return repeat(ctx, stallTimeout, func() error {
		timeout := cmp.Or(r.timeout, attemptTimeout)
		limited, cancel := context.WithTimeout(ctx, min(max(timeout, minChunkTimeout), maxChunkTimeout))
		defer cancel()
		began := time.Now()
		err := attempt(limited)
		if err == nil {
			r.timeout = 4 * time.Since(began)
		} else if limited.Err() != nil {
			r.timeout = 2 * time.Since(began)
		}
		return err
	})
}

// repeat calls attempt until it succeeds or fails permanently. It returns the last attempt's error
// once patience has run out or ctx has ended.
func repeat(ctx context.Context, patience time.Duration, attempt func() error) error {
	began := time.Now()
	for {
		err := attempt()
		if err == nil || isPermanent(err) || time.Since(began) > patience {
			return err
		}
		if !sleep(ctx, retryPause) {
			return err
		}
	}
}

// isPermanent reports whether another attempt would fail in the same way.
func isPermanent(err error) bool {
	return errors.Is(err, errStreamBroken) || errors.Is(err, errNoObject) ||
		errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, nats.ErrConnectionClosed)
}

// every calls f, and calls it again an interval after each return, until ctx ends.
func every(ctx context.Context, interval time.Duration, f func()) {
	for {
		f()
		if !sleep(ctx, interval) {
			return
		}
	}
}

// sleep waits for d. It returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// errReplicaBehind means that the NATS server that answered lacks something that is known to
// exist. Another attempt may reach a server that has it.
var errReplicaBehind = errors.New("a NATS server is behind")
