package errata

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/amend"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// Amendment changes or retracts all the events that match. It needs at least one of Key, From, To and Where.
type Amendment struct {
	// Key is the first parts of the input's key.
	Key []string `json:"key,omitempty"`
	// From and To select the events from one time and before another. Either may be nil.
	From *time.Time `json:"from,omitempty"`
	To   *time.Time `json:"to,omitempty"`
	// Where sees an event with its mapped fields.
	Where Expression `json:"where,omitempty"`
	// Set has the new values of fields, each computed from the event as it was. It cannot have the ID, the
	// revision or a mapped field. Retract is instead of it.
	Set     map[string]Expression `json:"set,omitempty"`
	Retract bool                  `json:"retract,omitempty"`
	// IfVersion is as in a [Transaction].
	IfVersion *uint64 `json:"if_version,omitempty"`
}

// Amend changes all the events of one input that match, in one commit, whatever their revisions. If a change is
// refused, or more than 250,000 events match, the call fails and nothing is committed.
func (j *Job) Amend(ctx context.Context, amendment Amendment, options WriteOptions) (*Receipt, error) {
	return call(ctx, j.db, func() (receipt *Receipt, err error) {
		settings := j.job.Settings()
		checked, err := amendment.check(settings.Spec, options.Input)
		if err != nil {
			return nil, err
		}
		content, err := json.Marshal(amendment)
		if err != nil {
			return nil, badArgument("from", "and to must be within the years 0001 to 9999")
		}
		err = j.job.Amend(ctx, checked, settings, func(write *writer.Write) (err error) {
			write.IfVersion = amendment.IfVersion
			receipt, err = j.submit(ctx, write, &options, append(content, options.Input...))
			return err
		})
		if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Line != 0 { // The caller has sent no lines.
			refusal.Line = 0
		}
		return receipt, err
	})
}

// check returns the amendment as a job with that spec makes it to an input.
func (a *Amendment) check(s *spec.Spec, input string) (_ *amend.Amendment, err error) {
	switch {
	case len(a.Key) == 0 && a.From == nil && a.To == nil && a.Where == "":
		return nil, badArgument("where", `is required without key, from or to: for all events, give "true"`)
	case a.Retract && len(a.Set) > 0:
		return nil, badArgument("retract", "cannot be given with set")
	case !a.Retract && len(a.Set) == 0:
		return nil, badArgument("set", `is required, as in {"tokens": "tokens / 2"}, unless retract is true`)
	case len(a.Set) > spec.MaxMappings:
		return nil, badArgument("set", "has more than the limit of %d fields", spec.MaxMappings)
	}
	number, refusal := s.WritableInput(input)
	if refusal != nil {
		return nil, refusal
	}
	in := &s.Inputs[number]
	if len(a.Key) > len(in.Key) {
		return nil, badArgument("key", "has %d parts, and the input's key has %d, %q", len(a.Key), len(in.Key), in.Key)
	}
	checked := &amend.Amendment{Input: number, Key: row.KeyOf(a.Key...)}
	checked.Span, err = spanOf("from", a.From, "to", a.To)
	if err == nil && a.Where != "" {
		checked.Where, err = s.Condition(string(a.Where))
	}
	if err != nil {
		return nil, err
	}
	for _, field := range slices.Sorted(maps.Keys(a.Set)) {
		if field == "" || in.IsReadOnly(field) {
			return nil, badArgument("set."+field, "cannot be set: an amendment changes no ID, no revision and no mapped field")
		}
		value, err := expr.Compile(string(a.Set[field]), expr.Scope{Fields: true, Times: s.Times()})
		if err != nil {
			return nil, badArgument("set."+field, "%v", err)
		}
		checked.Set = append(checked.Set, spec.Mapping{Name: field, Value: value})
	}
	return checked, nil
}
