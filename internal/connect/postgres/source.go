package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/batch"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/intake"
	"github.com/errata-stream/errata/internal/read"
	"github.com/errata-stream/errata/internal/spec"
	"github.com/errata-stream/errata/internal/writer"
)

// source is the connect.Source of a table.
type source struct {
	endpoint spec.Endpoint
	slot     slot
	job      *writer.Writer
	events   storedEvents
	// session is for all but the copy and the stream of changes.
	session *session
	// logEnd is where the database's log ended when that was last measured.
	logEnd atomic.Uint64
	// quiet is the last stretch of the log that was found to have no change of the table.
	quiet atomic.Pointer[stretch]
}

type stretch struct{ from, to uint64 }

func newSource(service *Service, job *writer.Writer, readers *read.Readers, input spec.Input) *source {
	s := &source{
		endpoint: input.Source.Endpoint, slot: slotOf(job.Name(), job.Incarnation(), input.Name), job: job,
		events: storedEvents{job: job, readers: readers}, session: newSession(service.sourceConfig()),
	}
	s.quiet.Store(new(stretch))
	return s
}

func (s *source) String() string { return s.endpoint.String() }
func (s *source) Release()       { s.session.close() }

func (s *source) Drop(ctx context.Context) error {
	conn, err := dial(ctx, s.session.config)
	if err != nil {
		return fmt.Errorf("%w, so any replication slot %s and its publication are still there", err, s.slot)
	}
	defer hangUp(conn)
	return cmp.Or(s.slot.drop(ctx, conn), s.slot.unpublish(ctx, conn))
}

func (s *source) Measure(ctx context.Context) error {
	return s.session.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		var end pglogrepl.LSN
		if err := conn.QueryRow(ctx, `SELECT pg_current_wal_flush_lsn()::text`).Scan(&end); err != nil {
			return explain("asking where the log ends", err)
		}
		s.logEnd.Store(uint64(end))
		return nil
	})
}

// Backlog counts the bytes of the log.
func (s *source) Backlog(at engine.InputState) []uint64 {
	if at.Source == nil {
		return nil
	}
	next := at.Source.Partitions[0].Next
	if quiet := s.quiet.Load(); next >= quiet.from {
		next = max(next, quiet.to)
	}
	return []uint64{connect.Distance(next, s.logEnd.Load())}
}

// reading is one call of Read.
type reading struct {
	*source
	in *connect.Intake
	// fields is what the job takes from the table's rows.
	fields intake.Fields
	table  *table
	// replication is the connection for the copy and the stream of changes, and system identifies its server.
	replication *pgconn.PgConn
	system      string
	publication uint32
	batch       *batch.Batch
}

func (s *source) Read(ctx context.Context, in *connect.Intake) (err error) {
	r := &reading{source: s, in: in, fields: intake.FieldsOf(in.Settings.Spec, in.Input)}
	err = s.session.use(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		r.table, err = inspectTable(ctx, conn, r.fields)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.dial(ctx); err != nil {
		return err
	}
	defer hangUp(r.replication)
	// The slot is about to be taken from whoever has it, which an old owner of the job must not do.
	if err := s.job.Confirm(); err != nil {
		return err
	}
	if r.needsCopy() {
		err = copyTable(ctx, r)
	} else {
		err = r.resume(ctx)
	}
	if err != nil {
		return err
	}
	return followChanges(ctx, r)
}

// dial makes the connection for replication.
func (r *reading) dial(ctx context.Context) (err error) {
	config := r.session.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	r.replication, err = pgconn.ConnectConfig(ctx, config)
	if hasCode(err, insufficientPrivilege) {
		return fmt.Errorf("the role may not read the log: run ALTER ROLE %s REPLICATION", quote(r.table.db.role))
	}
	if err != nil {
		return explain("connecting for replication", err)
	}
	identity, err := pglogrepl.IdentifySystem(ctx, r.replication)
	if err != nil {
		hangUp(r.replication)
	}
	r.system = identity.SystemID
	return explain("identifying the server", err)
}

// origin returns the Origin of what is being read.
func (r *reading) origin() string {
	return fmt.Sprint(r.slot, " ", r.system, " ", r.table.oid, " ", r.publication, " ", quoteAll(r.table.key))
}

// isInherited reports whether the input's state is that of another job, of which this one is a copy.
func (r *reading) isInherited() bool {
	return !strings.HasPrefix(r.in.Start.Source.Origin, string(r.slot)+" ")
}

// needsCopy reports whether the table is to be copied. The snapshot of an incomplete copy is gone, so that starts again.
func (r *reading) needsCopy() bool {
	state := r.in.Start.Source
	isNewFork := state != nil && r.isInherited() && r.job.Origin().Job != ""
	return state == nil || state.IsCopying || isNewFork || r.in.SkipsGap()
}

// resume makes sure that the slot has every change that the input lacks, and takes it over.
func (r *reading) resume(ctx context.Context) error {
	state := r.in.Start.Source.Clone()
	if r.isInherited() {
		return connect.Gap("the job was imported, and has no replication slot of its own, so it lacks the changes of the %s since its export", r.source)
	}
	err := r.session.use(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		if err := r.slot.checkReaches(ctx, conn, pglogrepl.LSN(state.Partitions[0].Next)); err != nil {
			return err
		}
		r.publication, err = r.slot.publication(ctx, conn, r.table.oid)
		switch {
		case err != nil:
			return err
		case r.publication == 0:
			return r.unpublishedGap()
		case r.origin() != state.Origin:
			return connect.Gap("the %s, its key, its publication or its server is not the one that the job has copied", r.source)
		}
		return r.slot.free(ctx, conn)
	})
	if err != nil {
		return err
	}
	return r.begin(ctx, state)
}

func (r *reading) unpublishedGap() error {
	return connect.Gap("the publication %s no longer has all changes of the %s: one of them was dropped or altered", r.slot, r.source)
}

func (r *reading) begin(ctx context.Context, state *engine.SourceState) (err error) {
	r.batch, err = batch.Begin(ctx, r.in, state, func(at batch.Place) string {
		if at.Position == 0 {
			return "the table's copy"
		}
		return "LSN " + pglogrepl.LSN(at.Position).String()
	})
	return err
}

// add adds the event of a row, and returns its ID.
func (r *reading) add(text []byte, at batch.Place, mayReplace bool) (id []byte) {
	if mayReplace {
		return r.batch.Replace(event.Record{Text: text}, at)
	}
	return r.batch.Add(event.Record{Text: text}, at).ID
}

// commitIf commits the batch if it has grown enough.
func (r *reading) commitIf(isDue bool) error {
	if !isDue {
		return nil
	}
	return r.batch.Commit()
}
