package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/errata-stream/errata/client"
)

// newProgress counts the bytes written to it, and shows them only on a terminal. size may be -1.
func newProgress(name string, size int64) *progressbar.ProgressBar {
	return newBar(name, size, progressbar.OptionShowBytes(true))
}

func newBar(name string, size int64, options ...progressbar.Option) *progressbar.ProgressBar {
	if !isTerminal(os.Stderr) || size == 0 {
		return progressbar.NewOptions64(-1, progressbar.OptionSetVisibility(false),
			progressbar.OptionSetWriter(io.Discard), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	return progressbar.NewOptions64(size, append(options, progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(printable(name, "")),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSetWidth(20))...)
}

// withWorkBar shows, on a terminal, the progress that some work on the server reports.
func withWorkBar(name string, work func(progress func(done, total uint64)) (*client.Job, error)) (*client.Job, error) {
	const steps = 1000
	bar := newBar(name, steps)
	defer func() { _ = bar.Finish() }()
	return work(func(done, total uint64) {
		// A bar that is full is cleared, and the work may go on after that.
		_ = bar.Set64(int64(min(done*steps/max(total, 1), steps-1)))
	})
}

// meter shows the progress of reading. Its errors, as of a file that has grown, are not the reader's.
type meter struct {
	io.Reader
	bar *progressbar.ProgressBar
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	_ = m.bar.Add(n)
	return n, err
}
