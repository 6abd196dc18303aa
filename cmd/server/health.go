package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

const healthTimeout = 3 * time.Second

// localURL returns where this machine reaches a server that listens on an address.
func localURL(secure bool, address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	if secure {
		return "https://" + address
	}
	return "http://" + address
}

// checkHealth is for images that have no curl. It finds out by itself whether the server
// has TLS, since an image's health check does not get the server's flags.
func checkHealth(ctx context.Context, address string) error {
	err := checkReady(ctx, localURL(true, address))
	if errors.Is(err, http.ErrSchemeMismatch) {
		return checkReady(ctx, localURL(false, address))
	}
	return err
}

func checkReady(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/readyz", nil)
	if err != nil {
		return err
	}
	// The certificate is for another name than loopback's, and nothing secret is sent.
	unverified := &tls.Config{InsecureSkipVerify: true}
	direct := &http.Client{Transport: &http.Transport{TLSClientConfig: unverified}, Timeout: healthTimeout} // This transport uses no proxy.
	response, err := direct.Do(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server is not ready: %s", response.Status)
	}
	return nil
}
