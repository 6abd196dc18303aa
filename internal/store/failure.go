package store

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/errata-stream/errata/internal/store/kv"
)

var (
	// ErrDamaged marks stored data that fails its checks.
	ErrDamaged = kv.ErrDamaged
	// ErrClosed is returned by a store that has been closed.
	ErrClosed = kv.ErrClosed
	// ErrNewerFormat marks what a later version of the server wrote.
	ErrNewerFormat = errors.New("run a newer server")
	// ErrTrimmed means that retention freed what a read of an earlier version needed.
	ErrTrimmed = errors.New("retention has deleted this part of the journal")
)

// IsFull reports whether an error means that there is no room on the disk.
func IsFull(err error) bool { return kv.IsFull(err) }

// Faults lets a test fail or delay the store's work. It is called before each step that reaches
// the disk, and after a commit, and an error from it fails that step. It may be nil.
//
// The steps are "create", "rename", "sync folder", "remove", "open", "read", "begin", "commit"
// and "committed".
type Faults func(step string) error

func (f Faults) at(step string) error {
	if f == nil {
		return nil
	}
	return f(step)
}

// PanicError is a panic that was caught. It means a bug, and never damage to the file.
type PanicError struct {
	Cause any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Cause) }

// catchPanic keeps a panic inside a transaction from ending the process. It becomes a PanicError,
// unless it is a memory fault on the file's mapped bytes.
//
// Defer it with the result of debug.SetPanicOnFault(true), which is the setting that it restores.
func catchPanic(err *error, panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	cause := recover()
	if cause == nil {
		return
	}
	*err = kv.AsDamage(cause)
	if *err == nil {
		*err = &PanicError{Cause: cause, Stack: debug.Stack()}
	}
}
