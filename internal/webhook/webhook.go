// Package webhook posts messages as Standard Webhooks describes, to allowed hosts only.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	timeout = 30 * time.Second
	// maxAnswerBytes is how much of an answer is read, so that its connection can be used again.
	maxAnswerBytes = 64 << 10
)

// Client sends messages to the hosts that it allows. Its zero value allows none.
type Client struct {
	allowed []host
	http    *http.Client
}

// host is an allowed name or address. Its port is "" if any port is allowed.
type host struct{ name, port string }

// NewClient returns a client that allows the given hosts, each written as "name" or "name:port".
func NewClient(hosts []string) (Client, error) {
	c := Client{http: &http.Client{
		// The transport has no Proxy, so a message never goes through one.
		Transport:     &http.Transport{IdleConnTimeout: time.Minute, ForceAttemptHTTP2: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}}
	for _, given := range hosts {
		name, port, err := net.SplitHostPort(given)
		if err != nil {
			name = strings.Trim(given, "[]")
			port = ""
		}
		_, err = strconv.ParseUint("0"+port, 10, 16)
		if name == "" || err != nil || strings.ContainsAny(given, "/*@ ") || strings.HasSuffix(given, ":") {
			return Client{}, fmt.Errorf("%q is not a host, or a host and a port", given)
		}
		c.allowed = append(c.allowed, host{name, port})
	}
	return c, nil
}

// Check refuses a URL whose host is not allowed.
func (c Client) Check(u *url.URL) error {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	for _, h := range c.allowed {
		if strings.EqualFold(h.name, u.Hostname()) && (h.port == "" || h.port == port) {
			return nil
		}
	}
	return fmt.Errorf("the host %q is not allowed: start the server with --allow-sink-host for it", u.Host)
}

// Target is where messages go, and the secrets that they are sent with.
type Target struct {
	URL *url.URL
	// Secret is the signing key, or nil if messages are not signed.
	Secret []byte
	// Headers are added to each request. Each must have passed CheckHeader.
	Headers map[string]string
}

// Message is a JSON body, and an ID that stays the same in every attempt.
type Message struct {
	ID   string
	Body []byte
}

// Refusal is an answer that is not a success.
type Refusal struct {
	Status int
	// RetryAfter is the pause that the receiver asked for, up to MaxRetryAfter, or 0.
	RetryAfter time.Duration
}

func (r *Refusal) Error() string {
	if r.Status/100 == 3 {
		return fmt.Sprintf("the receiver answered %d, and redirects are not followed", r.Status)
	}
	return fmt.Sprintf("the receiver answered %d %s", r.Status, http.StatusText(r.Status))
}

// Send makes one attempt to deliver a message. It returns a *Refusal if the receiver answers with
// anything but a success.
func (c Client) Send(ctx context.Context, to Target, m Message) error {
	if err := c.Check(to.URL); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL.String(), bytes.NewReader(m.Body))
	if err != nil {
		return err
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"errata"},
		"Idempotency-Key": {m.ID}, "Webhook-Id": {m.ID}, "Webhook-Timestamp": {now},
	}
	for name, value := range to.Headers {
		request.Header.Set(name, value)
	}
	if to.Secret != nil {
		request.Header.Set("Webhook-Signature", sign(to.Secret, m, now))
	}
	response, err := c.http.Do(request)
	// The error is returned without the URL, whose query may be a secret.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	if err != nil {
		return err
	}
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes)
	_ = response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &Refusal{Status: response.StatusCode, RetryAfter: retryAfter(response.Header, time.Now())}
}

// sign returns the value of the header Webhook-Signature.
func sign(secret []byte, m Message, timestamp string) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(m.ID + "." + timestamp + "."))
	mac.Write(m.Body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
