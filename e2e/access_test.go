package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func secretFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestTokensComeFromAnywhereAndAreNeverLogged(t *testing.T) {
	t.Parallel()
	cmd := serverCommand(t, "--listen", "127.0.0.1:0", "--data", t.TempDir(), "--log-format", "json", "--log-level", "debug", "--pprof",
		"--token", "s3cret-admin", "--write-token-file", secretFile(t, []byte("s3cret-write\n")))
	cmd.Env = []string{"ERRATA_READ_TOKEN=s3cret-read"}
	s := start(t, cmd)
	const bearer = "Authorization: Bearer s3cret-"
	said := s.expect(http.StatusUnauthorized, "PUT "+visits, visitsSpec, bearer+"wrong") +
		s.expect(http.StatusForbidden, "PUT "+visits, visitsSpec, bearer+"write") +
		s.expect(http.StatusCreated, "PUT "+visits, visitsSpec, bearer+"admin") +
		s.expect(http.StatusForbidden, "POST "+visits+"/events", visitsFeed, bearer+"read") +
		s.expect(http.StatusOK, "POST "+visits+"/events", visitsFeed, bearer+"write") +
		s.expect(http.StatusForbidden, "GET /debug/pprof/heap", "", bearer+"write") +
		s.expect(http.StatusUnauthorized, "GET "+visits+"/results?access_token=s3cret-read", "") +
		s.expect(http.StatusUnauthorized, "GET "+visits+"/changelog?access_token=s3cret-wrong", "") +
		s.expect(http.StatusBadRequest, "GET "+visits+"/changelog?access_token=s3cret-read&access_token=s3cret-read", "") +
		s.expect(http.StatusBadRequest, "GET "+visits+"/changelog?access_token=s3cret-read&%zz", "") +
		s.expect(http.StatusOK, "GET /metrics", "", bearer+"read")
	new(replica).follow(s.subscribe(visits+"/changelog?access_token=s3cret-read"), 1)
	profile, err := s.transport.RoundTrip(s.request("GET /debug/pprof/heap", "", bearer+"admin"))
	check(t, err)
	check(t, profile.Body.Close())
	equal(t, "the admin's profile", profile.StatusCode, http.StatusOK)
	check(t, serverCommand(t, "--health-check", "--listen", s.address).Run())
	s.kill()
	if _, log := s.wait(); strings.Contains(log+said, "s3cret") {
		t.Errorf("a token was given away:\n%s", said)
	}
}

func TestUnsafeSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"ERRATA_LISTEN=:0":        "loopback only",
		"ERRATA_TOKEN=":           "--token is empty",
		"ERRATA_READ_TOKEN_FILE=": "--read-token-file cannot be read",
		"ERRATA_WRITE_TOKEN_FILE=" + secretFile(t, []byte("\n")): "--write-token-file is empty",
		"ERRATA_TOKEN_FILE=s3cret":                               "no such file",
		"ERRATA_TOKEN=s3cret s3cret":                             "no spaces",
		"ERRATA_TOKEN=s3cret|ERRATA_TOKEN_FILE=f":                "both set",
		"ERRATA_TOKEN=s3cret|ERRATA_READ_TOKEN=s3cret":           "must differ",
		"ERRATA_TLS_CERT=f":                                      "go together",
		"ERRATA_TLS_CERT=|ERRATA_TLS_KEY=":                       "--tls-cert and --tls-key",
		"ERRATA_CORS_ORIGIN=*":                                   "set a token",
		"ERRATA_CORS_ORIGIN=https://app.test/":                   "no path",
		"ERRATA_MAX_QUERIES=0":                                   "above zero",
	} {
		cmd := serverCommand(t, "--data", t.TempDir())
		cmd.Env = append([]string{"ERRATA_LISTEN=127.0.0.1:0"}, strings.Split(setting, "|")...)
		output, err := cmd.CombinedOutput()
		contains(t, setting, string(output), want)
		if err == nil || strings.Contains(string(output), "s3cret") {
			t.Errorf("%s ended with %v:\n%s", setting, err, output)
		}
	}
}

func TestHostsAndOriginsAreFlags(t *testing.T) {
	t.Parallel()
	s := startServer(t, t.TempDir(), "--allow-host", "errata.test", "--cors-origin", "https://a.test", "--cors-origin", "https://b.test")
	s.expect(http.StatusForbidden, "PUT "+visits, visitsSpec, "Host: other.test")
	s.expect(http.StatusForbidden, "PUT "+visits, visitsSpec, "Origin: https://other.test")
	s.expect(http.StatusCreated, "PUT "+visits, visitsSpec, "Host: errata.test", "Origin: https://b.test")
}

// selfSigned returns the flags of a certificate for loopback, and a client's trust in it.
func selfSigned(t *testing.T) ([]string, *tls.Config) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	chain, trust := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(chain)
	keyFile := secretFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	return []string{"--tls-cert", secretFile(t, chain), "--tls-key", keyFile}, trust
}

func TestTLS(t *testing.T) {
	t.Parallel()
	flags, trust := selfSigned(t)
	s := startServer(t, t.TempDir(), append(flags, "--token", "t", "--upload-timeout", "1s")...)
	s.url, s.transport.TLSClientConfig, s.transport.ForceAttemptHTTP2 = "https://"+s.address, trust, true
	const bearer = "Authorization: Bearer t"
	s.expect(http.StatusCreated, "PUT "+visits, visitsSpec, bearer)
	changes := s.subscribe(visits+"/changelog", bearer)
	answer := s.trickle("POST "+visits+"/events", time.Hour, bearer)
	equal(t, "a stalled upload over HTTP/2", answer, "HTTP/2.0 408 Request Timeout")
	s.write("POST "+visits+"/events", visitsFeed, bearer)
	new(replica).follow(changes, 1)
	check(t, serverCommand(t, "--health-check", "--listen", s.address).Run())
}
