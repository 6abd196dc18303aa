package main

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errata-stream/errata/internal/http/gen"
)

const (
	liveTokens   = 100_000
	tokenCallers = 16
	adminToken   = "admin-of-the-benchmark"
)

// tokens issues many tokens with a key, and sets reads with those against the same reads with the server's own token.
func (b *bench) tokens() error {
	f, err := b.repeat(func(f *figures) error {
		return b.withServer(func(s *server) error { return measureTokens(s.as(adminToken), f) }, "--token", adminToken)
	})
	if err == nil {
		f.ratio("Issued / admin's before", "Reads with issued tokens, /s", "Reads with the admin's, before, /s")
	}
	return err
}

// as returns a client of the server whose requests have a token.
func (s *server) as(token string) *server { return &server{url: s.url, client: s.client, token: token} }

func measureTokens(admin *server, f *figures) error {
	var events []byte
	for i := range int64(usualKeys) {
		events = appendEvent(events, i, i, firstTime, i)
	}
	_, createErr := admin.call(http.MethodPut, jobPath, []byte(tumbling.spec()))
	_, sendErr := admin.call(http.MethodPost, jobPath+"/events", events)
	if err := errors.Join(createErr, sendErr); err != nil {
		return err
	}
	secrets := make([]string, liveTokens)
	issue := func(i int) error {
		request := fmt.Appendf(nil, `{"rights": ["read"], "jobs": [%q], "key": ["k%d"], "expires_in": "1h"}`, path.Base(jobPath), i%usualKeys)
		token, err := ask[gen.Token](admin, http.MethodPost, "/v1/tokens", request)
		if err == nil {
			secrets[i] = *token.Token
		}
		return err
	}
	read := func(token string, i int) error {
		_, err := admin.as(token).call(http.MethodGet, fmt.Sprintf("%s/results?key=k%d", jobPath, i%usualKeys), nil)
		return err
	}
	for _, step := range []struct {
		name string
		call func(i int) error
	}{
		{"Reads with the admin's, before, /s", func(i int) error { return read(adminToken, i) }},
		{"Tokens issued, /s", issue},
		{"Reads with the admin's, after, /s", func(i int) error { return read(adminToken, i) }},
		{"Reads with each token's first use, /s", func(i int) error { return read(secrets[i], i) }},
		{"Reads with issued tokens, /s", func(i int) error { return read(secrets[i], i) }},
	} {
		rate, err := callsPerSecond(step.call)
		if err != nil {
			return err
		}
		f.add(step.name, rate)
	}
	return nil
}

// callsPerSecond makes one call for each token, some at a time.
func callsPerSecond(call func(i int) error) (float64, error) {
	var taken atomic.Int64
	var callers errgroup.Group
	began := time.Now()
	for range tokenCallers {
		callers.Go(func() error {
			for i := taken.Add(1) - 1; i < liveTokens; i = taken.Add(1) - 1 {
				if err := call(int(i)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := callers.Wait()
	return liveTokens / time.Since(began).Seconds(), err
}
