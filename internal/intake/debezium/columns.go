package debezium

import (
	"bytes"
	"encoding/base64"
	"math/big"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/envelope"
	"github.com/errata-stream/errata/internal/intake/usage"
)

// readColumns converts the columns of a changed row to the fields of an event. schema is nil if the
// change has none.
func readColumns(columns envelope.Object, schema *connectSchema, fields usage.Fields) (envelope.Object, *fault.Error) {
	event := make(envelope.Object, 0, len(columns))
	for _, column := range columns {
		value, err := columnValue(column, schema.field(column.Name), fields)
		if err != nil {
			return nil, fault.BadEvent(column.Name, "%s %v", fault.Quote(column.Value), err)
		}
		event = append(event, envelope.Property{Name: column.Name, Value: value})
	}
	for _, column := range columns {
		if fields.ReachesInto(column.Name) {
			event = openJSONText(event, column, fields)
		}
	}
	return event, nil
}

var (
	dateWithZ = regexp.MustCompile(`^"\d{4}-\d\d-\d\dZ"$`)
	wholeYear = regexp.MustCompile(`^\d{4}$`)
)

// columnValue returns the JSON for one column, by its logical type and by what the job does with
// it.
func columnValue(column envelope.Property, schema *connectSchema, fields usage.Fields) ([]byte, error) {
	name := column.Name
	value := column.Value
	logicalType := schema.logicalType()
	switch {
	case schema == nil && fields.MayReadAsTime(name) && fields.Input.TimeFormat == nil && dateWithZ.Match(value):
		return withoutZ(value), nil // Only an IsoDate is written so.
	case logicalType == "":
	case isUnavailable(value), isISO(logicalType) && keepsZ(name, logicalType, fields):
		return value, nil
	case logicalType == "io.debezium.time.Year" && fields.GuessesUnit(name) && wholeYear.Match(value):
		return envelope.Quoted("%s-01-01", value), nil // As a number, the year would be read as seconds since 1970.
	case logicalType == "io.debezium.data.Bits" && fields.Computes(name) && value[0] == '"':
		return bitsAsNumber(value)
	}
	return schema.convert(value)
}

// keepsZ reports whether a column of one of the ISO types stays as it was sent. The Z
// misleads only what reads the column as a time. An ID, a key or a revision has to match
// those of the events that a job has already stored with the Z.
func keepsZ(column, logicalType string, fields usage.Fields) bool {
	in := fields.Input
	if fields.MayReadAsTime(column) {
		harmless := logicalType == isoTimestamp && fields.Zone == time.UTC
		return harmless && (slices.Contains(in.ID, column) || slices.Contains(in.Key, column))
	}
	if column == in.Revision {
		return logicalType == isoTimestamp // With a Z, a date cannot be read as a revision.
	}
	return fields.UseOf(column) != usage.Unused
}

// bitsAsNumber reads Base64 of a little-endian unsigned integer.
func bitsAsNumber(encoded []byte) ([]byte, error) {
	const maxBytes = 1024
	raw, err := base64.StdEncoding.DecodeString(envelope.TextOf(encoded))
	if err != nil || len(raw) > maxBytes {
		return nil, errNotOfType
	}
	slices.Reverse(raw)
	return new(big.Int).SetBytes(raw).Append(nil, 10), nil
}

// openJSONText lets the job's dotted names reach into a column that has a JSON object as text,
// which is how Debezium sends json, jsonb and hstore. The object replaces the text, unless the job
// also uses the whole column. Then the text stays, and the properties that the job names are added
// beside it, under their dotted names.
func openJSONText(event envelope.Object, column envelope.Property, fields usage.Fields) envelope.Object {
	inner := jsontext.Value(envelope.TextOf(column.Value))
	if !bytes.HasPrefix(bytes.TrimLeft(inner, " \t\r\n"), []byte("{")) {
		return event
	}
	if err := inner.Compact(); err != nil {
		return event
	}
	if !fields.Whole && fields.UseOf(column.Name) == usage.Unused {
		return event.With(column.Name, inner)
	}
	properties, _ := envelope.ObjectOf(inner)
	for _, m := range properties {
		dotted := column.Name + "." + m.Name
		if fields.Reaches(dotted) && !event.Has(dotted) {
			event = append(event, envelope.Property{Name: dotted, Value: m.Value})
		}
	}
	return event
}
