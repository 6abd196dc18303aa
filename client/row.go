package client

import "encoding/json"

// Phase says whether a row can still change.
type Phase string

// These are the phases.
const (
	PhaseOpen    Phase = "open"
	PhaseClosing Phase = "closing"
	PhaseFinal   Phase = "final"
)

// Row is one window of one key. Key, Start, End and IDs are its identity.
type Row struct {
	Key   []string `json:"key"`
	Start Time     `json:"start"`
	End   Time     `json:"end"`
	// IDs names the row's event or pair, in a job with no window.
	IDs   []string `json:"ids,omitempty"`
	Phase Phase    `json:"phase"`
	Count int64    `json:"count"`
	// Values is an object of the aggregates by name, or with no window of the event's
	// fields. Decode its numbers as [json.Number] to keep them exact.
	Values json.RawMessage `json:"values"`
	// Errors says why custom aggregates failed, by name.
	Errors map[string]string `json:"errors,omitempty"`
}

// Op is what a change does.
type Op string

// Rows are inserted, updated and deleted. Events are put and retracted.
const (
	OpInsert  Op = "insert"
	OpUpdate  Op = "update"
	OpDelete  Op = "delete"
	OpPut     Op = "put"
	OpRetract Op = "retract"
)

// Stamp says when a commit was made, by whom and why.
type Stamp struct {
	// At is nil in a snapshot and in a dry run, and if the commit has expired or was imported without it.
	At *Time `json:"at,omitempty"`
	// By is the name of the token that the write came with, if any.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Restated is whether the commit changed a final row.
	Restated bool `json:"restated,omitempty"`
}

// Change is what one commit did to one row.
type Change struct {
	// Version is that of the commit, or 0 in a dry run.
	Version uint64 `json:"version,omitempty"`
	Op      Op     `json:"op"`
	// Before is nil in an insert.
	Before *Row `json:"before"`
	// After is nil in a delete.
	After *Row `json:"after"`
	// Cause is the IDs of the changed events. It is empty if only the phase moved.
	Cause []string `json:"cause"`
	// Stamp is that of the commit.
	Stamp
}
