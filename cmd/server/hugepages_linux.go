package main

import (
	"os"
	"runtime/debug"
	"strings"
	"syscall"
)

const maxHugeBytes = 2 << 30

// askForHugePages lets the heap use huge pages where Linux gives them only on request.
// A large job reads memory at random, and with small pages spends a tenth of its time
// translating addresses.
//
// Go cannot be told to ask. So this takes a stretch of heap without touching it, marks that,
// and gives it back. The heap then grows into it.
func askForHugePages(usable int64) {
	policy, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled") // missing if there are none
	if !strings.Contains(string(policy), "[madvise]") || strings.Contains(os.Getenv("GODEBUG"), "disablethp=1") ||
		resourceLimit() < 8*maxHugeBytes { // which counts untouched memory too
		return
	}
	_ = syscall.Madvise(make([]byte, min(usable/4, maxHugeBytes)), syscall.MADV_HUGEPAGE) // only advice
	debug.FreeOSMemory()
}
