// Command server is the Errata service.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	api "github.com/errata-stream/errata/internal/http"
	"github.com/errata-stream/errata/internal/version"
	"github.com/errata-stream/errata/internal/zone"
)

type options struct {
	Listen          string     `default:"127.0.0.1:8080" help:"Address to listen on. Port 0 takes a free one, which the log names."`
	Data            string     `default:"./data" help:"Folder that holds the jobs."`
	Demo            bool       `help:"Load a sample of New York's flights into the job \"flights\", and print requests to try."`
	MaxRequestBytes byteSize   `default:"${max_request_bytes}" help:"Largest body of events, once decompressed."`
	AllowSinkHost   []string   `placeholder:"HOST[:PORT]" help:"A host that webhook sinks may send to. Repeat it, or separate with commas. By default, none."`
	Zoneinfo        string     `placeholder:"FOLDER" help:"Time zone rules, such as /usr/share/zoneinfo, to use if they are newer than the built-in ${zone_rules}."`
	LogLevel        slog.Level `default:"info" help:"debug, info, warn or error. debug logs every request."`
	LogFormat       string     `default:"text" enum:"text,json" help:"text or json."`
	Pprof           bool       `help:"Serve Go's profiles under /debug/pprof/."`
	HealthCheck     bool       `env:"-" help:"Ask the server at --listen whether it is ready, and exit with 0 if so."`

	Access  accessOptions     `embed:"" group:"Access"`
	Connect connectionOptions `embed:"" group:"Sources and sinks"`
	Limits  limitOptions      `embed:"" group:"Overload"`
	Cluster clusterOptions    `embed:"" group:"Cluster"`
	Version kong.VersionFlag  `env:"-" help:"Print the version."`

	Serve   struct{}    `cmd:"" default:"1" help:"Serve the API. This is the default."`
	Verify  jobsCommand `cmd:"" help:"Replay jobs and compare them with what is stored. Stop the server first."`
	Compact jobsCommand `cmd:"" help:"Give jobs' free disk space back. Stop the server first."`
}

func (o *options) Validate() error {
	if o.MaxRequestBytes < 1 || o.MaxRequestBytes > api.LargestMaxRequestBytes {
		return errors.New("--max-request-bytes must be from 1 to 1073741824")
	}
	if o.Demo && o.Cluster.NATS != "" {
		return errors.New("--demo is for a single server: leave out --nats")
	}
	return o.Limits.check()
}

func main() {
	var o options
	cli := kong.Parse(&o, kong.Name("errata-server"), kong.DefaultEnvars("ERRATA"),
		kong.Description("Keeps windowed aggregates exact while events arrive late, get corrected or are withdrawn."),
		kong.Vars{"max_request_bytes": fmt.Sprint(api.DefaultMaxRequestBytes), "version": version.String()},
		kong.Vars{"zone_rules": string(zone.Embedded().Version)}, limitDefaults)
	o.Limits.MaxMemory = tuneMemory(o.Limits.MaxMemory)
	if tool := cli.Selected().Name; tool != "serve" {
		cli.FatalIfErrorf(runTool(tool, &o))
		return
	}
	running, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(running, stop) // A second signal then ends the process at once.
	if o.HealthCheck {
		cli.FatalIfErrorf(checkHealth(running, o.Listen))
		return
	}
	log := newLogger(&o)
	if err := run(running, &o, log); err != nil {
		log.Error("the server failed", "error", err)
		os.Exit(1)
	}
	log.Info("stopped")
}

func newLogger(o *options) *slog.Logger {
	settings := &slog.HandlerOptions{Level: o.LogLevel}
	if o.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, settings))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, settings))
}
