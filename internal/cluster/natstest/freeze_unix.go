//go:build unix

package natstest

import "syscall"

// Freeze stops a server's process, and leaves its sockets open.
func (c *Cluster) Freeze(server int) error {
	return c.processes[server].Process.Signal(syscall.SIGSTOP)
}
