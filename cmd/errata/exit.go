package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/fault"
)

const (
	exitDone         = 0
	exitFailed       = 1
	exitUsage        = 2
	exitRefused      = 3
	exitLinesRefused = 4
	exitInterrupted  = 130
)

// usageError is a wrong command line.
type usageError struct{ error }

// linesRefused is how many lines a command that ran to its end had refused.
type linesRefused int

func (n linesRefused) Error() string {
	return fmt.Sprintf("%d line(s) were refused, and the others were applied", int(n))
}

// errOutputClosed means that the reader of standard output has had enough.
var errOutputClosed = errors.New("standard output is closed")

// report prints an error and returns its exit code.
func report(ctx context.Context, err error) int {
	if err == nil || errors.Is(err, errOutputClosed) {
		return exitDone
	}
	warn("%v", err)
	if ctx.Err() != nil {
		return exitInterrupted
	}
	return exitCode(err)
}

func exitCode(err error) int {
	if e, ok := errors.AsType[*client.Error](err); ok {
		passing := e.Status == http.StatusRequestTimeout || e.Status == http.StatusTooManyRequests
		if e.Code != "" && e.Status < http.StatusInternalServerError && !passing {
			return exitRefused
		}
	} else if e, ok := errors.AsType[*fault.Error](err); ok && e.Code != fault.Internal {
		return exitRefused
	} else if errors.As(err, new(usageError)) {
		return exitUsage
	} else if errors.As(err, new(linesRefused)) {
		return exitLinesRefused
	}
	return exitFailed
}

// warn prints a line on standard error.
func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "errata:", printable(fmt.Sprintf(format, args...), ""))
}

// warnAbout prints the warnings of a server's answer, under the name of what they concern.
func warnAbout(subject string, warnings []string) {
	for _, warning := range warnings {
		warn("%s: warning: %s", subject, warning)
	}
}
