package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/cluster"
	"github.com/errata-stream/errata/internal/demo"
	api "github.com/errata-stream/errata/internal/http"
	"github.com/errata-stream/errata/internal/metrics"
	"github.com/errata-stream/errata/internal/version"
	"github.com/errata-stream/errata/internal/webhook"
	"github.com/errata-stream/errata/internal/zone"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
	// stopTimeout is how long requests get to finish. Container runtimes wait longer than that.
	stopTimeout = 5 * time.Second
)

// service is a server as its flags describe it.
type service struct {
	options *options
	log     *slog.Logger
	zones   *zone.Database
	access  api.Access
	secure  *tls.Config   // It is nil for plain HTTP.
	node    *cluster.Node // It is nil on a single server.
	metrics *metrics.Metrics
	// settings are the DB's, but for what is known only once the server listens.
	settings errata.Options
}

// run serves until running ends, then lets requests finish and closes the jobs.
func run(running context.Context, o *options, log *slog.Logger) (err error) {
	s, err := newService(o, log)
	if err != nil {
		return err
	}
	listener, err := s.listen()
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // The HTTP server has closed it, if it came to that.
	s.node, err = o.Cluster.dial(listener.Addr(), s.secure, &s.access, log)
	if err != nil {
		return err
	}
	db, err := s.openDB()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if o.Demo {
		if err := demo.Load(running, db); err != nil {
			return fmt.Errorf("loading the demo: %w", err)
		}
	}
	return s.serve(running, listener, s.newHandler(running, db))
}

// newService checks the flags before anything is opened, so that an error can name its flag.
func newService(o *options, log *slog.Logger) (_ *service, err error) {
	s := &service{options: o, log: log, metrics: metrics.New()}
	if _, err := webhook.NewClient(o.AllowSinkHost); err != nil {
		return nil, fmt.Errorf("--allow-sink-host: %w", err)
	}
	s.settings = errata.Options{Log: log, MaxMemory: int64(o.Limits.MaxMemory), Zoneinfo: o.Zoneinfo, SinkHosts: o.AllowSinkHost}
	if err := o.Connect.addTo(&s.settings); err != nil {
		return nil, err
	}
	s.zones, err = zone.Newest(o.Zoneinfo)
	if err != nil {
		return nil, fmt.Errorf("--zoneinfo: %w", err)
	}
	s.access, err = o.Access.access()
	if err != nil {
		return nil, err
	}
	if host, _, _ := net.SplitHostPort(o.Listen); host != "" { // The health check uses this name.
		s.access.Hosts = append(s.access.Hosts, host)
	}
	s.secure, err = o.Access.tlsConfig()
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *service) listen() (net.Listener, error) {
	address, err := listenAddress(s.options.Listen, &s.access)
	if err != nil {
		return nil, err
	}
	if !address.IP.IsLoopback() && !s.access.HasToken() {
		s.log.Warn("there is no token: whoever reaches the port has all rights")
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --listen", err)
	}
	return listener, nil
}

// openDB returns while the jobs are still being recovered, so that the server answers its health
// checks meanwhile. Only the demo has to wait for them.
func (s *service) openDB() (*errata.DB, error) {
	o := s.options
	startup := bridge.Get(&s.settings)
	startup.Background = !o.Demo
	startup.Monitor = s.metrics
	if s.node != nil {
		startup.Cluster = s.node
		s.metrics.WatchCluster(s.node.Running)
	}
	bridge.Set(&s.settings, startup)
	return errata.Open(context.Background(), o.Data, s.settings)
}

func (s *service) newHandler(running context.Context, db *errata.DB) http.Handler {
	o := s.options
	config := api.Config{DB: db, Metrics: s.metrics, MaxRequestBytes: int64(o.MaxRequestBytes), Limits: o.Limits.limits(), Access: s.access}
	if o.Pprof {
		config.Profiles = newProfiles()
	}
	if s.node == nil {
		return api.NewHandler(running, config)
	}
	config.Cluster = s.node
	return withNodeCalls(s.node, db, api.NewHandler(running, config))
}

// serve answers requests until running ends or the listener fails.
func (s *service) serve(running context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		TLSConfig:         s.secure,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() {
		if s.secure != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	s.log.Info("listening", "address", listener.Addr().String(), "version", version.String(), "zone_rules", s.zones.Version,
		"data", s.options.Data, "tls", s.secure != nil, "tokens", s.access.HasToken())
	if s.options.Demo {
		fmt.Print(demo.Guide(localURL(s.secure != nil, listener.Addr().String())))
	}
	select {
	case err := <-failed:
		return err
	case <-running.Done():
		return s.stop(server)
	}
}

// stop hands the node's jobs over, and gives the requests in flight some time to finish.
func (s *service) stop(server *http.Server) error {
	s.log.Info("stopping")
	if s.node != nil {
		s.node.Leave()
	}
	grace, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		s.log.Warn("closing connections that did not finish", "after", stopTimeout)
		return server.Close()
	}
	return nil
}
