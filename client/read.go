package client

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"strings"

	"github.com/errata-stream/errata/client/internal/gen"
)

// Filter selects rows. The zero value selects all the current ones.
type Filter struct {
	// Key selects the rows whose keys start with these parts.
	Key []string
	// From and To select the rows whose windows overlap this span. Each may be relative to the server's clock, as "-24h".
	From, To string
	Phase    Phase
	// AsOf is an earlier version to read, or nil for the current one.
	AsOf *uint64
	// AsOfTime is, instead of AsOf, a time on the server's clock. The last version by then is read.
	AsOfTime string

	// Fill is "empty" or "previous" to add a row with count 0 for each window that a key lacks.
	Fill string
	// Where is an expression over the key's fields, count and the aggregates.
	Where string
	// Order ranks the rows of each window by some of those names, each after a "-" for descending.
	// Top, unless it is 0, keeps only that many of each window.
	Order []string
	Top   int
	// NewestFirst lists the rows that end last first. It cannot go with Fill.
	NewestFirst bool
	// Timezone is the zone whose offsets the rows' bounds have, by default UTC.
	Timezone string
}

// Results ranges over the rows of one version, by end, start and key. As with each
// listing, pages are fetched as they are needed, and an error is the last item.
func (c *Client) Results(ctx context.Context, job string, filter Filter) iter.Seq2[Row, error] {
	return list[Row](ctx, c, func(ctx context.Context, cursor *string) (*http.Response, error) {
		return c.api.GetResults(ctx, job, &gen.GetResultsParams{
			Key: keyParameter(filter.Key), From: optional(filter.From), To: optional(filter.To),
			Phase: optional(gen.Phase(filter.Phase)), AsOf: filter.AsOf, AsOfTime: optional(filter.AsOfTime),
			Fill: optional(gen.GetResultsParamsFill(filter.Fill)), Where: optional(filter.Where),
			Order: keyParameter(filter.Order), Top: optional(filter.Top), Tz: optional(filter.Timezone), NewestFirst: optional(filter.NewestFirst),
			Limit: new(pageItems), Cursor: cursor,
		})
	})
}

// Window is a key and a span of time.
type Window struct {
	Key        []string
	Start, End string
}

// Event is one of a job's current events.
type Event struct {
	ID     string   `json:"id"`
	Time   Time     `json:"time"`
	Key    []string `json:"key"`
	Sealed bool     `json:"sealed"`
	// Event is the event as it was sent.
	Event json.RawMessage `json:"event"`
}

// Members ranges over the events of the row that has exactly this window, by time and
// ID. asOf is an earlier version, or nil.
func (c *Client) Members(ctx context.Context, job string, row Window, asOf *uint64) iter.Seq2[Event, error] {
	return list[Event](ctx, c, func(ctx context.Context, cursor *string) (*http.Response, error) {
		return c.api.GetMembers(ctx, job, &gen.GetMembersParams{
			Key: keyParameter(row.Key), Start: row.Start, End: row.End, AsOf: asOf, Limit: new(pageItems), Cursor: cursor,
		})
	})
}

// RowHistory ranges over the emitted changes to the rows within a window, oldest first.
func (c *Client) RowHistory(ctx context.Context, job string, within Window) iter.Seq2[Change, error] {
	return list[Change](ctx, c, func(ctx context.Context, cursor *string) (*http.Response, error) {
		return c.api.GetRowHistory(ctx, job, &gen.GetRowHistoryParams{
			Key: keyParameter(within.Key), Start: optional(within.Start), End: optional(within.End), Limit: new(pageItems), Cursor: cursor,
		})
	})
}

// EventChange is an accepted put or retraction.
type EventChange struct {
	Version uint64 `json:"version"`
	Op      Op     `json:"op"`
	// Event is the event as it was sent, or null.
	Event json.RawMessage `json:"event"`
	Stamp
}

// EventHistory ranges over the changes to one event, oldest first. Where inputs have
// names, id is "input:id".
func (c *Client) EventHistory(ctx context.Context, job, id string) iter.Seq2[EventChange, error] {
	var editors []gen.RequestEditorFn
	if id == "." || id == ".." {
		// The generated code would resolve these as a relative path. It gets a stand-in for the ID,
		// which is then replaced in the URL.
		dots := id
		const standIn = "/-/history"
		id = "-"
		editors = append(editors, func(_ context.Context, r *http.Request) error {
			events := strings.TrimSuffix(r.URL.EscapedPath(), standIn)
			r.URL.Path = strings.TrimSuffix(r.URL.Path, standIn) + "/" + dots + "/history"
			r.URL.RawPath = events + "/" + strings.Repeat("%2E", len(dots)) + "/history"
			return nil
		})
	}
	return list[EventChange](ctx, c, func(ctx context.Context, cursor *string) (*http.Response, error) {
		return c.api.GetEventHistory(ctx, job, id, &gen.GetEventHistoryParams{Limit: new(pageItems), Cursor: cursor}, editors...)
	})
}

// Refused ranges over the lines that the job has refused in batches, oldest first.
func (c *Client) Refused(ctx context.Context, job string) iter.Seq2[Refusal, error] {
	return list[Refusal](ctx, c, func(ctx context.Context, cursor *string) (*http.Response, error) {
		return c.api.ListRefused(ctx, job, &gen.ListRefusedParams{Limit: new(pageItems), Cursor: cursor})
	})
}

// Query asks for aggregates over a range of event time, regardless of windows.
type Query struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Last is, instead of From and To, a duration back from the server's clock, such as "15m".
	Last string `json:"last,omitempty"`
	// Key selects the events whose keys start with these parts.
	Key     []string `json:"key,omitempty"`
	GroupBy []string `json:"group_by,omitempty"`
	// Aggregates is written as in a spec, and defaults to the job's.
	Aggregates json.RawMessage `json:"aggregates,omitempty"`
}

// QueryResult has one row for each group with events, by key.
type QueryResult struct {
	Version uint64     `json:"version"`
	Rows    []QueryRow `json:"rows"`
	// Warnings names the query's fields that no event in the range has.
	Warnings []string `json:"warnings,omitempty"`
}

// QueryRow is one group. Key holds the values of GroupBy, and the rest is as in a [Row].
type QueryRow struct {
	Key    []string          `json:"key"`
	Count  int64             `json:"count"`
	Values json.RawMessage   `json:"values"`
	Errors map[string]string `json:"errors,omitempty"`
}

// Query computes aggregates over a job's current events, sealed ones included.
func (c *Client) Query(ctx context.Context, job string, query Query) (*QueryResult, error) {
	body, err := json.Marshal(query)
	if err != nil {
		return nil, err
	}
	return decode[QueryResult](c.fetch(ctx, func(ctx context.Context) (*http.Response, error) {
		return c.api.QueryWithBody(ctx, job, jsonType, bytes.NewReader(body))
	}))
}
