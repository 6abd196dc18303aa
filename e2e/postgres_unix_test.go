//go:build unix

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/errata-stream/errata/internal/connect/postgres/pgtest"
)

// database is a PostgreSQL server that ends with its test.
type database struct {
	*pgtest.Server
	t *testing.T
}

func startPostgres(t *testing.T, settings ...string) database {
	t.Helper()
	server, err := pgtest.Start(t.Context(), append(settings, "fsync=off", "timezone=UTC")...)
	if errors.Is(err, pgtest.ErrMissing) {
		lacking(t, "PostgreSQL")
	}
	check(t, err)
	t.Cleanup(func() {
		if log := server.Log(); t.Failed() {
			t.Logf("the end of PostgreSQL's log:\n%s", log[max(0, len(log)-3000):])
		}
		server.Close()
	})
	return database{server, t}
}

// flag returns the flag of the connection db.
func (db database) flag() string { return "--connection=db=" + db.URL("owner") }

// try runs some statements in one transaction, and returns the rows of the last as "a|b a|b".
func (db database) try(ctx context.Context, statements string) (string, error) {
	conn, err := pgconn.Connect(ctx, db.URL("owner"))
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close(ctx) }()
	results, err := conn.Exec(ctx, statements).ReadAll()
	if err != nil {
		return "", err
	}
	var rows []string
	for _, values := range results[len(results)-1].Rows {
		rows = append(rows, string(bytes.Join(values, []byte("|"))))
	}
	return strings.Join(rows, " "), nil
}

func (db database) sql(statements string) string {
	db.t.Helper()
	rows, err := db.try(db.t.Context(), statements)
	check(db.t, err)
	return rows
}

// await waits until a query gives some rows.
func (db database) await(query, want string) {
	db.t.Helper()
	eventually(db.t, query, func() string {
		rows, err := db.try(db.t.Context(), query)
		if err != nil {
			return err.Error()
		}
		return rows
	}, want)
}

const (
	ordersTable  = `CREATE TABLE orders (id bigint PRIMARY KEY, shop text, time timestamptz, amount numeric, note text);`
	ordersSource = `{"type": "postgres", "connection": "db", "table": "public.orders"}`
	totalsSink   = `, "sinks": [{"type": "postgres", "connection": "db", "table": "totals"}]`
	neverFinal   = `, "lateness": "forever"`
	// wrongTotals counts the rows by which the sink's table differs from a GROUP BY of the source's.
	wrongTotals = `WITH want AS (SELECT shop, date_trunc('day', time), count(*), sum(amount) FROM orders WHERE time IS NOT NULL GROUP BY 1, 2),
		got AS (SELECT shop, window_start, count, total FROM totals)
		SELECT count(*) FROM ((TABLE want EXCEPT ALL TABLE got) UNION ALL (TABLE got EXCEPT ALL TABLE want)) AS wrong`
)

func insertOrders(first, last int) string {
	return fmt.Sprintf(`INSERT INTO orders SELECT i, 'shop ' || i %% 7, '2024-01-01'::timestamptz + i %% 240 * interval '1 hour', i %% 1000 / 100.0
		FROM generate_series(%d, %d) AS i ON CONFLICT DO NOTHING;`, first, last)
}

// randomChange returns a statement that changes some orders.
func randomChange(random *rand.Rand) string {
	first := random.IntN(30_000)
	some := fmt.Sprintf(" WHERE id BETWEEN %d AND %d;", first, first+random.IntN(200))
	switch random.IntN(8) {
	case 0:
		return "DELETE FROM orders" + some
	case 1:
		return "UPDATE orders SET amount = amount + 0.01" + some
	case 2:
		return "UPDATE orders SET shop = 'shop ' || (id + 1) % 9, time = time + interval '7 hours'" + some
	case 3:
		return "DELETE FROM orders WHERE id = -1 - " + fmt.Sprint(first) + "; UPDATE orders SET id = -1 - id WHERE id = " + fmt.Sprint(first) + ";"
	case 4: // Such a value is kept apart from its row, and later updates leave it out of the log.
		return fmt.Sprintf("UPDATE orders SET note = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 200) AS i) WHERE id BETWEEN %d AND %d;", first, first+20)
	case 5:
		return fmt.Sprintf("UPDATE orders SET time = NULL WHERE id = %d;", first)
	}
	return insertOrders(first, first+random.IntN(300))
}

