package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/rules"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/zone"
)

// connection is how to reach a server.
type connection struct {
	URL       string        `env:"ERRATA_URL" default:"http://127.0.0.1:8080" help:"The server."`
	Token     string        `env:"ERRATA_TOKEN" help:"A bearer token."`
	TokenFile string        `env:"ERRATA_TOKEN_FILE" placeholder:"FILE" help:"A file that holds the token."`
	CAFile    string        `name:"ca-file" env:"ERRATA_CA_FILE" placeholder:"FILE" help:"PEM certificates to trust, in place of the system's."`
	RetryFor  time.Duration `env:"ERRATA_RETRY_FOR" default:"30s" help:"How long to retry a server that is away or busy. 0 is not at all."`
	Timeout   time.Duration `env:"ERRATA_TIMEOUT" default:"5m" help:"The limit on each attempt at a request, streams aside."`
}

func (c *connection) dial() (*client.Client, error) {
	options := client.Options{Token: c.Token, RetryFor: c.RetryFor, Timeout: c.Timeout, OnRetry: func(err error, wait time.Duration) {
		warn("%v; trying again in %v", err, wait.Round(10*time.Millisecond))
	}}
	if c.RetryFor == 0 {
		options.RetryFor = -1
	}
	flagOverVariable := c.Token != os.Getenv("ERRATA_TOKEN") && c.TokenFile == os.Getenv("ERRATA_TOKEN_FILE")
	if c.TokenFile != "" && !flagOverVariable {
		data, err := os.ReadFile(c.TokenFile)
		if err != nil { // The path is left out, since it may be a token that was given to the wrong flag.
			return nil, fmt.Errorf("--token-file: %w", errors.Unwrap(err))
		}
		text, _, err := charset.Decode(data, "")
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		options.Token = strings.TrimSpace(string(text))
		if options.Token == "" {
			return nil, errors.New("--token-file: the file is empty")
		}
	}
	if c.CAFile != "" {
		roots := x509.NewCertPool()
		text, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		if !roots.AppendCertsFromPEM(text) {
			return nil, errors.New("--ca-file: the file has no PEM certificate")
		}
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
		options.HTTPClient = &http.Client{Transport: transport}
	}
	return client.New(c.URL, options)
}

// session is what every command runs with.
type session struct {
	ctx    context.Context
	client *client.Client
	format format // It is never formatAuto.
}

func newSession(ctx context.Context, line *commandLine) (s *session, err error) {
	s = &session{ctx: ctx, format: line.Format}
	if s.format == formatAuto {
		s.format = formatNDJSON
		if isTerminal(os.Stdout) {
			s.format = formatTable
		}
	}
	if line.Run.Spec != "" { // The command run needs no server.
		return s, nil
	}
	s.client, err = line.Connection.dial()
	if err != nil {
		return nil, usageError{err}
	}
	return s, nil
}

func (s *session) spec(job string) (*spec.Spec, error) { return s.specAt(job, nil, "") }

// specAt returns the spec that a job had at a version or at a time on the server's clock. Either may be absent.
func (s *session) specAt(job string, version *uint64, at string) (*spec.Spec, error) {
	found, err := s.client.Job(s.ctx, job)
	if err != nil {
		return nil, err
	}
	current, err := parseShownSpec(found.Spec)
	if err != nil {
		return nil, err
	}
	moment, timeErr := current.Times().Parse([]byte(at)) // The server words the error of a time that is wrong.
	for _, m := range found.Migrations {
		if version != nil && *version < m.Version || timeErr == nil && m.At != nil && moment < m.At.UnixMilli() {
			return parseShownSpec(m.EarlierSpec)
		}
	}
	return current, nil
}

func parseSpec(text []byte) (*spec.Spec, error) {
	return spec.ParseNew(text, rules.Current, zone.Embedded(), function.Remote)
}

// parseShownSpec reads a spec that the server has accepted.
func parseShownSpec(text []byte) (*spec.Spec, error) {
	parsed, err := parseSpec(text)
	if err != nil {
		return nil, errors.New("the job's spec may need a newer errata: " + err.Error())
	}
	return parsed, nil
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
