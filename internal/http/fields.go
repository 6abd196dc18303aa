package http

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
)

// fields is a request's body that is a JSON object. Its values are valid JSON.
type fields map[string]jsontext.Value

// readObject reads a body that is a JSON object with no fields but the known ones, and leaves out those that are null. It also
// returns the body as it was sent.
func readObject(r *http.Request, known ...string) (sent []byte, body fields, err error) {
	sent, body, err = readObjectWithNulls(r, known...)
	maps.DeleteFunc(body, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
	return sent, body, err
}

// readObjectWithNulls is readObject, and keeps the fields that are null.
func readObjectWithNulls(r *http.Request, known ...string) (sent []byte, body fields, err error) {
	text, sent, err := readJSON(r, maxSettingsBytes)
	if err != nil {
		return nil, nil, err
	}
	if jsontext.Value(text).Kind() != '{' {
		return nil, nil, fault.New(fault.InvalidRequest, "the body must be a JSON object, with the fields %v", known)
	}
	if err := json.Unmarshal(text, &body); err != nil {
		return nil, nil, fault.New(fault.InvalidRequest, "the body is not valid JSON: %s", fault.Syntax(err))
	}
	for _, name := range slices.Sorted(maps.Keys(body)) {
		if !slices.Contains(known, name) {
			return nil, nil, badParameter(name, "is not a field of this request, which takes %v", known)
		}
	}
	return sent, body, nil
}

// literal returns the text of a valid JSON string, and any other value as it is written.
func literal(value jsontext.Value) string {
	if value.Kind() == '"' {
		value, _ = jsontext.AppendUnquote(nil, value)
	}
	return string(value)
}

// document returns a field for the library to read. It is nil if the body lacks the field, which
// the library takes for no document.
func (f fields) document(name string) bridge.Text { return bridge.Text(f[name]) }

// time reads a field as a time, and returns nil if the body lacks it.
func (f fields) time(times instant.Parser, name string) (*time.Time, error) {
	if f[name] == nil {
		return nil, nil
	}
	text := literal(f[name])
	milliseconds, err := times.Parse([]byte(text))
	if err != nil {
		return nil, badParameter(name, "%s %v", fault.Quote(text), err)
	}
	return new(time.UnixMilli(milliseconds)), nil
}

// duration reads a field as a length of time in milliseconds, and returns 0 if the body lacks it.
func (f fields) duration(name string) (int64, error) {
	if f[name] == nil {
		return 0, nil
	}
	text := literal(f[name])
	length, err := instant.ParseDuration(text)
	if err != nil {
		return 0, badParameter(name, "%s %v", fault.Quote(text), err)
	}
	if length <= 0 {
		return 0, badParameter(name, "must be longer than zero")
	}
	return length, nil
}

// texts reads a field that is one value or a list of them, in the way that a key's parts are read.
func (f fields) texts(name string) ([]string, error) {
	if f[name] == nil {
		return nil, nil
	}
	var items []jsontext.Value
	if f[name].Kind() == '[' {
		_ = json.Unmarshal(f[name], &items) // It is a valid array.
	} else {
		items = append(items, f[name])
	}
	list := make([]string, len(items))
	for i, item := range items {
		text, err := event.KeyText(item)
		if err != nil {
			return nil, badParameter(name, "%s %v", fault.Quote(item), err)
		}
		list[i] = string(text)
	}
	return list, nil
}

// decodeField sets a value to a field, unless the body lacks it. what says what the field must be.
func decodeField[T any](f fields, name string, to *T, what string) error {
	if f[name] != nil && json.Unmarshal(f[name], to) != nil {
		return badParameter(name, "must be %s", what)
	}
	return nil
}
