//go:build unix

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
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
