package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector sets how far the heap may grow before the next collection, and does so again after
// each one. GOGC overrides it.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(gcPercent())
	runtime.AddCleanup(new([64]byte), func(struct{}) { paceCollector() }, struct{}{}) // This runs after the next collection.
}

// gcPercent goes by what a collection costs. Go's own rule lets the heap double, but most of ours
// is events and filters, which are never scanned. So collecting sooner takes little time and saves
// much memory. BenchmarkCollector measures both.
func gcPercent() int {
	const minHeadroomBytes = 96 << 20
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	live := max(heap[0].Value.Uint64(), 1)
	scanned := heap[1].Value.Uint64()
	headroom := max(minHeadroomBytes, scanned+live/8)
	return int(min(100*headroom/live, 100))
}
