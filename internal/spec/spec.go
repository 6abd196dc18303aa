// Package spec reads and checks a job's spec.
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

// Spec is a checked spec with its defaults filled in. Durations are in milliseconds.
type Spec struct {
	Inputs       []Input // by name; the one input of a spec that says "input" has none
	Join         *Join   // or nil
	Sinks        []Sink
	Window       Window
	Lateness     int64
	LatenessText string    // as written, for messages
	TriggerCount int64     // 0 with the watermark trigger
	Emit         row.Phase // the earliest phase that the changelog carries
	Retention    int64     // or Off
	ManualSeal   bool
	Zone         *time.Location // by the latest of Rules
	Rules        rules.History  // that the spec was read under
	Limits       expr.Limits    // of its expressions, by the latest of Rules
	Aggregates   []Aggregate    // in the order written
	Source       []byte         // the JSON as written, compacted
	Shown        []byte         // the same, less its secrets

	meaning map[string]string // each setting, or its default, in a normal form
	// functions holds the registered functions that the spec and its queries may name. It may be nil.
	functions *function.Registry
}

// Off is the value of a duration that is not in force.
const Off int64 = -1

// WindowType names a kind of window.
type WindowType string

// The window types.
const (
	NoWindow   WindowType = "" // each event is a row
	Tumbling   WindowType = "tumbling"
	Sliding    WindowType = "sliding"
	Session    WindowType = "session"
	Cumulating WindowType = "cumulating"
	Calendar   WindowType = "calendar"
)

// Unit is a length of the calendar.
type Unit string

// The units.
const (
	Day     Unit = "day"
	Week    Unit = "week"
	Month   Unit = "month"
	Quarter Unit = "quarter"
	Year    Unit = "year"
)

var units = []Unit{Day, Week, Month, Quarter, Year}

// Window says how events are grouped in time. Only its type's settings are set.
// A session's cut is in Size or Unit.
type Window struct {
	Type                           WindowType
	Size, Slide, Step, Offset, Gap int64
	Unit                           Unit
}

// Times returns the parser for the times of requests. Numbers are read in the inputs'
// unit, if they share one.
func (s *Spec) Times() instant.Parser {
	var unit instant.Unit
	for _, in := range s.Inputs {
		if in.From == "" && unit != "" && in.TimeUnit != unit {
			return instant.Parser{Unit: instant.Auto, Zone: s.Zone, Layout: s.timeFormat()}
		} else if in.From == "" {
			unit = in.TimeUnit
		}
	}
	return instant.Parser{Unit: cmp.Or(unit, instant.Auto), Zone: s.Zone, Layout: s.timeFormat()}
}

// KeyFields names the parts of a row's key.
func (s *Spec) KeyFields() []string {
	if s.Join == nil {
		return s.Inputs[0].Key
	} else if s.Join.Regroups {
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
