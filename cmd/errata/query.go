package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/fault"
)

type queryCommand struct {
	Job     string   `arg:"" help:"The job's name."`
	Query   string   `arg:"" optional:"" help:"A file in JSON or YAML, - for standard input, or the query itself in braces. Flags override it."`
	From    string   `xor:"from" placeholder:"TIME" help:"Events from this time."`
	To      string   `xor:"to" placeholder:"TIME" help:"Events before this time."`
	Last    string   `xor:"from,to" placeholder:"DURATION" help:"Events of this long, back from the server's clock."`
	Key     []string `sep:"none" placeholder:"PART" help:"Only this key. Repeat it for each part."`
	GroupBy []string `placeholder:"FIELD" help:"Fields to group by."`
}

func (*queryCommand) Help() string {
	return `Without aggregates, it computes the job's.

  errata query visits --last 15m --group-by country
  errata query visits '{aggregates: {visitors: {fn: distinct, field: user}}}'`
}

// scalar is a text that may be written as a number.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if jsontext.Value(text).Kind() == '0' {
		*s = scalar(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(s))
}

func (c *queryCommand) query(s *session) (q client.Query, err error) {
	if c.Query != "" {
		text, err := readDocument(s.ctx, c.Query)
		if err != nil {
			return q, err
		}
		document := struct {
			*client.Query
			From *scalar `json:"from"`
			To   *scalar `json:"to"`
		}{&q, (*scalar)(&q.From), (*scalar)(&q.To)}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&document); err != nil {
			return q, fault.New(fault.InvalidRequest, "the query: %v", err)
		}
	}
	if c.Last != "" {
		q.From = ""
		q.To = ""
		q.Last = c.Last
	} else if c.From != "" || c.To != "" {
		q.From, q.To, q.Last = cmp.Or(c.From, q.From), cmp.Or(c.To, q.To), ""
	}
	if c.Key != nil {
		q.Key = c.Key
	}
	if c.GroupBy != nil {
		q.GroupBy = c.GroupBy
	}
	return q, nil
}

func (c *queryCommand) Run(s *session) error {
	query, err := c.query(s)
	if err != nil {
		return err
	}
	job, err := s.spec(c.Job)
	if err != nil {
		return err
	}
	result, err := s.client.Query(s.ctx, c.Job, query)
	if err != nil {
		return err
	}
	warnAbout(c.Job, result.Warnings)
	aggregates := job.Aggregates
	if jsontext.Value(query.Aggregates).Kind() == '{' {
		aggregates, err = job.ParseAggregates(jsontext.Value(query.Aggregates))
		if err != nil {
			return err
		}
	}
	names := aggregateNames(aggregates)
	header := append(distinct("key.", query.GroupBy, []string{"count"}), "count")
	return printSlice(s.format, layout[client.QueryRow]{append(header, distinct("values.", names, header)...), func(r client.QueryRow) []string {
		return slices.Concat(r.Key, []string{fmt.Sprint(r.Count)}, valueCells(r.Values, names))
	}}, result.Rows)
}
