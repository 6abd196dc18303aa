package errata

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
)

// readDocument returns a typed value or raw JSON as UTF-8 text, and also as the bytes that it
// was given in. If the value cannot be written as JSON, the error has that code and field.
func readDocument(document json.Marshaler, code fault.Code, field string) (text, given []byte, err error) {
	if decoded, ok := document.(bridge.Text); ok {
		return decoded, decoded, nil
	}
	if isAbsent(document) {
		return nil, nil, fault.InField(code, field, "is required")
	}
	given, err = document.MarshalJSON()
	if err != nil {
		return nil, nil, fault.InField(code, field, "cannot be written as JSON: %v", err)
	}
	text, _, err = charset.Decode(given, "")
	return text, given, err
}

// isAbsent reports whether a document is nil, or holds a nil pointer or slice.
func isAbsent(document json.Marshaler) bool {
	value := reflect.ValueOf(document)
	switch value.Kind() {
	case reflect.Invalid:
		return true
	case reflect.Pointer, reflect.Slice:
		return value.IsNil()
	}
	return false
}

// marshalEvents writes the caller's values as encoding/json does. Events are stored as they
// are written, so "<", ">" and "&" are not escaped.
func marshalEvents(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), nil
}
