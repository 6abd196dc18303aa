// Package spec reads and checks a job's spec.
package spec

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
)

// Limits on a spec.
const (
	MaxAggregates      = 100
	MaxWindowsPerEvent = 3600
)

// Spec is a checked spec with its defaults filled in. Durations are in milliseconds.
type Spec struct {
	Input        Input
	Window       Window
	Lateness     int64
	LatenessText string    // as written, for messages
	TriggerCount int64     // 0 with the watermark trigger
	Emit         row.Phase // the earliest phase that the changelog carries
	ManualSeal   bool
	Zone         *time.Location
	Aggregates   []Aggregate // in the order written
	Source       []byte      // the JSON as written, compacted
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
	Watermark *Watermark // nil if only requests move it
}

// Off is the value of a guard that is not in force.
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
	Tumbling WindowType = "tumbling"
	Sliding  WindowType = "sliding"
	Session  WindowType = "session"
)

// Window says how events are grouped in time. Only its type's settings are set.
type Window struct {
	Type                     WindowType
	Size, Slide, Offset, Gap int64
}

// Fn names an aggregate function.
type Fn string

// The aggregate functions.
const (
	Count Fn = "count"
	Sum   Fn = "sum"
	Min   Fn = "min"
	Max   Fn = "max"
	Avg   Fn = "avg"
)

// Aggregate is one named value of each row.
type Aggregate struct {
	Name  string
	Fn    Fn
	Field string
}

// Times returns the parser for the times of this job's events and requests.
func (s *Spec) Times() instant.Parser { return instant.Parser{Unit: s.Input.TimeUnit, Zone: s.Zone} }

// Equal reports whether two specs mean the same, however they are written.
func (s *Spec) Equal(o *Spec) bool {
	return s.Zone.String() == o.Zone.String() && reflect.DeepEqual(s.meaning(), o.meaning())
}

func (s *Spec) meaning() Spec {
	m := *s
	m.Source, m.Zone, m.LatenessText = nil, nil, ""
	m.Aggregates = slices.SortedFunc(slices.Values(s.Aggregates), func(a, b Aggregate) int {
		return strings.Compare(a.Name, b.Name)
	})
	return m
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// CheckName refuses a name that a job cannot have.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.New(fault.InvalidRequest, "%s cannot name a job: use up to 64 letters, digits, "+
			`"_", "." and "-", starting with a letter or digit`, fault.Quote(name))
	}
	return nil
}
