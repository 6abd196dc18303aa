package intake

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

	"github.com/errata-stream/errata/internal/num"
)

// connectSchema is a Kafka Connect schema, as its JSON converter writes it.
type connectSchema struct {
	Name       string           `json:"name"`  // of the logical type
	Field      string           `json:"field"` // in the struct around it
	Fields     []*connectSchema `json:"fields"`
	Items      *connectSchema   `json:"items"`
	Parameters struct {
		Scale jsontext.Value `json:"scale"`
	} `json:"parameters"`

	byName map[string]*connectSchema
}

// field returns nil for what the schema does not describe.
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

func (s *connectSchema) convertStruct(value []byte) ([]byte, error) {
	members, _ := objectOf(value)
	for i, m := range members {
		converted, err := s.field(m.name).convert(m.value)
		if err != nil {
			return nil, errNotOfType
		}
		members[i].value = converted
	}
	return members.json(), nil
}

// temporal is a logical type that counts units since 1970 or since midnight.
type temporal struct {
	unit   time.Duration
	layout string
}

// None of these has a zone, so a timestamp is read in the job's.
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

func withoutZ(value []byte) []byte { return quoted("%s", strings.TrimSuffix(textOf(value), "Z")) }

var errNotOfType = errors.New("is not a value of the type that its schema names")

// convert replaces the values of logical types by what they stand for.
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
	case s.Name == "org.apache.kafka.connect.data.Decimal" && value[0] == '"': // or else it is a number already
		return decimal(value, textOf(s.Parameters.Scale))
	case s.Name == "io.debezium.data.VariableScaleDecimal":
		parts, _ := objectOf(value)
		return decimal(parts.get("value"), string(parts.get("scale")))
	case value[0] == '{' && s.Fields != nil:
		return s.convertStruct(value)
	case value[0] == '[' && s.Items != nil:
		var items []jsontext.Value
		err := json.Unmarshal(value, &items)
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = s.Items.convert(items[i])
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(items)
	}
	return value, nil
}

func (t temporal) convert(value []byte) ([]byte, error) {
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return nil, errNotOfType
	}
	const day, daysPastAnyYear = int64(24 * time.Hour), 4_000_000
	perDay := day / int64(t.unit)
	days := n / perDay
	at := time.Unix(min(max(days, -daysPastAnyYear), daysPastAnyYear)*86400, n%perDay*int64(t.unit)).UTC()
	switch {
	case t.layout == clockLayout && (n < 0 || days > 0): // MySQL's TIME is also a length of time
		sign, length := "", time.Duration(n)*t.unit
		if n < 0 {
			sign, length = "-", -length
		}
		return quoted("%s%02d%s", sign, length/time.Hour, time.Time{}.Add(length).Format(":04:05.999999999")), nil
	case at.Year() > 9999:
		return quoted("infinity"), nil
	case at.Year() < 1:
		return quoted("-infinity"), nil
	}
	return quoted("%s", at.Format(t.layout)), nil
}

// decimal reads Base64 of a big-endian two's complement integer, to be divided by 10^scale.
func decimal(encoded []byte, scale string) ([]byte, error) {
	const maxBytes = 1024
	raw, err := base64.StdEncoding.DecodeString(textOf(encoded))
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
	return text, nil // too long to compute with, but a number
}
