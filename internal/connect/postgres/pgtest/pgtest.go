// Package pgtest runs a PostgreSQL server on loopback, for tests and benchmarks.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// Password is that of the superuser "owner".
const Password = "only-for-tests"

// ErrMissing means that PostgreSQL is not installed.
var ErrMissing = errors.New("PostgreSQL is not installed")

// programs returns the folder of the server's programs: ERRATA_TEST_POSTGRES, that of an initdb on the path, or Debian's.
func programs() (string, error) {
	if folder := os.Getenv("ERRATA_TEST_POSTGRES"); folder != "" {
		return folder, nil
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb), nil
	}
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // The pattern is well formed.
	if len(installed) == 0 {
		return "", ErrMissing
	}
	return filepath.Dir(installed[len(installed)-1]), nil
}

// Server is a PostgreSQL process and its data.
type Server struct {
	programs, folder, port string
	settings               []string
	// account is nil unless this process is root's, as which PostgreSQL does not run.
	account *syscall.SysProcAttr
	process *exec.Cmd
}

// Start makes and starts a server whose log is logical, with more settings as NAME=VALUE. Close must follow.
func Start(ctx context.Context, settings ...string) (_ *Server, err error) {
	s := &Server{settings: settings}
	s.programs, err = programs()
	if err != nil {
		return nil, err
	}
	s.folder, err = os.MkdirTemp("", "errata-postgres-")
	if err != nil {
		return nil, err
	}
	err = s.initialize()
	if err == nil {
		err = s.Run(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) initialize() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	_, s.port, _ = net.SplitHostPort(listener.Addr().String())
	passwordFile := filepath.Join(s.folder, "password")
	s.account, err = accountFor(s.folder)
	if err := errors.Join(err, listener.Close(), os.WriteFile(passwordFile, []byte(Password), 0o644)); err != nil {
		return err
	}
	initdb := s.command("initdb", "--username=owner", "--pwfile="+passwordFile, "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	return nil
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.programs, program), args...)
	cmd.Dir = s.folder
	cmd.Env = []string{"PGDATA=" + filepath.Join(s.folder, "data")}
	cmd.SysProcAttr = s.account
	return cmd
}

// Program returns the path of one of PostgreSQL's programs.
func (s *Server) Program(name string) string { return filepath.Join(s.programs, name) }

// URL returns that of the database postgres, for a role that has Password.
func (s *Server) URL(role string) string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%s/postgres", role, Password, s.port)
}

// Run starts a server that is not running, and returns once it takes connections.
func (s *Server) Run(ctx context.Context) error {
	args := []string{"-p", s.port, "-h", "127.0.0.1", "-k", "", "-c", "wal_level=logical"}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	log, err := os.OpenFile(filepath.Join(s.folder, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	process := s.command("postgres", args...)
	process.Stderr = log
	if err := errors.Join(process.Start(), log.Close()); err != nil {
		return err
	}
	s.process = process
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgx.Connect(ctx, s.URL("owner"))
		if err == nil {
			return conn.Close(ctx)
		}
		if ctx.Err() != nil || time.Since(began) > time.Minute {
			return fmt.Errorf("%w\n%s", err, s.Log())
		}
	}
}

// Log returns what the server has logged.
func (s *Server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.folder, "log")) // There may be none yet.
	return string(text)
}

// Shutdown ends the server in order. That waits until every reader of a slot has confirmed what it was sent.
func (s *Server) Shutdown() { s.end(syscall.SIGINT) }

// Crash ends the server at once, so that its next start is a recovery.
func (s *Server) Crash() { s.end(syscall.SIGQUIT) }

func (s *Server) end(signal os.Signal) {
	if s.process != nil {
		_ = s.process.Process.Signal(signal) // It may have ended already.
		_ = s.process.Wait()
		s.process = nil
	}
}

// Close ends the server and removes its data.
func (s *Server) Close() {
	s.Crash()
	_ = os.RemoveAll(s.folder) // It is in the temporary folder.
}
