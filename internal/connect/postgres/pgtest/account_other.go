//go:build !unix

package pgtest

import "syscall"

// accountFor has programs run as this process's user.
func accountFor(string) (*syscall.SysProcAttr, error) { return nil, nil }
