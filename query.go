package errata

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/narrow"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
)

const maxGroupByFields = 100

// Query asks for aggregates over a range of event time, regardless of windows.
type Query struct {
	// From and To select the events from one time and before another. Either may be nil.
	From, To *time.Time
	// Key is the first parts of the job's key.
	Key []string
	// GroupBy lists any fields of the events. With none there is one group.
	GroupBy []string
	// Aggregates is [AggregateSpecs], or their JSON as a [json.RawMessage]. By default, the job's.
	Aggregates json.Marshaler
}

// QueryResult is the answer to a [Query].
type QueryResult struct {
	// Version is the version whose events were read.
	Version uint64
	// Rows has one row for each group that has events, by key.
	Rows []QueryRow
	// Warnings names the query's fields that no event in the range has.
	Warnings []string
}

// QueryRow is one group. Key holds the values of GroupBy, and the rest is as in a [Row].
type QueryRow struct {
	Key    []string          `json:"key"`
	Count  int64             `json:"count"`
	Values json.RawMessage   `json:"values"`
	Errors map[string]string `json:"errors,omitempty"`
}

// Query computes aggregates over the job's current events, sealed ones included.
func (j *Job) Query(ctx context.Context, query Query) (*QueryResult, error) {
	return call(ctx, j.db, func() (*QueryResult, error) {
		reader := j.job.Reader()
		checked, err := query.check(reader.Spec(), j.scope)
		if err != nil {
			return nil, err
		}
		found, err := reader.Query(ctx, checked)
		if err != nil {
			return nil, err
		}
		result := &QueryResult{Version: found.Version, Rows: make([]QueryRow, len(found.Groups)), Warnings: found.Warnings}
		for i, group := range found.Groups {
			result.Rows[i] = QueryRow{
				Key: group.Key.Parts(), Count: group.Count, Values: bytes.Clone(group.Values), Errors: decodeErrors(group.Errors),
			}
		}
		return result, nil
	})
}

// check returns the query as a job with that spec runs it.
func (q *Query) check(s *spec.Spec, scope narrow.Scope) (*read.Query, error) {
	span, err := spanOf("from", q.From, "to", q.To)
	if err != nil {
		return nil, err
	}
	if slices.Contains(q.GroupBy, "") {
		return nil, badArgument("group_by", "must be a list of field names")
	}
	if len(q.GroupBy) > maxGroupByFields {
		return nil, badArgument("group_by", "has more than the limit of %d fields", maxGroupByFields)
	}
	key, err := keyPrefix(s, scope, q.Key)
	if err != nil {
		return nil, err
	}
	if err := scope.CheckQuery(s); err != nil {
		return nil, err
	}
	aggregates, err := q.aggregates(s)
	if err != nil {
		return nil, err
	}
	return &read.Query{Span: span, Key: key, GroupBy: q.GroupBy, Aggregates: aggregates}, nil
}

func (q *Query) aggregates(s *spec.Spec) ([]spec.Aggregate, error) {
	if isAbsent(q.Aggregates) {
		return s.Aggregates, nil
	}
	text, _, err := readDocument(q.Aggregates, fault.InvalidSpec, "aggregates")
	if err != nil {
		return nil, err
	}
	value := jsontext.Value(bytes.Clone(text))
	if err := value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return nil, fault.InField(fault.InvalidSpec, "aggregates", "are not valid JSON: %s", fault.Syntax(err))
	}
	return s.ParseAggregates(text)
}
