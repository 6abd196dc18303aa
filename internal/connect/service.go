package connect

import (
	"context"
	"fmt"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/rowfilter"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// Service is a database or a broker that the server has a named connection to. If it takes sinks, it is
// also a SinkKind. Nothing that it returns may have a credential in it.
type Service interface {
	Type() spec.ServiceType
	// URL returns where one of its tables, topics or streams is.
	URL(endpoint spec.Endpoint) string
	// NewSource returns the source of a job's input. It does not wait for the service.
	NewSource(job *writer.Writer, readers *read.Readers, input spec.Input) Source
}

// Services is all that the sources and sinks of a server can reach.
type Services struct {
	Webhooks SinkKind
	// Named has the connections.
	Named map[string]Service
}

// find returns the service of an endpoint.
func (s Services) find(e spec.Endpoint) (Service, error) {
	service := s.Named[e.Connection]
	switch {
	case service == nil:
		return nil, fmt.Errorf("the server has no connection %s: start it with --connection %s=URL", fault.Quote(e.Connection), e.Connection)
	case service.Type() != e.Type:
		return nil, fmt.Errorf("the connection %s is for the type %s, not %s", fault.Quote(e.Connection), service.Type(), e.Type)
	}
	return service, nil
}

// URL returns where an endpoint is or, if the server lacks its connection, that connection's name.
func (s Services) URL(e spec.Endpoint) string {
	service, err := s.find(e)
	if err != nil {
		return string(e.Type) + ":" + e.Connection
	}
	return service.URL(e)
}

// CheckSources refuses a new job that reads from a connection which the server lacks.
func (s Services) CheckSources(job *spec.Spec) error {
	for _, in := range job.Inputs {
		if in.Source == nil {
			continue
		}
		if _, err := s.find(in.Source.Endpoint); err != nil {
			return fault.InField(fault.InvalidSpec, in.Path("source.connection"), "%v", err)
		}
	}
	return nil
}

// NewSource returns the source of an input that has one.
func (s Services) NewSource(job *writer.Writer, readers *read.Readers, input spec.Input) Source {
	service, err := s.find(input.Source.Endpoint)
	if err != nil {
		return unreachable{input.Source.Endpoint, err}
	}
	return service.NewSource(job, readers, input)
}

func (s Services) kindOf(sink spec.Sink) (SinkKind, error) {
	if sink.Type == spec.Webhook {
		return s.Webhooks, nil
	}
	service, err := s.find(sink.Endpoint)
	if err != nil {
		return nil, err
	}
	return service.(SinkKind), nil // A spec has no sink of another type.
}

// CheckSinks refuses sinks of a spec that cannot start, or cannot take the place of those of the
// present spec, which is nil for a new job.
func (s Services) CheckSinks(job, present *spec.Spec) error {
	for i, sink := range job.Sinks {
		var old *spec.Sink
		if present != nil {
			old = present.Sink(sink.ID())
		}
		if setting, err := s.checkSink(Settings{Sink: sink, Spec: job}, old); err != nil {
			return fault.InField(fault.InvalidSpec, fmt.Sprintf("sinks.%d.%s", i, setting), "%v", err)
		}
	}
	return nil
}

func (s Services) checkSink(sink Settings, old *spec.Sink) (setting string, _ error) {
	if sink.Where != nil {
		if _, err := rowfilter.New(sink.Spec, sink.Where); err != nil {
			return "where", err
		}
	}
	kind, err := s.kindOf(sink.Sink)
	switch {
	case err == nil:
		return kind.CheckSink(sink, old)
	case old == nil:
		return "connection", err
	}
	return "", nil // A sink that has lost its connection must not keep the job from being changed.
}

func (s Services) newSink(changelog Changelog, sink spec.Sink) Sink {
	kind, err := s.kindOf(sink)
	if err != nil {
		return unreachable{sink.Endpoint, err}
	}
	return kind.NewSink(changelog)
}

// unreachable is the Source or the Sink of a connection that the server lacks.
type unreachable struct {
	spec.Endpoint
	err error
}

func (u unreachable) Read(context.Context, *Intake) error { return PauseAfter(UntilResumed, u.err) }
func (u unreachable) Measure(context.Context) error       { return u.err }
func (u unreachable) Backlog(engine.InputState) []uint64  { return nil }
func (u unreachable) Release()                            {}

func (u unreachable) Drop(context.Context) error {
	if u.Type != spec.Postgres {
		return nil
	}
	return PauseAfter(UntilResumed, fmt.Errorf("%w, so drop any slot and publication of the job by hand", u.err))
}

func (u unreachable) Open(context.Context, Settings, uint64) (uint64, error) {
	return 0, PauseAfter(UntilResumed, u.err)
}
func (u unreachable) Deliver(context.Context, Settings, []read.Commit) (int, error) { return 0, u.err }
func (u unreachable) Close()                                                        {}
func (u unreachable) Pace() Pace                                                    { return ServicePace }
