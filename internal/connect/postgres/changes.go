package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/errata-stream/errata/internal/connect"
	"github.com/errata-stream/errata/internal/connect/batch"
	"github.com/errata-stream/errata/internal/engine"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/spec"
)

const (
	// maxWait is how long whole transactions wait for more to share their commit, while more keep coming.
	maxWait      = 20 * time.Millisecond
	measureEvery = time.Second
	// A commit with no changes lets the server forget the log of other tables. There is one once that has
	// grown by passBytes, and at most once in passEvery.
	passBytes, passEvery = 256 << 10, 10 * time.Second
)

// follower takes a slot's changes into a batch. A commit ends with a transaction, unless that is too large for one.
type follower struct {
	*reading
	// at is the batch's position. Its Detail counts the changes of the next transaction that the batch has been given.
	at *engine.Partition
	// layout is that of the rows in the next messages.
	layout *layout
	toast  toast
	// isInTransaction is whether one has begun and not ended, and changes counts its changes so far.
	isInTransaction bool
	changes         int64
	// isWaitedFor is whether the server has asked to be told that all it has sent is on disk, as it does before it shuts down.
	isWaitedFor bool
	// earlierEnd is where the log ended one measurement before the last. Other tables move the end all the time,
	// so having come that far counts as having no backlog.
	earlierEnd              uint64
	measuredAt, committedAt time.Time
	// quietFrom is the position after the last change.
	quietFrom uint64

	// These are memory for the rows of one message.
	before, after []value
}

// followChanges commits the table's changes until something fails.
func followChanges(ctx context.Context, r *reading) error {
	f := &follower{reading: r, at: &r.batch.State.Partitions[0], toast: toast{reading: r}}
	f.quietFrom = f.at.Next
	if err := r.Measure(ctx); err != nil {
		return err
	}
	options := pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", fmt.Sprintf("publication_names '%s'", r.slot)},
	}
	if err := cmp.Or(r.in.Flush(), f.start(ctx, options)); err != nil {
		return err
	}
	confirmed := pglogrepl.LSN(f.at.Next)
	stream := newReceiver(r.replication, func() pglogrepl.LSN {
		if state := r.in.Durable().Source; state != nil && state.Origin == r.origin() {
			confirmed = max(confirmed, pglogrepl.LSN(state.Partitions[0].Next))
		}
		return confirmed
	})
	var receiving sync.WaitGroup
	defer receiving.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	receiving.Go(func() { stream.run(ctx) })
	return f.run(ctx, stream)
}

func (f *follower) start(ctx context.Context, options pglogrepl.StartReplicationOptions) error {
	err := pglogrepl.StartReplication(ctx, f.replication, string(f.slot), pglogrepl.LSN(f.at.Next), options)
	return explain("reading the replication slot "+string(f.slot), err)
}

func (f *follower) run(ctx context.Context, stream *receiver) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		var err error
		select {
		case chunk, isOpen := <-stream.chunks:
			if !isOpen {
				return f.explainEnd(ctx, stream.err)
			}
			for i := 0; i < len(chunk) && err == nil; i++ {
				err = f.takeMessage(ctx, chunk[i])
			}
			if err == nil && len(stream.chunks) == 0 && !f.isInTransaction {
				err = f.commitAtRest()
			}
		case <-ticker.C:
			err = f.watch(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// explainEnd returns why the stream has ended, which is a gap if the publication is gone.
func (f *follower) explainEnd(ctx context.Context, failure error) error {
	if gap, isGap := errors.AsType[connect.GapError](f.checkPublished(ctx)); isGap {
		return gap
	}
	return explain("reading the replication slot "+string(f.slot), failure)
}

// checkPublished returns the gap of a table whose changes no longer reach the slot. The stream may not show that.
func (f *follower) checkPublished(ctx context.Context) error {
	return f.session.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		oid, err := f.slot.publication(ctx, conn, f.table.oid)
		if err == nil && oid != f.publication {
			return f.unpublishedGap()
		}
		return err
	})
}

