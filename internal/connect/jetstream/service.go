// Package jetstream reads the messages of a NATS stream as events. It uses a consumer that the stream does
// not wait for and that acknowledges nothing: the job has its sequence number.
package jetstream

import (
	"fmt"
	"os"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/address"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// Service is the connect.Service of one NATS cluster.
type Service struct {
	address address.Address
	options []nats.Option
}

// New checks the address of a cluster. It does not connect.
func New(a address.Address) (*Service, error) {
	if err := a.CheckBroker("creds"); err != nil {
		return nil, err
	}
	// A source that loses its connection fails, and its next attempt makes another.
	s := &Service{address: a, options: []nats.Option{nats.Name("errata"), nats.NoReconnect(), nats.ErrorHandler(ignoreError)}}
	secure, err := a.TLS()
	if err != nil {
		return nil, err
	}
	if secure != nil {
		s.options = append(s.options, nats.Secure(secure))
	}
	switch file := a.Parameters.Get("creds"); {
	case file != "":
		if _, err := os.Stat(file); err != nil {
			return nil, fmt.Errorf("creds: %w", err)
		}
		s.options = append(s.options, nats.UserCredentials(file))
	case a.Password != "":
		s.options = append(s.options, nats.UserInfo(a.User, a.Password))
	case a.User != "":
		s.options = append(s.options, nats.Token(a.User))
	}
	return s, nil
}

// ignoreError keeps the client from printing errors. A source reports the last one when a request fails.
func ignoreError(*nats.Conn, *nats.Subscription, error) {}

// Type implements connect.Service.
func (*Service) Type() spec.ServiceType { return spec.JetStream }

// URL implements connect.Service.
func (s *Service) URL(e spec.Endpoint) string { return s.address.Shown(e.Noun(), e.Name) }

// NewSource implements connect.Service.
func (s *Service) NewSource(_ *writer.Writer, _ *read.Readers, input spec.Input) connect.Source {
	return &source{service: s, settings: *input.Source}
}

func (s *Service) dial() (*nats.Conn, error) {
	conn, err := nats.Connect("nats://"+strings.ReplaceAll(s.address.Hosts, ",", ",nats://"), s.options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", s.address.Hosts, err)
	}
	return conn, nil
}
