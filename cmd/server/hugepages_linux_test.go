package main

import (
	"runtime"
	"syscall"
	"testing"
)

func TestAskingForHugePagesTouchesFew(t *testing.T) {
	if !hugePagesHelp() {
		t.Skip("this system is not asked")
	}
	peakBytes := func() int64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			t.Fatal(err)
		}
		return usage.Maxrss << 10
	}
	used := make([]byte, 16<<20) // and then free, at the heap's end
	runtime.KeepAlive(&used[0])
	runtime.GC()
	before := peakBytes()
	const usable = 2 << 30
	if askForHugePages(usable); peakBytes()-before > usable/8 {
		t.Errorf("the peak grew by %d MiB", (peakBytes()-before)>>20)
	}
}
