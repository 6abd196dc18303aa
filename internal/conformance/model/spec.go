package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// spec is the settings that the model knows. Any other is an error, so that a test
// cannot pass on a setting that the model ignores.
type spec struct {
	Input input
	// Inputs has, once it is read, Input under "" if there are no others.
	Inputs    map[string]input
	Join      *join
	Window    windowSpec
	Timezone  string
	Lateness  duration
	Retention *duration
	// RowRetention is nil if rows go with their events.
	RowRetention *duration `json:"row_retention"`
	Trigger      struct {
		Type  string
		Count int
	}
	Emit, Cleanup string
	Restate       bool
	Aggregates    aggregates
}

type input struct {
	ID       json.RawMessage
	Key      []string
	Revision string
	Time     string
	// Each is the name of a field.
	Each      string
	OnRepeat  string `json:"on_repeat"`
	Where     condition
	Map       map[string]mapping
	Watermark *struct {
		Delay     duration
		MaxFuture *duration `json:"max_future"`
		MaxJump   *duration `json:"max_jump"`
	}
}

type duration wire.Time

func (d *duration) UnmarshalText(text []byte) error {
	if string(text) == "forever" {
		*d = 1 << 55
		return nil
	}
	parsed, err := time.ParseDuration(string(text))
	*d = duration(parsed.Milliseconds())
	return err
}

func (d duration) ms() wire.Time { return wire.Time(d) }

// aggregates keeps the order in which they are written, which rows follow.
type aggregates []aggregate

func (as *aggregates) UnmarshalJSON(text []byte) error {
	d := strictDecoder(text)
	if _, err := d.Token(); err != nil {
		return err
	}
	for d.More() {
		name, err := d.Token()
		var a aggregate
		err = cmp.Or(err, d.Decode(&a))
		if err != nil {
			return err
		}
		if a.Fn == "custom" {
			if err := a.fold.UnmarshalText([]byte(a.Init + "; " + a.Step + "; " + a.Finish)); err != nil {
				return err
			}
		}
		a.name, _ = name.(string)
		*as = append(*as, a)
	}
	return nil
}

func strictDecoder(text []byte) *json.Decoder {
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	return d
}

func (s *spec) emits(phase string) bool {
	switch s.Emit {
	case "fired":
		return phase != "open"
	case "final":
		return phase == "final"
	}
	return true
}
