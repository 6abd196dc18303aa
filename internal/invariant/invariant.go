// Package invariant checks the numbered invariants that the code's explanations state.
//
// The checks run only in a build with the tag "invariants", as in
//
//	go test -tags invariants ./...
//
// A caller guards each check with Enabled, so that other builds do not compile it in.
package invariant

import "fmt"

// Check panics if an invariant is broken. The name is that of the explanation and the
// invariant's number in it, such as "pipeline 3".
func Check(ok bool, name, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf("invariant %s is broken: %s", name, fmt.Sprintf(format, args...)))
	}
}
