package errata

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/fork"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/spec"
)

// Status is a job's spec, and how the job stands at one version.
type Status struct {
	Name string
	// Unavailable says why a job that [DB.Jobs] lists is out of service. Such a status has only a Name.
	Unavailable string
	// Spec is the spec as it was written, less its sinks' secrets.
	Spec json.RawMessage
	// Version counts the job's commits.
	Version uint64
	// Position is Version with the job's incarnation, for [ChangelogOptions].After.
	Position string
	// Watermark is nil until the job has one.
	Watermark *time.Time

	// SealedEvents are in only final rows, and ActiveEvents are the others. RefusedEvents counts the lines
	// that batches had refused.
	ActiveEvents  uint64
	SealedEvents  uint64
	RefusedEvents uint64
	// Rows counts the rows in each phase.
	Rows map[Phase]uint64

	// WaitingFor says in words what holds the watermark back.
	WaitingFor string
	// ZoneRules is the version of the IANA time zone rules that the job follows, such as 2026f.
	ZoneRules string
	// Warnings are likely mistakes in the spec, and what a fork lost of its source.
	Warnings []string

	// Inputs are in the order of their names, and Sinks in that of the spec.
	Inputs []InputStatus
	Sinks  []SinkStatus
	// Fork is nil unless the job is a fork.
	Fork *ForkStatus
	// Task is the job's last, or nil if it has had none.
	Task *Task
	// Migrations and Erasures are all that the job has had, oldest first.
	Migrations []MigrationRecord
	Erasures   []ErasureRecord
}

// MigrationRecord is the commit of a migration.
type MigrationRecord struct {
	Version uint64
	Stamp
	// EarlierSpec is the spec of the versions before it, less its sinks.
	EarlierSpec json.RawMessage
}

// ErasureRecord is all that remains of an erasure.
type ErasureRecord struct {
	Version uint64
	Stamp
	// Events counts the events that it removed.
	Events uint64
}

// InputStatus is how far one input has come.
type InputStatus struct {
	// Name is empty for a job's one unnamed input.
	Name string
	// Watermark is nil until the input has one.
	Watermark *time.Time
	// Idle says that the input has been silent for so long that it holds nothing back.
	Idle bool
	// HoldsWatermark says that it is the slowest of the inputs that are not idle.
	HoldsWatermark bool

	// From is the job whose rows are the input's events, or "". Version is the last version taken from that job.
	From    string
	Version uint64
	// Source is nil unless the input reads a table, a topic or a stream.
	Source *SourceStatus
	// Lag is how much the input has yet to take of its job's commits or of its source. LastError says why it
	// cannot, or that a restatement could not be followed.
	Lag       uint64
	LastError string
	Paused    bool
}

// SourceStatus is how the reading of a table, a topic or a stream stands.
type SourceStatus struct {
	Type string
	// URL has no credentials.
	URL string
	// State is "starting", "copying", "reading", "paused", "failing", or "stopped" at a gap.
	State string
	// LagUnit is that of the input's Lag: "records", or "bytes" of a database's log.
	LagUnit string
	// LastError and LastErrorAt are of the last attempt that failed since the DB was opened, if any did.
	LastError   string
	LastErrorAt *time.Time
	// Partitions are those of a topic, by their numbers.
	Partitions []PartitionStatus
}

// PartitionStatus is how far one partition of a topic has been read.
type PartitionStatus struct {
	// Offset is the next one to read, and Lag counts those from it on.
	Offset, Lag uint64
	// Watermark is nil until the partition has one.
	Watermark *time.Time
	Idle      bool
}

// SinkStatus is how the deliveries to one sink stand.
type SinkStatus struct {
	Type string
	// URL has no credentials.
	URL    string
	Paused bool
	// Version is the last version delivered, and Lag counts the commits still to deliver.
	Version uint64
	Lag     uint64
	// Failing says that the last attempt failed.
	Failing bool
	// LastError and LastErrorAt are of the last attempt that failed since the DB was opened, if any did.
	LastError   string
	LastErrorAt *time.Time
}

// ForkState says whether a fork is still replaying its source.
type ForkState string

// The states of a fork.
const (
	ForkReplaying ForkState = "replaying"
	ForkDone      ForkState = "done"
	ForkStopped   ForkState = "stopped"
)

// ForkStatus is how a fork's replay stands.
type ForkStatus struct {
	// From is the name of the source.
	From  string
	State ForkState
	// Replayed is the last version replayed, and Total is the source's version when it was forked.
	Replayed uint64
	Total    uint64
	// Detail says why the replay has stopped.
	Detail string
	// LostChanges counts the changes that the source accepted and the fork refused. It is nil
	// until the two have been compared.
	LostChanges *uint64
}

