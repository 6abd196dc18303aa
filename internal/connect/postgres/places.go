package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/stamp"
)

// placesTable has a row for each sink's table of its schema. It says which job fills that, and how far it has come.
const placesTable = "errata_sinks"

// claim is a sink's row of placesTable, which the sink may change until another claims it.
type claim struct {
	// places and table are quoted, and have their schema. name is the table's own.
	places, table, name string
	owner               string
	// place is what the row has. Its Mark is "" until the first snapshot.
	place connect.Place
	// isIntact is whether the table is still the one that was filled, and has not been truncated.
	isIntact bool
	// madeColumns are those that a sink has added to the table, and may drop again.
	madeColumns []string
}

// takeOver claims a table for a job. It refuses one that has rows of anything else.
func takeOver(ctx context.Context, tx pgx.Tx, settings connect.Settings, job connect.Changelog) (*claim, error) {
	c, err := locate(ctx, tx, settings.TableParts())
	if err != nil {
		return nil, err
	}
	var holder, incarnation string
	var exists bool
	if err := tx.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, c.table).Scan(&exists); err != nil {
		return nil, err
	}
	err = tx.QueryRow(ctx, `SELECT job, incarnation, version, mark, made_columns, files = `+filesOf("to_regclass($2)")+`
		FROM `+c.places+` WHERE table_name = $1 FOR UPDATE`, c.name, c.table,
	).Scan(&holder, &incarnation, &c.place.Version, &c.place.Mark, &c.madeColumns, &c.isIntact)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		err = c.checkEmpty(ctx, tx, exists)
	case err == nil && exists && holder != job.Job && incarnation != job.Incarnation:
		err = fmt.Errorf("%s has the rows of job %s: choose another table, or drop this one", c.table, holder)
	}
	// The row is locked, so any later owner of the job claims it after this one does.
	if err := cmp.Or(err, c.checkIsNoSource(ctx, tx, settings.Spec, job), job.Confirm()); err != nil {
		return nil, err
	}
	c.owner = rand.Text()
	_, err = tx.Exec(ctx, `INSERT INTO `+c.places+` (table_name, job, incarnation, owner) VALUES ($1, $2, $3, $4)
		ON CONFLICT (table_name) DO UPDATE SET job = $2, incarnation = $3, owner = $4`, c.name, job.Job, job.Incarnation, c.owner)
	return c, err
}

// locate finds the schema of a table, and makes sure that it has a placesTable. Other claims wait until the transaction ends.
func locate(ctx context.Context, tx pgx.Tx, parts []string) (*claim, error) {
	schema, name := &parts[0], parts[len(parts)-1]
	if len(parts) == 1 {
		schema = nil
		err := tx.QueryRow(ctx, `SELECT coalesce((SELECT nspname FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid
			WHERE c.oid = to_regclass($1)), current_schema())`, quote(name)).Scan(&schema)
		if err != nil {
			return nil, err
		}
	}
	if schema == nil {
		return nil, errors.New("the role's search_path has no schema: name one, as in reports.orders")
	}
	c := &claim{places: quote(*schema, placesTable), table: quote(*schema, name), name: name}
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1))`, c.places); err != nil {
		return nil, err
	}
	// IF NOT EXISTS would need the right to create tables even where there is one.
	var exists bool
	if err := tx.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, c.places).Scan(&exists); err != nil || exists {
		return c, err
	}
	_, err := tx.Exec(ctx, `CREATE TABLE `+c.places+` (
		table_name text PRIMARY KEY, job text NOT NULL, version bigint NOT NULL DEFAULT 0,
		watermark timestamptz, committed_at timestamptz, committed_by text, reason text,
		incarnation text NOT NULL, owner text NOT NULL, mark text NOT NULL DEFAULT '', files text NOT NULL DEFAULT '', made_columns text[] NOT NULL DEFAULT '{}')`)
	if hasCode(err, insufficientPrivilege) {
		return nil, fmt.Errorf("the role may not create tables: run GRANT USAGE, CREATE ON SCHEMA %s TO %s", quote(*schema), quote(tx.Conn().Config().User))
	}
	return c, err
}

func (c *claim) checkEmpty(ctx context.Context, tx pgx.Tx, exists bool) error {
	if !exists {
		return nil
	}
	var hasRows bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+c.table+`)`).Scan(&hasRows); err != nil || !hasRows {
		return err
	}
	return fmt.Errorf("%s has rows that no sink has written, which this one would delete: choose another table, or empty this one", c.table)
}

// checkIsNoSource refuses a table that the job reads, by whichever connection.
func (c *claim) checkIsNoSource(ctx context.Context, tx pgx.Tx, s *spec.Spec, job connect.Changelog) error {
	var publications []string
	for _, input := range s.InputNames() {
		publications = append(publications, string(slotOf(job.Job, job.Incarnation, input)))
	}
	var isSource bool
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
		WHERE p.pubname = ANY ($1) AND r.prrelid = to_regclass($2))`, publications, c.table).Scan(&isSource)
	if isSource {
		return fmt.Errorf("%s is the job's own source, whose rows the sink would delete: choose another table", c.table)
	}
	return err
}

// lock keeps others from claiming the table until the transaction ends. It reports whether the claim still holds.
func (c *claim) lock(ctx context.Context, tx pgx.Tx) (holds bool, _ error) {
	err := tx.QueryRow(ctx, `SELECT version = $3 AND files = `+filesOf("to_regclass($4)")+` FROM `+c.places+`
		WHERE table_name = $1 AND owner = $2 FOR UPDATE`, c.name, c.owner, c.place.Version, c.table).Scan(&c.isIntact)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// queueMove queues the statement that stores a place, with the watermark and the stamp of its version.
func (c *claim) queueMove(b *pgx.Batch, to connect.Place, watermark int64, made stamp.Stamp) {
	b.Queue(`UPDATE `+c.places+` SET version = $2, mark = $3, files = `+filesOf("to_regclass($4)")+`, made_columns = coalesce($5::text[], '{}'),
		watermark = $6::text::timestamptz, committed_at = $7::text::timestamptz, committed_by = nullif($8, ''), reason = nullif($9, '')
		WHERE table_name = $1`,
		c.name, to.Version, to.Mark, c.table, c.madeColumns,
		timeCell(watermark), timeCell(made.At), textWithoutNUL.Replace(made.By), textWithoutNUL.Replace(made.Reason))
}

// timeCell is null for instant.None.
func timeCell(t int64) pgtype.Text {
	if t == instant.None {
		return pgtype.Text{}
	}
	return textCell(instant.Format(t))
}
