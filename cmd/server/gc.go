package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector sets how far the heap may grow before the next collection, and does so again after
// each one. GOGC overrides it.
func paceCollector(maxMemory int64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(gcPercent(maxMemory))
	runtime.AddCleanup(new([64]byte), func(struct{}) { paceCollector(maxMemory) }, struct{}{}) // This runs after the next collection.
}

// gcPercent goes by what a collection costs. Go's own rule lets the heap double, but most of ours
// is events and filters, which are never scanned. So collecting sooner takes little time and saves
// much memory. BenchmarkCollector measures both.
//
// The room for garbage is also in proportion to maxMemory, so that the process stays near that.
func gcPercent(maxMemory int64) int {
	const smallHeadroomBytes, usualHeadroomBytes = 64 << 20, 96 << 20
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	live := max(heap[0].Value.Uint64(), 1)
	scanned := heap[1].Value.Uint64()
	headroom := min(max(usualHeadroomBytes, 2*scanned+live/8), max(uint64(maxMemory)/4, smallHeadroomBytes))
	return int(min(100*headroom/live, 100))
}
