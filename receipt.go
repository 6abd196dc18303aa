package errata

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/store"
	"github.com/errata-stream/errata/internal/writer"
)

// Receipt tells what a write did.
type Receipt struct {
	// Version is that of the write's commit.
	Version uint64
	// Watermark is the job's after the write, or nil if it has none.
	Watermark *time.Time

	// These count the write's lines by what became of them. Filtered ones failed the input's where.
	Inserted  int
	Replaced  int
	Retracted int
	Unchanged int
	Filtered  int
	Refused   int

	// Duplicate says that an earlier write with the same idempotency key made the commit.
	Duplicate bool
	// Restated says that the write changed a final row.
	Restated bool
	// Refusals has the first 100 refused lines. [Job.Refused] has them all.
	Refusals []Refusal
	// Warnings are likely mistakes in the events, such as a field that none of them has.
	Warnings []string
	// Changes is what a dry run would have done to the rows.
	Changes []Change
}

// Refusal is a line that a batch left out.
type Refusal struct {
	// Line counts from 1 within the batch. In an array it is the position.
	Line int
	// ID is empty if none could be read.
	ID string
	// Code, Field and Detail are as in an [Error].
	Code   Code
	Field  string
	Detail string
	// Place says where the record is in its source, if it is from one.
	Place string

	// Version and Stamp are those of the batch, and Event is the line as it was sent, or a JSON string
	// of a line that was not JSON. Only [Job.Refused] sets them.
	Version uint64
	Stamp
	Event json.RawMessage
}

func newReceipt(r *writer.Receipt) *Receipt {
	receipt := &Receipt{
		Version:   r.Version,
		Watermark: optionalTime(r.Watermark),
		Inserted:  r.Lines[engine.Inserted],
		Replaced:  r.Lines[engine.Replaced],
		Retracted: r.Lines[engine.Retracted],
		Unchanged: r.Lines[engine.Unchanged],
		Filtered:  r.Lines[engine.Filtered],
		Refused:   r.Lines[engine.Refused],
		Duplicate: r.Duplicate,
		Restated:  r.Restated,
		Warnings:  slices.Clone(r.Warnings),
	}
	for _, refusal := range r.Refusals {
		receipt.Refusals = append(receipt.Refusals, newRefusal(refusal))
	}
	for i := range r.Changes {
		receipt.Changes = append(receipt.Changes, newChange(0, &r.Changes[i]))
	}
	return receipt
}

func newRefusal(r store.Refusal) Refusal {
	return Refusal{Line: r.Line, ID: r.ID, Code: Code(r.Code), Field: r.Field, Detail: r.Detail, Place: r.Place}
}
