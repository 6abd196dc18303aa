package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/row"
)

// deliveryPatience is how long a transaction may take that is no snapshot.
const deliveryPatience = 5 * time.Minute

// sink is the connect.Sink of a table.
type sink struct {
	service   *Service
	changelog connect.Changelog

	// Open sets the rest. conn is nil if it could not connect.
	conn  *pgx.Conn
	claim *claim
	// label is the application_name of the sink's transactions, on whichever node.
	label string
	// expiredThrough is the time by which the table is known to have no rows that end.
	expiredThrough int64
}

func (s *sink) Pace() connect.Pace { return connect.ServicePace }

func (s *sink) Close() {
	if s.conn != nil {
		hangUp(s.conn)
	}
}

func (s *sink) Open(ctx context.Context, settings connect.Settings, _ uint64) (_ uint64, err error) {
	s.expiredThrough = instant.None
	s.conn, err = dial(ctx, s.service.config)
	if err != nil {
		return 0, err
	}
	columns, err := columnsOf(settings.Spec)
	if err != nil {
		return 0, err
	}
	s.label = fmt.Sprintf("errata sink %016x", xxh3.HashString(s.changelog.Incarnation+" "+settings.ID()))
	if err := s.endEarlierTransactions(ctx); err != nil {
		return 0, err
	}
	var found shape
	err = s.transact(ctx, func(tx pgx.Tx) (err error) {
		s.claim, err = takeOver(ctx, tx, settings, s.changelog)
		if err == nil {
			found, err = shapeOf(ctx, tx, s.claim.table)
		}
		return err
	})
	if err != nil {
		return 0, explain("opening the "+settings.String(), err)
	}
	if changes, _ := found.changesTo(s.claim.table, columns, s.claim.madeColumns); len(changes) > 0 || !s.claim.isIntact {
		return 0, connect.ErrStartOver
	}
	return s.changelog.GoOnFrom(s.claim.place, settings)
}

// endEarlierTransactions ends any transaction of an old owner that has frozen or lost its network, and so holds the table's locks.
func (s *sink) endEarlierTransactions(ctx context.Context) error {
	if err := s.changelog.Confirm(); err != nil {
		return err
	}
	_, err := s.conn.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1 AND usename = session_user`, s.label)
	return explain("ending the sink's earlier transactions", err)
}

// transact runs work in a transaction. A lock that it cannot get shows as a failure.
func (s *sink) transact(ctx context.Context, work func(pgx.Tx) error) error {
	begin := "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '10s'; SET LOCAL application_name = " + quote(s.label)
	return pgx.BeginTxFunc(ctx, s.conn, pgx.TxOptions{BeginQuery: begin}, work)
}

func (s *sink) Deliver(ctx context.Context, settings connect.Settings, commits []read.Commit) (int, error) {
	columns, err := columnsOf(settings.Spec)
	if err != nil {
		return 0, err
	}
	last := &commits[len(commits)-1]
	place, err := s.changelog.PlaceAt(last.Version, settings)
	if err != nil {
		return 0, err
	}
	if !last.Snapshot {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, deliveryPatience)
		defer cancel()
	}
	// The claim changes only if the transaction commits.
	next := *s.claim
	err = s.transact(ctx, func(tx pgx.Tx) error {
		holds, err := next.lock(ctx, tx)
		var b pgx.Batch
		switch {
		case err != nil:
			return err
		case !holds:
			return connect.Fenced(settings.Endpoint)
		case last.Snapshot:
			err = replaceRows(ctx, tx, &next, columns, last)
		case !next.isIntact:
			return connect.ErrStartOver
		default:
			queueChanges(&b, next.table, columns, commits)
			s.queueExpiry(&b, last.RowsExpiredThrough)
		}
		if err != nil {
			return err
		}
		next.queueMove(&b, place, last.Watermark, last.Stamp)
		return tx.SendBatch(ctx, &b).Close()
	})
	if errors.Is(err, connect.ErrStartOver) || hasCode(err, uniqueViolation) && !last.Snapshot {
		return 0, connect.ErrStartOver
	}
	if err != nil {
		return 0, explain("writing to the "+settings.String(), err)
	}
	next.place = place
	*s.claim = next
	s.expiredThrough = last.RowsExpiredThrough
	return len(commits), nil
}

// replaceRows gives a table some columns and the rows of a snapshot. Its readers see the old rows until the
// transaction commits, and wait only if the columns change.
func replaceRows(ctx context.Context, tx pgx.Tx, c *claim, columns []column, snapshot *read.Commit) error {
	found, err := shapeOf(ctx, tx, c.table)
	if err != nil {
		return err
	}
	if !found.hasSinkColumns() { // Another table may have taken the name since it was claimed.
		if err := c.checkEmpty(ctx, tx, found.exists); err != nil {
			return err
		}
	}
	var changes []string
	changes, c.madeColumns = found.changesTo(c.table, columns, c.madeColumns)
	if found.exists {
		changes = slices.Insert(changes, 0, "DELETE FROM "+c.table)
	}
	for _, statement := range changes {
		if _, err := tx.Exec(ctx, statement); err != nil {
			return err
		}
	}
	insert := statementsOf(c.table, columns).insert
	for inserts, err := range snapshot.Pages {
		if err != nil {
			return err
		}
		rows := make([]row.Row, len(inserts))
		for i, c := range inserts {
			rows[i] = row.Row{Identity: c.Identity, Image: c.After}
		}
		if _, err := tx.Exec(ctx, insert, arraysOf(columns, rows)...); err != nil {
			return err
		}
	}
	return nil
}

// netChanges returns what some commits together do to each row, without the causes.
func netChanges(commits []read.Commit) []row.Change {
	if len(commits) == 1 {
		return commits[0].Changes
	}
	var net []row.Change
	places := map[row.Identity]int{}
	for _, commit := range commits {
		for _, c := range commit.Changes {
			if at, isKnown := places[c.Identity]; isKnown {
				net[at].After = c.After
			} else {
				places[c.Identity] = len(net)
				net = append(net, c)
			}
		}
	}
	return net
}

// queueChanges queues the statements that apply some commits. They fail with connect.ErrStartOver if the table
// lacks a row that it should have.
func queueChanges(b *pgx.Batch, table string, columns []column, commits []read.Commit) {
	var removed, updated, inserted []row.Row
	for _, c := range netChanges(commits) {
		changed := row.Row{Identity: c.Identity, Image: c.After}
		switch was, is := c.Before.Phase != row.Absent, c.After.Phase != row.Absent; {
		case was && is:
			updated = append(updated, changed)
		case was:
			removed = append(removed, changed)
		case is:
			inserted = append(inserted, changed)
		}
	}
	queue := func(statement string, columns []column, rows []row.Row) {
		const rowsPerStatement = 16_384
		for some := range slices.Chunk(rows, rowsPerStatement) {
			b.Queue(statement, arraysOf(columns, some)...).Exec(func(done pgconn.CommandTag) error {
				if done.RowsAffected() != int64(len(some)) {
					return connect.ErrStartOver
				}
				return nil
			})
		}
	}
	all := statementsOf(table, columns)
	queue(all.remove, identityOf(columns), removed)
	queue(all.update, columns, updated)
	queue(all.insert, columns, inserted)
}

// queueExpiry queues the statement that deletes the rows which retention has.
func (s *sink) queueExpiry(b *pgx.Batch, through int64) {
	if through > s.expiredThrough && through >= instant.Min {
		b.Queue("DELETE FROM "+s.claim.table+" WHERE "+endColumn+" <= $1::text::timestamptz", timeCell(through))
	}
}
