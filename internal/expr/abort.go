package expr

import "fmt"

// abort ends an evaluation that has failed or has passed a limit. It travels as a panic up to
// frame.run or Program.HoldsWith, and never leaves the package as one.
//
// Nearly every operation charges for its work before doing it. Unwinding the stack guarantees that
// nothing runs after a charge that was refused, where one unchecked result would lift the limit.
type abort struct{ error }

// fail aborts the evaluation with a formatted error.
func fail(format string, args ...any) { panic(abort{fmt.Errorf(format, args...)}) }

// must returns v, or aborts the evaluation if err is not nil.
func must[T any](v T, err error) T {
	if err != nil {
		panic(abort{err})
	}
	return v
}

// catch, when deferred, stores the error of an abort in *err. It lets every other panic go on.
func catch(err *error) {
	if cause := recover(); cause != nil {
		aborted, ok := cause.(abort)
		if !ok {
			panic(cause)
		}
		*err = aborted.error
	}
}
