package main

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

type explainCommand struct {
	Job   string   `arg:"" help:"The job's name."`
	Key   []string `sep:"none" placeholder:"PART" help:"The row's key. Repeat it for each part."`
	At    string   `placeholder:"TIME" help:"The rows that cover this time."`
	Start string   `and:"bounds" placeholder:"TIME" help:"With --end, the row that has these bounds, or had them."`
	End   string   `and:"bounds" placeholder:"TIME" help:"See --start."`
	Event string   `placeholder:"ID" help:"An event, instead of a row."`
	Input string   `placeholder:"NAME" help:"The event's input, where inputs have names."`
}

func (*explainCommand) Help() string {
	return `A session's history includes the sessions within its bounds that it was made from.

  errata explain visits --key ada --at 2024-01-31T09:05Z
  errata explain visits --event b`
}

func (c *explainCommand) Validate() error {
	if given := slices.DeleteFunc([]string{c.At, c.Start, c.Event}, func(s string) bool { return s == "" }); len(given) != 1 {
		return errors.New("give one of --at, --start with --end, or --event")
	}
	if c.Event != "" && c.Key != nil || c.Event == "" && c.Input != "" {
		return errors.New("--key is for a row, and --input for an event")
	}
	return nil
}

// explanation is a row, what it holds and how it came about.
type explanation struct {
	Row     *client.Row     `json:"row"` // It is nil if the row has been deleted.
	Events  []client.Event  `json:"events"`
	History []client.Change `json:"history"`
}

func (c *explainCommand) Run(s *session) error {
	if c.Event != "" {
		return c.explainEvent(s)
	}
	job, err := s.spec(c.Job)
	if err != nil {
		return err
	}
	explanations, err := c.explainRows(s, job)
	if err != nil {
		return err
	}
	if len(explanations) == 0 {
		return fault.New(fault.NotFound, "there is no such row: errata results lists them")
	}
	switch s.format {
	case formatTable:
		return printSections(job, explanations)
	case formatCSV:
		return printFlat(job, explanations)
	}
	return printSlice(s.format, layout[explanation]{}, explanations)
}

func (c *explainCommand) explainEvent(s *session) error {
	id := c.Event
	if c.Input != "" {
		id = c.Input + ":" + id
	}
	history, err := collect(s.client.EventHistory(s.ctx, c.Job, id))
	if err != nil {
		return err
	}
	if len(history) == 0 {
		return fault.New(fault.NotFound, "the job has accepted no event %s", fault.Quote(id))
	}
	changes := layout[client.EventChange]{[]string{"version", "op", "event"}, func(e client.EventChange) []string {
		return texts(e.Version, e.Op, jsonText(e.Event))
	}}
	if s.format == formatTable {
		changes = withStamps(changes, history, func(e client.EventChange) client.Stamp { return e.Stamp })
	}
	return printSlice(s.format, changes, history)
}

// withStamps adds the columns at, by and reason to the layout of a history, if any of its commits has an author or a reason.
func withStamps[T any](l layout[T], history []T, stampOf func(T) client.Stamp) layout[T] {
	if !slices.ContainsFunc(history, func(item T) bool { return stampOf(item).By+stampOf(item).Reason != "" }) {
		return l
	}
	return layout[T]{slices.Concat(l.header, []string{"at", "by", "reason"}), func(item T) []string {
		stamp := stampOf(item)
		return append(l.cells(item), timeCell(stamp.At), stamp.By, stamp.Reason)
	}}
}