// changeOrders runs random transactions, of which some fail or are rolled back, until stop is called.
func changeOrders(db database) (stop func()) {
	ctx, cancel := context.WithCancel(db.t.Context())
	var changing sync.WaitGroup
	for seed := range uint64(2) {
		changing.Go(func() {
			for random := rand.New(rand.NewPCG(17, seed)); ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				end := []string{"COMMIT", "COMMIT", "COMMIT", "ROLLBACK"}[random.IntN(4)]
				_, _ = db.try(db.t.Context(), "SET deadlock_timeout = '20ms'; BEGIN;"+randomChange(random)+randomChange(random)+randomChange(random)+end)
			}
		})
	}
	return func() {
		cancel()
		changing.Wait()
	}
}

func TestPostgresSinkEqualsAGroupByOfTheSourceThroughKillsAndRestarts(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	db.sql(ordersTable + insertOrders(1, 60_000))
	stop := changeOrders(db)
	defer stop()
	data := t.TempDir()
	s := startServer(t, data, db.flag())
	s.createJob(orders, dailyTotals(ordersSource, `, "watermark": {"delay": "1h"}`, neverFinal+totalsSink))

	rounds := 8
	if os.Getenv("ERRATA_TEST_LONG") != "" {
		rounds = 24
	}
	random := rand.New(rand.NewPCG(17, 17))
	for round := range rounds {
		switch round % 8 {
		case 2:
			db.Shutdown()
			check(t, db.Run(t.Context()))
		case 4:
			db.await("TRUNCATE orders;"+insertOrders(1, 20_000), "")
		case 6:
			db.Crash()
			check(t, db.Run(t.Context()))
		default: // The first of these comes during the copy.
			s.kill()
			s = startServer(t, data, db.flag()).awaitReady()
		}
		time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
	}
	stop()
	s.caughtUp(orders)
	equal(t, "the rows that differ", db.sql(wrongTotals), "0")
	equal(t, "the table has rows", db.sql("SELECT count(*) > 50 FROM totals"), "t")
	equal(t, "the sink's version", db.sql("SELECT version FROM errata_sinks"), fmt.Sprint(s.version(orders)))
	for _, refused := range s.refusals(orders) {
		contains(t, "a refusal", refused.Detail, "time is read from it")
	}
	s.kill()
	succeed(t, serverCommand(t, "verify", "--data", data))

	s = startServer(t, data, db.flag()).awaitReady()
	s.expect(http.StatusNoContent, "DELETE "+orders, "")
	equal(t, "what the job has left", db.sql("SELECT slot_name FROM pg_replication_slots UNION SELECT pubname FROM pg_publication"), "")
}

func TestPostgresExample(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	const folder = "../examples/postgres"
	page, err := os.ReadFile(folder + "/README.md")
	check(t, err)
	script, want := transcript(string(page))
	script = "PATH=" + filepath.Dir(db.Program("psql")) + ":$PATH DB=" + db.URL("owner") + "\n" + script
	cmd := startServer(t, t.TempDir(), "--connection=shop="+db.URL("owner")).shell("127.0.0.1:8080")(script)
	cmd.Dir = folder
	equal(t, "what the example prints", succeed(t, cmd), want)
}

func TestPostgresFollowsAJobFromNodeToNode(t *testing.T) {
	db := startPostgres(t)
	db.sql(ordersTable + insertOrders(1, 5000))
	c := startNodes(t, db.flag())
	c.must("PUT "+orders, dailyTotals(ordersSource, "", totalsSink))
	stop := changeOrders(db)
	defer stop()
	awaitMoreCommits := func() {
		from := c.progress(orders).Version
		c.await("the sink has more commits", func() bool { return c.progress(orders).Sinks[0].Version > from+20 })
	}
	awaitMoreCommits()
	killed := c.owner(orders)
	c.servers[killed].kill()
	awaitMoreCommits()
	c.start(killed)

	// A frozen owner keeps its slot and its connections, and wakes up after another has taken over.
	frozen := c.servers[c.owner(orders)].process
	check(t, frozen.Signal(syscall.SIGSTOP))
	awaitMoreCommits()
	check(t, frozen.Signal(syscall.SIGCONT))
	awaitMoreCommits()
	stop()
	db.await(wrongTotals, "0")
	c.must("POST "+orders+"/source/pause", "")
	c.servers[c.owner(orders)].kill()
	equal(t, "the source on the next owner", c.progress(orders).Inputs[0].Source.State, "paused")
	c.must("DELETE "+orders, "")
	db.await("SELECT count(*) FROM pg_replication_slots", "0")
}

