package http

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5/middleware"

	"github.com/errata-stream/errata/internal/auth"
)

// recheckEvery is how often a request that is still open has its token checked. With auth.MaxStaleness, it is well under a second.
const recheckEvery = 250 * time.Millisecond

// tokenWatch is the answer to a request that came with an issued token. Once that has ended, or cannot be checked, the
// request is cancelled, and nothing more of its body is taken or of its answer is sent, unless that is the refusal.
type tokenWatch struct {
	middleware.WrapResponseWriter
	expires  time.Time
	hasEnded atomic.Bool
}

// watchToken returns what a request is to be served with. The watch lasts until stop is called.
func watchToken(ctx context.Context, w http.ResponseWriter, tokens *auth.Tokens, token *auth.Token) (_ context.Context, _ *tokenWatch, stop func()) {
	watch := &tokenWatch{WrapResponseWriter: w.(middleware.WrapResponseWriter), expires: token.Expires} // The middleware observe has wrapped it.
	ctx, cancel := context.WithCancel(ctx)
	// Some handlers go on after their client has closed its side, so the watch does too.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	first := time.AfterFunc(recheckEvery, func() {
		awaitEnd(watching, tokens, token)
		if watching.Err() == nil {
			watch.hasEnded.Store(true)
			cancel()
		}
	})
	return ctx, watch, func() {
		first.Stop()
		stopWatching()
		cancel()
	}
}

// awaitEnd returns once a token has ended or cannot be checked, or once ctx has ended.
func awaitEnd(ctx context.Context, tokens *auth.Tokens, token *auth.Token) {
	ticker := time.NewTicker(recheckEvery)
	defer ticker.Stop()
	for tokens.CheckLive(ctx, token.Identity) == nil && ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// check returns auth.ErrUnknown once the token is known to have ended. It does not wait for the store.
func (w *tokenWatch) check() error {
	if w.hasEnded.Load() || !w.expires.IsZero() && time.Now().After(w.expires) {
		return auth.ErrUnknown
	}
	return nil
}

func (w *tokenWatch) Write(p []byte) (int, error) {
	if w.check() != nil && w.Status() != http.StatusUnauthorized {
		return 0, errGone
	}
	return w.WrapResponseWriter.Write(p)
}
