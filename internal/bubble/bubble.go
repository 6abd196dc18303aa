// Package bubble runs tests on the fake clock of testing/synctest.
package bubble

import (
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

// Test is synctest.Test, made safe for the race detector.
//
// In Go 1.26 all the timers of a bubble share one of the detector's contexts, and the detector
// crashes if two threads run such timers at once (https://go.dev/issue/78156). So under the
// detector the process has one processor for as long as any bubble runs. Races are still found,
// since the detector goes by the order that synchronization gives, and not by timing.
func Test(t *testing.T, test func(*testing.T)) {
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		limit.enter()
		defer limit.leave()
	}
	synctest.Test(t, test)
}

var limit processorLimit

// processorLimit keeps GOMAXPROCS at 1 from the first enter until the last leave.
type processorLimit struct {
	mu      sync.Mutex
	entered int
	before  int
}

func (l *processorLimit) enter() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entered == 0 {
		l.before = runtime.GOMAXPROCS(1)
	}
	l.entered++
}

func (l *processorLimit) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entered--
	if l.entered == 0 {
		runtime.GOMAXPROCS(l.before)
	}
}
