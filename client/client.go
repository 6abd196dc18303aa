// Package client talks to an Errata server.
//
// A [Client] makes single requests, a [Producer] sends events in batches,
// [Client.Subscribe] follows a job's commits, and a [View] keeps the rows that they give.
//
// Numbers in events and rows stay JSON text, so none is rounded. Times that go to the
// server are texts, read as those of the job's events are. Structs may gain fields.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/errata-stream/errata/client/internal/gen"
)

const (
	jsonType       = "application/json"
	positionHeader = "Errata-Position"
	pageItems      = 10_000
	maxRedirects   = 10
)

// Options adjusts a Client. The zero value is ready to use.
type Options struct {
	// Token is sent as a bearer token.
	Token string
	// HTTPClient defaults to [http.DefaultClient]. Leave its own Timeout unset, because that would
	// also cut streams.
	HTTPClient *http.Client
	// Timeout bounds each attempt at a request that is not a stream. The default is 2 minutes.
	Timeout time.Duration
	// RetryFor is how long after its first failure a request is still tried again. The
	// default is 1 minute, and a negative one turns retries off.
	RetryFor time.Duration
	// OnRetry is called before each wait for another attempt, perhaps concurrently.
	OnRetry func(err error, wait time.Duration)
}

// Client makes requests to one server. It is safe for concurrent use. It retries broken connections
// and the statuses 408, 429, 502, 503, 504 and 507, and gives all attempts at a write one
// idempotency key.
type Client struct {
	api     *gen.Client
	options Options
}

// New returns a client of the server at a URL such as "http://127.0.0.1:8080". It makes no request.
func New(serverURL string, options Options) (*Client, error) {
	if u, err := url.Parse(serverURL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a URL such as http://127.0.0.1:8080", serverURL)
	}
	if strings.ContainsFunc(options.Token, unicode.IsControl) {
		return nil, errTokenText
	}
	options.Timeout = cmp.Or(options.Timeout, 2*time.Minute)
	options.RetryFor = cmp.Or(options.RetryFor, time.Minute)
	web := *cmp.Or(options.HTTPClient, http.DefaultClient)
	if web.CheckRedirect == nil {
		web.CheckRedirect = keepMethod
	}
	api, err := gen.NewClient(serverURL, gen.WithHTTPClient(&web),
		gen.WithRequestEditorFn(func(_ context.Context, r *http.Request) error {
			if options.Token != "" {
				r.Header.Set("Authorization", "Bearer "+options.Token)
			}
			return nil
		}))
	if err != nil {
		return nil, err
	}
	return &Client{api, options}, nil
}

// keepMethod stops at a redirect that turns a write into a GET, whose 200 would pass for the write's.
func keepMethod(next *http.Request, via []*http.Request) error {
	if next.Method != via[0].Method || len(via) >= maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// request sends one attempt at an HTTP request. It is called again for each retry.
type request func(context.Context) (*http.Response, error)

// open sends a request, and returns the body of a successful answer for the caller to close.
func open(ctx context.Context, send request) (io.ReadCloser, error) {
	answer, err := send(ctx)
	if err != nil {
		return nil, connectionFailure(err)
	}
	if answer.StatusCode < http.StatusMultipleChoices {
		return answer.Body, nil
	}
	defer func() { _ = answer.Body.Close() }()
	return nil, readError(answer)
}

// attempt sends a request once, and returns the whole body of a successful answer.
func attempt(ctx context.Context, send request) ([]byte, error) {
	body, err := open(ctx, send)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	text, err := io.ReadAll(body)
	if err != nil {
		return nil, brokenError{fmt.Errorf("reading the answer: %w", err)}
	}
	return text, nil
}

// fetch is attempt with timeouts and retries.
func (c *Client) fetch(ctx context.Context, send request) (text []byte, err error) {
	err = c.retry(ctx, func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
		defer cancel()
		text, err = attempt(ctx, send)
		return err
	})
	return text, err
}

// remove is fetch for a request that removes something. A retry that fails with the code for its being gone is a success.
func (c *Client) remove(ctx context.Context, gone Code, send request) error {
	attempts := 0
	_, err := c.fetch(ctx, func(ctx context.Context) (*http.Response, error) {
		attempts++
		return send(ctx)
	})
	if attempts > 1 && CodeOf(err) == gone {
		return nil
	}
	return err
}

// fetchPatiently is fetch without the timeout, for a request whose work grows with its job.
func (c *Client) fetchPatiently(ctx context.Context, send request) (text []byte, err error) {
	err = c.retry(ctx, func() (err error) {
		text, err = attempt(ctx, send)
		return err
	})
	return text, err
}

// decode parses the result of fetch or attempt as JSON, or passes its error on.
func decode[T any](text []byte, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(text, value); err != nil {
		return nil, fmt.Errorf("the answer is not one of Errata's: %w", err)
	}
	return value, nil
}

// page is a page of any listing. Each listing has its own name for the items, so only one of the
// slices is set.
type page[T any] struct {
	Rows, Events, Changes, History, Refused, Tokens []T
	Next                                            *string
}

// list ranges over all the pages of a listing.
func list[T any](ctx context.Context, c *Client, get func(ctx context.Context, cursor *string) (*http.Response, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var cursor *string
		for {
			p, err := decode[page[T]](c.fetch(ctx, func(ctx context.Context) (*http.Response, error) { return get(ctx, cursor) }))
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, items := range [][]T{p.Rows, p.Events, p.Changes, p.History, p.Refused, p.Tokens} {
				for _, item := range items {
					if !yield(item, nil) {
						return
					}
				}
			}
			cursor = p.Next
			if cursor == nil {
				return
			}
		}
	}
}

// optional returns nil for a zero value, which leaves its parameter out.
func optional[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// keyParameter returns nil for an empty key, which leaves its parameter out.
func keyParameter(key []string) *[]string {
	if len(key) == 0 {
		return nil
	}
	return &key
}
