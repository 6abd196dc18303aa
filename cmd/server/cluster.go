package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/cluster"
	api "github.com/errata-stream/errata/internal/http"
)

type clusterOptions struct {
	NATS        string `name:"nats" placeholder:"URL" help:"Join a cluster through these NATS servers, separated by commas. A URL may hold a user and a password, or a token."`
	NATSCreds   string `name:"nats-creds" placeholder:"FILE" help:"A NATS credentials file."`
	NATSCA      string `name:"nats-ca" placeholder:"FILE" help:"The PEM certificate of the authority that signed the NATS servers' own."`
	ClusterName string `default:"errata" help:"Tells this cluster from others on the same NATS servers."`
	Advertise   string `placeholder:"URL" help:"Where the other nodes reach this one. By default, the address that it listens on."`
}

// dial connects to the cluster, and adds the advertised host to those that the server answers to.
// It returns nil for a single server.
func (o *clusterOptions) dial(listening net.Addr, secure *tls.Config, access *api.Access, log *slog.Logger) (*cluster.Node, error) {
	if o.NATS == "" {
		return nil, nil
	}
	own, err := url.Parse(o.Advertise)
	switch {
	case o.Advertise == "" && listening.(*net.TCPAddr).IP.IsUnspecified():
		return nil, errors.New("a node that listens on every address needs --advertise, such as http://errata1:8080")
	case o.Advertise == "":
		own, _ = url.Parse(localURL(secure != nil, listening.String())) // localURL returns a valid URL.
	case err != nil || own.Scheme != "http" && own.Scheme != "https" || own.Host == "" || len(own.Path) > 1 || own.User != nil:
		return nil, errors.New("--advertise must be a scheme, a host and a port, such as http://errata1:8080")
	}
	access.Hosts = append(access.Hosts, own.Hostname())
	return cluster.Dial(cluster.Config{
		NATS: cluster.NATS{URLs: o.NATS, Credentials: o.NATSCreds, CA: o.NATSCA, Name: o.ClusterName},
		URL:  own.Scheme + "://" + own.Host, Transport: nodeTransport(secure), Log: log,
	})
}

// nodeTransport returns the transport for calls to other nodes, which never goes through a proxy.
// Beside the system's authorities it trusts this node's own certificates, so that nodes can share
// one that is private.
func nodeTransport(secure *tls.Config) http.RoundTripper {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for i := 0; secure != nil && i < len(secure.Certificates[0].Certificate); i++ {
		if certificate, err := x509.ParseCertificate(secure.Certificates[0].Certificate[i]); err == nil {
			roots.AddCert(certificate)
		}
	}
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: 2 * time.Second}).DialContext, TLSClientConfig: &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout: headerTimeout, IdleConnTimeout: idleTimeout / 2, MaxIdleConnsPerHost: 256, DisableCompression: true,
		ExpectContinueTimeout: headerTimeout, // A body that the owner refuses is then not sent.
	}
}

// withNodeCalls serves the other nodes' calls beside the API.
func withNodeCalls(node *cluster.Node, db *errata.DB, public http.Handler) http.Handler {
	calls := node.Handler(func() map[string][]byte { return api.DescribeJobs(db, node.URL()) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == cluster.CallPath {
			calls.ServeHTTP(w, r)
		} else {
			public.ServeHTTP(w, r)
		}
	})
}
