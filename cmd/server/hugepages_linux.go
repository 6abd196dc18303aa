package main

import (
	"math/bits"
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
	if !hugePagesHelp() {
		return
	}
	defer debug.FreeOSMemory()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	// In pieces, since Go clears all of an allocation if any of it was used before.
	const pieceBytes = 4 << 20
	pieces := make([][]byte, min(usable/4, maxHugeBytes)/pieceBytes)
	for i := range pieces {
		pieces[i] = make([]byte, pieceBytes)
	}
	for _, piece := range pieces {
		_ = syscall.Madvise(piece, syscall.MADV_HUGEPAGE) // only advice
	}
}

func hugePagesHelp() bool {
	policy, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled") // missing if there are none
	overcommit, _ := os.ReadFile("/proc/sys/vm/overcommit_memory")
	untouchedCounts := bits.UintSize < 64 || strings.HasPrefix(string(overcommit), "2") || resourceLimit() < 8*maxHugeBytes
	return strings.Contains(string(policy), "[madvise]") && !strings.Contains(os.Getenv("GODEBUG"), "disablethp=1") && !untouchedCounts
}