func newStatus(j *job.Job, s *job.Status) *Status {
	spec := s.Spec
	status := &Status{
		Name:          j.Name(),
		Spec:          bytes.Clone(spec.Shown),
		Version:       s.Version,
		Position:      j.EventID(s.Version),
		Watermark:     optionalTime(s.Watermark),
		ActiveEvents:  s.ActiveEvents,
		SealedEvents:  s.SealedEvents,
		RefusedEvents: s.RefusedEvents,
		Rows:          map[Phase]uint64{PhaseOpen: s.OpenRows, PhaseClosing: s.ClosingRows, PhaseFinal: s.FinalRows},
		WaitingFor:    s.WaitingFor,
		ZoneRules:     string(s.ZoneRules),
		Warnings:      append(spec.Warnings(time.Now()), s.Fork.Warnings()...),
	}
	status.Task = newTask(s.Task)
	for _, m := range s.Lineage.Migrations {
		status.Migrations = append(status.Migrations, MigrationRecord{Version: m.Version, Stamp: newStamp(m.Stamp), EarlierSpec: bytes.Clone(m.EarlierSpec)})
	}
	for _, e := range s.Lineage.Erasures {
		status.Erasures = append(status.Erasures, ErasureRecord{Version: e.Version, Stamp: newStamp(e.Stamp), Events: e.Events})
	}
	for _, input := range s.Inputs {
		status.Inputs = append(status.Inputs, newInputStatus(input))
	}
	for _, sink := range s.Sinks {
		status.Sinks = append(status.Sinks, newSinkStatus(sink))
	}
	if s.Fork != nil {
		status.Fork = newForkStatus(s.Fork, s.Version)
	}
	return status
}

func newInputStatus(input job.InputStatus) InputStatus {
	status := InputStatus{
		Name: input.Name, Watermark: optionalTime(input.Watermark), Idle: input.Idle, HoldsWatermark: input.Holds,
		From: input.From,
	}
	if input.Feed == nil {
		return status
	}
	status.Lag = input.Feed.Lag
	if input.Feed.Problem != nil {
		status.LastError = input.Feed.Problem.Error()
	}
	status.Paused = input.Feed.IsPaused
	if input.From == "" {
		status.Source = newSourceStatus(&input)
		return status
	}
	status.Version = input.Cursor
	if status.LastError == "" && input.MissedRestatement != 0 {
		status.LastError = fmt.Sprintf("version %d of job %s changed rows that reach final ones here, which were not restated: "+
			`the refused list has the changes, and a fork with "restate": true takes them`, input.MissedRestatement, input.From)
	}
	return status
}

func newSourceStatus(input *job.InputStatus) *SourceStatus {
	service := input.Settings.Source.Type
	status := &SourceStatus{Type: string(service), URL: input.URL, State: string(input.Feed.State), LagUnit: string(input.LagUnit())}
	status.LastError, status.LastErrorAt = lastFailure(input.Feed.Health)
	if service != spec.Kafka || input.Source == nil {
		return status
	}
	for i, partition := range input.Source.Partitions {
		status.Partitions = append(status.Partitions, PartitionStatus{
			Offset: partition.Next, Lag: input.PartitionLag(i), Watermark: optionalTime(input.PartitionWatermark(i)), Idle: input.IsPartitionIdle(i),
		})
	}
	return status
}

func newSinkStatus(sink connect.SinkStatus) SinkStatus {
	status := SinkStatus{Type: string(sink.Type), URL: sink.URL, Paused: sink.IsPaused, Version: sink.Delivered, Lag: sink.Lag, Failing: sink.IsFailing()}
	status.LastError, status.LastErrorAt = lastFailure(sink.Health)
	return status
}

func lastFailure(health connect.Health) (detail string, at *time.Time) {
	if health.LastFailure == nil {
		return "", nil
	}
	return health.LastFailure.Err.Error(), new(health.LastFailure.At.UTC())
}

func newForkStatus(fork *fork.Status, version uint64) *ForkStatus {
	status := &ForkStatus{From: fork.Job, State: ForkReplaying, Replayed: min(version, fork.Through), Total: fork.Through}
	switch {
	case fork.Done:
		status.State = ForkDone
	case fork.Err != nil:
		status.State = ForkStopped
		status.Detail = fork.Err.Error()
	}
	if fork.Review != nil && fork.Review.Uncompared == 0 {
		status.LostChanges = new(fork.Review.Lost())
	}
	return status
}
