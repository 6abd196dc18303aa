// Package examples holds the examples' specs and events, which the console offers.
package examples

import "embed"

// Files has each example's JSON and NDJSON files, in its folder.
//
//go:embed */*.json */*.ndjson
var Files embed.FS
