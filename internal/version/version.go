// Package version says which build a program is.
package version

import "runtime/debug"

// Version is set by the linker in a release archive.
var Version string

// String returns the release, or else the module version that Go recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" {
		return info.Main.Version
	}
	return Version
}
