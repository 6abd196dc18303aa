package intake

import (
	"bytes"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/row"
)

// unwrapCloudEvent checks an event in the JSON format of CloudEvents 1.0, which is
// also the form that is kept. JSON in data_base64 moves to data.
func unwrapCloudEvent(value []byte) ([]byte, *fault.Error) {
	event, ok := objectOf(value)
	if !ok {
		return nil, invalid("", "a CloudEvent must be a JSON object, and this is %s", fault.Quote(value))
	}
	for _, name := range [...]string{"specversion", "id", "source", "type"} {
		if event.text(name) == "" {
			return nil, invalid(name, "must be a string that is not empty: every CloudEvent has it, in binary mode as the header ce-%s", name)
		}
	}
	if version := event.text("specversion"); version != "1.0" {
		return nil, invalid("specversion", `%s is not "1.0"`, fault.Quote(version))
	}
	encoded := event.get("data_base64")
	if encoded == nil {
		return value, nil
	}
	if event.get("data") != nil {
		return nil, invalid("data_base64", "cannot be given with data")
	}
	data, err := base64.StdEncoding.DecodeString(textOf(encoded))
	if err != nil || encoded[0] != '"' {
		return nil, invalid("data_base64", "is not Base64 text")
	}
	media, label := mediaType(event.text("datacontenttype"))
	if data, err := jsonData(data, media, label); err != nil {
		return nil, err
	} else if data != nil {
		return event.without("data_base64").with("data", data).json(), nil
	}
	return value, nil
}

// jsonData returns a payload if it is JSON, and else nil. One with no type, or with
// that of curl -d, is JSON if it can be.
func jsonData(data []byte, media, label string) ([]byte, *fault.Error) {
	declared := strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
	if len(data) == 0 || !declared && media != "" && media != "application/x-www-form-urlencoded" {
		return nil, nil
	}
	text, _, err := charset.Decode(data, label)
	text = bytes.Trim(text, whitespace)
	if err == nil && jsontext.Value(text).IsValid() {
		return text, nil
	}
	if declared {
		return nil, invalid("data", "is not valid JSON, though its type is %s", fault.Quote(media))
	}
	return nil, nil
}

// readBinaryEvent reads a request whose headers are the attributes and whose body is the data.
func (b *Body) readBinaryEvent(r Request, media, label string) error {
	var event object
	for _, header := range slices.Sorted(maps.Keys(r.Header)) {
		name, ok := strings.CutPrefix(strings.ToLower(header), "ce-")
		if !ok {
			continue
		}
		value, ok := headerValue(r.Header[header][0])
		switch {
		case !attributeName.MatchString(name) || name == "data" || name == "datacontenttype":
			return badHeader("ce-"+name, "is not the header of an attribute: the body is the data, Content-Type is its type, "+
				"and other names have only letters and digits")
		case len(r.Header[header]) > 1:
			return badHeader("ce-"+name, "is given twice")
		case !ok:
			return badHeader("ce-"+name, "is not percent-encoded UTF-8: write %% as %%25")
		}
		event = append(event, member{name, row.AppendText(nil, value)})
	}
	if media != "" {
		event = append(event, member{"datacontenttype", row.AppendText(nil, strings.ToValidUTF8(r.Header.Get("Content-Type"), "?"))})
	}
	data, err := jsonData(r.Body, media, label)
	if data != nil {
		event = append(event, member{"data", data})
	} else if text, ok := textData(r.Body, media, label); ok {
		event = append(event, member{"data", row.AppendText(nil, text)})
	} else if len(r.Body) > 0 {
		event = append(event, member{"data_base64", quoted("%s", base64.StdEncoding.EncodeToString(r.Body))})
	}
	b.Content = event.json()
	if err == nil {
		_, err = unwrapCloudEvent(b.Content)
	}
	b.Records = func(yield func(Record, error) bool) { yield(Record{Line: 1, Text: b.Content, Err: err}, nil) }
	return nil
}

func textData(data []byte, media, label string) ([]byte, bool) {
	if len(data) == 0 || !strings.HasPrefix(media, "text/") && !strings.HasSuffix(media, "xml") {
		return nil, false
	}
	text, _, err := charset.Decode(data, label)
	return text, err == nil && utf8.Valid(text)
}

var (
	attributeName = regexp.MustCompile(`^[a-z0-9]+$`)
	quotedString  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	quotedPair    = regexp.MustCompile(`\\(.)`)
)

// headerValue undoes HTTP's quoting, and then one round of percent-encoding.
func headerValue(value string) (string, bool) {
	value, err := url.PathUnescape(quotedString.ReplaceAllStringFunc(value, func(s string) string {
		return quotedPair.ReplaceAllString(s[1:len(s)-1], "$1")
	}))
	return value, err == nil && utf8.ValidString(value)
}