func TestPostgresRowsReadTheSameFromTheCopyAndFromTheLog(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	const row = `'a''b', '2024-03-01 12:00:00.123456+02', '2024-03-01 12:00', '2024-03-01', 12.50, 'NaN', 1e100, true, '{"a": [1, "x"]}', '{"k": 1, "k": 2}',
		'{{1,NULL},{3,4}}', '{"a b","\"",""}', 7, 'ab', '1 day 2 hours', '\x01ff', '', NULL`
	db.sql(`ALTER DATABASE postgres SET datestyle = 'German'; CREATE DOMAIN small AS int; CREATE SCHEMA "My Shop";
		CREATE TABLE "My Shop"."Odd "";Table" (id int, "se""ller" text, time timestamptz, local timestamp, day date, price numeric, nan numeric, big float8, ok bool,
			doc jsonb, twice json, grid int[], tags text[], n small, code char(4), span interval, raw bytea, empty text, absent text, PRIMARY KEY (id, "se""ller"));
		INSERT INTO "My Shop"."Odd "";Table" VALUES (1, ` + row + `)`)
	s := startServer(t, t.TempDir(), db.flag())
	s.createJob(orders, `{"input": {"source": {"type": "postgres", "connection": "db", "table": "My Shop.Odd \";Table"}}}`)
	s.caughtUp(orders)
	db.sql(`INSERT INTO "My Shop"."Odd "";Table" VALUES (2, ` + row + `)`)
	s.caughtUp(orders)
	for id := 1; id <= 2; id++ {
		want := fmt.Sprintf(`{"_id":"[\"%d\",\"a'b\"]","id":%[1]d,"se\"ller":"a'b","time":"2024-03-01T10:00:00.123456Z","local":"2024-03-01T12:00:00","day":"2024-03-01",`+
			`"price":12.50,"nan":"NaN","big":1e+100,"ok":true,"doc":{"a":[1,"x"]},"twice":"{\"k\": 1, \"k\": 2}","grid":[[1,null],[3,4]],"tags":["a b","\"",""],`+
			`"n":7,"code":"ab","span":"P1DT2H","raw":"\\x01ff","empty":"","absent":null}`, id)
		equal(t, "the event", s.storedEvent(orders, url.PathEscape(fmt.Sprintf(`["%d","a'b"]`, id))), want)
	}
	contains(t, "a write", s.expect(http.StatusBadRequest, "POST "+orders+"/events", `{"_id": 1, "time": 1}`), "change the rows there")
}

func TestPostgresTransactionsAreWholeAndLongValuesStay(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	const long = `(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 300) AS i)`
	db.sql(`CREATE TABLE orders (id bigint, shop text, time timestamptz, amount numeric, note text, PRIMARY KEY (id)) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF orders FOR VALUES FROM (0) TO (100); CREATE TABLE high PARTITION OF orders DEFAULT;
		INSERT INTO orders VALUES (1, 'a', '2024-01-01', 0, ` + long + `), (2, 'hidden', '2024-01-01', 0, ` + long + `)`)
	s := startServer(t, t.TempDir(), db.flag())
	s.createJob(orders, `{"input": {"source": `+ordersSource+`, "key": ["shop"], "where": "shop != 'hidden'", "map": {"size": "len(note ?? '')"}},
		"window": {"type": "tumbling", "size": "100d"}, "aggregates": {"total": {"fn": "sum", "field": "size"}}}`)
	s.caughtUp(orders)
	for _, step := range [][2]string{
		{"UPDATE orders SET amount = 1", "a=1/9600"},
		{"UPDATE orders SET shop = 'b' WHERE id = 2", "a=1/9600 b=1/9600"},
		{"UPDATE orders SET id = 3 WHERE id = 1", "a=1/9600 b=1/9600"},
		{"UPDATE orders SET note = note || 'x' WHERE id = 2; UPDATE orders SET shop = 'c' WHERE id = 2", "a=1/9600 c=1/9601"},
		{"UPDATE orders SET id = 300 WHERE id = 3; ALTER TABLE orders ADD extra int; UPDATE orders SET extra = 1", "a=1/9600 c=1/9601"},
		{insertOrders(1000, 1500) + "TRUNCATE orders; INSERT INTO orders VALUES (2, 'd', '2024-01-01', 0, 'x')", "d=1/1"},
		{insertOrders(1000, 40_000) + "DELETE FROM orders WHERE id > 2", "d=1/1"},
	} {
		before := s.version(orders)
		db.sql(step[0])
		equal(t, "the commits of "+step[0], s.caughtUp(orders).Version, before+1)
		equal(t, "the rows after "+step[0], s.totals(orders), step[1])
	}
	equal(t, "the refusals", len(s.refusals(orders)), 0)
}

