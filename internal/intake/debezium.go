package intake

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
)

// The fields that a change has beside its row's columns, if the job uses them. Without
// them, a row that a new snapshot sends again is unchanged.
const (
	sourceField   = "_source"
	positionField = "_position"
)

// changeReader makes puts and retractions of Debezium's change events.
type changeReader struct {
	Fields
	source, position bool // whether the job uses them
	skipped          map[string]int
	schemaText       []byte // the last schema seen, which most changes repeat
	schema           *connectSchema
	origin           *event.Origin // of the change that was unwrapped last
}

func (b *Body) readChanges(text []byte, fields Fields) {
	c := &changeReader{Fields: fields, source: fields.reaches(sourceField), position: fields.reaches(positionField), skipped: map[string]int{}}
	records := unwrapEach(text, c.unwrap, func() {
		for _, kind := range slices.Sorted(maps.Keys(c.skipped)) {
			b.warn("%s change no row, and were skipped: %d", kind, c.skipped[kind])
		}
	})
	b.Records = func(yield func(Record, error) bool) {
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

func (c *changeReader) unwrap(value []byte) ([]byte, *fault.Error) {
	var schema []byte
	change, _ := objectOf(value)
	if change.has("payload") && !change.has("op") {
		schema, value = change.get("schema"), change.get("payload")
		change, _ = objectOf(value)
	}
	var skip string
	source, _ := objectOf(change.get("source"))
	switch op := change.text("op"); {
	case op != "" && !c.input.TakesTable(tableOf(source)):
		skip = "changes of other tables"
	case op == "c" || op == "r" || op == "u":
		return c.event(change, source, "after", schema)
	case op == "d":
		return c.event(change, source, "before", schema)
	case op == "t":
		return nil, invalid("op", `"t" truncates the table, and does not say which rows went: retract them by ID, or start a new job`)
	case op == "m":
		skip = "messages"
	case op != "":
		return nil, invalid("op", "%s is not one of c, r, u, d, t and m", fault.Quote(op))
	case value == nil || value[0] == 'n':
		skip = "tombstones"
	case len(change) == 1 && change.has("ts_ms"):
		skip = "heartbeats"
	case change.has("source") && (change.has("ddl") || change.has("tableChanges")):
		skip = "schema changes"
	case change.has("data_collections") && change.has("status"):
		skip = "transaction markers"
	default:
		return nil, invalid("op", "is missing, so this is not a Debezium change: send the whole envelope, or for flattened rows leave out %s", c.input.Path("format"))
	}
	c.skipped[skip]++
	return nil, nil
}

// event takes the row on one side of a change.
func (c *changeReader) event(change, source object, side string, schema []byte) ([]byte, *fault.Error) {
	event, ok := objectOf(change.get(side))
	if !ok && side == "before" {
		return nil, invalid(side, "must hold the deleted row's ID: give the table a primary key, or REPLICA IDENTITY FULL")
	}
	if !ok {
		return nil, invalid(side, "must be an object, with the row's columns")
	}
	if side == "after" {
		if err := c.checkPut(event, change, schema != nil); err != nil {
			return nil, err
		}
	}
	var types *connectSchema
	if schema != nil {
		if !bytes.Equal(schema, c.schemaText) {
			c.schemaText, c.schema = nil, new(connectSchema)
			if json.Unmarshal(schema, c.schema) != nil {
				return nil, invalid("schema", "is not a Kafka Connect schema")
			}
			c.schemaText = schema
		}
		types = c.schema.field(side)
	}
	event, err := readColumns(event, types, c.Fields)
	if err != nil {
		return nil, err
	}
	if c.source && change.has("source") {
		event = event.with(sourceField, change.get("source"))
	}
	c.origin = originOf(change.text("op"), source)
	if at := position(source); c.position && at != nil && (at.Sign() > 0 || source.text("snapshot") != "incremental") {
		event = event.with(positionField, at.Append(nil, 10))
	} else if c.position && source.text("snapshot") != "incremental" { // which reads the table beside the log
		return nil, invalid(positionField, "source has no position in the log of PostgreSQL, MySQL, MariaDB or SQL Server: "+
			"use a column, or a field such as _source.scn")
	}
	if side == "before" {
		event = event.with("_op", []byte(`"retract"`))
	}
	return event.json(), nil
}

// checkPut refuses a row that would give a wrong answer if it were taken as it is.
func (c *changeReader) checkPut(after, change object, typed bool) *fault.Error {
	if after.has("_op") {
		return invalid("_op", "cannot name a column: have the connector leave it out")
	}
	before, _ := objectOf(change.get("before"))
	for _, name := range c.input.ID {
		if old := before.get(name); old != nil && !bytes.Equal(old, after.get(name)) {
			return invalid(name, "changes in this update, which would leave the old event behind: %s must name the primary key", c.input.Path("id"))
		}
	}
	for _, m := range after {
		if isUnavailable(m.value) && c.dependsOn(m.name) {
			return invalid(m.name, "was left out of this update by the database: give the table REPLICA IDENTITY FULL")
		}
		if typed || !c.guessesUnit(m.name) {
			continue
		}
		const daysToYear2243 = 100_000
		if n, err := strconv.Atoi(string(m.value)); err == nil && max(n, -n) < daysToYear2243 {
			return invalid(m.name, `%d could be a date's days or seconds since 1970: send changes with their schemas, or set %s to "s"`, n, c.input.Path("time_unit"))
		}
	}
	return nil
}
