package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// session is an ordinary connection that is made when it is first needed, and again after it has broken.
// It is safe for concurrent use.
type session struct {
	config *pgx.ConnConfig
	// turn has a value while someone uses the other fields.
	turn     chan struct{}
	conn     *pgx.Conn
	isClosed bool
}

func newSession(config *pgx.ConnConfig) *session {
	return &session{config: config, turn: make(chan struct{}, 1)}
}

// use runs work that ends within requestPatience. It runs it again if the connection turns out to have
// been broken, so work must be safe to repeat.
func (s *session) use(ctx context.Context, work func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return explain("waiting for a connection", ctx.Err())
	}
	if s.isClosed {
		return errors.New("the job has stopped")
	}
	if s.conn != nil {
		if err := work(ctx, s.conn); err == nil || !s.conn.IsClosed() {
			return err
		}
	}
	var err error
	s.conn, err = dial(ctx, s.config)
	if err != nil {
		return err
	}
	return work(ctx, s.conn)
}

func (s *session) close() {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.isClosed = true
	if s.conn != nil {
		hangUp(s.conn)
	}
}
