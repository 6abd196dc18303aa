//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"testing"

	"github.com/errata-stream/errata/internal/connect/postgres/pgtest"
)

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

func TestRunTakesAFileInPlaceOfATable(t *testing.T) {
	t.Parallel()
	c := newCLI(t, "")
	c.file("job.json", dailyTotals(ordersSource, "", ""))
	c.file("orders.csv", "_id,time,shop,amount\n1,2024-01-01,north,5\n")
	contains(t, "the rows", c.output("run job.json orders.csv"), "north")
}
