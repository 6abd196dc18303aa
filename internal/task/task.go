// Package task runs a job's long tasks: migrations and erasures.
//
// A job runs one at a time. The job's file has a record of the last, from which a task that was
// interrupted starts again. A task has two parts. First package rewrite gives the job a new file, whose
// record says so. Until then a failure changes nothing. Then the task sees to it that nothing is left of
// the old file in a cluster and, after an erasure, waits for the jobs that read this one.
package task

import (
	"encoding/json"

	"github.com/errata-stream/errata/internal/connect/upstream"
	"github.com/errata-stream/errata/internal/rewrite"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/stamp"
)

// Kind is a kind of task.
type Kind string

// The kinds of task.
const (
	Migrate Kind = "migrate"
	Erase   Kind = "erase"
)

// State says whether a task has ended, and how.
type State string

// The states of a task.
const (
	Running State = "running"
	Done    State = "done"
	Failed  State = "failed"
)

// Status is how a task stands.
type Status struct {
	Kind  Kind  `json:"kind"`
	State State `json:"state"`
	// Done and Total measure the work, in lines of the journal.
	Done   uint64 `json:"done"`
	Total  uint64 `json:"total"`
	Detail string `json:"detail"`
}

// isRunning is false for nil, which stands for a job that has had no task.
func (s *Status) isRunning() bool { return s != nil && s.State == Running }

// Request asks for a task. It has either Spec or Erase.
type Request struct {
	// Spec is the text of the spec to migrate to.
	Spec   json.RawMessage   `json:"spec,omitempty"`
	Erase  *rewrite.Criteria `json:"erase,omitempty"`
	By     string            `json:"by,omitempty"`
	Reason string            `json:"reason,omitempty"`
}

func (r *Request) stamp() stamp.Stamp { return stamp.Stamp{By: r.By, Reason: r.Reason} }

// record is what a job's file has of its last task, as JSON.
type record struct {
	Status
	// Request is there only until the task has failed or has given the job a new file.
	Request *Request `json:"request,omitempty"`
	// Version is that of the task's commit, once the job has the new file.
	Version uint64 `json:"version,omitempty"`
}

func (r *record) encode() []byte {
	text, _ := json.Marshal(r) // It is plain data.
	return text
}

// Surroundings is what a task needs from outside its job.
type Surroundings interface {
	// ParseSpec reads the spec of a new job.
	ParseSpec(text []byte) (*spec.Spec, error)
	// CheckSpec refuses a spec whose sinks or inputs cannot take the place of the present one's.
	CheckSpec(next, present *spec.Spec) error
	// Readers returns the jobs that have an input from a job.
	Readers(job string) ([]upstream.Job, error)
	// Forks returns the forks of a job, and theirs.
	Forks(job string) []string
}
