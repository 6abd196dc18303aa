package main

import (
	"iter"
	"slices"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// rowFlags select and shape the rows that a command prints.
type rowFlags struct {
	Key   []string `sep:"none" placeholder:"PART" help:"Only this key. Repeat it for each part; fewer parts select by the first ones."`
	From  string   `placeholder:"TIME" help:"Only rows that end after this time, which may be relative, as -24h."`
	To    string   `placeholder:"TIME" help:"Only rows that start before this time."`
	Fill  string   `enum:",empty,previous" default:"" placeholder:"HOW" help:"Add a row for each window that a key lacks: empty, or with the previous values."`
	Where string   `placeholder:"EXPRESSION" help:"Only rows for which this is true."`
	Order []string `placeholder:"NAME" help:"Order each window's rows by these names, each after a - for descending."`
	Top   int      `placeholder:"N" help:"With --order, only the first N rows of each window."`
	Zone  string   `name:"tz" placeholder:"ZONE" help:"The time zone to print bounds in."`
}

type resultsCommand struct {
	Job      string   `arg:"" help:"The job's name."`
	Rows     rowFlags `embed:""`
	Phase    string   `enum:",open,closing,final" default:"" placeholder:"PHASE" help:"Only open, closing or final rows."`
	AsOf     *uint64  `xor:"version" placeholder:"VERSION" help:"The rows at an earlier version."`
	AsOfTime string   `xor:"version" placeholder:"TIME" help:"The rows as they were at this time on the server's clock."`
}

func (c *resultsCommand) Run(s *session) error {
	job, err := s.specAt(c.Job, c.AsOf, c.AsOfTime)
	if err != nil {
		return err
	}
	flags := c.Rows
	filter := client.Filter{
		Key: flags.Key, From: flags.From, To: flags.To, Phase: client.Phase(c.Phase), AsOf: c.AsOf, AsOfTime: c.AsOfTime,
		Fill: flags.Fill, Where: flags.Where, Order: flags.Order, Top: flags.Top, Timezone: flags.Zone,
	}
	return printRows(s.format, job, s.client.Results(s.ctx, c.Job, filter))
}

// zonedRow is a row whose bounds are printed with their own offsets. Its first fields hide those of the
// client's row, in the same order.
type zonedRow struct {
	Key   []string `json:"key"`
	Start string   `json:"start"`
	End   string   `json:"end"`
	client.Row
}

func withOffset(t client.Time) string {
	return string(instant.AppendIn(nil, t.UnixMilli(), t.Location()))
}

// printRows prints rows with their bounds in the zone that they have.
func printRows(f format, job *spec.Spec, rows iter.Seq2[client.Row, error]) error {
	if f == formatParquet {
		return printParquet(job, rows)
	}
	inUTC := rowLayout(job)
	cells := func(r zonedRow) []string {
		return slices.Replace(inUTC.cells(r.Row), len(r.Key), len(r.Key)+2, r.Start, r.End)
	}
	return printAll(f, layout[zonedRow]{inUTC.header, cells}, func(yield func(zonedRow, error) bool) {
		for r, err := range rows {
			if !yield(zonedRow{r.Key, withOffset(r.Start), withOffset(r.End), r}, err) {
				return
			}
		}
	})
}