func TestPostgresTransactionTooLargeForOneCommitCountsOnce(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	db.sql(ordersTable)
	data := t.TempDir()
	start := func() *server { return startServer(t, data, db.flag(), "--max-memory=4MiB").awaitReady() }
	s := start()
	s.createJob(orders, dailyTotals(ordersSource, "", totalsSink))
	before := s.caughtUp(orders).Version
	db.sql(`INSERT INTO orders VALUES (0, 'no time', NULL);` + insertOrders(1, 150_000))
	s.await(orders, func(p progress) bool { return p.Version > before })
	s.kill()
	s = start()
	status := s.caughtUp(orders)
	equal(t, "the transaction was cut", status.Version > before+1, true)
	equal(t, "the refusals", status.RefusedEvents, 1)
	contains(t, "the refusal's place", s.refusals(orders)[0].Place, "LSN 0/")
	equal(t, "the rows that differ", db.sql(wrongTotals), "0")
}

func TestPostgresCopyIsNeverLateAndLateChangesCanRestate(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	db.sql(ordersTable + insertOrders(1, 50_000))
	s := startServer(t, t.TempDir(), db.flag())
	s.createJob(orders, dailyTotals(ordersSource, `, "watermark": {"delay": "0s"}`, `, "restate": true`+totalsSink))
	status := s.caughtUp(orders)
	equal(t, "the watermark and the refusals", fmt.Sprint(status.Watermark, status.RefusedEvents), "2024-01-10T23:00:00.000Z0")
	equal(t, "the rows that differ", db.sql(wrongTotals), "0")

	db.sql("UPDATE orders SET amount = 100 WHERE id = 1")
	s.caughtUp(orders)
	equal(t, "a late change", s.refusals(orders)[0].Code, "late")
	s.expect(http.StatusOK, "PATCH "+orders, `{"input": {"source": {"restate": true}}}`)
	db.sql("UPDATE orders SET amount = 200 WHERE id = 1")
	s.caughtUp(orders)
	equal(t, "the rows that differ after a restatement", db.sql(wrongTotals), "0")
	equal(t, "its reason", db.sql("SELECT reason FROM errata_sinks"), `late records of the table "public.orders"`)

	// A fork replays the job, and then has a slot of its own.
	s.expect(http.StatusCreated, "POST "+orders+"/fork", `{"name": "copy"}`)
	db.sql("DELETE FROM orders WHERE id < 100")
	s.caughtUp(orders)
	s.caughtUp("/v1/jobs/copy")
	sameRows(t, "the fork", s.rows("/v1/jobs/copy"), s.rows(orders))
	contains(t, "another source", s.expect(http.StatusBadRequest, "PATCH "+orders, `{"input": {"source": {"table": "other"}}}`), "input.source.table")
}

func TestPostgresSourceSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	db := startPostgres(t, "wal_level=replica")
	s := startServer(t, t.TempDir(), "--connection=db="+db.URL("reader"))
	s.createJob(orders, dailyTotals(ordersSource, "", ""))
	lacks := func(words string) {
		t.Helper()
		s.expect(http.StatusOK, "POST "+orders+"/source/resume", "")
		s.awaitSource(orders, "failing", words)
	}
	lacks("password authentication failed")
	db.sql("CREATE ROLE reader LOGIN PASSWORD '" + pgtest.Password + "'")
	lacks("ALTER SYSTEM SET wal_level = logical")
	contains(t, "an early watermark", s.expect(http.StatusServiceUnavailable, "POST "+orders+"/watermark", `{"to": 1}`), "has been copied")

	db = startPostgres(t)
	db.sql("CREATE ROLE reader LOGIN PASSWORD '" + pgtest.Password + "'; CREATE ROLE shopkeeper")
	s = startServer(t, t.TempDir(), "--connection=db="+db.URL("reader"))
	s.createJob(orders, dailyTotals(ordersSource, "", totalsSink))
	for _, step := range [][2]string{
		{`has no table "public.orders"`, `CREATE UNLOGGED TABLE orders (id int, shop text, placed timestamptz, amount int); ALTER TABLE orders OWNER TO shopkeeper`},
		{"", `ALTER TABLE "public"."orders" SET LOGGED`},
		{"", `GRANT SELECT ON "public"."orders" TO "reader"`},
		{"has no primary key", `ALTER TABLE orders ADD PRIMARY KEY (id), REPLICA IDENTITY NOTHING`},
		{"", `ALTER TABLE "public"."orders" REPLICA IDENTITY DEFAULT`},
		{`no column "time", which input.time names`, `ALTER TABLE orders RENAME placed TO time`},
		{"", `ALTER ROLE "reader" REPLICATION`},
		{"", `GRANT CREATE ON DATABASE "postgres" TO "reader"`},
		{"a member of the role that owns", `GRANT shopkeeper TO reader`},
	} {
		lacks(cmp.Or(step[0], step[1]))
		equal(t, "the publications before the table is fit", db.sql("SELECT count(*) FROM pg_publication"), "0")
		db.sql(step[1])
	}
	s.awaitSinkError(orders, `GRANT USAGE, CREATE ON SCHEMA "public" TO "reader"`)
	db.sql(`GRANT CREATE ON SCHEMA public TO reader; INSERT INTO orders VALUES (1, 'a', '2024-01-01', 5)`)
	s.expect(http.StatusOK, "POST "+orders+"/sinks/0/resume", "")
	db.await("SELECT shop, total FROM totals", "a|5")
}

func TestPostgresGeneratedColumnsDoNotBreakTheTable(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	db.sql(`CREATE TABLE orders (id int, shop text, time date, amount int, twice int GENERATED ALWAYS AS (2 * amount) STORED);
		ALTER TABLE orders REPLICA IDENTITY FULL; INSERT INTO orders VALUES (1, 'a', '2024-01-01', 5), (2, 'a', '2024-01-01', 1)`)
	s := startServer(t, t.TempDir(), db.flag())
	s.createJob(orders, dailyTotals(ordersSource, `, "id": "id"`, ""))
	s.caughtUp(orders)
	db.sql("UPDATE orders SET amount = 7, id = 3 WHERE id = 1; DELETE FROM orders WHERE id = 2")
	s.caughtUp(orders)
	equal(t, "the rows", s.totals(orders), "a=1/7")
}

