package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/errata-stream/errata/internal/charset"
	api "github.com/errata-stream/errata/internal/http"
)

// accessOptions are the flags about who may call the server. A flag is a pointer where an empty
// value must not pass for an absent one.
type accessOptions struct {
	Token          *string  `placeholder:"TOKEN" help:"The admin token, which has all rights."`
	TokenFile      *string  `placeholder:"FILE" help:"A file that holds it."`
	WriteToken     *string  `placeholder:"TOKEN" help:"A token that may write to jobs and read them."`
	WriteTokenFile *string  `placeholder:"FILE" help:"A file that holds it."`
	ReadToken      *string  `placeholder:"TOKEN" help:"A token that may read jobs and metrics."`
	ReadTokenFile  *string  `placeholder:"FILE" help:"A file that holds it."`
	TLSCert        *string  `name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain."`
	TLSKey         *string  `name:"tls-key" placeholder:"FILE" help:"Its PEM private key."`
	CORSOrigin     []string `name:"cors-origin" placeholder:"ORIGIN" help:"A site whose pages may call the API, such as https://app.example.com. Repeat it, or separate with commas."`
	AllowHost      []string `placeholder:"HOST" help:"A name that a server with no token answers to, beside localhost. Repeat it, or separate with commas."`
	Insecure       bool     `help:"Listen beyond loopback with no token. Whoever reaches the port has all rights."`
}

// access returns the checked settings. Its errors never show a token.
func (o *accessOptions) access() (api.Access, error) {
	a := api.Access{Origins: o.CORSOrigin, Hosts: o.AllowHost, AnyAddress: o.Insecure}
	var adminErr, writeErr, readErr error
	a.AdminToken, adminErr = readToken("--token", o.Token, o.TokenFile)
	a.WriteToken, writeErr = readToken("--write-token", o.WriteToken, o.WriteTokenFile)
	a.ReadToken, readErr = readToken("--read-token", o.ReadToken, o.ReadTokenFile)
	if err := errors.Join(adminErr, writeErr, readErr); err != nil {
		return a, err
	}
	return a, a.Validate(api.AccessNames{
		AdminToken: "--token", WriteToken: "--write-token", ReadToken: "--read-token", Origins: "--cors-origin", Hosts: "--allow-host",
	})
}

// readToken returns "" only if neither the token nor its file was given.
func readToken(flag string, given, file *string) (token string, err error) {
	switch {
	case given != nil && file != nil:
		return "", fmt.Errorf("%s and %[1]s-file are both set, as flags or variables: keep one", flag)
	case given != nil:
		token = *given
	case file != nil:
		flag += "-file"
		token, err = readStart(*file, api.MaxTokenBytes+1)
		if err != nil {
			// The error leaves out the path, which may be a token that was given to the wrong flag.
			return "", fmt.Errorf("%s cannot be read: %w", flag, errors.Unwrap(err))
		}
	default:
		return "", nil
	}
	if len(token) > api.MaxTokenBytes { // The file may go on, so the text is not trimmed.
		return "", api.CheckToken(flag, token)
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return "", fmt.Errorf("%s is empty: give a token, or leave out the flag and its variable", flag)
	}
	return token, api.CheckToken(flag, token)
}

// readStart returns at most limit bytes from the start of a text file.
func readStart(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // The file was only read.
	decoded, _, err := charset.NewReader(file)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(decoded, limit))
	return string(text), err
}

// tlsConfig returns nil for plain HTTP.
func (o *accessOptions) tlsConfig() (*tls.Config, error) {
	if o.TLSCert == nil && o.TLSKey == nil {
		return nil, nil
	}
	if o.TLSCert == nil || o.TLSKey == nil {
		return nil, errors.New("--tls-cert and --tls-key go together: give both")
	}
	certificate, err := tls.LoadX509KeyPair(*o.TLSCert, *o.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}

// listenAddress resolves --listen, and refuses to expose a server with no token.
func listenAddress(listen string, a *api.Access) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --listen", err)
	}
	if !address.IP.IsLoopback() && !a.HasToken() && !a.AnyAddress {
		return nil, fmt.Errorf("with no token the server listens on loopback only, and not on %q: set --token (ERRATA_TOKEN), "+
			"or --insecure to give all rights to whoever reaches the port", listen)
	}
	return address, nil
}
