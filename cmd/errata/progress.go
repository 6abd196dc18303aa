package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// newProgress counts the bytes written to it, and shows them only on a terminal. size may be -1.
func newProgress(name string, size int64) *progressbar.ProgressBar {
	if !isTerminal(os.Stderr) || size == 0 {
		return progressbar.NewOptions64(-1, progressbar.OptionSetVisibility(false),
			progressbar.OptionSetWriter(io.Discard), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	return progressbar.NewOptions64(size, progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(printable(name, "")), progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSetWidth(20))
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
