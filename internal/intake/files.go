package intake

import (
	"io"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/intake/table"
	"github.com/errata-stream/errata/internal/intake/usage"
	"github.com/errata-stream/errata/internal/spec"
)

// This file has what a sender needs to cut a large file into requests, each of which Decode then
// reads as it would have read that part of the whole file.

// SampleBytes is how much of a file's start decides whether it is a table, and where its header is.
const SampleBytes = table.SampleBytes

// Fields is what a job takes from one input's events.
type Fields = usage.Fields

// FieldsOf collects the fields that a spec names, for the input that has the given index.
func FieldsOf(job *spec.Spec, input int) Fields { return usage.FieldsOf(job, input) }

// HoldsJSON reports whether a text that does not start as JSON is read as JSON all the same,
// because that follows below some other lines. It needs only the text's first SampleBytes.
func HoldsJSON(start []byte, fields Fields) bool { return table.HoldsJSON(start, fields) }

// OpenTable starts to read a table, which package charset has decoded, so that it can be cut.
func OpenTable(source io.Reader, encoding charset.Encoding, fields Fields) (*table.Reader, error) {
	return table.Open(source, encoding, fields)
}

// Topic returns what a warning says before its example or its count. The parts of one file give
// different warnings for the same fault, and those have the same topic.
func Topic(warning string) string { return table.Topic(warning) }
