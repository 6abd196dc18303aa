// Package connections lets the jobs of an [errata.DB] read from PostgreSQL, Kafka and NATS JetStream, and deliver
// to the first two. docs/connections.md describes the URLs, the sources and the sinks.
//
// It is a package of its own so that a program which only embeds the engine links none of their clients.
package connections

import (
	"errors"
	"fmt"
	"maps"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/address"
	"github.com/errata-stream/errata/internal/connect/jetstream"
	"github.com/errata-stream/errata/internal/connect/kafka"
	"github.com/errata-stream/errata/internal/connect/postgres"
	"github.com/errata-stream/errata/internal/spec"
)

// Add gives the options of a DB a connection, which specs can then name. The URL starts with postgres://,
// kafka:// or nats://. Nothing is dialled until a job needs it, and no error quotes the URL.
func Add(options *errata.Options, name, url string) error {
	if err := spec.CheckConnectionName(name); err != nil {
		return errors.New("the name " + err.Detail)
	}
	startup := bridge.Get(options)
	if startup.Services[name] != nil {
		return fmt.Errorf("%s: another connection has that name", name)
	}
	service, err := newService(url)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// A copy of the options may share the old map.
	services := map[string]connect.Service{name: service}
	maps.Copy(services, startup.Services)
	startup.Services = services
	bridge.Set(options, startup)
	return nil
}

func newService(url string) (connect.Service, error) {
	a, err := address.Parse(url)
	if err != nil {
		return nil, err
	}
	switch a.Scheme {
	case "postgres", "postgresql":
		return postgres.New(url, a)
	case "kafka":
		return kafka.New(a)
	case "nats":
		return jetstream.New(a)
	}
	return nil, errors.New("the URL must start with postgres://, kafka:// or nats://")
}
