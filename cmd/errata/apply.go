package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// specFiles is the argument of apply and diff.
type specFiles struct {
	Path string `arg:"" help:"A spec in a .json, .yaml or .yml file, or a folder of them. A file's name is its job's."`
}

// read returns the specs by the names of their jobs.
func (f *specFiles) read(ctx context.Context) (map[string]*spec.Spec, error) {
	paths, err := f.list()
	if err != nil {
		return nil, err
	}
	specs := map[string]*spec.Spec{}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		if specs[name] != nil {
			return nil, fault.New(fault.InvalidSpec, "%s: another file is also for job %s", path, name)
		}
		text, err := readDocument(ctx, path)
		if err != nil {
			return nil, err
		}
		specs[name], err = parseSpec(text)
		if err := cmp.Or(spec.CheckName(name), err); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return specs, nil
}

func (f *specFiles) list() (paths []string, _ error) {
	info, err := os.Stat(f.Path)
	if err != nil || !info.IsDir() {
		return []string{f.Path}, err
	}
	entries, err := os.ReadDir(f.Path)
	for _, entry := range entries {
		isSpec := slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(entry.Name())))
		if isSpec && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, filepath.Join(f.Path, entry.Name()))
		}
	}
	if err == nil && paths == nil {
		return nil, usageError{fmt.Errorf("%s has no .json, .yaml or .yml file", f.Path)}
	}
	return paths, err
}

// action is what it takes to give a job its spec.
type action string

const (
	actionCreate  action = "create"
	actionPatch   action = "patch"
	actionMigrate action = "migrate"
)

// step is one job that differs from its spec.
type step struct {
	job    string
	action action
	// present is nil if the job is to be created.
	present, wanted *spec.Spec
	// settings are the paths of those that differ.
	settings []string
}

// plan returns the steps that make the server match the specs, in the order of the chains.
func (f *specFiles) plan(s *session) (steps []step, _ error) {
	specs, err := f.read(s.ctx)
	if err != nil {
		return nil, err
	}
	names, err := inChainOrder(specs)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		next, err := compareJob(s, name, specs[name])
		if err != nil {
			return nil, fmt.Errorf("job %s: %w", name, err)
		}
		if next.action != "" {
			steps = append(steps, next)
		}
	}
	return steps, nil
}

// compareJob returns the step for one job. That has no action if the job is as it is wanted.
func compareJob(s *session, name string, wanted *spec.Spec) (step, error) {
	next := step{job: name, wanted: wanted}
	job, err := s.client.Job(s.ctx, name)
	if client.CodeOf(err) == client.CodeUnknownJob {
		next.action = actionCreate
		return next, nil
	}
	if err != nil {
		return next, err
	}
	next.present, err = parseShownSpec(job.Spec)
	if err != nil {
		return next, err
	}
	next.settings, err = differences(s, name, next.present, wanted)
	switch {
	case !next.present.GivesSameRows(wanted):
		next.action = actionMigrate
	case len(next.settings) > 0:
		next.action = actionPatch
	}
	return next, err
}

// differences returns the paths of the settings in which a job, whose spec is shown, is not as it is wanted.
func differences(s *session, name string, shown, wanted *spec.Spec) ([]string, error) {
	if len(shown.Sinks) > 0 {
		// Only the server can compare the secrets of sinks, and it does so for a request to create the job again.
		_, err := s.client.CreateJob(s.ctx, name, wanted.Source)
		switch refusal, _ := errors.AsType[*client.Error](err); {
		case err == nil:
			return nil, nil
		case client.CodeOf(err) == client.CodeJobExists:
			return refusal.Differences(), nil
		case client.CodeOf(err) != client.CodeForbidden:
			return nil, err
		}
		warn("%s: warning: the secrets and headers of its sinks are compared only with the admin token", name)
	}
	withoutSecrets, err := parseSpec(wanted.Shown)
	if err != nil {
		return nil, err
	}
	return shown.Differences(withoutSecrets), nil
}

// difference is one line of a plan. From and To are absent for a default or a secret.
type difference struct {
	Job     string          `json:"job"`
	Action  action          `json:"action"`
	Setting string          `json:"setting,omitempty"`
	From    json.RawMessage `json:"from,omitempty"`
	To      json.RawMessage `json:"to,omitempty"`
}

var differenceLayout = layout[difference]{
	[]string{"job", "action", "setting", "from", "to"},
	func(d difference) []string {
		return []string{d.Job, string(d.Action), d.Setting, string(d.From), string(d.To)}
	},
}

func printPlan(s *session, steps []step) error {
	var lines []difference
	for _, step := range steps {
		if len(step.settings) == 0 {
			lines = append(lines, difference{Job: step.job, Action: step.action})
		}
		for _, path := range step.settings {
			lines = append(lines, difference{step.job, step.action, path, step.present.Written(path), step.wanted.Written(path)})
		}
	}
	return printSlice(s.format, differenceLayout, lines)
}

type diffCommand struct {
	Files specFiles `embed:""`
}

func (c *diffCommand) Run(s *session) error {
	steps, err := c.Files.plan(s)
	if err != nil || len(steps) == 0 {
		return err
	}
	if err := printPlan(s, steps); err != nil && !errors.Is(err, errOutputClosed) {
		return err
	}
	return errDifferent
}

type applyCommand struct {
	Files   specFiles `embed:""`
	Migrate bool      `help:"Also make the changes that need a migration. Without it, such a change stops the command before it changes anything."`
	Reason  string    `placeholder:"TEXT" help:"Why, to be kept with each migration."`
}

func (*applyCommand) Help() string {
	return `It shows the difference, and then patches, creates and migrates jobs. It deletes none.`
}

func (c *applyCommand) Run(s *session) error {
	steps, err := c.Files.plan(s)
	if err != nil || len(steps) == 0 {
		return err
	}
	if err := printPlan(s, steps); err != nil && !errors.Is(err, errOutputClosed) {
		return err
	}
	if i := slices.IndexFunc(steps, func(s step) bool { return s.action == actionMigrate }); i >= 0 && !c.Migrate {
		return fault.New(fault.InvalidSpec, "nothing was changed, since job %s needs a migration, which computes its rows again: add --migrate", steps[i].job)
	}
	// The patches come first, since one that sets restate may be what lets the job before it be migrated.
	for _, takesPatches := range [...]bool{true, false} {
		for _, step := range steps {
			if (step.action == actionPatch) != takesPatches {
				continue
			}
			if err := c.take(s, step); err != nil {
				return fmt.Errorf("job %s: %w", step.job, err)
			}
		}
	}
	return nil
}

func (c *applyCommand) take(s *session, step step) (err error) {
	var job *client.Job
	switch step.action {
	case actionCreate:
		job, err = s.client.CreateJob(s.ctx, step.job, step.wanted.Source)
	case actionPatch:
		job, err = patchJob(s, step.job, step.present.PatchTo(step.wanted))
	case actionMigrate:
		_, err = s.client.Migrate(s.ctx, step.job, step.wanted.WithSinks(), client.TaskOptions{Reason: c.Reason})
		if err == nil {
			job, err = awaitTask(s, step.job)
		}
	}
	if err == nil {
		warnAbout(job.Name, job.Warnings)
	}
	return err
}
