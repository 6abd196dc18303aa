package client

import (
	"context"
	"net/http"

	"github.com/errata-stream/errata/client/internal/gen"
)

// InputStatus is how far one input of a job has come.
type InputStatus struct {
	// Name is empty for a job's one unnamed input.
	Name           string `json:"name"`
	Watermark      *Time  `json:"watermark"`
	Idle           bool   `json:"idle"`
	HoldsWatermark bool   `json:"holds_watermark"`
	// From is the job whose rows are the input's events, or "". Source is nil unless it reads a table, a topic or a stream.
	From   string        `json:"from,omitempty"`
	Source *SourceStatus `json:"source,omitempty"`
	// Lag is how much of either it has yet to take, and LastError says why it cannot.
	Lag       uint64 `json:"lag,omitempty"`
	LastError string `json:"last_error,omitempty"`
	Paused    bool   `json:"paused,omitempty"`
}

// SourceStatus is how the reading of a table, a topic or a stream stands.
type SourceStatus struct {
	Type string `json:"type"`
	URL  string `json:"url"`
	// State is "starting", "copying", "reading", "paused", "failing" or "stopped".
	State string `json:"state"`
	// LagUnit is that of the input's Lag: "records", or "bytes" of a database's log.
	LagUnit string `json:"lag_unit"`
	// LastError and LastErrorAt are of the last failure since the server started, even if the source has gone on.
	LastError   string `json:"last_error,omitempty"`
	LastErrorAt *Time  `json:"last_error_at,omitempty"`
	// Partitions are those of a topic.
	Partitions []PartitionStatus `json:"partitions,omitempty"`
}

// PartitionStatus is how far one partition of a topic has been read.
type PartitionStatus struct {
	Partition int `json:"partition"`
	// Offset is the next one to read.
	Offset    uint64 `json:"offset"`
	Lag       uint64 `json:"lag"`
	Watermark *Time  `json:"watermark"`
	Idle      bool   `json:"idle"`
}

// SinkStatus is how the deliveries to one sink stand.
type SinkStatus struct {
	Type string `json:"type"`
	URL  string `json:"url"`
	// Version is the last that was delivered, and Lag counts the commits after it.
	Version     uint64 `json:"version"`
	Lag         uint64 `json:"lag"`
	Failing     bool   `json:"failing"`
	Paused      bool   `json:"paused,omitempty"`
	LastError   string `json:"last_error,omitempty"`
	LastErrorAt *Time  `json:"last_error_at,omitempty"`
}

// PauseSource stops an input from reading its source or its upstream job. The input may be "" if the job has only one.
func (c *Client) PauseSource(ctx context.Context, job, input string) (*Job, error) {
	return decodeJob(c.fetch(ctx, func(ctx context.Context) (*http.Response, error) {
		return c.api.PauseSource(ctx, job, &gen.PauseSourceParams{Input: optional(input)})
	}))
}

// ResumeOptions adjusts [Client.ResumeSource].
type ResumeOptions struct {
	// SkipGap has the source do without the records that are gone upstream. A table is copied again.
	SkipGap bool
	Reason  string
}

// ResumeSource has an input go on after a pause, a failure or a gap.
func (c *Client) ResumeSource(ctx context.Context, job, input string, options ResumeOptions) (*Job, error) {
	params := &gen.ResumeSourceParams{Input: optional(input), SkipGap: optional(options.SkipGap), Reason: optional(options.Reason)}
	return decodeJob(c.fetch(ctx, func(ctx context.Context) (*http.Response, error) { return c.api.ResumeSource(ctx, job, params) }))
}

// PauseSink stops the deliveries to the sink at an index of the job's spec.
func (c *Client) PauseSink(ctx context.Context, job string, sink int) (*Job, error) {
	return decodeJob(c.fetch(ctx, func(ctx context.Context) (*http.Response, error) { return c.api.PauseSink(ctx, job, sink) }))
}

// ResumeSink has a sink go on after a pause or a failure.
func (c *Client) ResumeSink(ctx context.Context, job string, sink int) (*Job, error) {
	return decodeJob(c.fetch(ctx, func(ctx context.Context) (*http.Response, error) { return c.api.ResumeSink(ctx, job, sink) }))
}