func TestPostgresGapsStopTheSourceUntilItCopiesAgain(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	db.sql(ordersTable + insertOrders(1, 100))
	data := t.TempDir()
	s := startServer(t, data, db.flag())
	s.createJob(orders, dailyTotals(ordersSource, "", totalsSink))
	s.caughtUp(orders)
	removed := 0
	change := func() {
		removed += 5
		db.sql(fmt.Sprintf("DELETE FROM orders WHERE id < %d; UPDATE orders SET amount = amount + 1;", removed) + insertOrders(100+removed, 104+removed))
	}
	stopsAndRecovers := func(words string) {
		t.Helper()
		s.awaitSource(orders, "stopped", words)
		s.expect(http.StatusOK, "POST "+orders+"/source/resume", "")
		s.awaitSource(orders, "stopped", "gap")
		s.expect(http.StatusOK, "POST "+orders+"/source/resume?skip_gap=true&reason=known", "")
		s.caughtUp(orders)
		db.await(wrongTotals, "0")
	}

	s.expect(http.StatusOK, "POST "+orders+"/source/pause", "")
	change()
	equal(t, "a paused source lags", s.status(orders).Inputs[0].Lag > 0, true)
	db.await("SELECT count(pg_drop_replication_slot(slot_name)) FROM pg_replication_slots", "1")
	s.expect(http.StatusOK, "POST "+orders+"/source/resume", "")
	stopsAndRecovers("is gone")

	db.sql("DROP TABLE orders;" + ordersTable + insertOrders(50, 150))
	stopsAndRecovers("no longer has all changes")

	db.sql("CREATE TABLE next (LIKE orders INCLUDING ALL); INSERT INTO next TABLE orders; ALTER TABLE orders RENAME TO old; ALTER TABLE next RENAME TO orders")
	change()
	stopsAndRecovers("has taken the name")

	db.sql("ALTER TABLE orders RENAME amount TO price; UPDATE orders SET note = 'x'; ALTER TABLE orders RENAME price TO amount")
	stopsAndRecovers(`has lost the column "amount"`)

	s.expect(http.StatusOK, "POST "+orders+"/source/pause", "")
	alterPublication := "ALTER PUBLICATION " + db.sql("SELECT pubname FROM pg_publication")
	db.sql(alterPublication + " DROP TABLE orders")
	change()
	db.sql(alterPublication + " ADD TABLE orders")
	s.expect(http.StatusOK, "POST "+orders+"/source/resume", "")
	stopsAndRecovers("is not the one that the job has copied")

	export := s.get(orders + "/export")
	s.kill()
	backup := t.TempDir()
	check(t, os.CopyFS(backup, os.DirFS(data)))
	s = startServer(t, data, db.flag()).awaitReady()
	change()
	position := db.sql("SELECT confirmed_flush_lsn FROM pg_replication_slots")
	db.await("SELECT confirmed_flush_lsn > '"+position+"' FROM pg_replication_slots", "t")
	s.caughtUp(orders)
	s.kill()
	s = startServer(t, backup, db.flag()).awaitReady()
	stopsAndRecovers("restored from a backup")

	s.expect(http.StatusCreated, "PUT /v1/jobs/imported/import", export)
	s.awaitSource("/v1/jobs/imported", "stopped", "was imported")
	equal(t, "the slots", db.sql("SELECT count(*) FROM pg_replication_slots"), "1")

	// The slot of a job that is deleted while its database is down is dropped once that is back.
	db.Shutdown()
	s.expect(http.StatusNoContent, "DELETE "+orders, "")
	check(t, db.Run(t.Context()))
	db.await("SELECT count(*) FROM pg_replication_slots", "0")
}

func TestPostgresSlotPassesTheLogOfOtherTables(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	db.sql(ordersTable)
	s := startServer(t, t.TempDir(), db.flag())
	s.createJob(orders, dailyTotals(ordersSource, "", ""))
	s.caughtUp(orders)
	end := db.sql("CREATE TABLE other AS SELECT generate_series(1, 50000); SELECT pg_current_wal_insert_lsn()")
	db.await("SELECT confirmed_flush_lsn >= '"+end+"'::pg_lsn - 300000 FROM pg_replication_slots", "t")
}

