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
// request is cancelled and nothing more of the answer is sent.
type tokenWatch struct {
	middleware.WrapResponseWriter
	hasEnded atomic.Bool
}

// watchToken returns what a request is to be served with. The watch lasts until stop is called.
func watchToken(ctx context.Context, w http.ResponseWriter, tokens *auth.Tokens, id auth.Identity) (_ context.Context, _ http.ResponseWriter, stop func()) {
	watch := &tokenWatch{WrapResponseWriter: w.(middleware.WrapResponseWriter)} // The middleware observe has wrapped it.
	ctx, cancel := context.WithCancel(ctx)
	// Some handlers go on after their client has closed its side, so the watch does too.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	first := time.AfterFunc(recheckEvery, func() {
		ticker := time.NewTicker(recheckEvery)
		defer ticker.Stop()
		for watching.Err() == nil {
			if err := tokens.CheckLive(watching, id); err != nil {
				watch.hasEnded.Store(true)
				cancel()
				return
			}
			select {
			case <-ticker.C:
			case <-watching.Done():
			}
		}
	})
	return ctx, watch, func() {
		first.Stop()
		stopWatching()
		cancel()
	}
}

func (w *tokenWatch) Write(p []byte) (int, error) {
	if w.hasEnded.Load() {
		return 0, errGone
	}
	return w.WrapResponseWriter.Write(p)
}
