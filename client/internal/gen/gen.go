// Package gen is the HTTP client that is generated from api/openapi.yaml.
package gen

//go:generate go tool oapi-codegen -config config.yaml ../../../api/openapi.yaml
