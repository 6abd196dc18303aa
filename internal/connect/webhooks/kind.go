package webhooks

import (
	"fmt"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/rowfilter"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/webhook"
)

// Kind is the connect.SinkKind of webhooks.
type Kind struct{ Client webhook.Client }

// Open implements connect.SinkKind.
func (k Kind) Open(changelog connect.Changelog, settings connect.Settings, cursor uint64) connect.Sink {
	return NewSender(changelog, k.Client, settings, cursor)
}

// Check implements connect.SinkKind.
func (k Kind) Check(s, present *spec.Spec) error {
	for i, sink := range s.Sinks {
		refuse := func(setting, reason string) error {
			return fault.InField(fault.InvalidSpec, fmt.Sprintf("sinks.%d.%s", i, setting), "%s", reason)
		}
		if sink.Where != nil {
			if _, err := rowfilter.New(s, sink.Where); err != nil {
				return refuse("where", err.Error())
			}
		}
		var old *spec.Sink
		if present != nil {
			old = present.Sink(sink.URL.String())
		}
		switch {
		case old == nil:
			if err := k.Client.Check(sink.URL); err != nil {
				return refuse("url", err.Error())
			}
		case old.WhereSource() != sink.WhereSource():
			return refuse("where", "cannot be changed, since the receiver's table has the rows that were chosen so far: "+
				"remove the sink, empty that table, and add the sink anew, or give it another URL")
		case len(old.Headers) > 0 && sink.Headers == nil:
			return refuse("headers", "is required, since this sink has some: "+
				"a patch replaces the whole list, so give its headers again, or {} for none")
		}
	}
	return nil
}
