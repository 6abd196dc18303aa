package main

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// A backup is a ZIP archive. It has an export of each job, and then a manifest.
const (
	manifestName = "backup.json"
	exportSuffix = ".errata"
	// backupInFolder is the name of a backup for which only a folder is given.
	backupInFolder = "errata-backup.zip"
)

type manifest struct {
	// Jobs has each job after those that it reads.
	Jobs []string `json:"jobs"`
}

func backupPath(given string) string {
	if info, err := os.Stat(given); err == nil && info.IsDir() {
		return filepath.Join(given, backupInFolder)
	}
	return given
}

type backupCommand struct {
	File  string `arg:"" help:"The ZIP file to write, which appears only once it is whole."`
	Sinks bool   `negatable:"" default:"true" help:"Keep the sinks, with their secrets and the places that they have reached. This needs the admin token."`
}

func (c *backupCommand) Run(s *session) error {
	if c.File == "-" {
		return usageError{errors.New("a backup needs a file")}
	}
	names, err := jobsInChainOrder(s)
	if err != nil {
		return err
	}
	return writeAtomically(backupPath(c.File), func(w io.Writer) error {
		archive := zip.NewWriter(w)
		// A job is saved before those that it reads, so that they have all the commits which it has taken.
		for _, name := range slices.Backward(names) {
			if err := c.addJob(s, archive, name); err != nil {
				return fmt.Errorf("job %s: %w", name, err)
			}
		}
		entry, err := archive.Create(manifestName)
		if err != nil {
			return err
		}
		return errors.Join(json.NewEncoder(entry).Encode(manifest{Jobs: names}), archive.Close())
	})
}

func jobsInChainOrder(s *session) ([]string, error) {
	jobs, err := s.client.Jobs(s.ctx)
	if err != nil {
		return nil, err
	}
	specs := map[string]*spec.Spec{}
	for _, job := range jobs {
		if job.Unavailable != "" {
			return nil, fmt.Errorf("no backup was made, since job %s is out of service: %s", job.Name, job.Unavailable)
		}
		specs[job.Name], err = parseShownSpec(job.Spec)
		if err != nil {
			return nil, err
		}
	}
	return inChainOrder(specs)
}

func (c *backupCommand) addJob(s *session, archive *zip.Writer, name string) error {
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: name + exportSuffix, Method: zip.Deflate, Modified: time.Now()})
	if err != nil {
		return err
	}
	bar := newProgress(name, -1)
	defer func() { _ = bar.Finish() }()
	return s.client.ExportWith(s.ctx, name, io.MultiWriter(entry, bar), client.ExportOptions{WithSinks: c.Sinks})
}

type restoreCommand struct {
	File         string `arg:"" help:"What errata backup wrote."`
	Sinks        bool   `negatable:"" default:"true" help:"Have the sinks go on from where they were. Leave them out of a copy that must not deliver."`
	SkipExisting bool   `help:"Leave the jobs that exist as they are, as after a restore that was interrupted."`
}

func (c *restoreCommand) Run(s *session) error {
	path := backupPath(c.File)
	archive, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return fault.New(fault.InvalidRequest, "%s is not a whole backup: for the export of one job, use errata import", path)
	}
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }() // It was only read.
	names, err := c.missingJobs(s, archive)
	if err != nil {
		return err
	}
	p := newPrinter(s.format, jobLayout)
	for _, name := range names {
		job, err := c.restoreJob(s, archive, name)
		if err != nil {
			return p.end(fmt.Errorf("job %s: %w; --skip-existing goes on from there", name, err))
		}
		_ = p.add(shownJob(*job)) // A closed output must not end the restore.
	}
	return p.end(nil)
}

// missingJobs returns the jobs to restore, in their order.
func (c *restoreCommand) missingJobs(s *session, archive fs.FS) ([]string, error) {
	var m manifest
	text, err := fs.ReadFile(archive, manifestName)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "%s is not a whole backup: %v", c.File, err)
	}
	existing, err := s.client.Jobs(s.ctx)
	for _, job := range existing {
		if slices.Contains(m.Jobs, job.Name) && !c.SkipExisting {
			return nil, fault.New(fault.JobExists, "nothing was restored, since job %s exists: delete it first, or add --skip-existing", job.Name)
		}
		m.Jobs = slices.DeleteFunc(m.Jobs, func(name string) bool { return name == job.Name })
	}
	return m.Jobs, err
}

func (c *restoreCommand) restoreJob(s *session, archive fs.FS, name string) (*client.Job, error) {
	export, err := archive.Open(name + exportSuffix)
	if err != nil {
		return nil, err
	}
	defer func() { _ = export.Close() }() // It was only read.
	info, err := export.Stat()
	if err != nil {
		return nil, err
	}
	bar := newProgress(name, info.Size())
	defer func() { _ = bar.Finish() }()
	return s.client.ImportWith(s.ctx, name, meter{export, bar}, client.ImportOptions{WithSinks: c.Sinks})
}
