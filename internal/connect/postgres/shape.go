package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
)

// shape is the columns and the primary key that a sink's table has.
type shape struct {
	exists bool
	// kinds has the columns' types, by their names.
	kinds map[string]string
	// keyName is that of the primary key, or "" if there is none.
	keyName    string
	keyColumns []string
}

func shapeOf(ctx context.Context, tx pgx.Tx, table string) (s shape, _ error) {
	err := tx.QueryRow(ctx, `SELECT t.oid IS NOT NULL,
			(SELECT jsonb_object_agg(attname, format_type(atttypid, NULL)) FROM pg_attribute WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped),
			coalesce(k.conname, ''), ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = t.oid AND attnum = ANY (k.conkey))
		FROM to_regclass($1) AS t(oid) LEFT JOIN pg_constraint k ON k.conrelid = t.oid AND k.contype = 'p'`, table,
	).Scan(&s.exists, &s.kinds, &s.keyName, &s.keyColumns)
	return s, err
}

// hasSinkColumns reports whether the table has the columns that every sink gives its table. Unlike an OID, that
// still holds after a dump and a restore.
func (s shape) hasSinkColumns() bool {
	return containsAll(slices.Collect(maps.Keys(s.kinds)), []string{"window_start", endColumn, "phase"})
}

// changesTo returns the statements that give an empty table of this shape some columns, and which of those a sink has
// then made. It changes only what a sink has made, so a table may have more columns, and other types that the values fit.
func (s shape) changesTo(table string, columns []column, made []string) (statements, madeNow []string) {
	if !s.exists {
		statements = append(statements, "CREATE TABLE "+table+" ()")
	}
	alter := func(format string, args ...any) {
		statements = append(statements, "ALTER TABLE "+table+" "+fmt.Sprintf(format, args...))
	}
	for _, name := range made {
		isRight := slices.ContainsFunc(columns, func(c column) bool { return c.name == name && c.kind == s.kinds[name] })
		if isRight {
			madeNow = append(madeNow, name)
		}
	}
	identity := namesOf(identityOf(columns))
	dropped := slices.DeleteFunc(slices.Clone(made), func(name string) bool { return s.kinds[name] == "" || slices.Contains(madeNow, name) })
	isOwnKey := slices.ContainsFunc(s.keyColumns, func(name string) bool { return slices.Contains(made, name) })
	isKeyRight := len(s.keyColumns) == len(identity) && containsAll(s.keyColumns, identity) &&
		!slices.ContainsFunc(dropped, func(name string) bool { return slices.Contains(identity, name) })
	if isOwnKey && !isKeyRight {
		alter("DROP CONSTRAINT %s", quote(s.keyName))
	}
	for _, name := range dropped {
		alter("DROP COLUMN %s", quote(name))
	}
	for _, c := range columns {
		if s.kinds[c.name] == "" || slices.Contains(dropped, c.name) {
			alter("ADD COLUMN %s %s", quote(c.name), c.kind)
			madeNow = append(madeNow, c.name)
		}
	}
	if s.keyName == "" || isOwnKey && !isKeyRight {
		alter("ADD PRIMARY KEY (%s)", quoteAll(identity))
	}
	if !s.exists { // Dashboards ask for a range of time, and so does retention.
		statements = append(statements, fmt.Sprintf("CREATE INDEX ON %s (%s)", table, endColumn))
	}
	return statements, madeNow
}