// checkTable returns what is wrong with the table that has the source's name now. The stream does not show that either.
func (f *follower) checkTable(ctx context.Context) error {
	return f.session.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		now, err := inspectTable(ctx, conn, f.fields)
		if err == nil && now.oid != f.table.oid {
			return connect.Gap("another table has taken the name of the %s", f.source)
		}
		return err
	})
}

// watch notes whether there is a backlog, and now and then asks the database how things stand.
func (f *follower) watch(ctx context.Context) error {
	if time.Since(f.measuredAt) >= measureEvery {
		f.measuredAt = time.Now()
		f.earlierEnd = f.logEnd.Load()
		if err := cmp.Or(f.Measure(ctx), f.checkPublished(ctx), f.checkTable(ctx)); err != nil {
			return err
		}
	}
	if !f.isInTransaction {
		if err := f.commitAtRest(); err != nil {
			return err
		}
	}
	return f.batch.NoteEnds([]uint64{f.earlierEnd})
}

// commitAtRest commits what has been gathered, between two transactions and with no message waiting.
func (f *follower) commitAtRest() error {
	passed := connect.Distance(f.batch.Committed().Partitions[0].Next, f.at.Next)
	isWorthStoring := f.isWaitedFor || passed >= passBytes && time.Since(f.committedAt) >= passEvery
	f.isWaitedFor = false
	f.quiet.Store(&stretch{from: f.quietFrom, to: f.at.Next})
	// A transaction that was cut in two may have had no lines left, and its end is still to be stored.
	if len(f.batch.Lines()) == 0 && !isWorthStoring && f.batch.Committed().Partitions[0].Next >= f.quietFrom {
		return nil
	}
	f.committedAt = time.Now()
	return f.batch.Commit()
}

// takeMessage takes one message of the replication protocol.
func (f *follower) takeMessage(ctx context.Context, data []byte) error {
	switch data[0] {
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err == nil && !f.isInTransaction && f.at.Detail == 0 { // Every transaction that ends by then has been sent.
			f.at.Next = max(f.at.Next, uint64(keepalive.ServerWALEnd))
			f.isWaitedFor = f.isWaitedFor || keepalive.ReplyRequested
		}
		return err
	case pglogrepl.XLogDataByteID:
		logged, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return err
		}
		message, err := pglogrepl.Parse(logged.WALData)
		if err != nil {
			return err
		}
		return f.takeLogged(ctx, message, batch.Place{Position: uint64(logged.WALStart)})
	}
	return nil
}

// takeLogged takes one message of pgoutput.
func (f *follower) takeLogged(ctx context.Context, message pglogrepl.Message, at batch.Place) error {
	switch m := message.(type) {
	case *pglogrepl.RelationMessage:
		return f.takeRelation(ctx, m)
	case *pglogrepl.BeginMessage:
		f.isInTransaction = true
		f.changes = 0
	case *pglogrepl.CommitMessage:
		f.isInTransaction = false
		f.at.Next = uint64(m.TransactionEndLSN)
		f.at.Detail = 0
		if f.changes > 0 {
			f.quietFrom = f.at.Next
		}
		return f.commitIf(f.batch.IsFull() || f.batch.Age() >= maxWait)
	case *pglogrepl.InsertMessage, *pglogrepl.UpdateMessage, *pglogrepl.DeleteMessage, *pglogrepl.TruncateMessage:
		f.changes++
		if f.changes <= f.at.Detail { // An earlier commit has this part of the transaction.
			return nil
		}
		if err := cmp.Or(f.commitIf(f.batch.IsOverfull()), f.takeChange(ctx, message, at)); err != nil {
			return err
		}
		f.at.Detail = f.changes
	}
	return nil
}

