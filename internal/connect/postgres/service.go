// Package postgres reads a table's rows as events, and keeps a job's rows in a table.
//
// A source copies its table under the snapshot of a new replication slot, and then reads the slot with pgoutput.
// It tells the server only of positions that the job has on disk. A sink changes its table and the version that
// errata_sinks has for it in one transaction.
//
// A name reaches SQL only through pgx.Identifier, and a value only as a parameter.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/address"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// requestPatience is how long connecting, or a question that reads little, may take.
const requestPatience = 10 * time.Second

// Service is the connect.Service of one database.
type Service struct {
	address address.Address
	config  *pgx.ConnConfig
}

// New checks the URL of a database, which has been split into an address. It does not connect.
func New(url string, a address.Address) (*Service, error) {
	config, err := pgx.ParseConfig(url)
	if malformed, isMalformed := errors.AsType[*pgconn.ParseConfigError](err); isMalformed {
		malformed.ConnString = "the URL"
	}
	if err != nil {
		return nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = requestPatience
	}
	// A statement is planned each time that it runs, for the arrays that it is given.
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "errata"
	}
	return &Service{address: a, config: config}, nil
}

// Type implements connect.Service.
func (*Service) Type() spec.ServiceType { return spec.Postgres }

// URL implements connect.Service.
func (s *Service) URL(e spec.Endpoint) string { return s.address.Shown(e.Noun(), e.Name) }

// NewSource implements connect.Service.
func (s *Service) NewSource(job *writer.Writer, readers *read.Readers, input spec.Input) connect.Source {
	return newSource(s, job, readers, input)
}

// CheckSink implements connect.SinkKind.
func (*Service) CheckSink(sink connect.Settings, _ *spec.Sink) (setting string, _ error) {
	if parts := sink.TableParts(); parts[len(parts)-1] == placesTable {
		return "table", fmt.Errorf("cannot be %s, in which sinks keep their versions", placesTable)
	}
	for _, in := range sink.Spec.Inputs {
		if in.ReadsTable() && mayBeSameTable(in.Source.Endpoint, sink.Endpoint) {
			return "table", errors.New("may be the job's own source, whose rows the sink would delete: choose another, or give both their schemas")
		}
	}
	_, err := columnsOf(sink.Spec)
	return "table", err
}

// mayBeSameTable reports whether two names can be of one table. A name with no schema may be in any.
func mayBeSameTable(a, b spec.Endpoint) bool {
	first, second := a.TableParts(), b.TableParts()
	shared := min(len(first), len(second))
	return a.Connection == b.Connection && slices.Equal(first[len(first)-shared:], second[len(second)-shared:])
}

// NewSink implements connect.SinkKind.
func (s *Service) NewSink(changelog connect.Changelog) connect.Sink {
	return &sink{service: s, changelog: changelog}
}

// sourceConfig returns the configuration of a source's connections. Values then come as the same text from a
// query as from the log, whatever the database's defaults are.
func (s *Service) sourceConfig() *pgx.ConnConfig {
	config := s.config.Copy()
	for name, value := range map[string]string{
		"DateStyle": "ISO, YMD", "TimeZone": "UTC", "IntervalStyle": "iso_8601", "extra_float_digits": "3", "bytea_output": "hex",
		"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "row_security": "off",
	} {
		config.RuntimeParams[name] = value
	}
	return config
}

func dial(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	return conn, explain("connecting", err)
}

// hangUp closes a connection without waiting long for a server that is gone.
func hangUp(conn interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // The socket is closed in any case.
}

// explained is an error with a text of its own.
type explained struct {
	error
	text string
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.error }

// explain says what was being done when an error came, and adds the server's hint. It returns nil for nil.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	if failed, isOfConnecting := errors.AsType[*pgconn.ConnectError](err); isOfConnecting {
		err = failed.Unwrap() // Its own text has the user.
	}
	cause, _, _ := strings.Cut(err.Error(), "\n") // There is a line for each way of connecting that was tried.
	if refusal, isRefusal := errors.AsType[*pgconn.PgError](err); isRefusal {
		cause = refusal.Message
		if refusal.Hint != "" {
			cause += " (" + strings.TrimSuffix(refusal.Hint, ".") + ")"
		}
	} else if errors.Is(err, context.DeadlineExceeded) {
		cause = "the database did not answer in time"
	}
	return explained{err, doing + ": " + cause}
}

// These are the codes of errors that are told apart.
const (
	insufficientPrivilege = "42501"
	uniqueViolation       = "23505"
)

func hasCode(err error, code string) bool {
	refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
	return isRefusal && refusal.Code == code
}

func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// quoteAll returns some names as a list in SQL.
func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}

// filesOf returns the SQL for a text that changes when a table or one of its partitions is truncated or rewritten.
// It takes the SQL for the table's OID.
func filesOf(oid string) string {
	return fmt.Sprintf("concat(pg_relation_filenode(%s), ARRAY(SELECT pg_relation_filenode(relid) FROM pg_partition_tree(%[1]s) ORDER BY 1))", oid)
}
