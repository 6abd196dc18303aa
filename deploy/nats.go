// Package deploy holds the files that run Errata beside other programs.
package deploy

import _ "embed"

// NATS is the configuration of each of a cluster's three NATS servers.
//
//go:embed nats.conf
var NATS []byte
