package http

import (
	"maps"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
)

// fields is the members of a request's body that are not null.
type fields map[string]jsontext.Value

// readObject reads a body that is a JSON object with no fields but the known ones.
// It also returns the body as sent.
func readObject(r *http.Request, known ...string) (sent []byte, f fields, err error) {
	text, sent, err := readJSON(r, maxSettingsBytes)
	if err != nil {
		return nil, nil, err
	} else if jsontext.Value(text).Kind() != '{' {
		return nil, nil, fault.New(fault.InvalidRequest, "the body must be a JSON object, with the fields %v", known)
	} else if err := json.Unmarshal(text, &f); err != nil {
		return nil, nil, fault.New(fault.InvalidRequest, "the body is not valid JSON: %s", fault.Syntax(err))
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if !slices.Contains(known, name) {
			return nil, nil, badParameter(name, "is not a field of this request, which takes %v", known)
		} else if f[name].Kind() == 'n' {
			delete(f, name)
		}
	}
	return sent, f, nil
}

// literal returns a string's text, and any other value as written.
func literal(value jsontext.Value) string {
	if value.Kind() == '"' {
		value, _ = jsontext.AppendUnquote(nil, value) // already checked
	}
	return string(value)
}

func timeField(times instant.Parser, f fields, name string, fallback int64) (int64, error) {
	if f[name] == nil {
		return fallback, nil
	}
	t, err := times.Parse([]byte(literal(f[name])))
	if err != nil {
		return 0, badParameter(name, "%s %v", fault.Quote(literal(f[name])), err)
	}
	return t, nil
}

// texts reads one value, or a list of them, as a key's parts are read.
func (f fields) texts(name string) ([]string, error) {
	items := []jsontext.Value{f[name]}
	if f[name] == nil {
		return nil, nil
	} else if f[name].Kind() == '[' {
		items = nil
		_ = json.Unmarshal(f[name], &items) // already checked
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
