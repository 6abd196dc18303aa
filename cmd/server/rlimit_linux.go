package main

import (
	"math"
	"syscall"
)

// resourceLimit returns the lower of ulimit -d and ulimit -v.
func resourceLimit() uint64 {
	lowest := uint64(math.MaxUint64)
	for _, resource := range [...]int{syscall.RLIMIT_DATA, syscall.RLIMIT_AS} {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil {
			lowest = min(lowest, limit.Cur)
		}
	}
	return lowest
}
