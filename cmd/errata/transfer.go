package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/errata-stream/errata/client"
)

type exportCommand struct {
	Job   string `arg:"" help:"The job's name."`
	File  string `arg:"" help:"The file to write, which appears only once it is whole, or - for standard output."`
	Audit bool   `negatable:"" default:"true" help:"Keep when each commit was made, by whom and why. Without that, the same writes give the same file."`
}

func (c *exportCommand) Run(s *session) error {
	export := func(w io.Writer) error {
		bar := newProgress(c.Job, -1)
		defer func() { _ = bar.Finish() }()
		return s.client.ExportWith(s.ctx, c.Job, io.MultiWriter(w, bar), client.ExportOptions{WithoutStamps: !c.Audit})
	}
	if c.File != "-" {
		return writeAtomically(c.File, export)
	}
	if isTerminal(os.Stdout) {
		return usageError{errors.New("an export is binary: name a file, or redirect the output")}
	}
	return export(os.Stdout)
}

// writeAtomically leaves path as it was unless write succeeds. Only its owner can read the file.
func writeAtomically(path string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return usageError{errors.New(path + " is not a regular file: for a stream, use -")}
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".errata-export-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }() // After the rename there is nothing to remove.
	err = write(temporary)
	if err == nil {
		err = temporary.Sync()
	}
	if err := errors.Join(err, temporary.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close() // Not every system can sync a folder.
	}
	return nil
}

type importCommand struct {
	Job  string `arg:"" help:"The new job's name."`
	File string `arg:"" help:"An export, which may be gzip or zstd, or - for standard input."`
}

func (c *importCommand) Run(s *session) error {
	file, err := openFile(s.ctx, c.File)
	if err != nil {
		return err
	}
	defer file.close()
	// An import is not retried, so wait for the server with a request that is.
	if _, err := s.client.Jobs(s.ctx); err != nil {
		return err
	}
	bar := newProgress(file.name, file.size)
	job, err := s.client.Import(s.ctx, c.Job, meter{file, bar})
	_ = bar.Finish()
	if err != nil {
		return err
	}
	return printJob(s.format, job)
}
