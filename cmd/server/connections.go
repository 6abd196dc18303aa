package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/connections"
	"github.com/errata-stream/errata/internal/charset"
)

type connectionOptions struct {
	Connection      []string `sep:"none" placeholder:"NAME=URL" help:"A postgres://, kafka:// or nats:// service that specs may name. Repeat it for more."`
	ConnectionsFile string   `placeholder:"FILE" help:"A file with one NAME=URL on each line, which keeps passwords out of the list of processes."`
}

// addTo gives the options of the DB the connections. No error quotes one, since it may have a password.
func (o *connectionOptions) addTo(settings *errata.Options) error {
	for _, given := range o.Connection {
		if err := addConnections(settings, given, func(int) string { return "--connection" }); err != nil {
			return err
		}
	}
	if o.ConnectionsFile == "" {
		return nil
	}
	text, err := os.ReadFile(o.ConnectionsFile)
	if err == nil {
		text, _, err = charset.Decode(text, "")
	}
	if err != nil {
		return fmt.Errorf("--connections-file: %w", err)
	}
	return addConnections(settings, string(text), func(line int) string { return fmt.Sprint("--connections-file, line ", line) })
}

// addConnections adds a connection for each line that is not blank or a comment. placeOf names a line in an error.
func addConnections(settings *errata.Options, text string, placeOf func(line int) string) error {
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		name, url, _ := strings.Cut(line, "=")
		if err := connections.Add(settings, strings.TrimSpace(name), unquote(strings.TrimSpace(url))); err != nil {
			return fmt.Errorf("%s: %w", placeOf(i+1), err)
		}
	}
	return nil
}

// unquote takes off the quotes that a file of variables may have around a value.
func unquote(value string) string {
	if len(value) >= 2 && strings.ContainsAny(value[:1], `"'`) && value[len(value)-1] == value[0] {
		return value[1 : len(value)-1]
	}
	return value
}
