package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/fault"
)

const (
	exitDone         = 0
	exitFailed       = 1
	exitUsage        = 2
	exitRefused      = 3
	exitLinesRefused = 4
	exitDifferent    = 5
	exitInterrupted  = 130
)

// usageError is a wrong command line.
type usageError struct{ error }

// linesRefused is how many lines a command that ran to its end had refused.
type linesRefused int

func (n linesRefused) Error() string {
	return fmt.Sprintf("%d line(s) were refused, and the others were applied", int(n))
}

var errDifferent = errors.New("the server differs from the specs")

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
	switch {
	case isRefusal(err), errors.As(err, new(*client.TaskError)):
		return exitRefused
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.As(err, new(linesRefused)):
		return exitLinesRefused
	case errors.Is(err, errDifferent):
		return exitDifferent
	}
	return exitFailed
}

// isRefusal reports whether an error is about what was asked, so that asking again is of no use.
func isRefusal(err error) bool {
	if e, ok := errors.AsType[*client.Error](err); ok {
		passing := e.Status == http.StatusRequestTimeout || e.Status == http.StatusTooManyRequests
		return e.Code != "" && e.Status < http.StatusInternalServerError && !passing
	}
	e, ok := errors.AsType[*fault.Error](err)
	return ok && !slices.Contains([]fault.Code{fault.Internal, fault.Unavailable, fault.StorageFull, fault.Overloaded}, e.Code)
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
