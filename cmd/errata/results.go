package main

import (
	"github.com/errata-stream/errata/client"
)

type resultsCommand struct {
	Job      string   `arg:"" help:"The job's name."`
	Key      []string `sep:"none" placeholder:"PART" help:"Only this key. Repeat it for each part; fewer parts select by the first ones."`
	From     string   `placeholder:"TIME" help:"Only rows that end after this time."`
	To       string   `placeholder:"TIME" help:"Only rows that start before this time."`
	Phase    string   `enum:",open,closing,final" default:"" placeholder:"PHASE" help:"Only open, closing or final rows."`
	AsOf     *uint64  `xor:"version" placeholder:"VERSION" help:"The rows at an earlier version."`
	AsOfTime string   `xor:"version" placeholder:"TIME" help:"The rows as they were at this time on the server's clock."`
}

func (c *resultsCommand) Run(s *session) error {
	job, err := s.specAt(c.Job, c.AsOf, c.AsOfTime)
	if err != nil {
		return err
	}
	filter := client.Filter{Key: c.Key, From: c.From, To: c.To, Phase: client.Phase(c.Phase), AsOf: c.AsOf, AsOfTime: c.AsOfTime}
	return printAll(s.format, rowLayout(job), s.client.Results(s.ctx, c.Job, filter))
}
