package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/spec"
)

const (
	// oldestVersion is the first that publishes a partitioned table as one.
	oldestVersion = 130000
	// generatedVersion is the first that publishes stored generated columns.
	generatedVersion = 180000
)

// database is what a source needs to know of its server and its role.
type database struct {
	version    int
	name, role string
	mayCreate  bool
}

// inspectDatabase refuses a server that cannot be a source.
func inspectDatabase(ctx context.Context, conn *pgx.Conn) (db database, _ error) {
	var walLevel string
	var isStandby bool
	err := conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int, current_database(), current_user,
		has_database_privilege(current_database(), 'CREATE'), current_setting('wal_level'), pg_is_in_recovery()`,
	).Scan(&db.version, &db.name, &db.role, &db.mayCreate, &walLevel, &isStandby)
	switch {
	case err != nil:
		return db, explain("reading the server's settings", err)
	case db.version < oldestVersion:
		return db, errors.New("a source needs PostgreSQL 13 or later")
	case isStandby:
		return db, errors.New("the server is a standby, and a source needs the primary")
	case walLevel != "logical":
		return db, fmt.Errorf("the server's wal_level is %s: run ALTER SYSTEM SET wal_level = logical, and restart it", walLevel)
	}
	return db, nil
}

// These are the values of pg_class.relreplident.
const (
	identityNothing = "n"
	identityFull    = "f"
	identityIndex   = "i"
)

// table is a source's table, as the catalog describes it.
type table struct {
	db  database
	oid uint32
	// name has the schema, and is quoted.
	name          string
	isPartitioned bool
	isOwned       bool
	identity      string
	// columns are those that the log has, and unpublished the generated ones that it lacks.
	columns, unpublished []string
	// key is the columns that tell a row from the others, and addsID is whether the events get those as spec.RowID.
	key    []string
	addsID bool
}

// only returns the table as a statement is to name it, which leaves out any tables that inherit from it.
func (t *table) only() string {
	if t.isPartitioned {
		return t.name
	}
	return "ONLY " + t.name
}

// inspectTable refuses a table that an input cannot read, or that could no longer be changed if it were published.
func inspectTable(ctx context.Context, conn *pgx.Conn, fields intake.Fields) (*table, error) {
	db, err := inspectDatabase(ctx, conn)
	if err != nil {
		return nil, err
	}
	t := &table{db: db}
	if err := t.find(ctx, conn, fields.Input.Source.Endpoint); err != nil {
		return nil, err
	}
	if err := t.readColumns(ctx, conn); err != nil {
		return nil, err
	}
	if err := t.chooseKey(ctx, conn, fields.Input); err != nil {
		return nil, err
	}
	if err := t.checkPartitions(ctx, conn); err != nil {
		return nil, err
	}
	return t, t.checkColumns(fields)
}

func (t *table) find(ctx context.Context, conn *pgx.Conn, e spec.Endpoint) error {
	var schema, name, kind, persistence string
	var maySelect, hidesRows bool
	err := conn.QueryRow(ctx, `SELECT c.oid, n.nspname, c.relname, c.relkind::text, c.relpersistence::text, c.relreplident::text,
			pg_has_role(c.relowner, 'USAGE'), has_table_privilege(c.oid, 'SELECT'), row_security_active(c.oid)
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass($1)`, quote(e.TableParts()...),
	).Scan(&t.oid, &schema, &name, &kind, &persistence, &t.identity, &t.isOwned, &maySelect, &hidesRows)
	t.name = quote(schema, name)
	t.isPartitioned = kind == "p"
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return fmt.Errorf("the database %s has no %s: give its schema too, and its letters in their own case", quote(t.db.name), e)
	case err != nil:
		return explain("looking up the "+e.String(), err)
	case kind != "r" && !t.isPartitioned:
		return fmt.Errorf("%s is no table, and only a table's changes are in the log: read the tables that it is made of", t.name)
	case persistence != "p":
		return fmt.Errorf("the changes of %s are not in the log: run ALTER TABLE %[1]s SET LOGGED", t.name)
	case !maySelect:
		return fmt.Errorf("the role may not read the table: run GRANT SELECT ON %s TO %s", t.name, quote(t.db.role))
	case hidesRows:
		return fmt.Errorf("row security hides rows of %s from the role, and not from the log: run ALTER ROLE %s BYPASSRLS", t.name, quote(t.db.role))
	}
	return nil
}

func (t *table) readColumns(ctx context.Context, conn *pgx.Conn) error {
	rows, _ := conn.Query(ctx, `SELECT attname, attgenerated::text FROM pg_attribute
		WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, t.oid)
	var name, generated string
	_, err := pgx.ForEachRow(rows, []any{&name, &generated}, func() error {
		if generated == "" || generated == "s" && t.db.version >= generatedVersion {
			t.columns = append(t.columns, name)
		} else {
			t.unpublished = append(t.unpublished, name)
		}
		return nil
	})
	return explain("reading the columns of "+t.name, err)
}

// uniqueIndex is an index that keeps its columns unique after each row's change.
type uniqueIndex struct {
	Columns               []string
	IsPrimary, IsIdentity bool
}

