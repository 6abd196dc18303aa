package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/errata-stream/errata/client/internal/gen"
)

// Job is a job's spec and status.
type Job struct {
	Name          string          `json:"name"`
	Spec          json.RawMessage `json:"spec"`
	Version       uint64          `json:"version"`
	Watermark     *Time           `json:"watermark"`
	ActiveEvents  uint64          `json:"active_events"`
	SealedEvents  uint64          `json:"sealed_events"`
	RefusedEvents uint64          `json:"refused_events"`
	// Rows counts the rows in each phase.
	Rows map[Phase]uint64 `json:"rows"`
	// WaitingFor says in words what keeps the watermark from advancing.
	WaitingFor string `json:"waiting_for"`
	// ZoneRules is the version of the IANA time zone rules that the job follows, such as 2026f.
	ZoneRules string `json:"zone_rules,omitempty"`
	// Warnings are likely mistakes in the job's spec, and what a fork lost of its source.
	Warnings []string `json:"warnings,omitempty"`
	// Inputs are in the order of their names, and Sinks in that of the spec.
	Inputs []InputStatus `json:"inputs,omitempty"`
	Sinks  []SinkStatus  `json:"sinks,omitempty"`
	// Fork is nil unless the job is a fork, and Task until it has had a migration or an erasure.
	Fork *ForkStatus `json:"fork,omitempty"`
	Task *Task       `json:"task,omitempty"`
	// Migrations and Erasures are all that the job has had, oldest first.
	Migrations []MigrationRecord `json:"migrations,omitempty"`
	Erasures   []ErasureRecord   `json:"erasures,omitempty"`
	// Narrowed says that the client's token has a key. The Spec then has only what rows look like, and the counts are 0.
	Narrowed bool `json:"narrowed,omitempty"`
	// Position is Version with the job's incarnation, for [SubscribeOptions].After. Only [Client.Job] sets it.
	Position string `json:"-"`
	// Unavailable says why a listed job is out of service. Of the fields above, it has only Name.
	Unavailable string `json:"-"`
	// Raw is the server's whole description.
	Raw json.RawMessage `json:"-"`
}

// decodeJob is decode for a Job, which also keeps its text in Raw.
func decodeJob(text []byte, err error) (*Job, error) {
	job, err := decode[Job](text, err)
	if err == nil {
		job.Raw = bytes.TrimSpace(text)
	}
	return job, err
}

// CreateJob creates a job from a spec in JSON. It succeeds too if the job exists with an equal spec.
func (c *Client) CreateJob(ctx context.Context, name string, spec json.RawMessage) (*Job, error) {
	return decodeJob(c.fetch(ctx, func(ctx context.Context) (*http.Response, error) {
		return c.api.CreateJobWithBody(ctx, name, jsonType, bytes.NewReader(spec))
	}))
}

// PatchJob changes settings that no row depends on, by a JSON merge patch of the spec. [Client.Migrate] is for
// the others. A patch that sets restate may leave a task running.
func (c *Client) PatchJob(ctx context.Context, name string, patch json.RawMessage) (*Job, error) {
	return decodeJob(c.fetch(ctx, func(ctx context.Context) (*http.Response, error) {
		return c.api.PatchJobWithBody(ctx, name, jsonType, bytes.NewReader(patch))
	}))
}

// Job reads one job.
func (c *Client) Job(ctx context.Context, name string) (*Job, error) {
	var position string
	job, err := decodeJob(c.fetch(ctx, func(ctx context.Context) (*http.Response, error) {
		answer, err := c.api.GetJob(ctx, name)
		if err == nil {
			position = answer.Header.Get(positionHeader)
		}
		return answer, err
	}))
	if err != nil {
		return nil, err
	}
	job.Position = position
	return job, nil
}

// Jobs lists the jobs by name, with those that are out of service.
func (c *Client) Jobs(ctx context.Context) ([]Job, error) {
	type listing struct {
		Jobs        []json.RawMessage
		Unavailable []gen.UnavailableJob
		Next        *string
	}
	var jobs []Job
	params := new(gen.ListJobsParams)
	for {
		p, err := decode[listing](c.fetch(ctx, func(ctx context.Context) (*http.Response, error) { return c.api.ListJobs(ctx, params) }))
		if err != nil {
			return nil, err
		}
		for _, text := range p.Jobs {
			job, err := decodeJob(text, nil)
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, *job)
		}
		for _, down := range p.Unavailable {
			raw, _ := json.Marshal(down) // Plain data always encodes.
			jobs = append(jobs, Job{Name: down.Name, Unavailable: down.Detail, Raw: raw})
		}
		params.Cursor = p.Next
		if p.Next == nil {
			slices.SortFunc(jobs, func(a, b Job) int { return strings.Compare(a.Name, b.Name) })
			return slices.CompactFunc(jobs, func(a, b Job) bool { return a.Name == b.Name }), nil
		}
	}
}

// DeleteJob deletes a job and its data. A retry that finds the job gone is a success.
func (c *Client) DeleteJob(ctx context.Context, name string) error {
	return c.remove(ctx, CodeUnknownJob, func(ctx context.Context) (*http.Response, error) { return c.api.DeleteJob(ctx, name) })
}

// Export writes a whole job to w. It retries only until the export begins, so after an
// error w may hold a part, which Import refuses.
func (c *Client) Export(ctx context.Context, job string, w io.Writer) error {
	return c.ExportWith(ctx, job, w, ExportOptions{})
}

// ExportOptions adjusts [Client.ExportWith].
type ExportOptions struct {
	// WithoutStamps leaves out each commit's [Stamp], so that the same writes give the same bytes.
	WithoutStamps bool
	// WithSinks keeps the job's sinks, with their secrets and the places that they have reached.
	WithSinks bool
}

// ExportWith is [Client.Export] with options.
func (c *Client) ExportWith(ctx context.Context, job string, w io.Writer, options ExportOptions) error {
	params := &gen.ExportJobParams{Sinks: optional(options.WithSinks)}
	if options.WithoutStamps {
		params.Audit = new(false)
	}
	var body io.ReadCloser
	err := c.retry(ctx, func() (err error) {
		body, err = open(ctx, func(ctx context.Context) (*http.Response, error) { return c.api.ExportJob(ctx, job, params) })
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if _, err := io.Copy(w, body); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}

// Import creates a job from an export, or creates nothing. It reads r once, so it does not retry.
func (c *Client) Import(ctx context.Context, job string, r io.Reader) (*Job, error) {
	return c.ImportWith(ctx, job, r, ImportOptions{})
}

// ImportOptions adjusts [Client.ImportWith].
type ImportOptions struct {
	// WithSinks keeps the sinks of an export that has them, which then go on from where they were.
	WithSinks bool
}

// ImportWith is [Client.Import] with options.
func (c *Client) ImportWith(ctx context.Context, job string, r io.Reader, options ImportOptions) (*Job, error) {
	params := &gen.ImportJobParams{Sinks: optional(options.WithSinks)}
	return decodeJob(attempt(ctx, func(ctx context.Context) (*http.Response, error) {
		return c.api.ImportJobWithBody(ctx, job, params, "application/octet-stream", io.NopCloser(r))
	}))
}
