// Package api holds the HTTP contract.
package api

import _ "embed"

// OpenAPI is the contract, as an OpenAPI 3.0 document in YAML.
//
//go:embed openapi.yaml
var OpenAPI []byte
