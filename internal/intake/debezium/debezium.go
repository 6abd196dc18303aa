// Package debezium reads Debezium's change events as puts and retractions of a table's rows.
package debezium

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/envelope"
	"github.com/errata-stream/errata/internal/intake/usage"
)

// An event gets these fields beside its row's columns, but only if the job uses them. Without them,
// a row that a new snapshot sends again counts as unchanged.
const (
	sourceField   = "_source"
	positionField = "_position"
)

// Reader makes puts and retractions of Debezium's change events.
type Reader struct {
	usage.Fields
	// usesSource and usesPosition are whether the job uses sourceField and positionField.
	usesSource, usesPosition bool
	// skipped counts the messages that change no row, by the words that the warning uses for them.
	skipped map[string]int
	// schemaText is the text of the last schema, which most changes repeat, and schema is its
	// parsed form.
	schemaText []byte
	schema     *connectSchema
	// origin belongs to the change that was unwrapped last.
	origin *event.Origin
}

// NewReader returns a reader for the bodies of one input. They must not change while it is in use.
func NewReader(fields usage.Fields) *Reader {
	return &Reader{
		Fields:       fields,
		usesSource:   fields.Reaches(sourceField),
		usesPosition: fields.Reaches(positionField),
		skipped:      map[string]int{},
	}
}

// Records returns the events of a body of changes. Once the last has been read, it calls warn for
// each kind of message that it skipped.
func (c *Reader) Records(text []byte, warn func(format string, args ...any)) iter.Seq2[event.Record, error] {
	clear(c.skipped)
	records := envelope.UnwrapEach(text, c.unwrap, func() {
		for _, kind := range slices.Sorted(maps.Keys(c.skipped)) {
			warn("%s change no row, and were skipped: %d", kind, c.skipped[kind])
		}
	})
	return func(yield func(event.Record, error) bool) {
		for record, err := range records {
			if record.Err == nil {
				record.Origin = c.origin
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

// unwrap returns the event of one message, or nil if the message changes no row of the input's
// table.
func (c *Reader) unwrap(value []byte) ([]byte, *fault.Error) {
	var schema []byte
	change, _ := envelope.ObjectOf(value)
	if change.Has("payload") && !change.Has("op") {
		schema = change.Get("schema")
		value = change.Get("payload")
		change, _ = envelope.ObjectOf(value)
	}
	var skip string
	source, _ := envelope.ObjectOf(change.Get("source"))
	switch op := change.Text("op"); {
	case op != "" && !c.Input.TakesTable(tableOf(source)):
		skip = "changes of other tables"
	case op == "c" || op == "r" || op == "u":
		return c.event(change, source, "after", schema)
	case op == "d":
		return c.event(change, source, "before", schema)
	case op == "t":
		return nil, fault.BadEvent("op", `"t" truncates the table, and does not say which rows went: retract them by ID, or start a new job`)
	case op == "m":
		skip = "messages"
	case op != "":
		return nil, fault.BadEvent("op", "%s is not one of c, r, u, d, t and m", fault.Quote(op))
	case value == nil || value[0] == 'n':
		skip = "tombstones"
	case len(change) == 1 && change.Has("ts_ms"):
		skip = "heartbeats"
	case change.Has("source") && (change.Has("ddl") || change.Has("tableChanges")):
		skip = "schema changes"
	case change.Has("data_collections") && change.Has("status"):
		skip = "transaction markers"
	default:
		return nil, fault.BadEvent("op", "is missing, so this is not a Debezium change: send the whole envelope, or for flattened rows leave out %s", c.Input.Path("format"))
	}
	c.skipped[skip]++
	return nil, nil
}

// event returns the event for the row on one side of a change: a put for "after", and a retraction
// for "before". schema is nil if the change has none.
func (c *Reader) event(change, source envelope.Object, side string, schema []byte) ([]byte, *fault.Error) {
	columns, ok := envelope.ObjectOf(change.Get(side))
	if !ok && side == "before" {
		return nil, fault.BadEvent(side, "must hold the deleted row's ID: give the table a primary key, or REPLICA IDENTITY FULL")
	}
	if !ok {
		return nil, fault.BadEvent(side, "must be an object, with the row's columns")
	}
	if side == "after" {
		if err := c.checkPut(columns, change, schema != nil); err != nil {
			return nil, err
		}
	}
	types, err := c.rowSchema(schema, side)
	if err != nil {
		return nil, err
	}
	columns, err = readColumns(columns, types, c.Fields)
	if err != nil {
		return nil, err
	}
	if c.usesSource && change.Has("source") {
		columns = columns.With(sourceField, change.Get("source"))
	}
	c.origin = originOf(change.Text("op"), source)
	if c.usesPosition {
		// An incremental snapshot reads the table beside the log, so its rows may have no position.
		incremental := source.Text("snapshot") == "incremental"
		at := logPosition(source)
		switch {
		case at != nil && (at.Sign() > 0 || !incremental):
			columns = columns.With(positionField, at.Append(nil, 10))
		case !incremental:
			return nil, fault.BadEvent(positionField, "source has no position in the log of PostgreSQL, MySQL, MariaDB or SQL Server: "+
				"use a column, or a field such as _source.scn")
		}
	}
	if side == "before" {
		columns = columns.With("_op", []byte(`"retract"`))
	}
	return columns.JSON(), nil
}

// rowSchema returns the part of a change's schema that describes one side, or nil if there is none.
func (c *Reader) rowSchema(schema []byte, side string) (*connectSchema, *fault.Error) {
	if schema == nil {
		return nil, nil
	}
	if !bytes.Equal(schema, c.schemaText) {
		c.schemaText = nil
		c.schema = new(connectSchema)
		if err := json.Unmarshal(schema, c.schema); err != nil {
			return nil, fault.BadEvent("schema", "is not a Kafka Connect schema")
		}
		c.schemaText = schema
	}
	return c.schema.field(side), nil
}

// checkPut refuses a row that would give a wrong answer if it were taken as it is. typed is whether
// the change came with a schema.
func (c *Reader) checkPut(after, change envelope.Object, typed bool) *fault.Error {
	if after.Has("_op") {
		return fault.BadEvent("_op", "cannot name a column: have the connector leave it out")
	}
	before, _ := envelope.ObjectOf(change.Get("before"))
	for _, name := range c.Input.ID {
		if old := before.Get(name); old != nil && !bytes.Equal(old, after.Get(name)) {
			return fault.BadEvent(name, "changes in this update, which would leave the old event behind: %s must name the primary key", c.Input.Path("id"))
		}
	}
	for _, m := range after {
		if isUnavailable(m.Value) && c.DependsOn(m.Name) {
			return fault.BadEvent(m.Name, "was left out of this update by the database: give the table REPLICA IDENTITY FULL")
		}
		if typed || !c.GuessesUnit(m.Name) {
			continue
		}
		const daysToYear2243 = 100_000
		if n, err := strconv.Atoi(string(m.Value)); err == nil && max(n, -n) < daysToYear2243 {
			return fault.BadEvent(m.Name, `%d could be a date's days or seconds since 1970: send changes with their schemas, or set %s to "s"`, n, c.Input.Path("time_unit"))
		}
	}
	return nil
}
