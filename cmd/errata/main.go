// Command errata is the command line of an Errata server, and runs jobs without one.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/errata-stream/errata/internal/version"
)

const description = `Windowed aggregates that stay exact while events arrive late, get corrected or are withdrawn.

  errata run spec.yaml events.ndjson      # no server needed
  errata jobs create visits spec.yaml
  errata send visits events.csv.gz
  errata results visits

Exit codes: 0 done; 1 failed, and may work later; 2 wrong usage; 3 refused; 4 done, but some lines were refused; 5 diff found a difference; 130 interrupted.`

type commandLine struct {
	Connection connection       `embed:""`
	Format     format           `short:"f" enum:"auto,table,json,ndjson,csv,parquet" default:"auto" help:"table, json, ndjson, csv or, for rows, parquet. auto is a table on a terminal, and else ndjson."`
	Version    kong.VersionFlag `help:"Print the version."`

	Run       runCommand       `cmd:"" help:"Run a job over files, with no server, and print its rows."`
	Jobs      jobsCommand      `cmd:"" help:"Create, list, show and delete jobs."`
	Send      sendCommand      `cmd:"" help:"Send events from files or standard input."`
	Retract   retractCommand   `cmd:"" help:"Withdraw events, all or none."`
	Transact  transactCommand  `cmd:"" help:"Make several changes, all or none."`
	Amend     amendCommand     `cmd:"" help:"Change or retract all the events that match, in one commit."`
	Watermark watermarkCommand `cmd:"" help:"Move a job's watermark forward."`
	Results   resultsCommand   `cmd:"" help:"Print a job's rows."`
	Query     queryCommand     `cmd:"" help:"Compute any aggregates over any range of time."`
	Explain   explainCommand   `cmd:"" help:"Show a row's events and history, or an event's history."`
	Tail      tailCommand      `cmd:"" help:"Follow the changes to a job's rows."`
	Apply     applyCommand     `cmd:"" help:"Make the server's jobs match the specs in a file or a folder."`
	Diff      diffCommand      `cmd:"" help:"Show what apply would do."`
	Patch     patchCommand     `cmd:"" help:"Change settings that no row depends on."`
	Migrate   migrateCommand   `cmd:"" help:"Give a job another spec, and compute its rows again."`
	Fork      forkCommand      `cmd:"" help:"Make a new job of a job's writes so far."`
	Erase     eraseCommand     `cmd:"" help:"Remove events from all rows and all history, for good."`
	Task      taskCommand      `cmd:"" help:"Show, wait for or cancel a job's migration or erasure."`
	Pause     pauseCommand     `cmd:"" help:"Stop a job's source or sink until it is resumed."`
	Resume    resumeCommand    `cmd:"" help:"Have a source or a sink go on after a pause, a failure or a gap."`
	Tokens    tokensCommand    `cmd:"" help:"Issue, list and revoke tokens."`
	Export    exportCommand    `cmd:"" help:"Save a whole job in a file."`
	Import    importCommand    `cmd:"" help:"Create a job from an export."`
	Backup    backupCommand    `cmd:"" help:"Save all the jobs of a server in one file."`
	Restore   restoreCommand   `cmd:"" help:"Create all the jobs of a backup."`
}

// checkFormat refuses Parquet where it cannot be written, before the command has done anything.
func (line *commandLine) checkFormat() error {
	printsRows := line.Results.Job != "" || line.Run.Spec != "" && !line.Run.Changelog
	switch {
	case line.Format != formatParquet:
		return nil
	case !printsRows:
		return errors.New("--format parquet is only for the rows of results and run")
	case isTerminal(os.Stdout):
		return errors.New("--format parquet is not text: redirect it, as in > rows.parquet")
	}
	return nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // A second signal then ends the process at once.
	// A closed pipe is then an error of Write, and temporary files are still removed.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(execute(ctx, os.Args[1:]))
}

func execute(ctx context.Context, args []string) int {
	var line commandLine
	parser := kong.Must(&line, kong.Name("errata"), kong.Description(description),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), kong.Vars{
			"version": "errata " + version.String(), "batch_events": fmt.Sprint(defaultBatchEvents), "batch_bytes": fmt.Sprint(defaultBatchBytes),
		})
	if len(args) == 0 || args[0] == "help" {
		args = append(args[min(len(args), 1):], "--help")
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		return report(ctx, usageError{fmt.Errorf("%w (see --help)", err)})
	}
	if err := line.checkFormat(); err != nil {
		return report(ctx, usageError{err})
	}
	s, err := newSession(ctx, &line)
	if err == nil {
		err = parsed.Run(s, &line)
	}
	return report(ctx, err)
}
