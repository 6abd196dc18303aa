package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"

	"github.com/errata-stream/errata/internal/connect"
)

// slot is the name of a source's replication slot, and of its publication. It needs no quotes.
type slot string

var unfitForSlot = regexp.MustCompile(`[^a-z0-9]`)

// slotOf returns the slot of an input. No other job has the same, not even a copy of this one.
func slotOf(job, incarnation, input string) slot {
	const maxJobBytes = 32
	name := unfitForSlot.ReplaceAllString(strings.ToLower(job), "_")
	return slot(fmt.Sprintf("errata_%.*s_%016x", maxJobBytes, name, xxh3.HashString(job+"/"+incarnation+"/"+input)))
}

// publication returns the OID of a table's entry in the publication, or 0 unless that has every change of the table.
// The OID is a new one if the table has been left out for a time.
func (s slot) publication(ctx context.Context, conn *pgx.Conn, table uint32) (oid uint32, _ error) {
	err := conn.QueryRow(ctx, `SELECT r.oid FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
		WHERE p.pubname = $1 AND r.prrelid = $2 AND p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND p.pubviaroot
		AND to_jsonb(r)->>'prqual' IS NULL AND to_jsonb(r)->>'prattrs' IS NULL`, string(s), table).Scan(&oid)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, nil
	}
	return oid, explain("looking up the publication "+string(s), err)
}

// publish creates the publication of a table, unless it is there, and returns what the method publication does.
func (s slot) publish(ctx context.Context, conn *pgx.Conn, t *table) (uint32, error) {
	if oid, err := s.publication(ctx, conn, t.oid); oid != 0 || err != nil {
		return oid, err
	}
	options := "publish_via_partition_root = true"
	if t.db.version >= generatedVersion {
		options += ", publish_generated_columns = stored"
	}
	create := fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH (%s)", s, t.only(), options)
	switch {
	case !t.db.mayCreate:
		return 0, fmt.Errorf("the role may not create a publication: run GRANT CREATE ON DATABASE %s TO %s, or as the table's owner %s",
			quote(t.db.name), quote(t.db.role), create)
	case !t.isOwned:
		return 0, fmt.Errorf("the role may not publish the table: make %s a member of the role that owns %s, or as that owner run %s",
			quote(t.db.role), t.name, create)
	}
	if _, err := conn.Exec(ctx, fmt.Sprintf("DROP PUBLICATION IF EXISTS %s; %s", s, create)); err != nil {
		return 0, explain("creating the publication "+string(s), err)
	}
	return s.publication(ctx, conn, t.oid)
}

// checkReaches returns the gap of a slot that cannot give all changes from a position on.
func (s slot) checkReaches(ctx context.Context, conn *pgx.Conn, next pglogrepl.LSN) error {
	var confirmed, end pglogrepl.LSN
	var isLost bool
	err := conn.QueryRow(ctx, `SELECT coalesce(confirmed_flush_lsn, '0/0')::text, pg_current_wal_lsn()::text, coalesce(wal_status = 'lost', true)
		FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()`, string(s)).Scan(&confirmed, &end, &isLost)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return connect.Gap("the replication slot %s is gone: it was dropped, or the database was restored or has failed over", s)
	case err != nil:
		return explain("looking up the replication slot "+string(s), err)
	case isLost:
		return connect.Gap("the replication slot %s has lost changes that the job had not read, as it does past max_slot_wal_keep_size", s)
	case confirmed > next:
		return connect.Gap("the replication slot %s is at %s, and the job at %s: the job was restored from a backup, "+
			"or the slot was made again or read by something else", s, confirmed, next)
	case end < next:
		return connect.Gap("the database's log ends at %s, and the job has read up to %s: the database was restored from a backup", end, next)
	}
	return nil
}

// free ends the connection of whoever reads the slot, such as an old owner of the job, and waits until it has gone.
func (s slot) free(ctx context.Context, conn *pgx.Conn) error {
	for {
		ended, err := conn.Exec(ctx, `SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1 AND active`, string(s))
		if err != nil || ended.RowsAffected() == 0 {
			return explain("ending another reader of the replication slot "+string(s), err)
		}
		connect.Pause(ctx, 20*time.Millisecond)
	}
}

// drop drops the slot, if it exists.
func (s slot) drop(ctx context.Context, conn *pgx.Conn) error {
	if err := s.free(ctx, conn); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1`, string(s))
	return explain("dropping the replication slot "+string(s), err)
}

// unpublish drops the publication, if it exists.
func (s slot) unpublish(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+string(s))
	if hasCode(err, insufficientPrivilege) { // Another role has made it, and has to drop it.
		return connect.PauseAfter(connect.UntilResumed, explain("dropping the publication "+string(s), err))
	}
	return explain("dropping the publication "+string(s), err)
}