// explainRows reads everything as of one version.
func (c *explainCommand) explainRows(s *session, job *spec.Spec) (all []explanation, err error) {
	start, err := parseTime(job, cmp.Or(c.At, c.Start))
	if err != nil {
		return nil, err
	}
	status, err := s.client.Job(s.ctx, c.Job)
	if err != nil {
		return nil, err
	}
	filter := client.Filter{Key: c.Key, From: instant.Format(start), To: instant.Format(start + 1), AsOf: &status.Version}
	rows, err := collect(s.client.Results(s.ctx, c.Job, filter))
	if err != nil {
		return nil, err
	}
	if c.At == "" {
		end, err := parseTime(job, c.End)
		if err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(r client.Row) bool { return r.Start.UnixMilli() != start || r.End.UnixMilli() != end })
		if len(rows) == 0 {
			history, err := c.history(s, job, client.Window{Key: c.Key, Start: instant.Format(start), End: instant.Format(end)}, status.Version)
			if err != nil || len(history) == 0 {
				return nil, err
			}
			return []explanation{{nil, []client.Event{}, history}}, nil
		}
	}
	for _, row := range rows {
		e := explanation{Row: &row}
		window := client.Window{Key: row.Key, Start: row.Start.String(), End: row.End.String()}
		e.Events, err = collect(s.client.Members(s.ctx, c.Job, window, &status.Version))
		if err != nil {
			return nil, err
		}
		e.History, err = c.history(s, job, window, status.Version)
		if err != nil {
			return nil, err
		}
		if row.IDs != nil { // With no window, several rows can have the same key and bounds.
			e.Events = slices.DeleteFunc(e.Events, func(event client.Event) bool { return !slices.Contains(row.IDs, event.ID) })
			e.History = slices.DeleteFunc(e.History, func(h client.Change) bool { return !slices.Equal(cmp.Or(h.After, h.Before).IDs, row.IDs) })
		}
		all = append(all, e)
	}
	return all, nil
}

func (c *explainCommand) history(s *session, job *spec.Spec, w client.Window, version uint64) ([]client.Change, error) {
	changes, err := collect(s.client.RowHistory(s.ctx, c.Job, w))
	return slices.DeleteFunc(changes, func(change client.Change) bool {
		row := cmp.Or(change.After, change.Before)
		return change.Version > version || job.Window.Type != spec.Session && (row.Start.String() != w.Start || row.End.String() != w.End)
	}), err
}

func parseTime(job *spec.Spec, text string) (int64, error) {
	t, err := job.Times().Parse([]byte(text))
	if err != nil {
		return 0, fault.New(fault.InvalidRequest, "%s %v", fault.Quote(text), err)
	}
	return t, nil
}

func collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

func printSections(job *spec.Spec, explanations []explanation) error {
	events := layout[client.Event]{[]string{"id", "time", "sealed", "event"}, func(e client.Event) []string {
		return texts(e.ID, e.Time, e.Sealed, jsonText(e.Event))
	}}
	for i, e := range explanations {
		var rows []client.Row
		if e.Row != nil {
			rows = append(rows, *e.Row)
		}
		changes := withStamps(changeLayout(job), e.History, func(c client.Change) client.Stamp { return c.Stamp })
		title := "\nRow"
		if i == 0 {
			title = title[1:]
		}
		if err := cmp.Or(
			printLine(title), printSlice(formatTable, rowLayout(job), rows),
			printLine("\nEvents"), printSlice(formatTable, events, e.Events),
			printLine("\nHistory"), printSlice(formatTable, changes, e.History),
		); err != nil {
			return err
		}
	}
	return nil
}

// printFlat makes one table of it all, since a CSV file holds no more.
func printFlat(job *spec.Spec, explanations []explanation) error {
	rows := rowLayout(job, "kind", "version", "cause", "event")
	var lines [][]string
	for _, e := range explanations {
		if e.Row != nil {
			lines = append(lines, slices.Concat([]string{"row", ""}, rows.cells(*e.Row), []string{"", ""}))
			for _, event := range e.Events {
				lines = append(lines, slices.Concat([]string{"event", ""}, rows.cells(*e.Row), []string{jsonText([]string{event.ID}), jsonText(event.Event)}))
			}
		}
		for _, c := range e.History {
			lines = append(lines, slices.Concat([]string{string(c.Op), fmt.Sprint(c.Version)}, rows.cells(*cmp.Or(c.After, c.Before)), []string{jsonText(c.Cause), ""}))
		}
	}
	header := slices.Concat([]string{"kind", "version"}, rows.header, []string{"cause", "event"})
	return printSlice(formatCSV, layout[[]string]{header, slices.Clone[[]string]}, lines)
}
