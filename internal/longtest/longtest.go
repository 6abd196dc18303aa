// Package longtest is the switch between the quick run of the tests and the long one,
// which .ci/run asks for with ERRATA_TEST_LONG=1.
package longtest

import (
	"os"
	"testing"
)

func enabled() bool { return os.Getenv("ERRATA_TEST_LONG") != "" }

// Only skips a test in the quick run. The reason says what makes the test long.
func Only(t *testing.T, reason string) {
	t.Helper()
	if !enabled() {
		t.Skipf("%s: set ERRATA_TEST_LONG=1", reason)
	}
}

// Size returns how much of something this run tests.
func Size(quick, long int) int {
	if enabled() {
		return long
	}
	return quick
}
