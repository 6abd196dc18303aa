// Package spec reads and checks a job's spec.
package spec

import (
	"maps"
	"regexp"
	"time"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Limits on a spec.
const (
	MaxAggregates      = 100
	MaxWindowsPerEvent = 3600
	MaxMappings        = 100
	MaxTopK            = 10_000
)

// Spec is a checked spec with its defaults filled in. Durations are in milliseconds.
type Spec struct {
	Input        Input
	Window       Window
	Lateness     int64
	LatenessText string    // as written, for messages
	TriggerCount int64     // 0 with the watermark trigger
	Emit         row.Phase // the earliest phase that the changelog carries
	Retention    int64     // or Off
	ManualSeal   bool
	Zone         *time.Location
	Aggregates   []Aggregate // in the order written
	Source       []byte      // the JSON as written, compacted

	meaning map[string]string // each setting, or its default, in a normal form
}

// IDMode says where an event's ID comes from.
type IDMode uint8

// The ID modes.
const (
	IDOptional IDMode = iota // the field "id" where present, else assigned
	IDField                  // one required field
	IDList                   // the JSON array of several required fields
	IDAssigned               // always assigned
)

// Input says how events are read.
type Input struct {
	IDMode    IDMode
	ID        []string
	Time      string
	TimeUnit  instant.Unit
	Key       []string
	Revision  string        // a field, or ""
	Where     *expr.Program // or nil
	Map       []Mapping
	Watermark *Watermark // nil if only requests move it
}

// Mapping is a field that is computed from the event as sent.
type Mapping struct {
	Name  string
	Value *expr.Program
}

// Off is the value of a duration that is not in force.
const Off int64 = -1

// Watermark is an automatic watermark and its guards.
type Watermark struct {
	Delay     int64
	Idle      int64 // or Off
	MaxFuture int64
	MaxJump   int64 // or Off
}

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

// Times returns the parser for the times of this job's events and requests.
func (s *Spec) Times() instant.Parser { return instant.Parser{Unit: s.Input.TimeUnit, Zone: s.Zone} }

// Equal reports whether two specs mean the same, however they are written.
func (s *Spec) Equal(o *Spec) bool { return maps.Equal(s.meaning, o.meaning) }

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// CheckName refuses a name that a job cannot have.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.New(fault.InvalidRequest, "%s cannot name a job: use up to 64 letters, digits, "+
			`"_", "." and "-", starting with a letter or digit`, fault.Quote(name))
	}
	return nil
}
