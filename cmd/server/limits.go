package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kong"

	api "github.com/errata-stream/errata/internal/http"
)

type limitOptions struct {
	MaxMemory        byteSize      `placeholder:"SIZE" help:"Memory for the state of all jobs, such as 2GiB. Past it, state moves to disk. By default, half of what the process may use."`
	MaxInFlightBytes byteSize      `default:"${in_flight_bytes}" help:"Memory for bodies and their parsed lines, over all connections. One request at a time may go past it."`
	MaxQueries       int64         `default:"${queries}" help:"Queries and as_of reads that run at once. One job gets half."`
	MaxStreams       int64         `default:"${streams}" help:"Open changelog streams. One job gets half."`
	UploadTimeout    time.Duration `default:"${upload_timeout}" help:"How long a body may stall."`
}

var limitDefaults = kong.Vars{
	"in_flight_bytes": fmt.Sprint(api.DefaultInFlightBytes), "queries": fmt.Sprint(api.DefaultQueries),
	"streams": fmt.Sprint(api.DefaultStreams), "upload_timeout": api.DefaultUploadTimeout.String(),
}

func (o *limitOptions) check() error {
	if min(int64(o.MaxInFlightBytes), o.MaxQueries, o.MaxStreams, int64(o.UploadTimeout)) <= 0 {
		return errors.New("--max-in-flight-bytes, --max-queries, --max-streams and --upload-timeout must be above zero")
	}
	return nil
}

func (o *limitOptions) limits() api.Limits {
	return api.Limits{InFlightBytes: int64(o.MaxInFlightBytes), Queries: o.MaxQueries, Streams: o.MaxStreams, UploadTimeout: o.UploadTimeout}
}
