// Package spec reads and checks a job's spec.
//
// Each part of a spec has a file with its type and its parser. The parsers take settings from an
// object, in an order that users see: only the first mistake is reported, and the error for an
// unknown setting lists the known ones in the order in which they were asked for.
package spec

import (
	"cmp"
	"maps"
	"regexp"
	"time"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/function"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/rules"
)

// Limits on a spec.
const (
	MaxAggregates      = 100
	MaxInputs          = 32
	MaxSinks           = 8
	MaxWindowsPerEvent = 3600
	MaxMappings        = 100
)

// Spec is a checked spec with its defaults filled in. It is never modified once it is parsed.
// Durations are in milliseconds.
type Spec struct {
	// Inputs are sorted by name. A spec that says "input" has one, whose name is "".
	Inputs []Input
	// Join is nil unless the job pairs the events of two inputs.
	Join   *Join
	Sinks  []Sink
	Window Window
	// Lateness is how far the watermark may pass a row's end before the row is final, or Forever.
	Lateness int64
	// LatenessText is Lateness as it was written, for messages.
	LatenessText string
	// TriggerCount is the number of events that makes a row closing, or 0 if only the watermark does.
	TriggerCount int64
	// Emit is the earliest phase that the changelog carries.
	Emit row.Phase
	// Retention is how long history is kept, or Off to keep it all.
	Retention int64
	// RowRetention is how long final rows are kept, or Off to keep them all. It is no shorter than Retention.
	RowRetention int64
	// Restate is whether a write that asks to may change final rows.
	Restate bool
	// ManualSeal is whether events stay in memory until a request seals them.
	ManualSeal bool
	// Aggregates are in the order in which they were written.
	Aggregates []Aggregate

	// Rules are the editions and zone rules that the job has run under.
	Rules rules.History
	// Zone is the job's time zone, according to the latest of Rules.
	Zone *time.Location
	// Limits bound the job's expressions, according to the latest of Rules.
	Limits expr.Limits

	// Source is the spec's JSON as it was written, without spaces.
	Source []byte
	// Shown is Source without the secrets and headers of its sinks, and with a calendar's slide as a text.
	Shown []byte

	// meaning holds the value of each setting, or its default, in a normal form, by its dotted
	// path. Specs are compared by it.
	meaning map[string]string
	// keyMeaning is hashKeyMeaning, done once.
	keyMeaning string
	// functions holds the registered functions that the spec and its queries may name. It may be nil.
	functions *function.Registry
}

// Off is the value of a duration that is not in force.
const Off int64 = -1

// Forever is the lateness of a job whose rows never become final. It is longer than all the time
// that can be written, and short enough that adding it to a time cannot overflow.
const Forever int64 = 1 << 60

// Times returns the parser for the times of requests. Numbers are read in the inputs'
// unit, if they share one.
func (s *Spec) Times() instant.Parser {
	var unit instant.Unit
	for _, in := range s.Inputs {
		if in.From != "" {
			continue
		}
		if unit != "" && in.TimeUnit != unit {
			unit = instant.Auto
			break
		}
		unit = in.TimeUnit
	}
	return instant.Parser{Unit: cmp.Or(unit, instant.Auto), Zone: s.Zone, Layout: s.timeFormat()}
}

// KeyFields names the parts of a row's key.
func (s *Spec) KeyFields() []string {
	if s.Join == nil {
		return s.Inputs[0].Key
	}
	if s.Join.Regroups {
		return s.Join.Key
	}
	return s.Inputs[s.Join.Left].Key
}

// Equal reports whether two specs mean the same, however they are written.
func (s *Spec) Equal(o *Spec) bool { return maps.Equal(s.meaning, o.meaning) }

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

const nameRule = `use up to 64 letters, digits, "_", "." and "-", starting with a letter or digit`

// CheckName refuses a name that a job cannot have.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.New(fault.InvalidRequest, "%s cannot name a job: %s", fault.Quote(name), nameRule)
	}
	return nil
}