func TestPostgresSinkFollowsMigrationsErasuresAndRetention(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	s := startServer(t, t.TempDir(), db.flag())
	const (
		table   = `"x""; DROP TABLE errata_sinks; --"`
		sink    = `"sinks": [{"type": "postgres", "connection": "db", "table": "x\"; DROP TABLE errata_sinks; --"}]`
		columns = `SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = '` + table + `'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`
		times   = "window_start|timestamp with time zone window_end|timestamp with time zone phase|text count|bigint"
	)
	s.createJob(orders, `{"input": {"key": ["o'clock"]}, "window": {"type": "tumbling", "size": "10s"}, `+sink+`,
		"aggregates": {"a\"b": {"fn": "sum", "field": "n"}, "count": {"fn": "count", "field": "n"}, "last": {"fn": "last", "field": "o'clock"}}}`)
	db.await(columns, "o'clock|text "+times+` a"b|numeric values.count|numeric last|jsonb`)
	s.write("POST "+orders+"/events", `{"id": 1, "time": 1, "o'clock": "');--", "n": 0.1, "phase": "p"} {"id": 2, "time": 2, "o'clock": "');--", "n": 12345678901234567890.2}
		{"id": 3, "time": 11, "o'clock": "a\u0000"} {"id": 4, "time": 11, "o'clock": "a␀0"} {"id": 5, "time": 11, "o'clock": "\\u0000"}`)
	db.await(`SELECT "o'clock", extract(epoch FROM window_end)::int, phase, count, "a""b", last FROM `+table+` ORDER BY 1`,
		`');--|10|open|2|12345678901234567890.3|"');--" \u0000|20|open|1||"\\u0000" a␀0|20|open|1||"a␀0" a␀␀0|20|open|1||"a␀␀0"`)

	db.sql("ALTER TABLE " + table + " ADD mine int")
	s.expect(http.StatusAccepted, "POST "+orders+"/migrate", `{"spec": {"input": {"key": ["phase"]}, "window": {"type": "tumbling", "size": "10s"},
		"aggregates": {"last": {"fn": "max", "field": "n"}}}}`)
	db.await(columns, times+" mine|integer key.0|text last|numeric")
	rows := `SELECT "key.0", count, phase FROM ` + table + ` ORDER BY window_end, 1`
	equal(t, "the migrated rows", db.sql(rows), "|1|open p|1|open |3|open")
	s.awaitTask(orders)
	s.expect(http.StatusAccepted, "POST "+orders+"/erase?reason=asked", `{"key": ["p"]}`)
	db.await(rows, "|1|open |3|open")
	s.awaitTask(orders)
	s.expect(http.StatusOK, "PATCH "+orders, `{"retention": "5s"}`)
	s.write("POST "+orders+"/watermark", `{"to": 21}`)
	db.await(rows, "|3|final")

	s.expect(http.StatusOK, "PATCH "+orders, `{"retention": null, "sinks": []}`)
	s.createJob(visits, `{"input": {"key": "user"}, "sinks": [{"type": "postgres", "connection": "db", "table": "each", "where": "user != 'bob'"}]}`)
	s.write("POST "+visits+"/events", visitsFeed)
	db.await(`SELECT "user", ids, "values"->'amount' FROM each ORDER BY 2`, `ada|["a"]|0.1 ada|["b"]|0.2`)
}

func TestPostgresSinkRepairsItsTableAndLeavesOthersAlone(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	db.sql(`CREATE TABLE totals ("user" text, total numeric(10, 2)); INSERT INTO totals VALUES ('mine', 1)`)
	spec := strings.TrimSuffix(visitsSpec, "}") + totalsSink + "}"
	s := startServer(t, t.TempDir(), db.flag())
	s.createJob(visits, spec)
	s.write("POST "+visits+"/events", visitsFeed)
	s.awaitSinkError(visits, "has rows that no sink has written")
	equal(t, "the table's own rows", db.sql("DELETE FROM totals RETURNING *"), "mine|1.00")
	const rows = `SELECT "user", count, total FROM totals ORDER BY 1`
	db.await(rows, "ada|2|0.30 bob|1|")

	for i, damage := range []string{"TRUNCATE totals", "DELETE FROM totals WHERE count = 1", "DROP TABLE totals", "UPDATE errata_sinks SET version = 1", "ALTER TABLE totals DROP total"} {
		db.sql(damage)
		s.write("POST "+visits+"/events", fmt.Sprintf(`{"id": "c", "time": 12, "user": "bob", "amount": %d}`, i))
		db.await(`SELECT "user", count, total::float FROM totals ORDER BY 1`, fmt.Sprint("ada|2|0.3 bob|1|", i))
	}

	s.createJob(orders, spec)
	s.awaitSinkError(orders, "has the rows of job visits")

	// A job of the same name takes the table over, and the old one is fenced.
	other := startServer(t, t.TempDir(), db.flag())
	other.createJob(visits, spec)
	db.await(rows, "")
	s.write("DELETE "+visits+"/events/c", "")
	s.awaitSinkError(visits, "has taken the table")
	equal(t, "the table after a fenced delivery", db.sql(rows), "")

	cli := newCLI(t, s.url)
	contains(t, "the paused sink", cli.output("pause visits --sink 0"), `"state":"paused"`)
	cli.output("resume visits --sink 0")
	db.await(rows, "ada|2|0.3")
	contains(t, "the job", cli.output("jobs show visits --format table"), "?table=totals")
}

