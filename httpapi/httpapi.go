// Package httpapi serves an [errata.DB] over HTTP, as the Errata server does: the routes of
// api/openapi.yaml, the console and the Prometheus metrics. A program uses it to offer that API
// with its own aggregates. The Go client and the command line work against it unchanged.
//
// It is a package of its own so that a program which only embeds the engine links no router.
package httpapi

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/errata-stream/errata"
	api "github.com/errata-stream/errata/internal/http"
)

// Options says who may call the API. The zero value has no tokens, and so answers only to
// requests that come over loopback and name this machine.
type Options struct {
	// AdminToken has all rights. WriteToken may write to jobs and read them, and ReadToken may
	// read jobs and metrics. If any of them is set, requests need a bearer token.
	AdminToken string
	WriteToken string
	ReadToken  string
	// Origins are the sites whose pages may call the API, such as "https://app.example.com".
	Origins []string
	// Hosts are the names that an API with no token answers to, beside localhost.
	Hosts []string
	// Insecure has an API with no token answer to requests from other machines too. Whoever
	// reaches it then has all rights, so it is for a program that checks callers by itself.
	Insecure bool
	// MaxRequestBytes limits a body of events, once decompressed. By default it is 64 MiB, and it
	// is at most 1 GiB.
	MaxRequestBytes int64

	_ [0]func() // This keeps the type from being comparable, so that it can gain any field.
}

// NewHandler returns the API of a DB, to be served at the root of a host. Its metrics count what
// the jobs do from now on, so a program makes one handler for a DB and keeps it.
//
// Changelog streams never end by themselves. They end when ctx does, so cancel it before calling
// [http.Server.Shutdown].
func NewHandler(ctx context.Context, db *errata.DB, options Options) (http.Handler, error) {
	if db == nil {
		return nil, errors.New("the DB is nil")
	}
	if options.MaxRequestBytes < 0 || options.MaxRequestBytes > api.LargestMaxRequestBytes {
		return nil, errors.New("the option MaxRequestBytes must be from 0 to 1 GiB")
	}
	access := api.Access{
		AdminToken: options.AdminToken, WriteToken: options.WriteToken, ReadToken: options.ReadToken,
		Origins: slices.Clone(options.Origins), Hosts: slices.Clone(options.Hosts),
		AnyAddress: options.Insecure, LoopbackOnly: !options.Insecure,
	}
	names := api.AccessNames{AdminToken: "AdminToken", WriteToken: "WriteToken", ReadToken: "ReadToken", Origins: "Origins", Hosts: "Hosts"}
	if err := access.Validate(names); err != nil {
		return nil, err
	}
	return api.NewHandler(ctx, api.Config{DB: db, MaxRequestBytes: options.MaxRequestBytes, Access: access}), nil
}
