package main

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/errata-stream/errata/internal/job"
)

type jobsCommand struct {
	Jobs []string `arg:"" optional:"" name:"job" help:"By default, every job of the data folder."`
}

// runTool prints a line for each job, and fails if any does.
func runTool(name string, o *options) (err error) {
	tool, jobs := verify, o.Verify.Jobs
	if name == "compact" {
		tool = compact
		jobs = o.Compact.Jobs
	}
	folder, err := job.OpenOffline(o.Data)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	folder.MaxMemory = int64(o.Limits.MaxMemory)
	if len(jobs) == 0 {
		jobs = folder.Jobs()
	}
	failed := 0
	for _, name := range jobs {
		report, err := tool(folder, name)
		if err != nil {
			report = "FAILED: " + err.Error()
			failed++
		}
		fmt.Printf("%s: %s\n", name, report)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d jobs failed", failed, len(jobs))
	}
	if len(jobs) == 0 {
		fmt.Println("the data folder has no jobs")
	}
	return nil
}

func verify(folder *job.Offline, name string) (string, error) {
	v, err := folder.Verify(name)
	report := fmt.Sprintf("sound through version %d, with %d lines replayed", v.Version, v.Lines)
	if v.DamagedCheckpoints > 0 {
		report += fmt.Sprintf("; %d checkpoints are damaged, which only slows a start", v.DamagedCheckpoints)
	}
	if v.DamagedCold {
		report += "; its cold state is damaged, and will be built again from the journal"
	}
	return report, err
}

func compact(folder *job.Offline, name string) (string, error) {
	before, after, err := folder.Compact(name)
	return fmt.Sprintf("from %s to %s", humanize.IBytes(uint64(before)), humanize.IBytes(uint64(after))), err
}
