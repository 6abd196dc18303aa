// Package gen is the types and the chi routes that are generated from api/openapi.yaml.
package gen

//go:generate go tool oapi-codegen -config config.yaml ../../../api/openapi.yaml
