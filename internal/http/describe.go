package http

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/stamp"
)

// The functions of this file turn the library's values into the API's.

// describeJob describes a job that runs on the node with that URL, which is "" on a single server.
func describeJob(s *errata.Status, node string) gen.Job {
	job := gen.Job{
		Name:          s.Name,
		Spec:          s.Spec,
		Version:       s.Version,
		Watermark:     optionalTime(s.Watermark),
		ActiveEvents:  s.ActiveEvents,
		SealedEvents:  s.SealedEvents,
		RefusedEvents: s.RefusedEvents,
		Rows:          gen.RowCounts{Open: s.Rows[errata.PhaseOpen], Closing: s.Rows[errata.PhaseClosing], Final: s.Rows[errata.PhaseFinal]},
		ZoneRules:     s.ZoneRules,
		WaitingFor:    s.WaitingFor,
		Warnings:      s.Warnings,
		Node:          optional(node),
		Inputs:        describeEach(s.Inputs, describeInput),
		Sinks:         describeEach(s.Sinks, describeSink),
	}
	if task := s.Task; task != nil {
		job.Task = &gen.Task{Kind: gen.TaskKind(task.Kind), State: gen.TaskState(task.State), Done: task.Done, Total: task.Total, Detail: task.Detail}
	}
	for _, m := range s.Migrations {
		job.Migrations = append(job.Migrations, gen.MigrationRecord{
			Version: m.Version, At: optionalTime(m.At), By: optional(m.By), Reason: optional(m.Reason), EarlierSpec: m.EarlierSpec,
		})
	}
	for _, e := range s.Erasures {
		job.Erasures = append(job.Erasures, gen.ErasureRecord{
			Version: e.Version, At: optionalTime(e.At), By: optional(e.By), Reason: optional(e.Reason), Events: e.Events,
		})
	}
	if fork := s.Fork; fork != nil {
		job.Fork = &gen.ForkProgress{
			From: fork.From, State: gen.ForkProgressState(fork.State), Replayed: fork.Replayed, Total: fork.Total,
			Detail: optional(fork.Detail), LostChanges: fork.LostChanges,
		}
	}
	return job
}

// describeEach describes a list. The result is never nil, so that JSON has [] for no items.
func describeEach[From, To any](items []From, describe func(*From) To) []To {
	described := make([]To, len(items))
	for i := range items {
		described[i] = describe(&items[i])
	}
	return described
}

func describeInput(in *errata.InputStatus) gen.InputStatus {
	described := gen.InputStatus{
		Name: in.Name, Watermark: optionalTime(in.Watermark), Idle: in.Idle, HoldsWatermark: in.HoldsWatermark,
		LastError: optional(in.LastError), Paused: optional(in.Paused),
	}
	if in.Source != nil {
		described.Source = describeSource(in.Source)
		described.Lag = &in.Lag
	}
	if in.From != "" {
		described.From = &in.From
		described.Version = &in.Version
		described.Lag = &in.Lag
	}
	return described
}

func describeSource(s *errata.SourceStatus) *gen.SourceStatus {
	described := &gen.SourceStatus{
		Type: s.Type, URL: s.URL, State: s.State, LagUnit: s.LagUnit, LastError: optional(s.LastError), LastErrorAt: optionalTime(s.LastErrorAt),
	}
	for i, p := range s.Partitions {
		described.Partitions = append(described.Partitions,
			gen.PartitionStatus{Partition: i, Offset: p.Offset, Lag: p.Lag, Watermark: optionalTime(p.Watermark), Idle: p.Idle})
	}
	return described
}

func describeSink(s *errata.SinkStatus) gen.SinkStatus {
	return gen.SinkStatus{
		Type: optional(s.Type), Paused: optional(s.Paused),
		URL: s.URL, Version: s.Version, Lag: s.Lag, Failing: s.Failing,
		LastError: optional(s.LastError), LastErrorAt: optionalTime(s.LastErrorAt),
	}
}

func describeReceipt(r *errata.Receipt) gen.Receipt {
	return gen.Receipt{
		Version: r.Version, Watermark: optionalTime(r.Watermark), Duplicate: r.Duplicate, Restated: optional(r.Restated),
		Inserted: r.Inserted, Replaced: r.Replaced, Retracted: r.Retracted,
		Unchanged: r.Unchanged, Filtered: r.Filtered, Refused: r.Refused,
		Refusals: describeEach(r.Refusals, describeRefusal), Warnings: append([]string{}, r.Warnings...),
	}
}

