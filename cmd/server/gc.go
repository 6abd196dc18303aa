package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const minHeadroomBytes = 96 << 20

// paceCollector sets how far the heap may grow by what a collection costs. Go's own
// rule lets it double, but most of ours is events and filters, which are never scanned.
// GOGC overrides this.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	live := max(heap[0].Value.Uint64(), 1)
	scanned := heap[1].Value.Uint64()
	debug.SetGCPercent(int(min(100*max(minHeadroomBytes, scanned+live/8)/live, 100)))
	runtime.AddCleanup(new([64]byte), func(struct{}) { paceCollector() }, struct{}{}) // This runs after the next collection.
}
