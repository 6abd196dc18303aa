package intake

import (
	"bytes"
	"encoding/base64"
	"math/big"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
)

// readColumns makes an event's fields of the columns of a Debezium change. The schema of
// the row is nil if the change has none.
func readColumns(columns object, schema *connectSchema, fields Fields) (object, *fault.Error) {
	event := make(object, 0, len(columns))
	for _, column := range columns {
		value, err := columnValue(column, schema.field(column.name), fields)
		if err != nil {
			return nil, invalid(column.name, "%s %v", fault.Quote(column.value), err)
		}
		event = append(event, member{column.name, value})
	}
	for _, column := range columns {
		if fields.outer[column.name] {
			event = openJSONText(event, column, fields)
		}
	}
	return event, nil
}

var (
	dateWithZ = regexp.MustCompile(`^"\d{4}-\d\d-\d\dZ"$`)
	wholeYear = regexp.MustCompile(`^\d{4}$`)
)

func columnValue(column member, schema *connectSchema, fields Fields) ([]byte, error) {
	name, value, logicalType := column.name, column.value, schema.logicalType()
	switch {
	case schema == nil && fields.mayReadAsTime(name) && fields.input.TimeFormat == nil && dateWithZ.Match(value):
		return withoutZ(value), nil // Only an IsoDate is written so.
	case logicalType == "":
	case isUnavailable(value), isISO(logicalType) && keepsZ(name, logicalType, fields):
		return value, nil
	case logicalType == "io.debezium.time.Year" && fields.guessesUnit(name) && wholeYear.Match(value):
		return quoted("%s-01-01", value), nil // As a number, the year would be read as seconds since 1970.
	case logicalType == "io.debezium.data.Bits" && fields.computed[name] && value[0] == '"':
		return bitsAsNumber(value)
	}
	return schema.convert(value)
}

// keepsZ reports whether a column of one of the ISO types stays as it was sent. The Z
// misleads only what reads the column as a time. An ID, a key or a revision has to match
// those of the events that a job has already stored with the Z.
func keepsZ(column, logicalType string, fields Fields) bool {
	in := fields.input
	if fields.mayReadAsTime(column) {
		harmless := logicalType == isoTimestamp && fields.zone == time.UTC
		return harmless && (slices.Contains(in.ID, column) || slices.Contains(in.Key, column))
	}
	if column == in.Revision {
		return logicalType == isoTimestamp // With a Z, a date cannot be read as a revision.
	}
	return fields.uses[column] != unused
}

// bitsAsNumber reads Base64 of a little-endian unsigned integer.
func bitsAsNumber(encoded []byte) ([]byte, error) {
	const maxBytes = 1024
	raw, err := base64.StdEncoding.DecodeString(textOf(encoded))
	if err != nil || len(raw) > maxBytes {
		return nil, errNotOfType
	}
	slices.Reverse(raw)
	return new(big.Int).SetBytes(raw).Append(nil, 10), nil
}

// openJSONText lets the job's dotted names reach into a column that holds a JSON object as
// text, which is how Debezium sends json, jsonb and hstore. The object takes the place of
// the text, unless the job also uses the column whole. Then the text stays, and the members
// that the job names are added beside it, under their dotted names.
func openJSONText(event object, column member, fields Fields) object {
	held := jsontext.Value(textOf(column.value))
	if !bytes.HasPrefix(bytes.TrimLeft(held, whitespace), []byte("{")) {
		return event
	}
	if err := held.Compact(); err != nil {
		return event
	}
	if !fields.whole && fields.uses[column.name] == unused {
		return event.with(column.name, held)
	}
	members, _ := objectOf(held)
	for _, m := range members {
		dotted := column.name + "." + m.name
		if fields.reaches(dotted) && !event.has(dotted) {
			event = append(event, member{dotted, m.value})
		}
	}
	return event
}
