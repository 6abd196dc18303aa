package store

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
)

// Faults is asked before each step that reaches the disk, and after a commit. An error
// fails that step. It is for tests, and may be nil.
type Faults func(step string) error

func (f Faults) at(step string) error {
	if f == nil {
		return nil
	}
	return f(step)
}

// IsFull reports whether an error means that there is no room on the disk.
func IsFull(err error) bool {
	for _, full := range [...]error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if errors.Is(err, full) || err != nil && strings.HasSuffix(err.Error(), full.Error()) { // bbolt keeps only the text of some
			return true
		}
	}
	return false
}

// catchDamage turns a panic into an error. That is how bbolt meets a damaged page,
// and how a read past the end of a truncated file arrives.
func catchDamage(err *error, panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	cause := recover()
	if cause != nil {
		_, fault := cause.(interface{ Addr() uintptr })
		*err = &PanicError{Cause: cause, Stack: debug.Stack(), damage: fault || panickedInStorage()}
	}
}

// panickedInStorage reports whether the panic in progress began in bbolt or in this
// package, and not in a caller's code that they ran.
func panickedInStorage() bool {
	var stack [32]uintptr
	frames, panicking := runtime.CallersFrames(stack[:runtime.Callers(0, stack[:])]), false
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		// The standard library's names have no domain.
		if domain, _, _ := strings.Cut(frame.Function, "/"); panicking && domain != frame.Function && strings.Contains(domain, ".") {
			return domain == "go.etcd.io" || strings.Contains(frame.Function, "/internal/store.")
		}
		panicking = panicking || frame.Function == "runtime.gopanic"
	}
	return false
}

// PanicError is a panic that was caught.
type PanicError struct {
	Cause  any
	Stack  []byte
	damage bool
}

func (e *PanicError) Error() string {
	if e.damage {
		return fmt.Sprintf("%v: %v", ErrDamaged, e.Cause)
	}
	return fmt.Sprintf("panic: %v", e.Cause)
}

// Is makes a panic over the file's contents an ErrDamaged.
func (e *PanicError) Is(target error) bool { return e.damage && target == ErrDamaged }