func describeRefusal(r *errata.Refusal) gen.Refusal {
	return gen.Refusal{Line: r.Line, ID: r.ID, Code: string(r.Code), Field: optional(r.Field), Detail: r.Detail}
}

func describeRefusedLine(r *errata.Refusal) gen.RefusedLine {
	return gen.RefusedLine{
		Version: r.Version, Line: r.Line, ID: r.ID, Code: string(r.Code), Field: optional(r.Field), Detail: r.Detail,
		Place: optional(r.Place), Event: r.Event, At: optionalTime(r.At), By: optional(r.By), Reason: optional(r.Reason), Restated: optional(r.Restated),
	}
}

func describeEvent(e *errata.Event) gen.Event {
	return gen.Event{ID: e.ID, Time: instant.Format(e.Time.UnixMilli()), Key: e.Key, Sealed: e.Sealed, Event: e.Event}
}

func describeEventChange(c *errata.EventChange) gen.EventChange {
	described := gen.EventChange{
		Version: c.Version, Op: gen.EventChangeOp(c.Op), At: optionalTime(c.At), By: optional(c.By), Reason: optional(c.Reason),
		Restated: optional(c.Restated),
	}
	if c.Event != nil {
		described.Event = &c.Event
	}
	return described
}

func describeQueryRow(r *errata.QueryRow) gen.QueryRow {
	described := gen.QueryRow{Key: r.Key, Count: r.Count, Values: r.Values}
	if len(r.Errors) > 0 {
		described.Errors = new(gen.Errors(errorsJSON(r.Errors, r.Values)))
	}
	return described
}

// appendChange appends a change exactly as the changelog writes it, and then its version and stamp if it has a version.
func appendChange(c *errata.Change, dst []byte) []byte {
	change := row.Change{Identity: identityOf(cmp.Or(c.After, c.Before)), Before: imageOf(c.Before), After: imageOf(c.After), Cause: c.Cause}
	dst = change.AppendJSON(dst)
	if c.Version == 0 {
		return dst
	}
	dst = append(dst[:len(dst)-1], `,"version":`...)
	dst = strconv.AppendUint(dst, c.Version, 10)
	stamped := stamp.Stamp{At: instant.None, By: c.By, Reason: c.Reason, Restated: c.Restated}
	if c.At != nil {
		stamped.At = c.At.UnixMilli()
	}
	return append(stamped.AppendFields(dst), '}')
}

func identityOf(r *errata.Row) row.Identity {
	key := row.KeyOf(r.Key...)
	if len(r.IDs) > 0 {
		key = row.Key(row.AppendIDs([]byte(key), []byte(row.KeyOf(r.IDs...))))
	}
	return row.Identity{Span: row.Span{Start: r.Start.UnixMilli(), End: r.End.UnixMilli()}, Key: key}
}

// imageOf returns what a row holds, or the image of an absent row for nil.
func imageOf(r *errata.Row) row.Image {
	if r == nil {
		return row.Image{}
	}
	result := row.Result{Values: r.Values, Errors: errorsJSON(r.Errors, r.Values)}
	return row.Image{Phase: row.ParsePhase(string(r.Phase)), Count: r.Count, Result: result}
}

// errorsJSON returns a row's errors as an object in the order of its values, or nil if it has none.
func errorsJSON(byName map[string]string, values json.RawMessage) []byte {
	if len(byName) == 0 {
		return nil
	}
	text := []byte{'{'}
	for _, name := range valueNames(values) {
		why, failed := byName[name]
		if !failed {
			continue
		}
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = append(row.AppendText(text, name), ':')
		text = row.AppendText(text, why)
	}
	return append(text, '}')
}

// valueNames returns the names in a row's values, in their order. The engine wrote the values, so
// they are a valid object.
func valueNames(values []byte) (names []string) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(values))
	_, _ = decoder.ReadToken() // This is the opening brace.
	for decoder.PeekKind() == '"' {
		name, _ := decoder.ReadToken()
		names = append(names, name.String())
		_ = decoder.SkipValue()
	}
	return names
}

// optional returns nil for a zero value, which leaves its field out.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// optionalTime formats a time that may be absent.
func optionalTime(t *time.Time) *string {
	if t == nil {
		return nil
	}
	return new(instant.Format(t.UnixMilli()))
}

// watermark formats a watermark in milliseconds, and gives nil for instant.None.
func watermark(t int64) *string {
	if t == instant.None {
		return nil
	}
	return new(instant.Format(t))
}

// array returns the JSON array of items.
func array[T any](items []T, appendJSON func(*T, []byte) []byte) json.RawMessage {
	text := []byte{'['}
	for i := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendJSON(&items[i], text)
	}
	return append(text, ']')
}
