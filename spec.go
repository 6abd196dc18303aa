package errata

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/instant"
)

// Spec says what a job computes. It has every setting of a spec in JSON, which docs/jobs.md
// describes, and errors call the settings by their names there.
//
// A field that has its zero value is left out, and takes its default. A duration is a pointer
// where zero is not the default, and is a whole number of milliseconds.
type Spec struct {
	// Input is the job's one input. Inputs is instead of it, and has several by name.
	Input  InputSpec            `json:"input,omitzero"`
	Inputs map[string]InputSpec `json:"inputs,omitzero"`
	Join   JoinSpec             `json:"join,omitzero"`
	// Window groups events in time. Without one, each event is a row.
	Window WindowSpec `json:"window,omitzero"`
	// Lateness is how long after the watermark has passed a row's end the row can still change.
	// It may be [Forever].
	Lateness time.Duration `json:"lateness,omitzero"`
	// Retention is how long final rows and their history are kept. By default, for ever.
	Retention *time.Duration `json:"retention,omitzero"`
	// RowRetention keeps final rows longer than Retention keeps their events. It may be [Forever].
	RowRetention *time.Duration `json:"row_retention,omitzero"`
	Trigger      TriggerSpec    `json:"trigger,omitzero"`
	// Emit says which rows the changelog carries: "all", which is the default, "fired" or "final".
	Emit string `json:"emit,omitzero"`
	// Restate lets a write with [WriteOptions.Restate] change final rows.
	Restate bool `json:"restate,omitzero"`
	// Cleanup is "auto", which is the default, or "manual" to seal events only by [Job.Forget].
	Cleanup string `json:"cleanup,omitzero"`
	// Timezone is the IANA zone of calendars and of times that name none. By default, UTC.
	Timezone   string         `json:"timezone,omitzero"`
	Aggregates AggregateSpecs `json:"aggregates,omitzero"`
	Sinks      []SinkSpec     `json:"sinks,omitzero"`
}

// Forever is the lateness of a job whose rows close, and never become final. Any of its events can
// be corrected, however old.
const Forever time.Duration = math.MaxInt64

// Expression is source text in the language that docs/expressions.md describes, such as
// "status != 'test'".
type Expression string

// InputSpec says how events are read. In a field's name, "a.b" reaches into a nested object.
type InputSpec struct {
	// From names a job whose emitted rows are the events. Such an input takes only Key, Where, Map and Each.
	From string `json:"from,omitzero"`
	// Source is a table, a topic or a stream that the events are read from.
	Source SourceSpec `json:"source,omitzero"`
	// Format is the envelope of the events: "plain", which is the default, "cloudevents" or "debezium".
	Format string `json:"format,omitzero"`
	// Table names the table whose Debezium changes the input takes.
	Table string `json:"table,omitzero"`
	// Null lists the texts that mean null in CSV, and Decimal is its decimal mark, "." or ",".
	Null    []string `json:"null,omitzero"`
	Decimal string   `json:"decimal,omitzero"`

	// ID is the field that every event's ID is read from. CompositeID is instead a list of
	// fields, and AssignIDs has the job assign all IDs. At most one of the three is set. With
	// none, the field "id" is used where it is present, and an ID is assigned where it is not.
	ID          string   `json:"-"`
	CompositeID []string `json:"-"`
	AssignIDs   bool     `json:"-"`

	// Time is the field of the event's time, by default "time".
	Time string `json:"time,omitzero"`
	// TimeUnit is of times that are numbers: "auto", "s", "ms", "us", "ns" or "spreadsheet".
	TimeUnit string `json:"time_unit,omitzero"`
	// TimeFormat is a strftime format, for times that are in no form known without one.
	TimeFormat string `json:"time_format,omitzero"`
	// Key lists the fields that rows are grouped by.
	Key []string `json:"key,omitzero"`
	// Revision is a field, holding a number or a time, that orders the changes to one ID.
	Revision string `json:"revision,omitzero"`
	// Where keeps only the events for which it is true, and Map adds or overrides fields.
	Where Expression            `json:"where,omitzero"`
	Map   map[string]Expression `json:"map,omitzero"`
	// Each gives a list. The event then counts once for each item, which the other settings see as "_item".
	Each Expression `json:"each,omitzero"`
	// OnRepeat is "replace", which is the default, or "ignore" to keep an ID's first put in batches.
	OnRepeat string `json:"on_repeat,omitzero"`
	// TimeDefault is "arrival" to give an event without a time that of its commit.
	TimeDefault string `json:"time_default,omitzero"`
	// Watermark makes the watermark follow the events. Without it, only [Job.AdvanceWatermark] moves it.
	Watermark *WatermarkSpec `json:"watermark,omitzero"`
}