func TestPostgresRowsThatAreGoneDoNotComeBack(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	const hidden = `INSERT INTO orders VALUES (%d, 'hidden', '2024-01-01', 10);`
	db.sql(ordersTable + fmt.Sprintf(hidden, 1))
	s := startServer(t, t.TempDir(), db.flag())
	const watermark = `, "watermark": {"delay": "1h"}`
	s.createJob(orders, dailyTotals(ordersSource, watermark+`, "where": "shop != 'hidden'"`, neverFinal))
	s.caughtUp(orders)
	db.sql(fmt.Sprintf(hidden+"TRUNCATE orders;"+hidden+hidden, 2, 3, 4))
	s.caughtUp(orders)
	s.expect(http.StatusOK, "POST "+orders+"/source/pause", "")
	db.sql("DELETE FROM orders WHERE id = 3")
	s.expect(http.StatusOK, "POST "+orders+"/source/resume?skip_gap=true&reason=known", "")
	s.caughtUp(orders)
	s.expect(http.StatusAccepted, "POST "+orders+"/migrate", `{"spec": `+dailyTotals(ordersSource, watermark, neverFinal)+`}`)
	s.awaitTask(orders)
	equal(t, "the rows without the where", s.totals(orders), "hidden=1/10")

	db.sql("UPDATE orders SET time = '2204-01-01'")
	s.caughtUp(orders)
	equal(t, "the rows once that one is in the future", s.totals(orders), "")
	equal(t, "the refusal", s.refusals(orders)[0].Code, "future")
}

func TestPostgresSourceSaysWhenItsPublicationBreaksUpdates(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	db.sql(`CREATE TABLE orders (id bigint, shop text, time timestamptz, amount numeric) PARTITION BY RANGE (id); ALTER TABLE orders REPLICA IDENTITY FULL`)
	s := startServer(t, t.TempDir(), db.flag())
	s.createJob(orders, dailyTotals(ordersSource, `, "id": "id"`, ""))
	s.caughtUp(orders)
	db.sql("CREATE TABLE later PARTITION OF orders DEFAULT")
	s.awaitSource(orders, "failing", "the partition later has another REPLICA IDENTITY")
}

func TestPostgresSinkDeletesNoRowsButItsOwn(t *testing.T) {
	t.Parallel()
	db := startPostgres(t)
	db.sql(ordersTable + `CREATE TABLE totals ("user" text) PARTITION BY LIST ("user"); CREATE TABLE rest PARTITION OF totals DEFAULT`)
	s := startServer(t, t.TempDir(), db.flag(), "--connection=again="+db.URL("owner"))
	const sinkToOrders = `, "sinks": [{"type": "postgres", "connection": "%s", "table": "orders"}]`
	refusal := s.expect(http.StatusBadRequest, "PUT "+orders, dailyTotals(ordersSource, "", fmt.Sprintf(sinkToOrders, "db")))
	contains(t, "a sink to the source", refusal, "own source")
	s.createJob(orders, dailyTotals(ordersSource, "", ""))
	s.caughtUp(orders)
	s.expect(http.StatusOK, "PATCH "+orders, "{"+fmt.Sprintf(sinkToOrders, "again")[1:]+"}")
	s.awaitSinkError(orders, "own source")

	s.createJob(visits, `{"input": {"key": "user"}`+totalsSink+"}")
	const rows = `SELECT "user", "values"->'n' FROM totals ORDER BY 1`
	s.write("POST "+visits+"/events", `{"id": 1, "time": 1, "user": "a", "n": [1e999999, -1e-20000, 1e3, "1e99999"]}`)
	const first = `a|["1e999999", "-1e-20000", 1000, "1e99999"]`
	db.await(rows, first)
	db.sql("TRUNCATE totals")
	s.write("POST "+visits+"/events", `{"id": 2, "time": 1, "user": "b", "n": 2}`)
	db.await(rows, first+" b|2")

	db.sql("DROP TABLE totals; CREATE TABLE totals (mine text); INSERT INTO totals VALUES ('precious')")
	s.write("POST "+visits+"/events", `{"id": 3, "time": 1, "user": "c"}`)
	s.awaitSinkError(visits, "has rows that no sink has written")
	equal(t, "the other table", db.sql("TABLE totals"), "precious")
}

func TestRunTakesAFileInPlaceOfATable(t *testing.T) {
	t.Parallel()
	c := newCLI(t, "")
	c.file("job.json", dailyTotals(ordersSource, "", ""))
	c.file("orders.csv", "_id,time,shop,amount\n1,2024-01-01,north,5\n")
	contains(t, "the rows", c.output("run job.json orders.csv"), "north")
}
