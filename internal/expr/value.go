package expr

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
)

// Value is nil, a bool, a num.Decimal, a string, a Time, a List or a Map. No value
// is ever modified.
type Value any

// These are the kinds of Value that are not Go's own.
type (
	// Time is in Unix milliseconds.
	Time int64
	List []Value
	Map  map[string]Value
)

// These are the limits on a value.
const (
	maxValueBytes = 1 << 20
	maxNesting    = 64
)

var errTooLarge = errors.New("the value is over the limit of 1 MiB or 64 levels")

// decodeField reads a field's valid JSON. It gives nil for a field that the event lacks.
func (f *frame) decodeField(text []byte) Value {
	if len(text) == 0 {
		return nil
	}
	f.chargeWork(len(text), 2)
	if text[0] == '{' || text[0] == '[' {
		return must(f.decode(jsontext.NewDecoder(bytes.NewBuffer(text))))
	}
	return must(decodeScalar(text))
}

func decodeScalar(text []byte) (Value, error) {
	switch text[0] {
	case 'n':
		return nil, nil
	case 't', 'f':
		return text[0] == 't', nil
	case '"':
		unquoted, err := jsontext.AppendUnquote(make([]byte, 0, 64), text)
		return string(unquoted), err
	}
	d, err := num.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", fault.Quote(text), err)
	}
	return d, nil
}

// decode reads the decoder's next value.
func (f *frame) decode(dec *jsontext.Decoder) (Value, error) {
	f.chargeWork(1, decodeWork)
	kind := dec.PeekKind()
	if kind != '{' && kind != '[' {
		text, err := dec.ReadValue()
		if err != nil {
			return nil, err
		}
		return decodeScalar(text)
	}
	// For an object, items has its names and values in turn.
	items := List{}
	_, _ = dec.ReadToken() // This is the opening bracket or brace.
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		item, err := f.decode(dec)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := dec.ReadToken(); err != nil || kind == '[' {
		return items, err
	}
	f.chargeWork(len(items), decodeWork)
	fields := make(Map, len(items)/2)
	for pair := range slices.Chunk(items, 2) {
		fields[pair[0].(string)] = pair[1]
	}
	return fields, nil
}

// AppendJSON appends a value, with a map's keys sorted and a time as text. The limit
// on a value's size bounds its work.
func AppendJSON(dst []byte, v Value) ([]byte, error) {
	unlimited := frame{limits: StepsOnly}
	return unlimited.appendJSON(dst, v)
}

func (f *frame) appendJSON(dst []byte, v Value) ([]byte, error) {
	w := jsonWriter{frame: f, text: dst, limit: len(dst) + maxValueBytes}
	if !w.write(v, 0) {
		return dst, errTooLarge
	}
	return w.text, nil
}

// jsonWriter appends a value as JSON, and gives up once the text is longer than limit.
type jsonWriter struct {
	frame *frame
	text  []byte
	limit int
	// keyBytes is the least that the keys of the maps begun so far will take. It stops a
	// value that cannot fit before more of its maps are sorted.
	keyBytes int
}

func (w *jsonWriter) write(v Value, depth int) (fits bool) {
	w.frame.chargeWork(1, encodeWork)
	switch v := v.(type) {
	case bool:
		w.text = strconv.AppendBool(w.text, v)
	case num.Decimal:
		w.frame.chargeRounding(v)
		w.text = v.Append(w.text)
	case string:
		w.frame.chargeWork(len(v), 4)
		w.text = row.AppendText(w.text, v)
	case Time:
		w.text = instant.AppendJSON(w.text, int64(v))
	case List:
		return w.writeItems("[]", len(v), depth, func(i int) Value { return v[i] })
	case Map:
		for name := range v {
			w.keyBytes += len(name) + len(`"":0`)
		}
		if w.keyBytes > maxValueBytes {
			return false
		}
		names := w.frame.sortedKeys(v)
		return w.writeItems("{}", len(v), depth, func(i int) Value {
			w.text = row.AppendText(w.text, names[i])
			w.text = append(w.text, ':')
			return v[names[i]]
		})
	default:
		w.text = append(w.text, "null"...)
	}
	return len(w.text) <= w.limit
}

// writeItems writes n items between brackets. item may write a name before it returns its value.
func (w *jsonWriter) writeItems(brackets string, n, depth int, item func(int) Value) (fits bool) {
	w.text = append(w.text, brackets[0])
	for i := range n {
		if i > 0 {
			w.text = append(w.text, ',')
		}
		if depth == maxNesting || !w.write(item(i), depth+1) {
			return false
		}
	}
	w.text = append(w.text, brackets[1])
	return len(w.text) <= w.limit
}

// describe names a value in an error.
func describe(v Value) string {
	switch v := v.(type) {
	case nil:
		return "nil"
	case string:
		return "the text " + fault.Quote(v)
	case List:
		return "a list"
	case Map:
		return "a map"
	}
	text, _ := AppendJSON(nil, v)
	return fault.Quote(bytes.Trim(text, `"`))
}

// asNumber reads a number, or text that is one.
func (f *frame) asNumber(v Value) (num.Decimal, bool) {
	switch v := v.(type) {
	case num.Decimal:
		return v, true
	case string:
		f.chargeWork(len(v), 3)
		d, err := num.Parse([]byte(v))
		return d, err == nil
	}
	return num.Decimal{}, false
}

func (f *frame) toNumber(v Value) num.Decimal {
	d, ok := f.asNumber(v)
	if !ok {
		fail("%s is not a number", describe(v))
	}
	return d
}

func (f *frame) toInt(v Value) int {
	d := f.toNumber(v)
	f.chargeRounding(d)
	n, ok := d.Int64()
	if !ok || n != int64(int32(n)) {
		fail("%s is not a small whole number", describe(v))
	}
	return int(n)
}

func fromInt(n int) Value { return num.Int(int64(n)) }

// toText returns a scalar value as the text that a key would have for it.
func (f *frame) toText(v Value) string {
	switch v := v.(type) {
	case string:
		f.chargeWork(len(v)/bytesPerStep, 1) // This pays for hashing or comparing the text.
		return v
	case Time:
		f.chargeWork(2, encodeWork)
		return instant.Format(int64(v))
	case nil, List, Map:
		fail("%s is not text", describe(v))
	}
	return string(must(f.appendJSON(nil, v)))
}

func toList(v Value) List {
	list, ok := v.(List)
	if !ok {
		fail("%s is not a list", describe(v))
	}
	return list
}

func toMap(v Value) Map {
	fields, ok := v.(Map)
	if !ok && v != nil {
		fail("%s is not a map", describe(v))
	}
	return fields
}

// truth reads a condition, in which nil is false.
func truth(v Value) bool {
	b, ok := asBool(v)
	if !ok && v != nil {
		fail("%s is not true or false", describe(v))
	}
	return b
}
