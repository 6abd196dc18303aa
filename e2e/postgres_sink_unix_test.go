//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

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
