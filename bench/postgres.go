package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/errata-stream/errata/internal/connect/postgres/pgtest"
)

const (
	// A transaction has 500 changes: 400 inserts, 75 updates of recent rows, 24 deletes, and an update of the
	// probe, whose value then tells how far the sink's table has come.
	transactionChanges = 500
	transactionSQL     = `WITH
		inserted AS (INSERT INTO events SELECT $1 * 400 + i, 'k' || floor(power(10000, random())), now(), random() * 1000 FROM generate_series(1, 400) AS i),
		updated AS (UPDATE events SET value = value + 1 WHERE id BETWEEN ($1 - 10) * 400 + 1 AND ($1 - 10) * 400 + 75),
		deleted AS (DELETE FROM events WHERE id BETWEEN ($1 - 10) * 400 + 101 AND ($1 - 10) * 400 + 124)
		UPDATE events SET value = $1, time = now() WHERE id = 0`
	// The first transactions would change rows that no transaction has inserted, so those are there from the start.
	firstTransaction = 10
	eventsTable      = `CREATE TABLE events (id bigint PRIMARY KEY, key text, time timestamptz, value bigint);
		INSERT INTO events SELECT i, CASE i WHEN 0 THEN 'probe' ELSE 'k1' END, now(), 0 FROM generate_series(0, 4000) AS i; ANALYZE events`
	tableSpec = `{"input": {"source": {"type": "postgres", "connection": "db", "table": "events"}, "key": ["key"], "watermark": {"delay": "2s"}},
		"window": {"type": "tumbling", "size": "1m"}, "lateness": "5m", "aggregates": ` + aggregates + `,
		"sinks": [{"type": "postgres", "connection": "db", "table": "totals"}]}`
	wrongRowsSQL = `WITH want AS (SELECT key, date_trunc('minute', time), count(*), sum(value), min(value), max(value) FROM events GROUP BY 1, 2),
		got AS (SELECT key, window_start, count, sum, min, max FROM totals)
		SELECT count(*) FROM ((TABLE want EXCEPT ALL TABLE got) UNION ALL (TABLE got EXCEPT ALL TABLE want)) AS wrong`
)

// postgres measures a job that reads one table and fills another, in one database on the same machine.
func (b *bench) postgres() error {
	_, err := b.repeat(func(f *figures) error {
		return errors.Join(b.withTable(func(t *tableRun) error { return t.catchUp(f, b.Events/2/transactionChanges) }),
			b.withTable(func(t *tableRun) error { return t.keepUp(f) }))
	})
	return err
}

// tableRun is a database, and a server whose job has copied its table.
type tableRun struct {
	*server
	url  string
	conn *pgx.Conn
}

// withTable runs use, and then compares the sink's table with a GROUP BY of the source.
func (b *bench) withTable(use func(*tableRun) error) error {
	ctx := context.Background()
	db, err := pgtest.Start(ctx, "max_wal_size=8GB", "shared_buffers=1GB")
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := pgx.Connect(ctx, db.URL("owner"))
	if err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, eventsTable); err != nil {
		return err
	}
	return b.withJob(tableSpec, func(s *server) error {
		if err := s.awaitNoLag(); err != nil {
			return err
		}
		if err := errors.Join(use(&tableRun{s, db.URL("owner"), conn}), s.awaitNoLag()); err != nil {
			return err
		}
		var wrong int
		if err := conn.QueryRow(ctx, wrongRowsSQL).Scan(&wrong); err != nil || wrong == 0 {
			return err
		}
		return fmt.Errorf("%d rows differ from a GROUP BY", wrong)
	}, "--connection=db="+db.URL("owner"))
}

func (t *tableRun) commit(number int) error {
	_, err := t.conn.Exec(context.Background(), transactionSQL, pgx.QueryExecModeSimpleProtocol, firstTransaction+number)
	return err
}

// catchUp measures how fast the sink's table gets through transactions that were made while the source was paused.
func (t *tableRun) catchUp(f *figures, transactions int) error {
	_, err := t.call(http.MethodPost, jobPath+"/source/pause", nil)
	for number := 0; number < transactions && err == nil; number++ {
		err = t.commit(number)
	}
	if err != nil {
		return err
	}
	began := time.Now()
	if _, err := t.call(http.MethodPost, jobPath+"/source/resume", nil); err != nil {
		return err
	}
	err = t.awaitNoLag()
	f.add("catching up, changes/s", float64(transactions*transactionChanges)/time.Since(began).Seconds())
	return err
}

// keepUp commits 50,000 changes a second for a minute. It measures from when each transaction is due until the sink's table has it.
func (t *tableRun) keepUp(f *figures) error {
	const transactions, every = 6000, 10 * time.Millisecond
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var arrivals []time.Time
	watched := make(chan error, 1)
	go func() {
		var err error
		arrivals, err = t.watchProbe(ctx, transactions)
		watched <- err
	}()
	began := time.Now()
	for number := range transactions {
		time.Sleep(time.Until(began.Add(time.Duration(number) * every)))
		if err := t.commit(number); err != nil {
			return err
		}
	}
	f.add("keeping up, changes/s", transactions*transactionChanges/time.Since(began).Seconds())
	if err := <-watched; err != nil {
		return err
	}
	var waits []float64
	for number, at := range arrivals {
		waits = append(waits, milliseconds(at.Sub(began.Add(time.Duration(number)*every))))
	}
	f.add("table to table, p50 ms", quantile(waits, 0.5))
	f.add("table to table, p99 ms", quantile(waits, 0.99))
	return nil
}

// watchProbe returns when the sink's table was first seen to have each of so many transactions.
func (t *tableRun) watchProbe(ctx context.Context, transactions int) (arrivals []time.Time, _ error) {
	conn, err := pgx.Connect(ctx, t.url)
	if err != nil {
		return nil, err
	}
	for ; len(arrivals) < transactions; time.Sleep(10 * time.Millisecond) {
		var last int
		if err := conn.QueryRow(ctx, `SELECT max(max)::bigint FROM totals WHERE key = 'probe'`).Scan(&last); err != nil {
			return nil, err
		}
		for firstTransaction+len(arrivals) <= last {
			arrivals = append(arrivals, time.Now())
		}
	}
	return arrivals, conn.Close(ctx)
}
