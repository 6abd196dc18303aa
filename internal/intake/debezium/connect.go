package debezium

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/intake/envelope"
	"github.com/errata-stream/errata/internal/num"
)

// connectSchema is a Kafka Connect schema, as its JSON converter writes it.
type connectSchema struct {
	// Name is the name of the logical type, or "".
	Name string `json:"name"`
	// Field is the value's name in the struct around it.
	Field      string           `json:"field"`
	Fields     []*connectSchema `json:"fields"`
	Items      *connectSchema   `json:"items"`
	Parameters struct {
		Scale jsontext.Value `json:"scale"`
	} `json:"parameters"`

	// byName indexes Fields. The method field builds it on first use.
	byName map[string]*connectSchema
}

// field returns the schema of one of a struct's fields. It returns nil if s is nil or lacks the
// field.
func (s *connectSchema) field(name string) *connectSchema {
	if s == nil {
		return nil
	}
	if s.byName == nil {
		s.byName = map[string]*connectSchema{}
		for _, f := range s.Fields {
			if f != nil {
				s.byName[f.Field] = f
			}
		}
	}
	return s.byName[name]
}

// logicalType returns the name of the logical type of a value, or of an array's items.
// It returns "" if there is none.
func (s *connectSchema) logicalType() string {
	switch {
	case s == nil:
		return ""
	case s.Items != nil:
		return s.Items.logicalType()
	}
	return s.Name
}

// convertStruct converts each field of a struct.
func (s *connectSchema) convertStruct(value []byte) ([]byte, error) {
	properties, _ := envelope.ObjectOf(value)
	for i, m := range properties {
		converted, err := s.field(m.Name).convert(m.Value)
		if err != nil {
			return nil, errNotOfType
		}
		properties[i].Value = converted
	}
	return properties.JSON(), nil
}

// temporal is a logical type that counts units since 1970 or since midnight.
type temporal struct {
	unit   time.Duration
	layout string
}

// None of the temporal types has a zone, so these layouts write none. A timestamp is then read in
// the job's zone.
const (
	dateLayout      = "2006-01-02"
	clockLayout     = "15:04:05.999999999"
	timestampLayout = dateLayout + "T" + clockLayout
)

var temporals = map[string]temporal{
	"io.debezium.time.Date":                   {24 * time.Hour, dateLayout},
	"io.debezium.time.Timestamp":              {time.Millisecond, timestampLayout},
	"io.debezium.time.MicroTimestamp":         {time.Microsecond, timestampLayout},
	"io.debezium.time.NanoTimestamp":          {time.Nanosecond, timestampLayout},
	"io.debezium.time.Time":                   {time.Millisecond, clockLayout},
	"io.debezium.time.MicroTime":              {time.Microsecond, clockLayout},
	"io.debezium.time.NanoTime":               {time.Nanosecond, clockLayout},
	"org.apache.kafka.connect.data.Date":      {24 * time.Hour, dateLayout},
	"org.apache.kafka.connect.data.Timestamp": {time.Millisecond, timestampLayout},
	"org.apache.kafka.connect.data.Time":      {time.Millisecond, clockLayout},
}

// Debezium writes these logical types with a Z, although their columns have no zone.
const (
	isoDate      = "io.debezium.time.IsoDate"
	isoTime      = "io.debezium.time.IsoTime"
	isoTimestamp = "io.debezium.time.IsoTimestamp"
)

func isISO(logicalType string) bool {
	return logicalType == isoDate || logicalType == isoTime || logicalType == isoTimestamp
}

func withoutZ(value []byte) []byte {
	return envelope.Quoted("%s", strings.TrimSuffix(envelope.TextOf(value), "Z"))
}

var errNotOfType = errors.New("is not a value of the type that its schema names")

// convert replaces each value of a logical type with the JSON that it stands for. s may be nil.
func (s *connectSchema) convert(value []byte) ([]byte, error) {
	if s == nil || value[0] == 'n' {
		return value, nil
	}
	if t, ok := temporals[s.Name]; ok {
		return t.convert(value)
	}
	switch {
	case isISO(s.Name) && value[0] == '"':
		return withoutZ(value), nil
	case s.Name == "org.apache.kafka.connect.data.Decimal" && value[0] == '"':
		// A decimal that is not a string is a number already.
		return decimal(value, envelope.TextOf(s.Parameters.Scale))
	case s.Name == "io.debezium.data.VariableScaleDecimal":
		parts, _ := envelope.ObjectOf(value)
		return decimal(parts.Get("value"), string(parts.Get("scale")))
	case value[0] == '{' && s.Fields != nil:
		return s.convertStruct(value)
	case value[0] == '[' && s.Items != nil:
		return s.convertArray(value)
	}
	return value, nil
}

// convertArray converts each item of an array.
func (s *connectSchema) convertArray(value []byte) ([]byte, error) {
	var items []jsontext.Value
	if err := json.Unmarshal(value, &items); err != nil {
		return nil, err
	}
	for i, item := range items {
		converted, err := s.Items.convert(item)
		if err != nil {
			return nil, err
		}
		items[i] = converted
	}
	return json.Marshal(items)
}

// convert writes a count of the type's units as a date, a time of day or a timestamp.
func (t temporal) convert(value []byte) ([]byte, error) {
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return nil, errNotOfType
	}
	const day = int64(24 * time.Hour)
	const daysPastAnyYear = 4_000_000
	perDay := day / int64(t.unit)
	days := n / perDay
	at := time.Unix(min(max(days, -daysPastAnyYear), daysPastAnyYear)*86400, n%perDay*int64(t.unit)).UTC()
	switch {
	case t.layout == clockLayout && (n < 0 || days > 0):
		// MySQL's TIME can also be a duration, which may be negative or longer than a day.
		sign := ""
		length := time.Duration(n) * t.unit
		if n < 0 {
			sign = "-"
			length = -length
		}
		return envelope.Quoted("%s%02d%s", sign, length/time.Hour, time.Time{}.Add(length).Format(":04:05.999999999")), nil
	case at.Year() > 9999:
		return envelope.Quoted("infinity"), nil
	case at.Year() < 1:
		return envelope.Quoted("-infinity"), nil
	}
	return envelope.Quoted("%s", at.Format(t.layout)), nil
}

// decimal reads Base64 of a big-endian two's complement integer, to be divided by 10^scale.
func decimal(encoded []byte, scale string) ([]byte, error) {
	const maxBytes = 1024
	raw, err := base64.StdEncoding.DecodeString(envelope.TextOf(encoded))
	places, badScale := strconv.ParseInt(scale, 10, 32)
	if err != nil || badScale != nil || len(raw) == 0 {
		return nil, errNotOfType
	}
	if len(raw) > maxBytes {
		return nil, num.ErrRange
	}
	n := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	text := fmt.Appendf(nil, "%de%d", n, -places)
	if d, err := num.Parse(text); err == nil {
		return d.Append(nil), nil
	}
	return text, nil // The number is too long to compute with, but it can still be kept.
}
