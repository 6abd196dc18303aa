package webhooks

import (
	"errors"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/webhook"
)

// Kind is the connect.SinkKind of webhooks.
type Kind struct{ Client webhook.Client }

// NewSink implements connect.SinkKind.
func (k Kind) NewSink(changelog connect.Changelog) connect.Sink {
	return NewSender(changelog, k.Client)
}

// CheckSink implements connect.SinkKind.
func (k Kind) CheckSink(sink connect.Settings, old *spec.Sink) (setting string, _ error) {
	switch {
	case old == nil:
		return "url", k.Client.Check(sink.URL)
	case old.WhereSource() != sink.WhereSource():
		return "where", errors.New("cannot be changed, since the receiver's table has the rows that were chosen so far: " +
			"remove the sink, empty that table, and add the sink anew, or give it another URL")
	case len(old.Headers) > 0 && sink.Headers == nil:
		return "headers", errors.New("is required, since this sink has some: " +
			"a patch replaces the whole list, so give its headers again, or {} for none")
	}
	return "", nil
}
