// Package cloudevents reads CloudEvents 1.0 over HTTP, in the structured, batched and binary modes.
// Whatever the mode, an event comes out in the JSON format of CloudEvents.
package cloudevents

import (
	"bytes"
	"encoding/base64"
	"iter"
	"maps"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/intake/envelope"
	"github.com/errata-stream/errata/internal/row"
)

// Records returns the events of a body in the structured or the batched mode.
func Records(text []byte) iter.Seq2[event.Record, error] {
	return envelope.UnwrapEach(text, unwrap, func() {})
}

// unwrap checks an event in the JSON format, and returns it. If data_base64 has JSON in it, that
// moves to data.
func unwrap(value []byte) ([]byte, *fault.Error) {
	attributes, ok := envelope.ObjectOf(value)
	if !ok {
		return nil, fault.BadEvent("", "a CloudEvent must be a JSON object, and this is %s", fault.Quote(value))
	}
	for _, name := range [...]string{"specversion", "id", "source", "type"} {
		if attributes.Text(name) == "" {
			return nil, fault.BadEvent(name, "must be a string that is not empty: every CloudEvent has it, in binary mode as the header ce-%s", name)
		}
	}
	if version := attributes.Text("specversion"); version != "1.0" {
		return nil, fault.BadEvent("specversion", `%s is not "1.0"`, fault.Quote(version))
	}
	encoded := attributes.Get("data_base64")
	if encoded == nil {
		return value, nil
	}
	if attributes.Get("data") != nil {
		return nil, fault.BadEvent("data_base64", "cannot be given with data")
	}
	data, err := base64.StdEncoding.DecodeString(envelope.TextOf(encoded))
	if err != nil || encoded[0] != '"' {
		return nil, fault.BadEvent("data_base64", "is not Base64 text")
	}
	media, label := charset.ParseContentType(attributes.Text("datacontenttype"))
	payload, failure := jsonData(data, media, label)
	if failure != nil {
		return nil, failure
	}
	if payload == nil {
		return value, nil
	}
	return attributes.Without("data_base64").With("data", payload).JSON(), nil
}

// jsonData returns a payload if it is JSON, and otherwise nil. A payload that has no media type, or
// the one that curl -d sends, counts as JSON if it is valid JSON.
func jsonData(data []byte, media, label string) ([]byte, *fault.Error) {
	declared := strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
	if len(data) == 0 || !declared && media != "" && media != "application/x-www-form-urlencoded" {
		return nil, nil
	}
	text, _, err := charset.Decode(data, label)
	text = bytes.Trim(text, " \t\r\n")
	if err == nil && jsontext.Value(text).IsValid() {
		return text, nil
	}
	if declared {
		return nil, fault.BadEvent("data", "is not valid JSON, though its type is %s", fault.Quote(media))
	}
	return nil, nil
}

// BinaryRecord returns the event of a request in the binary mode, whose headers are the attributes
// and whose body is the data. The record's text is the event in the JSON format, even if the event
// is invalid. A bad header fails the whole request.
func BinaryRecord(header textproto.MIMEHeader, body []byte) (event.Record, error) {
	attributes, err := headerAttributes(header)
	if err != nil {
		return event.Record{}, err
	}
	add := func(name string, value []byte) {
		attributes = append(attributes, envelope.Property{Name: name, Value: value})
	}
	contentType := header.Get("Content-Type")
	media, label := charset.ParseContentType(contentType)
	if media != "" {
		add("datacontenttype", row.AppendText(nil, strings.ToValidUTF8(contentType, "?")))
	}
	data, failure := jsonData(body, media, label)
	if data != nil {
		add("data", data)
	} else if text, ok := textData(body, media, label); ok {
		add("data", row.AppendText(nil, text))
	} else if len(body) > 0 {
		add("data_base64", row.AppendText(nil, base64.StdEncoding.EncodeToString(body)))
	}
	record := event.Record{Line: 1, Text: attributes.JSON(), Err: failure}
	if record.Err == nil {
		_, record.Err = unwrap(record.Text)
	}
	return record, nil
}

// headerAttributes returns the attributes in the headers that start with "ce-", sorted by name.
func headerAttributes(header textproto.MIMEHeader) (envelope.Object, error) {
	var attributes envelope.Object
	for _, key := range slices.Sorted(maps.Keys(header)) {
		name, ok := strings.CutPrefix(strings.ToLower(key), "ce-")
		if !ok {
			continue
		}
		value, ok := headerValue(header[key][0])
		switch {
		case !attributeName.MatchString(name) || name == "data" || name == "datacontenttype":
			return nil, fault.InField(fault.InvalidRequest, "ce-"+name, "is not the header of an attribute: the body is the data, Content-Type is its type, "+
				"and other names have only letters and digits")
		case len(header[key]) > 1:
			return nil, fault.InField(fault.InvalidRequest, "ce-"+name, "is given twice")
		case !ok:
			return nil, fault.InField(fault.InvalidRequest, "ce-"+name, "is not percent-encoded UTF-8: write %% as %%25")
		}
		attributes = append(attributes, envelope.Property{Name: name, Value: row.AppendText(nil, value)})
	}
	return attributes, nil
}

// textData returns a payload as UTF-8, if its media type is one of text and it can be decoded.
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

// headerValue undoes HTTP's quoting, and then one round of percent-encoding. It returns false if
// the result is not valid UTF-8.
func headerValue(value string) (string, bool) {
	unquoted := quotedString.ReplaceAllStringFunc(value, func(s string) string {
		return quotedPair.ReplaceAllString(s[1:len(s)-1], "$1")
	})
	value, err := url.PathUnescape(unquoted)
	return value, err == nil && utf8.ValidString(value)
}
