package intake

import (
	"bytes"
	"iter"
	"net/textproto"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/event"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/intake/cloudevents"
	"github.com/errata-stream/errata/internal/intake/debezium"
	"github.com/errata-stream/errata/internal/intake/envelope"
	"github.com/errata-stream/errata/internal/row"
	"github.com/errata-stream/errata/internal/spec"
)

// An event gets these fields from its message, but only if the job uses them.
const (
	keyField       = "_key"
	timestampField = "_timestamp"
)

// Message is one record of a topic or a stream.
type Message struct {
	Key, Value []byte
	// IsTombstone is whether the message says that its key is deleted.
	IsTombstone bool
	// Time is the broker's, in milliseconds.
	Time int64
	// Header is needed only for CloudEvents, whose attributes it names as HTTP does. It may be nil.
	Header textproto.MIMEHeader
}

// MessageDecoder turns the messages of one input into events. It is for one goroutine.
type MessageDecoder struct {
	input                  *spec.Input
	changes                *debezium.Reader
	usesKey, usesTimestamp bool
}

// NewMessageDecoder returns a decoder for the input that has an index in a spec.
func NewMessageDecoder(job *spec.Spec, input int) *MessageDecoder {
	fields := FieldsOf(job, input)
	return &MessageDecoder{
		input: fields.Input, changes: debezium.NewReader(fields),
		usesKey: fields.Reaches(keyField), usesTimestamp: fields.Reaches(timestampField),
	}
}

// CheckMessageFields refuses a spec that reads a field of messages which a job's stored events lack, since its
// present spec does not use that.
func CheckMessageFields(present, next *spec.Spec) error {
	for i, in := range next.Inputs {
		earlier := slices.Index(present.InputNames(), in.Name)
		if in.Source == nil || in.ReadsTable() || earlier < 0 {
			continue
		}
		for _, field := range []string{keyField, timestampField} {
			if FieldsOf(next, i).Reaches(field) && !FieldsOf(present, earlier).Reaches(field) {
				return fault.InField(fault.InvalidSpec, in.Path("source"), "has stored its events without %s, which the job has not used so far: "+
					"create a new job, which reads the source again", field)
			}
		}
	}
	return nil
}

// NeedsHeader reports whether Decode looks at a message's Header.
func (d *MessageDecoder) NeedsHeader() bool { return d.input.Format == spec.CloudEvents }

// Decode appends the records of a message, which are bad ones if it cannot be read. They may point into the message.
func (d *MessageDecoder) Decode(records []event.Record, m *Message) []event.Record {
	if m.IsTombstone {
		return append(records, d.retraction(m.Key))
	}
	first := len(records)
	records, err := d.appendEvents(records, m)
	if err != nil {
		return append(records[:first], event.Record{Text: m.Value, Err: fault.BadEvent(fault.From(err).Field, "%s", fault.From(err).Detail)})
	}
	for i := first; i < len(records) && (d.usesKey || d.usesTimestamp); i++ {
		d.addFields(&records[i], m)
	}
	return records
}

// appendEvents appends the events in a message's value. After an error, none of them counts.
func (d *MessageDecoder) appendEvents(records []event.Record, m *Message) ([]event.Record, error) {
	if m.Header.Get("Ce-Specversion") != "" {
		record, err := cloudevents.BinaryRecord(m.Header, m.Value)
		return append(records, record), err
	}
	text := m.Value
	if !bytes.HasPrefix(text, []byte(`{"`)) { // That start settles the encoding, and nearly all messages have it.
		var err error
		text, _, err = charset.Decode(text, "")
		if err != nil {
			return records, err
		}
	}
	text = bytes.Trim(text, whitespace)
	var events iter.Seq2[event.Record, error]
	switch {
	case len(text) == 0:
		return records, fault.BadEvent("", "the value is empty, and only a null one is a tombstone")
	case text[0] == 0:
		return records, fault.BadEvent("", "the value starts with a zero byte, as those of a schema registry do: only plain JSON can be read")
	case d.input.Format == spec.CloudEvents:
		events = cloudevents.Records(text)
	case d.input.Format == spec.Debezium:
		events = d.changes.Records(text, func(string, ...any) {})
	case text[0] == '[' || bytes.IndexByte(text, '\n') >= 0:
		events = envelope.UnwrapEach(text, func(value []byte) ([]byte, *fault.Error) { return value, nil }, func() {})
	default:
		return append(records, event.Record{Text: text}), nil
	}
	return appendAll(records, events)
}

func appendAll(records []event.Record, more iter.Seq2[event.Record, error]) ([]event.Record, error) {
	for record, err := range more {
		if err != nil {
			return records, err
		}
		records = append(records, record)
	}
	return records, nil
}

// addFields gives an event those of its message's fields that the job uses.
func (d *MessageDecoder) addFields(record *event.Record, m *Message) {
	fields, isObject := objectIn(record.Text)
	if record.Err != nil || !isObject {
		return
	}
	if d.usesKey && m.Key != nil {
		fields = fields.With(keyField, row.AppendText(nil, m.Key))
	}
	if d.usesTimestamp {
		fields = fields.With(timestampField, instant.AppendJSON(nil, m.Time))
	}
	record.Text = fields.JSON()
}

// objectIn is envelope.ObjectOf for any text.
func objectIn(text []byte) (_ envelope.Object, isObject bool) {
	if !jsontext.Value(text).IsValid() {
		return nil, false
	}
	return envelope.ObjectOf(bytes.Trim(text, whitespace))
}

// retraction returns the record that retracts the event whose ID a key gives.
func (d *MessageDecoder) retraction(key []byte) event.Record {
	fields, isID := d.idFields(key)
	if !isID {
		why := fault.BadEvent("", "the key of a tombstone must be the event's ID: the value of %s, or a JSON object that has it",
			strings.Join(d.input.ID, " and "))
		return event.Record{Text: key, Err: why}
	}
	return event.Record{Text: fields.With("_op", []byte(`"retract"`)).JSON()}
}

// idFields returns the fields of an event that a key gives: itself, its members, or its items in the order of the ID's.
func (d *MessageDecoder) idFields(key []byte) (fields envelope.Object, isID bool) {
	id := d.input.ID
	if len(key) == 0 {
		return nil, false
	}
	if slices.Equal(id, []string{keyField}) {
		return fields.With(keyField, row.AppendText(nil, key)), true
	}
	if members, isObject := objectIn(key); isObject {
		if payload, isWrapped := envelope.ObjectOf(members.Get("payload")); isWrapped && members.Has("schema") {
			return payload, true // Kafka Connect writes a key so.
		}
		return members, true
	}
	if len(id) == 1 {
		if key[0] != '"' || !jsontext.Value(key).IsValid() {
			key = row.AppendText(nil, key)
		}
		return fields.With(id[0], key), true
	}
	var items []jsontext.Value
	if json.Unmarshal(key, &items) != nil || len(items) != len(id) {
		return nil, false
	}
	for i, item := range items {
		fields = fields.With(id[i], item)
	}
	return fields, true
}
