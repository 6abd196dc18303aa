package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/errata-stream/errata/client"
)

// switched says which of a job's connections a command is for.
type switched struct {
	Job   string `arg:"" help:"The job's name."`
	Input string `xor:"which" help:"The input whose source or chain is meant, if the job has several."`
	Sink  *int   `xor:"which" placeholder:"N" help:"The sink that is meant instead, counted from 0."`
}

type pauseCommand struct {
	switched `embed:""`
}

func (c *pauseCommand) Run(s *session) error {
	if c.Sink != nil {
		return s.printConnections(s.client.PauseSink(s.ctx, c.Job, *c.Sink))
	}
	return s.printConnections(s.client.PauseSource(s.ctx, c.Job, c.Input))
}

type resumeCommand struct {
	switched `embed:""`
	SkipGap  bool   `help:"Have the source do without the records that are gone upstream. A table is copied again."`
	Reason   string `help:"Why the gap is skipped."`
}

func (c *resumeCommand) Run(s *session) error {
	if c.Sink == nil {
		return s.printConnections(s.client.ResumeSource(s.ctx, c.Job, c.Input, client.ResumeOptions{SkipGap: c.SkipGap, Reason: c.Reason}))
	}
	if c.SkipGap || c.Reason != "" {
		return usageError{errors.New("--skip-gap and --reason are for a source, not for --sink")}
	}
	return s.printConnections(s.client.ResumeSink(s.ctx, c.Job, *c.Sink))
}

// shownConnection is a source, a chain or a sink.
type shownConnection struct {
	Name      string `json:"name"`
	URL       string `json:"url"`
	State     string `json:"state"`
	Lag       uint64 `json:"lag"`
	LagUnit   string `json:"lag_unit"`
	LastError string `json:"last_error,omitempty"`
}

var connectionLayout = layout[shownConnection]{
	[]string{"name", "url", "state", "lag", "lag_unit", "last_error"},
	func(c shownConnection) []string { return texts(c.Name, c.URL, c.State, c.Lag, c.LagUnit, c.LastError) },
}

func connectionsOf(job *client.Job) (list []shownConnection) {
	stateOf := func(isPaused, isFailing bool, otherwise string) string {
		switch {
		case isPaused:
			return "paused"
		case isFailing:
			return "failing"
		}
		return otherwise
	}
	for _, in := range job.Inputs {
		shown := shownConnection{Name: strings.TrimSpace("input " + in.Name), Lag: in.Lag, LastError: in.LastError}
		switch {
		case in.Source != nil:
			shown.URL = in.Source.URL
			shown.State = in.Source.State
			shown.LagUnit = in.Source.LagUnit
		case in.From != "":
			shown.URL = "job " + in.From
			shown.State = stateOf(in.Paused, in.LastError != "", "reading")
			shown.LagUnit = "commits"
		default:
			continue
		}
		list = append(list, shown)
	}
	for i, sink := range job.Sinks {
		list = append(list, shownConnection{
			Name: fmt.Sprint("sink ", i), URL: sink.URL, State: stateOf(sink.Paused, sink.Failing, "delivering"),
			Lag: sink.Lag, LagUnit: "commits", LastError: sink.LastError,
		})
	}
	return list
}

// printConnections prints the sources and sinks of a job, unless there was an error instead of one.
func (s *session) printConnections(job *client.Job, err error) error {
	if err != nil {
		return err
	}
	return printSlice(s.format, connectionLayout, connectionsOf(job))
}