// SourceSpec is where an input reads its events. Package connections gives a DB the connections that it can name.
type SourceSpec struct {
	// Type is "postgres", which needs Table, "kafka", which needs Topic, or "jetstream", which needs Stream.
	Type       string `json:"type,omitzero"`
	Connection string `json:"connection,omitzero"`
	Table      string `json:"table,omitzero"`
	Topic      string `json:"topic,omitzero"`
	Stream     string `json:"stream,omitzero"`
	// Subject selects the messages of a stream.
	Subject string `json:"subject,omitzero"`
	// Start is where a topic or a stream is first read: "earliest", which is the default, "latest" or a time.
	Start string `json:"start,omitzero"`
	// Restate has late records restate final rows, in a job that allows that.
	Restate bool `json:"restate,omitzero"`
}

// WatermarkSpec is a watermark that follows an input's events.
type WatermarkSpec struct {
	// Delay is how far it stays behind the highest time. It is written even if it is zero.
	Delay time.Duration `json:"delay"`
	// Idle is how long the input may be silent before it stops holding the watermark back.
	Idle time.Duration `json:"idle,omitzero"`
	// MaxFuture is how far ahead of the clock an event may be, by default five minutes.
	MaxFuture *time.Duration `json:"max_future,omitzero"`
	// MaxJump is how far ahead of the highest time an event may be. By default there is no limit.
	MaxJump time.Duration `json:"max_jump,omitzero"`
}

// JoinSpec pairs two inputs on their keys. A pair has the fields of both under their inputs' names.
type JoinSpec struct {
	// Type is "inner", which is the default, "left" or "asof".
	Type string `json:"type,omitzero"`
	// Left and Right name the inputs.
	Left  string `json:"left,omitzero"`
	Right string `json:"right,omitzero"`
	// Before and After are how far from the left event the right one may be.
	Before time.Duration `json:"before,omitzero"`
	After  time.Duration `json:"after,omitzero"`
	// Where and Map are as in an input, over the pair.
	Where Expression            `json:"where,omitzero"`
	Map   map[string]Expression `json:"map,omitzero"`
	// Key lists the fields of a pair that rows are grouped by. If it is nil, they are grouped by
	// the left event's key.
	Key []string `json:"key,omitzero"`
}

// WindowSpec says how events are grouped in time.
type WindowSpec struct {
	// Type is "tumbling", "sliding", "cumulating", "session" or "calendar".
	Type string `json:"type,omitzero"`
	// Size and Offset are for tumbling, sliding and cumulating windows. A sliding window also
	// needs Slide, and a cumulating one Step.
	Size   time.Duration `json:"size,omitzero"`
	Offset time.Duration `json:"offset,omitzero"`
	Slide  time.Duration `json:"slide,omitzero"`
	Step   time.Duration `json:"step,omitzero"`
	// Gap is the silence that ends a session. Cut is a duration such as "6h", or a calendar
	// unit, whose boundaries no session crosses.
	Gap time.Duration `json:"gap,omitzero"`
	Cut string        `json:"cut,omitzero"`
	// Unit is of a calendar window: "hour", "day", "week", "month", "quarter" or "year".
	Unit string `json:"unit,omitzero"`
	// Every is a calendar window's length in units, and SlideUnits how many lie between two starts.
	Every      int `json:"every,omitzero"`
	SlideUnits int `json:"-"`
	// Anchor is a local date or time at which a calendar window starts. AnchorField and TimezoneField
	// are fields of the key that give each key its own anchor and zone.
	Anchor        string `json:"anchor,omitzero"`
	AnchorField   string `json:"anchor_field,omitzero"`
	TimezoneField string `json:"timezone_field,omitzero"`
	// Carry is how long after a key's last event its level gives rows without events. It may be [Forever].
	Carry time.Duration `json:"carry,omitzero"`
}

// TriggerSpec says when an open row becomes a closing one.
type TriggerSpec struct {
	// Type is "watermark", which is the default, or "count".
	Type string `json:"type,omitzero"`
	// Count is how many events make a row closing.
	Count int64 `json:"count,omitzero"`
}

// AggregateSpecs lists the aggregates of a job or a query, in the order of a row's values.
type AggregateSpecs []AggregateSpec

// AggregateSpec is one named value of each row.
type AggregateSpec struct {
	Name string `json:"-"`
	// Fn is a built-in function such as "sum", "custom", or a registered one such as "hll@1".
	Fn string `json:"fn,omitzero"`
	// Field is what is aggregated. Fields is instead of it, for a function that takes several.
	Field  string   `json:"field,omitzero"`
	Fields []string `json:"fields,omitzero"`
	// Options is the JSON that configures a registered function.
	Options json.RawMessage `json:"options,omitzero"`
	// Where keeps only the events for which it is true.
	Where Expression `json:"where,omitzero"`
	// K is how many items top_k keeps, and Weight is a field that it sums instead of counting.
	K      int    `json:"k,omitzero"`
	Weight string `json:"weight,omitzero"`
	// Q is the fraction of a quantile, from 0 to 1, such as "0.99".
	Q json.Number `json:"q,omitzero"`
	// Method is of a quantile: "lower", which is the default, "nearest" or "linear".
	Method string `json:"method,omitzero"`
	// By is a field by which first and last order the events.
	By string `json:"by,omitzero"`
	// Delta makes a level the sum of the field so far. Per is an integral's unit of time, by default a second.
	Delta bool          `json:"delta,omitzero"`
	Per   time.Duration `json:"per,omitzero"`
	// Init, Step, Merge and Finish are the parts of a custom aggregate.
	Init   Expression `json:"init,omitzero"`
	Step   Expression `json:"step,omitzero"`
	Merge  Expression `json:"merge,omitzero"`
	Finish Expression `json:"finish,omitzero"`
}

