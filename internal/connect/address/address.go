// Package address reads the URL of a connection. None of its errors quotes the URL, which may have a password.
package address

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Address is the parts of a URL that may list several hosts.
type Address struct {
	Scheme string
	// User and Password are "" if the URL has none.
	User, Password string
	// Hosts is as it was written, with commas between the hosts.
	Hosts string
	// Path is as it was written, with any slash at its start.
	Path       string
	Parameters url.Values
}

// pattern allows no @ after the hosts. There it may be the true end of a password that has a slash or a question mark.
var pattern = regexp.MustCompile(`^([a-z]+)://(?:([^/?#]*)@)?([\w.,:%\[\]-]*)(/[^?#@]*)?(?:\?([^#@]*))?$`)

var errMalformed = errors.New("the URL must be like SCHEME://USER:PASSWORD@HOST:PORT, with each of / ? # % @ in a password or a parameter percent-encoded")

// Parse splits a URL.
func Parse(text string) (Address, error) {
	parts := pattern.FindStringSubmatch(text)
	if parts == nil {
		return Address{}, errMalformed
	}
	a := Address{Scheme: parts[1], Hosts: parts[3], Path: parts[4]}
	user, password, _ := strings.Cut(parts[2], ":")
	var errs [3]error
	a.User, errs[0] = url.PathUnescape(user)
	a.Password, errs[1] = url.PathUnescape(password)
	a.Parameters, errs[2] = url.ParseQuery(parts[5])
	if errors.Join(errs[:]...) != nil {
		return Address{}, errMalformed
	}
	return a, nil
}

// Shown returns the URL without its credentials and parameters, and with one that names a table, a topic or a stream.
func (a Address) Shown(noun, name string) string {
	return a.Scheme + "://" + a.Hosts + a.Path + "?" + url.Values{noun: {name}}.Encode()
}

// tlsParameters are those that TLS reads.
var tlsParameters = []string{"tls", "tls_ca", "tls_cert", "tls_key"}

var hostPattern = regexp.MustCompile(`^([\w.-]+|\[[\w:.%]+\])(:\d+)?$`)

// CheckBroker refuses the URL of a broker that has a path, a malformed host, or a parameter that is neither one of
// its own nor for TLS.
func (a Address) CheckBroker(own ...string) error {
	for host := range strings.SplitSeq(a.Hosts, ",") {
		if !hostPattern.MatchString(host) {
			return errors.New("the URL must have one HOST:PORT, or several with commas between them")
		}
	}
	if a.Path != "" && a.Path != "/" {
		return errors.New("the URL takes no path: a job's spec names the topic or the stream")
	}
	known := slices.Concat(own, tlsParameters)
	for name := range maps.Keys(a.Parameters) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("the URL takes only the parameters %s", strings.Join(known, ", "))
		}
	}
	return nil
}

// TLS returns the configuration that a broker's parameters ask for, or nil for plain text.
func (a Address) TLS() (*tls.Config, error) {
	ca, cert, key := a.Parameters.Get("tls_ca"), a.Parameters.Get("tls_cert"), a.Parameters.Get("tls_key")
	isWanted := ca+cert+key != ""
	if a.Parameters.Has("tls") {
		isOn, err := strconv.ParseBool(a.Parameters.Get("tls"))
		if err != nil || isWanted && !isOn {
			return nil, errors.New("the parameter tls must be true, or false with no other parameter of TLS")
		}
		isWanted = isOn
	}
	if !isWanted {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		certificates, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("tls_ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, errors.New("tls_ca: the file has no certificate in PEM")
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("tls_cert and tls_key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
