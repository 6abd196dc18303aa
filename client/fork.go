package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
)

// Fork says what job to make of another.
type Fork struct {
	Name string `json:"name"`
	// Spec is a whole one. By default it is the source's, less its sinks.
	Spec json.RawMessage `json:"spec,omitempty"`
	// Start is "history" to replay the source's writes, or "current" to migrate a copy of it. The default is
	// the former, unless the source has been migrated or has levels and expired events.
	Start string `json:"start,omitempty"`
}

// ForkStatus is how a fork's replay stands.
type ForkStatus struct {
	From string `json:"from"`
	// State is "replaying", "done" or "stopped", and Detail says why it has stopped.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
	// Replayed is the last version replayed, and Total is the source's version when it was forked.
	Replayed uint64 `json:"replayed"`
	Total    uint64 `json:"total"`
	// LostChanges counts the changes that the source accepted and the fork refused. It is nil until the two
	// have been compared.
	LostChanges *uint64 `json:"lost_changes,omitempty"`
}

// Fork makes a new job of a job's writes so far. It succeeds too if that fork exists. Only the context limits how
// long it takes. See [Client.WaitForReplay].
func (c *Client) Fork(ctx context.Context, job string, fork Fork) (*Job, error) {
	body, err := json.Marshal(fork)
	if err != nil {
		return nil, err
	}
	return decodeJob(c.fetchPatiently(ctx, func(ctx context.Context) (*http.Response, error) {
		return c.api.ForkJobWithBody(ctx, job, jsonType, bytes.NewReader(body))
	}))
}

// WaitForReplay returns a fork once its replay has ended, and an error too if that stopped short. progress, unless it
// is nil, is shown how the replay stands meanwhile.
func (c *Client) WaitForReplay(ctx context.Context, fork string, progress func(ForkStatus)) (*Job, error) {
	job, err := c.poll(ctx, fork, func(job *Job) bool {
		if job.Fork != nil && progress != nil {
			progress(*job.Fork)
		}
		return job.Fork == nil || job.Fork.State != "replaying"
	})
	if err == nil && job.Fork != nil && job.Fork.State == "stopped" {
		err = errors.New(job.Fork.Detail)
	}
	return job, err
}