// SinkSpec is a webhook, a table or a topic that is given the job's commits, in order.
type SinkSpec struct {
	// Type is "webhook", which is the default, "postgres" or "kafka".
	Type string `json:"type,omitzero"`
	// Connection has the Table or the Topic. Of the other settings a table takes Where, and a topic also MaxBytes.
	Connection string `json:"connection,omitzero"`
	Table      string `json:"table,omitzero"`
	Topic      string `json:"topic,omitzero"`
	// URL must have a host that [Options].SinkHosts allows.
	URL string `json:"url,omitzero"`
	// Secret signs each request, and Headers are sent with it.
	Secret  string            `json:"secret,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
	// MaxBytes is the most that a request's body holds. A larger commit is sent in parts. For a topic it limits a record.
	MaxBytes int64 `json:"max_bytes,omitzero"`
	// Where keeps only the rows for which it is true.
	Where Expression `json:"where,omitzero"`
	// SkipEmpty leaves out the commits that have no changes to send.
	SkipEmpty bool `json:"skip_empty,omitzero"`
}

// MarshalJSON returns the spec as the HTTP API takes it.
func (s Spec) MarshalJSON() ([]byte, error) {
	type settings Spec // It lacks this method, which would otherwise call itself.
	return jsonv2.Marshal(settings(s), specOptions())
}

// MarshalJSON returns the aggregates as an object by name, in their order.
func (list AggregateSpecs) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, aggregate := range list {
		settings, err := jsonv2.Marshal(aggregate, specOptions())
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text, err = jsontext.AppendQuote(text, aggregate.Name)
		if err != nil {
			return nil, err
		}
		text = append(append(text, ':'), settings...)
	}
	return append(text, '}'), nil
}

// specOptions says how the parts of a spec are written that have no plain form in JSON.
func specOptions() jsonv2.Options {
	return jsonv2.JoinOptions(jsonv2.Deterministic(true), jsonv2.WithMarshalers(jsonv2.JoinMarshalers(
		jsonv2.MarshalFunc(marshalDuration),
		jsonv2.MarshalFunc(marshalInput),
		jsonv2.MarshalFunc(marshalWindow),
		jsonv2.MarshalFunc(func(number json.Number) ([]byte, error) { return json.Marshal(number) }),
	)))
}

// marshalDuration writes a duration as a spec has it, such as "1h30m".
func marshalDuration(d time.Duration) ([]byte, error) {
	if d == Forever {
		return json.Marshal("forever")
	}
	if d%time.Millisecond != 0 {
		return nil, errors.New(d.String() + " is not a whole number of milliseconds")
	}
	if d < 0 {
		return json.Marshal("-" + instant.FormatDuration(-d.Milliseconds()))
	}
	return json.Marshal(instant.FormatDuration(d.Milliseconds()))
}

// marshalWindow writes a window, in whose JSON a slide may be a count of units and a carry may be true.
func marshalWindow(window WindowSpec) ([]byte, error) {
	type Settings WindowSpec // It is another type, so that this function is not called again.
	written := struct {
		Settings
		Slide any `json:"slide,omitzero"`
		Carry any `json:"carry,omitzero"`
	}{Settings: Settings(window)}
	switch {
	case window.Slide != 0 && window.SlideUnits != 0:
		return nil, errors.New("a window takes only one of Slide and SlideUnits")
	case window.Slide != 0:
		written.Slide = window.Slide
	case window.SlideUnits != 0:
		written.Slide = strconv.Itoa(window.SlideUnits)
	}
	if window.Carry == Forever {
		written.Carry = true
	} else if window.Carry != 0 {
		written.Carry = window.Carry
	}
	return jsonv2.Marshal(written, specOptions())
}

// marshalInput writes an input, in whose JSON the one setting "id" stands for three fields.
func marshalInput(input InputSpec) ([]byte, error) {
	var given []any // JSON has a text, a list or null there.
	if input.ID != "" {
		given = append(given, input.ID)
	}
	if input.CompositeID != nil {
		given = append(given, input.CompositeID)
	}
	if input.AssignIDs {
		given = append(given, nil)
	}
	if len(given) > 1 {
		return nil, errors.New("an input takes only one of ID, CompositeID and AssignIDs")
	}
	type Settings InputSpec // It is another type, so that this function is not called again.
	var written struct {
		ID *any `json:"id,omitzero"`
		Settings
	}
	written.Settings = Settings(input)
	if len(given) == 1 {
		written.ID = &given[0]
	}
	return jsonv2.Marshal(written, specOptions())
}
