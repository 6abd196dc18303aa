package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/connect/batch"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/instant"
)

// copier makes an input's events the rows that a table has at the start of a new slot.
type copier struct {
	*reading
	// hasEvents is whether the input may have events already. seen then has the hash of each row's ID.
	hasEvents bool
	seen      []uint64
	// files tells whether the table has been rewritten.
	files string
}

// copyTable makes a new slot, and commits the table's rows as of its start. The watermark stays until the last commit.
func copyTable(ctx context.Context, r *reading) error {
	c := &copier{reading: r, hasEvents: r.in.Start.Source != nil}
	start, err := c.makeSlot(ctx)
	if err != nil {
		return err
	}
	state := &engine.SourceState{Origin: r.origin(), IsCopying: true, Partitions: []engine.Partition{{Next: uint64(start), Highest: instant.None}}}
	if err := r.begin(ctx, state); err != nil {
		return err
	}
	if err := c.copyRows(ctx); err != nil {
		return err
	}
	if err := c.endSnapshot(ctx); err != nil {
		return err
	}
	if err := c.retractUnseen(ctx); err != nil {
		return err
	}
	state.IsCopying = false
	return r.batch.Commit()
}

// makeSlot returns the start of a new slot, and leaves the connection in a transaction that sees the table as of then.
func (c *copier) makeSlot(ctx context.Context) (pglogrepl.LSN, error) {
	err := c.session.use(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		c.publication, err = c.slot.publish(ctx, conn, c.table)
		if err != nil {
			return err
		}
		c.files, err = c.readFiles(ctx, conn)
		return cmp.Or(err, c.slot.drop(ctx, conn))
	})
	if err != nil {
		return 0, err
	}
	if err := c.replication.Exec(ctx, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ").Close(); err != nil {
		return 0, explain("beginning the copy", err)
	}
	made, err := pglogrepl.CreateReplicationSlot(ctx, c.replication, string(c.slot), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Mode: pglogrepl.LogicalReplication, SnapshotAction: "USE_SNAPSHOT"})
	if err != nil {
		return 0, explain("creating the replication slot "+string(c.slot), err)
	}
	return pglogrepl.ParseLSN(made.ConsistentPoint)
}

func (c *copier) readFiles(ctx context.Context, conn *pgx.Conn) (files string, _ error) {
	err := conn.QueryRow(ctx, "SELECT "+filesOf("$1::oid"), c.table.oid).Scan(&files)
	return files, explain("looking up the files of "+c.table.name, err)
}

func (c *copier) copyRows(ctx context.Context) error {
	// Without this, closing the result after a failure would read all the other rows.
	querying, abandon := context.WithCancel(ctx)
	results := c.replication.Exec(querying, "SELECT "+quoteAll(c.table.columns)+" FROM "+c.table.only())
	var err error
	if results.NextResult() {
		err = c.addRows(ctx, results.ResultReader())
	}
	if err != nil {
		abandon()
	}
	closeErr := results.Close()
	abandon()
	return cmp.Or(err, explain("copying "+c.table.name, closeErr))
}

func (c *copier) addRows(ctx context.Context, rows *pgconn.ResultReader) error {
	var types []uint32
	for _, field := range rows.FieldDescriptions() {
		types = append(types, field.DataTypeOID)
	}
	var l *layout
	err := c.session.use(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		l, err = newLayout(ctx, conn, c.table, c.table.columns[:len(types)], types)
		return err
	})
	values := make([]value, len(types))
	for err == nil && rows.NextRow() {
		for i, text := range rows.Values() {
			values[i].text = text
		}
		id := c.add(l.put(values), batch.Place{}, c.hasEvents)
		if c.hasEvents {
			c.seen = append(c.seen, xxh3.Hash(id))
		}
		err = c.commitIf(c.batch.IsFull())
	}
	return err
}

// endSnapshot ends the copy's transaction. A snapshot sees no rows in a table that ALTER TABLE has rewritten since
// it was taken, and the log does not have them either, so such a copy does not count.
func (c *copier) endSnapshot(ctx context.Context) error {
	err := c.session.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		files, err := c.readFiles(ctx, conn)
		if err == nil && files != c.files {
			return errors.New("the table was rewritten as its copy began, so the copy starts again")
		}
		return err
	})
	if err != nil {
		return err
	}
	return explain("ending the copy", c.replication.Exec(ctx, "COMMIT").Close())
}

// retractUnseen retracts the events whose rows the table has no longer.
func (c *copier) retractUnseen(ctx context.Context) error {
	if !c.hasEvents {
		return nil
	}
	slices.Sort(c.seen)
	return c.events.each(ctx, c.in, func(stored event.Line) error {
		if _, isSeen := slices.BinarySearch(c.seen, xxh3.Hash(stored.ID)); !isSeen {
			c.batch.Retract(stored, batch.Place{})
		}
		return c.commitIf(c.batch.IsFull())
	})
}
