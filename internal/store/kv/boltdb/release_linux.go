package boltdb

import (
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// releasePages stops the pages that were read from counting as the process's memory.
// They stay in the system's cache. The transaction keeps the mapping in place.
func releasePages(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED) // It is only advice, so a failure does no harm.
}
