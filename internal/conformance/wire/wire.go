// Package wire is the commands and answers that the systems under test have in
// common. The answers decode from the API's JSON. It imports no product code.
package wire

import (
	"encoding/json"
	"math"
	"time"
)

// Time is milliseconds since 1970.
type Time int64

// None is the watermark of a job that has none. It is before every time.
const None Time = math.MinInt64

// UnmarshalJSON reads a time in the one form that the API writes, or null.
func (t *Time) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		*t = None
		return nil
	}
	parsed, err := time.Parse(`"2006-01-02T15:04:05.000Z"`, string(text))
	*t = Time(parsed.UnixMilli())
	return err
}

// RFC3339 returns t as a request gives it.
func (t Time) RFC3339() string { return time.UnixMilli(int64(t)).UTC().Format(time.RFC3339Nano) }

// Kind is a kind of write.
type Kind string

// The kinds, named as in scripts.
const (
	Batch       Kind = "batch"
	Transaction Kind = "transaction"
	Watermark   Kind = "watermark"
	Forget      Kind = "forget"
)

// Write is a request to change a job.
type Write struct {
	Kind Kind
	// Input is that of a batch or a watermark, or "".
	Input       string
	Lines       []Line
	To          Time
	DryRun      bool
	SkipInvalid bool
	Restate     bool
}

// Line puts an event, given as JSON, or else retracts an ID, perhaps at a revision. Only
// a transaction's lines name an input.
type Line struct{ Input, Put, Retract, Revision string }

// Receipt is the answer to an accepted write, with the changes that it emitted.
type Receipt struct {
	Version                                                     uint64
	Watermark                                                   Time
	Inserted, Replaced, Retracted, Unchanged, Filtered, Refused int
	Refusals                                                    []Refusal
	Changes                                                     []Change
	Restated                                                    bool
}

// MaxReceiptRefusals is how many refusals a receipt lists.
const MaxReceiptRefusals = 100

// Refusal is a refused line of a batch. Only the refused list gives its version.
type Refusal struct {
	Version  uint64
	Line     int
	ID, Code string
}

// Problem is the answer to a request that is refused whole.
type Problem struct {
	Code, ID string
	// Window is the final row that makes the change late.
	Window *Window
}

// Window is a row's identity.
type Window struct {
	Key        []string
	Start, End Time
	// IDs is set only in a job with no window.
	IDs []string
}

// Row is one key's result in one window.
type Row struct {
	Window
	Phase  string
	Count  int
	Values json.RawMessage
	// Errors are compared only by their names.
	Errors map[string]string
}

// Change is the net difference that a commit made to a row.
type Change struct {
	// Version is set only in a row's history.
	Version       uint64
	Op            string
	Before, After *Row
	Cause         []string
}

// Member is an event of a row.
type Member struct {
	ID     string
	Time   Time
	Key    []string
	Sealed bool
	Event  json.RawMessage
}

// Status is a job's counts.
type Status struct {
	Version   uint64
	Watermark Time
	Active    int `json:"active_events"`
	Sealed    int `json:"sealed_events"`
	Refused   int `json:"refused_events"`
	Rows      struct{ Open, Closing, Final int }
}

// Probe is what would become of a new event. Code is empty if it would be accepted.
type Probe struct {
	WithinLateness bool `json:"within_lateness"`
	Code           string
}

// EventChange is an entry of an event's history.
type EventChange struct {
	Version uint64
	Op      string
	Event   json.RawMessage
}

// Query is aggregates over the events in [From, To) whose key starts with Key.
type Query struct {
	From, To     Time
	Key, GroupBy []string
	// Aggregates is in JSON.
	Aggregates string
}

// Amendment changes or retracts the events of an input that match.
type Amendment struct {
	Input string
	// Key is a prefix, and From and To bound the events' times.
	Key      []string
	From, To Time
	// Where is "" if all those events match.
	Where string
	// Field gets the value of the expression Value. If it is "", the events are retracted.
	Field, Value    string
	DryRun, Restate bool
}

// Erasure says which events to erase. They must match all that it has.
type Erasure struct {
	Key   []string `json:"key,omitempty"`
	IDs   []string `json:"ids,omitempty"`
	Where string   `json:"where,omitempty"`
}
