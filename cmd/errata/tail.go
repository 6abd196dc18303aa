package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/spec"
)

type tailCommand struct {
	Job      string   `arg:"" help:"The job's name."`
	After    string   `xor:"start" placeholder:"POSITION" help:"Start after this position, or this bare version; 0 is from the first. By default, after the latest."`
	Snapshot bool     `xor:"start" help:"Start with the current rows, as inserts."`
	Key      []string `sep:"none" placeholder:"PART" help:"Only this key. Repeat it for each part."`
	Follow   bool     `negatable:"" default:"true" help:"Wait for new commits. With --no-follow, print those so far, by default from the first."`
}

func (*tailCommand) Help() string {
	return `It prints only whole commits, and reconnects for as long as it takes. When interrupted, it names the position to resume after.`
}

func (c *tailCommand) Run(s *session) error {
	job, err := s.spec(c.Job)
	if err != nil {
		return err
	}
	status, err := s.client.Job(s.ctx, c.Job)
	if err != nil {
		return err
	}
	options := client.SubscribeOptions{After: wholePosition(c.After, status), Snapshot: c.Snapshot, Key: c.Key}
	if !c.Follow {
		return printChanges(s, c.Job, job, options, status)
	}
	if c.After == "" && !c.Snapshot {
		options.After = latestPosition(status)
	}
	return printChanges(s, c.Job, job, options, nil)
}

// wholePosition gives a bare version the job's incarnation, if the server has named that.
func wholePosition(after string, status *client.Job) string {
	_, incarnation, named := strings.Cut(status.Position, "@")
	version, err := strconv.ParseUint(after, 10, 64)
	if err != nil || !named {
		return after
	}
	return fmt.Sprint(version, "@", incarnation)
}

func latestPosition(status *client.Job) string {
	return wholePosition(strconv.FormatUint(status.Version, 10), status)
}

// isLatest reports whether a job has no commit after a position. The position of another
// incarnation never is the latest. A server that names none leaves only versions to compare.
func isLatest(after string, status *client.Job) bool {
	if status.Position == "" {
		after, _, _ = strings.Cut(after, "@")
	}
	return after == latestPosition(status) || after == "" && status.Version == 0
}

// printChanges prints commits through a status's version, or if that is nil until an interruption.
func printChanges(s *session, name string, job *spec.Spec, options client.SubscribeOptions, through *client.Job) error {
	p := newPrinter(s.format, changeLayout(job))
	position := options.After
	if through != nil && !options.Snapshot && isLatest(position, through) {
		return p.end(nil)
	}
	for commit, err := range s.client.Subscribe(s.ctx, name, options) {
		if err != nil && through == nil && s.ctx.Err() != nil {
			if position != "" {
				warn("to resume: --after %s", position)
			}
			break
		}
		if err != nil {
			return p.end(err)
		}
		if commit.Reset {
			warn("reset: the position has expired or is of another job, or the job was migrated or erased from, so the inserts of version %d replace all rows", commit.Version)
			now, err := s.spec(name)
			if err != nil {
				return p.end(err)
			}
			hasColumns := s.format == formatTable || s.format == formatCSV
			if hasColumns && !slices.Equal(changeLayout(now).header, p.header) {
				return p.end(errors.New("the job has other columns now"))
			}
		}
		for _, change := range commit.Changes {
			if err := p.add(change); err != nil {
				return err
			}
		}
		position = commit.Position
		if through == nil {
			if err := p.flush(); err != nil {
				return err
			}
		} else if commit.Version >= through.Version || commit.Reset {
			break
		}
	}
	return p.end(nil)
}
