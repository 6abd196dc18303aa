package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
)

const eventStream = "text/event-stream"

// client is a transport that fails its test on any answer that breaks the contract.
type client struct {
	t         *testing.T
	url       string
	token     string // It is sent with each request, unless it is "".
	contract  *contract
	transport *http.Transport
	succeeded sync.Map // the IDs of the operations that were answered with 2xx
}

func newClient(t *testing.T, url string) *client {
	t.Helper()
	contract, err := loadContract()
	check(t, err)
	c := &client{t: t, url: url, contract: contract, transport: &http.Transport{}}
	t.Cleanup(c.transport.CloseIdleConnections)
	return c
}

// RoundTrip validates an answer. The events of a stream are validated as they are read.
func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	var body []byte
	if answer.Header.Get("Content-Type") != eventStream {
		body, err = io.ReadAll(answer.Body)
		_ = answer.Body.Close()
		if err != nil {
			return nil, err
		}
		answer.Body = io.NopCloser(bytes.NewReader(body))
	}
	operation, err := c.contract.checkAnswer(answer, body)
	if err != nil {
		c.t.Errorf("%s %s breaks the contract: %v", request.Method, request.URL, err)
	} else if answer.StatusCode < http.StatusMultipleChoices {
		c.succeeded.Store(operation, true)
	}
	return answer, nil
}

// request takes a line such as "GET /healthz", and headers such as "Accept: text/csv".
func (c *client) request(line, body string, headers ...string) *http.Request {
	c.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	check(c.t, err)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	return request
}

// expect returns the body of an answer that must have that status.
func (c *client) expect(status int, line, body string, headers ...string) string {
	c.t.Helper()
	answer, err := c.RoundTrip(c.request(line, body, headers...))
	check(c.t, err)
	defer func() { _ = answer.Body.Close() }()
	text, err := io.ReadAll(answer.Body)
	check(c.t, err)
	equal(c.t, fmt.Sprintf("the status of %s, answered %.500s", line, text), answer.StatusCode, status)
	return string(text)
}

func (c *client) get(path string) string {
	c.t.Helper()
	return c.expect(http.StatusOK, "GET "+path, "")
}

func (c *client) createJob(path, spec string) {
	c.t.Helper()
	c.expect(http.StatusCreated, "PUT "+path, spec)
}

type receipt struct {
	Version                                           int
	Inserted, Replaced, Retracted, Unchanged, Refused int
	Duplicate                                         bool
}

func (c *client) write(line, body string, headers ...string) receipt {
	c.t.Helper()
	return decode[receipt](c.t, []byte(c.expect(http.StatusOK, line, body, headers...)))
}

func (c *client) version(job string) int {
	c.t.Helper()
	return decode[struct{ Version int }](c.t, []byte(c.get(job))).Version
}

// rows reads every page of a job's results.
func (c *client) rows(job string) (rows []row) {
	c.t.Helper()
	for query := ""; ; {
		page := decode[struct {
			Rows []row
			Next string
		}](c.t, []byte(c.get(job+"/results"+query)))
		rows = append(rows, page.Rows...)
		if page.Next == "" {
			return rows
		}
		query = "?cursor=" + page.Next
	}
}

func decode[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	check(t, json.Unmarshal(text, &value))
	return value
}
