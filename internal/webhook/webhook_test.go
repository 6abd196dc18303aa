package webhook

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

var message = Message{ID: "7@c41f09e2", Body: []byte(`{"version":7}`)}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// receive starts a receiver, and returns a client that may send to it alone.
func receive(t *testing.T, handler http.HandlerFunc) (Client, *url.URL) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	to := must(url.Parse(server.URL + "/hook?token=hidden"))
	return must(NewClient([]string{to.Host})), to
}

func TestSignatureIsStandard(t *testing.T) {
	secret := []byte("a key")
	client, to := receive(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") != message.ID || r.Header.Get("Webhook-Id") != message.ID {
			t.Errorf("the headers are %v", r.Header)
		}
		if must(standardwebhooks.NewWebhookRaw(secret)).Verify(must(io.ReadAll(r.Body)), r.Header) != nil {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	if err := client.Send(t.Context(), Target{URL: to, Secret: secret}, message); err != nil {
		t.Error(err)
	}
	for _, other := range [][]byte{nil, []byte("another key")} {
		if err := client.Send(t.Context(), Target{URL: to, Secret: other}, message); !reflect.DeepEqual(err, &Refusal{Status: http.StatusUnauthorized}) {
			t.Errorf("with the secret %q: %v", other, err)
		}
	}
}

func TestOnlySuccessCounts(t *testing.T) {
	for _, want := range []Refusal{
		{Status: http.StatusFound}, {Status: http.StatusTemporaryRedirect}, {Status: http.StatusGone},
		{Status: http.StatusTooManyRequests, RetryAfter: 3 * time.Second},
	} {
		var requests atomic.Int32
		client, to := receive(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Retry-After", strings.TrimSuffix(want.RetryAfter.String(), "s"))
			w.WriteHeader(want.Status)
		})
		err := client.Send(t.Context(), Target{URL: to}, message)
		if got, ok := errors.AsType[*Refusal](err); !ok || *got != want || requests.Load() != 1 {
			t.Errorf("got %v after %d requests, want %+v", err, requests.Load(), want)
		}
	}
}

func TestErrorLeavesOutTheURL(t *testing.T) {
	client, to := receive(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if err := client.Send(t.Context(), Target{URL: to}, message); err == nil || strings.Contains(err.Error(), "hidden") {
		t.Errorf("got %v", err)
	}
}

func TestNothingIsSentByDefault(t *testing.T) {
	_, to := receive(t, func(http.ResponseWriter, *http.Request) { t.Error("a request came") })
	for _, client := range []Client{{}, must(NewClient(nil))} {
		if err := client.Send(t.Context(), Target{URL: to}, message); err == nil {
			t.Error("the host was allowed")
		}
	}
}

// Check only compares texts, so nothing here is resolved or sent.
func TestAllowedHosts(t *testing.T) {
	client := must(NewClient([]string{"any.test", "tls.test:443", "[::1]"}))
	for address, want := range map[string]bool{
		"http://ANY.test:81/": true, "https://tls.test/": true, "http://tls.test:443/": true, "http://[::1]:81/": true,
		"http://tls.test/": false, "http://sub.any.test/": false, "http://any.test.other.test/": false, "http://other.test/any.test": false,
	} {
		if err := client.Check(must(url.Parse(address))); (err == nil) != want {
			t.Errorf("%s: %v", address, err)
		}
	}
	for _, host := range []string{"", "*", "*.test", "http://any.test", ":80", "any.test:", "any.test:http", "any.test:65536"} {
		if _, err := NewClient([]string{host}); err == nil {
			t.Errorf("%q was taken for a host", host)
		}
	}
}

func TestHeadersAreSent(t *testing.T) {
	client, to := receive(t, func(_ http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer token" {
			t.Errorf("Authorization is %q", got)
		}
		r.Header.Del("Authorization")
		for name := range r.Header {
			if CheckHeader(name, "x") == nil {
				t.Errorf("%s is sent, and a target may set it too", name)
			}
		}
	})
	target := Target{URL: to, Secret: []byte("key"), Headers: map[string]string{"authorization": "Bearer token"}}
	if err := client.Send(t.Context(), target, message); err != nil {
		t.Error(err)
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2024, 1, 31, 9, 0, 0, 0, time.UTC)
	for _, tc := range []struct {
		asked, date string
		want        time.Duration
	}{
		{"", "", 0}, {"soon", "", 0}, {"-5", "", 0},
		{"600", "", 10 * time.Minute},
		{"86400", "", MaxRetryAfter},
		{"99999999999999999999999", "", MaxRetryAfter},
		{"Wed, 31 Jan 2024 09:05:00 GMT", "", 5 * time.Minute},
		{"Wednesday, 31-Jan-24 09:05:00 GMT", "", 5 * time.Minute},
		{"Wed Jan 31 09:05:00 2024", "nonsense", 5 * time.Minute},
		{"Wed, 31 Jan 2024 08:00:30 GMT", "Wed, 31 Jan 2024 08:00:00 GMT", 30 * time.Second},
		{"Wed, 31 Jan 2024 08:00:00 GMT", "", 0},
		{"Fri, 31 Dec 9999 23:59:59 GMT", "", MaxRetryAfter},
	} {
		if got := retryAfter(http.Header{"Retry-After": {tc.asked}, "Date": {tc.date}}, now); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
