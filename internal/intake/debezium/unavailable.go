package debezium

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/intake/envelope"
)

// placeholder is what Debezium sends for a long value that an update left alone and the
// database left out of its log. It has to fit the column's type, so it has several forms.
const placeholder = "__debezium_unavailable_value"

// placeholderTexts are the forms that are JSON strings. The placeholder's Base64 has no
// character that the URL-safe alphabet changes.
var placeholderTexts = []string{
	placeholder,
	base64.StdEncoding.EncodeToString([]byte(placeholder)),
	base64.RawURLEncoding.EncodeToString([]byte(placeholder)),
	hex.EncodeToString([]byte(placeholder)),
	"b68a35a7-17ad-35b3-af2a-ae46edb4545a", // This is the version 3 UUID of its bytes.
}

// maxPlaceholderBytes is more than any form takes. It saves parsing values that are really long.
const maxPlaceholderBytes = 8 << 10

// isUnavailable reports whether a column's value, as Debezium sent it, is the placeholder.
// No form could be real data, so the column's type is not needed.
func isUnavailable(value []byte) bool {
	if len(value) < len(placeholder) || len(value) > maxPlaceholderBytes {
		return false
	}
	switch value[0] {
	case '"':
		return isUnavailableText(value)
	case '{':
		return isUnavailableMap(value)
	case '[':
		var items []jsontext.Value
		_ = json.Unmarshal(value, &items) // The value is a valid array.
		return len(items) == 1 && isUnavailableText(items[0]) || spellsPlaceholder(items)
	}
	return false
}

func isUnavailableText(value []byte) bool {
	if bytes.HasPrefix(value, []byte(`"{`)) && bytes.Contains(value, []byte(placeholder)) {
		hstore := jsontext.Value(envelope.TextOf(value))
		return hstore.IsValid() && isUnavailableMap(hstore)
	}
	return value[0] == '"' && slices.Contains(placeholderTexts, string(value[1:len(value)-1]))
}

// isUnavailableMap reports whether a valid JSON object is the form for an hstore.
func isUnavailableMap(value []byte) bool {
	entries, _ := envelope.ObjectOf(value)
	return len(entries) == 1 && entries[0].Name == placeholder
}

// spellsPlaceholder reports whether an array has one number for each byte of the placeholder.
func spellsPlaceholder(items []jsontext.Value) bool {
	if len(items) != len(placeholder) {
		return false
	}
	for i, item := range items {
		if significantDigits(item) != strings.TrimRight(strconv.Itoa(int(placeholder[i])), "0") {
			return false
		}
	}
	return true
}

// significantDigits returns the digits of an integer, a float or an encoded decimal,
// without the zeros at their end. A decimal's scale only adds such zeros.
func significantDigits(number []byte) string {
	if parts, isStruct := envelope.ObjectOf(number); isStruct {
		number = parts.Get("value")
	}
	if bytes.HasPrefix(number, []byte(`"`)) {
		number, _ = decimal(number, "0") // Any other text gives no digits.
	}
	return strings.TrimRight(strings.Replace(string(number), ".", "", 1), "0")
}
