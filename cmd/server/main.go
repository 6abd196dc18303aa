// Command server is the Errata service.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/errata-stream/errata/internal/demo"
	api "github.com/errata-stream/errata/internal/http"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/version"
	"github.com/errata-stream/errata/internal/webhook"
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

	Access  accessOptions    `embed:"" group:"Access"`
	Limits  limitOptions     `embed:"" group:"Overload"`
	Cluster clusterOptions   `embed:"" group:"Cluster"`
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Serve   struct{}    `cmd:"" default:"1" help:"Serve the API. This is the default."`
	Verify  jobsCommand `cmd:"" help:"Replay jobs and compare them with what is stored. Stop the server first."`
	Compact jobsCommand `cmd:"" help:"Give jobs' free disk space back. Stop the server first."`
}

func (o *options) Validate() error {
	if o.MaxRequestBytes < 1 || o.MaxRequestBytes > 1<<30 {
		return errors.New("--max-request-bytes must be from 1 to 1073741824")
	}
	if o.Demo && o.Cluster.NATS != "" {
		return errors.New("--demo is for a single server: leave out --nats")
	}
	return o.Limits.check()
}

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	// stopTimeout is how long requests get to finish: less than container runtimes wait.
	stopTimeout = 5 * time.Second
)

func main() {
	var o options
	cli := kong.Parse(&o, kong.Name("errata-server"), kong.DefaultEnvars("ERRATA"),
		kong.Description("Keeps windowed aggregates exact while events arrive late, get corrected or are withdrawn."),
		kong.Vars{"max_request_bytes": fmt.Sprint(api.DefaultMaxRequestBytes), "version": version.String()},
		kong.Vars{"zone_rules": string(zone.Embedded().Version)}, limitDefaults)
	running, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(running, stop) // a second signal ends the process at once
	if tool := cli.Selected().Name; tool != "serve" {
		stop()
		cli.FatalIfErrorf(runTool(tool, &o))
		return
	} else if o.HealthCheck {
		cli.FatalIfErrorf(checkHealth(running, o.Listen))
		return
	}
	o.Limits.MaxMemory = cmp.Or(o.Limits.MaxMemory, tuneMemory())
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

// run serves until running ends, then lets requests finish and closes the jobs.
func run(running context.Context, o *options, log *slog.Logger) (err error) {
	webhooks, err := webhook.NewClient(o.AllowSinkHost)
	if err != nil {
		return fmt.Errorf("--allow-sink-host: %w", err)
	}
	zones, err := zone.Newest(o.Zoneinfo)
	if err != nil {
		return fmt.Errorf("--zoneinfo: %w", err)
	}
	access, err := o.Access.access()
	if err != nil {
		return err
	}
	secure, err := o.Access.tlsConfig()
	if err != nil {
		return err
	}
	address, err := listenAddress(o.Listen, &access)
	if err != nil {
		return err
	} else if !address.IP.IsLoopback() && !access.HasToken() {
		log.Warn("there is no token: whoever reaches the port has all rights")
	}
	if host, _, _ := net.SplitHostPort(o.Listen); host != "" { // the health check calls it that
		access.Hosts = append(access.Hosts, host)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	node, err := o.Cluster.dial(listener.Addr(), secure, &access, log)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	collectors := metrics.New()
	settings := job.Config{Log: log, Metrics: collectors, Webhooks: webhooks, Zones: zones, MaxMemory: int64(o.Limits.MaxMemory)}
	if node != nil {
		settings.Cluster = node
		collectors.WatchCluster(node.Running)
	}
	jobs, err := job.Open(o.Data, settings)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	defer func() { err = errors.Join(err, jobs.Close()) }()
	if o.Demo {
		<-jobs.Ready()
		if err := demo.Load(running, jobs); err != nil {
			return errors.Join(fmt.Errorf("loading the demo: %w", err), listener.Close())
		}
	}
	config := api.Config{
		Jobs: jobs, Metrics: collectors, Log: log, MaxRequestBytes: int64(o.MaxRequestBytes), Limits: o.Limits.limits(), Access: access,
	}
	if o.Pprof {
		config.Profiles = newProfiles()
	}
	if node != nil {
		config.Cluster = node
	}
	handler := api.NewHandler(running, config)
	if node != nil {
		handler = withNodeCalls(node, jobs, handler)
	}
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         secure,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		if secure != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	log.Info("listening", "address", listener.Addr().String(), "version", version.String(), "zone_rules", zones.Version,
		"data", o.Data, "tls", secure != nil, "tokens", access.HasToken())
	if o.Demo {
		fmt.Print(demo.Guide(localURL(secure != nil, listener.Addr().String())))
	}
	select {
	case err := <-failed:
		return err
	case <-running.Done():
	}
	if log.Info("stopping"); node != nil {
		node.Leave()
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(running), stopTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		log.Warn("closing connections that did not finish", "after", stopTimeout)
		return server.Close()
	}
	return nil
}