func (t *table) uniqueIndexes(ctx context.Context, conn *pgx.Conn) ([]uniqueIndex, error) {
	rows, _ := conn.Query(ctx, `SELECT ARRAY(
			SELECT a.attname::text FROM unnest(i.indkey::int2[]) WITH ORDINALITY AS k(number, place)
			JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.number WHERE k.place <= i.indnkeyatts ORDER BY k.place
		), i.indisprimary, i.indisreplident
		FROM pg_index i WHERE i.indrelid = $1 AND i.indisunique AND i.indimmediate AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL`, t.oid)
	indexes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[uniqueIndex])
	return indexes, explain("reading the indexes of "+t.name, err)
}

// chooseKey sets the columns that make an event's ID. They must be unique, and a delete must have them.
func (t *table) chooseKey(ctx context.Context, conn *pgx.Conn, in *spec.Input) error {
	indexes, err := t.uniqueIndexes(ctx, conn)
	if err != nil {
		return err
	}
	var own []string
	for _, index := range indexes {
		if t.identity == identityIndex && index.IsIdentity || t.identity != identityIndex && index.IsPrimary {
			own = index.Columns
		}
	}
	isDefault := slices.Equal(in.ID, []string{spec.RowID})
	t.key = in.ID
	if isDefault && own != nil {
		t.key = own
		t.addsID = !slices.Equal(own, in.ID)
	}
	makesUnique := func(index uniqueIndex) bool { return containsAll(t.key, index.Columns) }
	switch {
	case t.identity == identityNothing:
		return fmt.Errorf("the table's updates and deletes would fail once it is published: run ALTER TABLE %s REPLICA IDENTITY DEFAULT", t.name)
	case own == nil && (t.identity != identityFull || isDefault && !slices.Contains(t.columns, spec.RowID)):
		return fmt.Errorf("%s has no primary key, or a deferrable one, so updates and deletes could not find their events: add one, "+
			"or run ALTER TABLE %[1]s REPLICA IDENTITY FULL and name unique columns in %s", t.name, in.Path("id"))
	case t.addsID && slices.Contains(t.columns, spec.RowID):
		return fmt.Errorf("%s has a column %s, where an event has its primary key: name the key's columns in %s", t.name, spec.RowID, in.Path("id"))
	case !containsAll(t.columns, t.key):
		return fmt.Errorf("the ID is made of %s, and the log of %s has only %s", quoteAll(t.key), t.name, fault.QuoteList(t.columns))
	case t.identity != identityFull && !containsAll(own, t.key):
		return fmt.Errorf("a delete has only %s, so it could not find its event: leave %s out, or run ALTER TABLE %s REPLICA IDENTITY FULL",
			quoteAll(own), in.Path("id"), t.name)
	case len(indexes) > 0 && !slices.ContainsFunc(indexes, makesUnique):
		return fmt.Errorf("no index of %s makes %s unique, so rows could replace each other: leave %s out", t.name, quoteAll(t.key), in.Path("id"))
	}
	return nil
}

func containsAll(names, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(names, name) })
}

// checkPartitions refuses a partition whose deletes would say less than those of its table must.
func (t *table) checkPartitions(ctx context.Context, conn *pgx.Conn) error {
	var partition string
	// Unlike pg_partition_tree, this waits for no lock.
	err := conn.QueryRow(ctx, `WITH RECURSIVE tree(oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
		SELECT oid::regclass::text FROM tree JOIN pg_class c USING (oid)
		WHERE c.relispartition AND c.relkind = 'r' AND oid <> $1 AND c.relreplident::text <> $2 LIMIT 1`, t.oid, t.identity).Scan(&partition)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return explain("reading the partitions of "+t.name, err)
	}
	return fmt.Errorf("the partition %s has another REPLICA IDENTITY than %s, so its updates and deletes may fail: give it the same", partition, t.name)
}

// checkColumns refuses a table that lacks what a job needs, or that has a column which cannot be read.
func (t *table) checkColumns(fields intake.Fields) error {
	in := fields.Input
	if slices.Contains(t.columns, "_op") {
		return fmt.Errorf("%s has a column _op, which is the field that marks a retraction: rename it", t.name)
	}
	if len(t.unpublished) > 0 && t.identity == identityFull && t.db.version >= generatedVersion {
		return fmt.Errorf("the table's updates and deletes would fail once it is published, since its identity has the virtual column %s: "+
			"run ALTER TABLE %s REPLICA IDENTITY DEFAULT", quote(t.unpublished[0]), t.name)
	}
	if i := slices.IndexFunc(t.unpublished, fields.Reaches); i >= 0 && !isMapped(in, t.unpublished[i]) {
		return fmt.Errorf("the job reads the generated column %s, which is not in the log: compute it in %s", quote(t.unpublished[i]), in.Path("map"))
	}
	for i, field := range slices.Concat([]string{in.Time}, in.Key) {
		isColumn := slices.ContainsFunc(t.columns, func(column string) bool { return isWithin(field, column) })
		if isColumn || isMapped(in, field) || spec.IsOfItem(field) || field == spec.RowID {
			continue
		}
		setting := "key"
		if i == 0 {
			setting = "time"
		}
		return fmt.Errorf("%s has no column %s, which %s names: its columns are %s", t.name, quote(field), in.Path(setting), fault.QuoteList(t.columns))
	}
	return nil
}

// isWithin reports whether a dotted name is a field, or reaches into it.
func isWithin(name, field string) bool { return name == field || strings.HasPrefix(name, field+".") }

func isMapped(in *spec.Input, name string) bool {
	return slices.ContainsFunc(in.Map, func(m spec.Mapping) bool { return isWithin(name, m.Name) })
}