// takeRelation takes the columns that the table has from here on.
func (f *follower) takeRelation(ctx context.Context, m *pglogrepl.RelationMessage) error {
	if m.RelationID != f.table.oid { // A partition is described too, though its changes come as the table's.
		return nil
	}
	var names, identity []string
	var types []uint32
	for _, column := range m.Columns {
		names = append(names, column.Name)
		types = append(types, column.DataType)
		if column.Flags != 0 {
			identity = append(identity, column.Name)
		}
	}
	if !containsAll(identity, f.table.key) || len(identity) > len(f.table.key) && string(m.ReplicaIdentity) != identityFull {
		return connect.Gap("the key of the %s has changed from %s, so its changes no longer say which event they are of", f.source, quoteAll(f.table.key))
	}
	if slices.Contains(names, "_op") || f.table.addsID && slices.Contains(names, spec.RowID) {
		return connect.Gap("the %s has gained a column _op or %s, which are fields that Errata sets", f.source, spec.RowID)
	}
	earlier := f.table.columns
	if f.layout != nil {
		earlier = f.layout.names
	}
	for _, name := range earlier {
		if f.fields.Reaches(name) && !slices.Contains(names, name) {
			return connect.Gap("the %s has lost the column %s, which the job reads: restore it, or migrate the job", f.source, quote(name))
		}
	}
	return f.session.use(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		f.layout, err = newLayout(ctx, conn, f.table, names, types)
		return err
	})
}

func (f *follower) takeChange(ctx context.Context, message pglogrepl.Message, at batch.Place) error {
	switch m := message.(type) {
	case *pglogrepl.InsertMessage:
		f.after = valuesOf(f.after, m.Tuple)
		f.add(f.layout.put(f.after), at, false)
	case *pglogrepl.DeleteMessage:
		f.before = valuesOf(f.before, m.OldTuple)
		f.batch.Add(event.Record{Text: f.layout.retraction(f.before)}, at)
	case *pglogrepl.UpdateMessage:
		return f.takeUpdate(ctx, m, at)
	case *pglogrepl.TruncateMessage:
		return f.truncate(ctx, at)
	}
	return nil
}

// valuesOf returns the values of a tuple in some memory. One that the log leaves out is null.
func valuesOf(values []value, tuple *pglogrepl.TupleData) []value {
	values = values[:0]
	for _, column := range tuple.Columns {
		values = append(values, value{text: column.Data})
	}
	return values
}

func (f *follower) takeUpdate(ctx context.Context, m *pglogrepl.UpdateMessage, at batch.Place) error {
	f.after = valuesOf(f.after, m.NewTuple)
	// The log has the old row, or its key, only if that may differ.
	before := f.after
	if m.OldTuple != nil {
		f.before = valuesOf(f.before, m.OldTuple)
		before = f.before
	}
	var lacking []int
	for i, column := range m.NewTuple.Columns {
		if column.DataType != pglogrepl.TupleDataTypeToast {
			continue
		}
		f.after[i] = before[i]
		if f.after[i].text == nil {
			lacking = append(lacking, i)
		}
	}
	if len(lacking) > 0 {
		if err := f.toast.fill(ctx, f.layout, before, f.after, lacking); err != nil {
			return err
		}
	}
	if !f.layout.hasSameKey(before, f.after) {
		f.batch.Add(event.Record{Text: f.layout.retraction(before)}, at)
	}
	f.add(f.layout.put(f.after), at, true)
	return nil
}

// truncate retracts all the input's events: those that the batch is about to put, and those that the job has.
func (f *follower) truncate(ctx context.Context, at batch.Place) error {
	for _, line := range f.batch.Lines() {
		if line.ID != nil && (line.Op == event.Put || line.Op == event.Filtered) {
			f.batch.Retract(line, at)
		}
	}
	return f.events.each(ctx, f.in, func(stored event.Line) error {
		f.batch.Retract(stored, at)
		return f.commitIf(f.batch.IsOverfull())
	})
}
