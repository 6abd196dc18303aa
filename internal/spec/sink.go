package spec

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/webhook"
)

// Limits on a sink.
const (
	maxURLBytes = 2048
	maxHeaders  = 32
	// maxHeaderBytes limits all the names and values together.
	maxHeaderBytes = 16 << 10
)

// RowVariables are the names that every row has, in an expression over rows.
var RowVariables = []string{"count", "phase", "start", "end"}

// Sink is where the job's commits are delivered. No two sinks of a job have the same ID.
type Sink struct {
	// Endpoint has only its Type in a webhook.
	Endpoint
	// Target is a webhook's. Its Headers are nil if the setting was left out.
	webhook.Target
	// MaxBytes is the size at which a webhook splits a commit into several requests, or 0 never to split one.
	// For a topic it is the size of the largest record, or 0 for Kafka's default.
	MaxBytes int64
	// Where selects the rows that are sent. It is nil if all are.
	Where *expr.Program
	// SkipEmpty is whether a commit with no changes to send is left out.
	SkipEmpty bool
}

// ID tells the sink from the job's others, and is what its cursor is stored under. A webhook's is its URL.
func (s Sink) ID() string {
	if s.Type == Webhook {
		return s.URL.String()
	}
	return string(s.Type) + ":" + s.Connection + "/" + s.Name
}

// WhereSource returns the text of the sink's where, or "" if it has none.
func (s Sink) WhereSource() string {
	if s.Where == nil {
		return ""
	}
	return s.Where.Source
}

// Equal reports whether two sinks send the same requests.
func (s Sink) Equal(o Sink) bool {
	return s.ID() == o.ID() && bytes.Equal(s.Secret, o.Secret) && maps.Equal(s.Headers, o.Headers) &&
		s.MaxBytes == o.MaxBytes && s.WhereSource() == o.WhereSource() && s.SkipEmpty == o.SkipEmpty
}

// sinkItems returns the items of a job's list of sinks.
func sinkItems(job *object) []jsontext.Value {
	value := job.take("sinks")
	if value == nil {
		return nil
	}
	var items []jsontext.Value
	if err := json.Unmarshal(value, &items); err != nil {
		job.fail("sinks", `must be a list such as [{"type": "webhook", "url": "https://example.com/hook"}]`)
	}
	return items
}

// parseSinks reads a job's list of sinks.
func parseSinks(job *object) []Sink {
	items := sinkItems(job)
	if len(items) > MaxSinks {
		job.fail("sinks", "has %d entries, and the limit is %d", len(items), MaxSinks)
		return nil
	}
	var sinks []Sink
	for i, item := range items {
		o := job.parse("sinks."+strconv.Itoa(i), item)
		sink := parseSink(o)
		if sink == nil {
			continue
		}
		if slices.ContainsFunc(sinks, func(earlier Sink) bool { return earlier.ID() == sink.ID() }) {
			o.fail(cmp.Or(sink.Noun(), "url"), "is that of an earlier sink")
		}
		sinks = append(sinks, *sink)
	}
	return sinks
}

// rowCondition is the scope of a sink's where.
var rowCondition = expr.Scope{Variables: RowVariables, Fields: true, Condition: true}

// These bound the max_bytes of a topic, as the Kafka client does.
const minRecordBytes, maxRecordBytes = 512, 64 << 20

// parseSink reads one sink. It returns nil if a webhook's URL is wrong.
func parseSink(o *object) *Sink {
	service := oneOf(o, "type", Webhook, Webhook, Postgres, Kafka)
	if service == Webhook {
		return parseWebhook(o)
	}
	sink := &Sink{Endpoint: readEndpoint(o, service), Where: o.expression("where", rowCondition)}
	if service == Kafka {
		sink.MaxBytes = o.positive("max_bytes")
	}
	checkEndpoint(o, sink.Endpoint, "sink")
	if sink.MaxBytes != 0 && (sink.MaxBytes < minRecordBytes || sink.MaxBytes > maxRecordBytes) {
		o.fail("max_bytes", "must be from %d to %d", minRecordBytes, maxRecordBytes)
	}
	return sink
}

func parseWebhook(o *object) *Sink {
	sink := &Sink{Endpoint: Endpoint{Type: Webhook}}
	address := o.text("url", "")
	secret := o.text("secret", "")
	sink.Headers = parseHeaders(o)
	sink.MaxBytes = o.positive("max_bytes")
	sink.Where = o.expression("where", rowCondition)
	sink.SkipEmpty = o.flag("skip_empty")
	o.refuseUnknown("a webhook")
	o.require("a webhook", "url")

	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || len(address) > maxURLBytes:
		o.fail("url", "must be an http or https URL of at most %d bytes", maxURLBytes)
		return nil
	case u.User != nil:
		o.fail("url", "cannot hold a user or a password, since it is shown: have the receiver check the signature")
		return nil
	}
	sink.URL = u
	sink.Secret = signingKey(o, secret)
	return sink
}

// parseHeaders returns the headers under their canonical names. A value may be a secret, so no
// error quotes one.
func parseHeaders(sink *object) map[string]string {
	headers := map[string]string{}
	defer recordMeaning(sink, "headers", &headers)
	if !sink.has("headers") {
		return nil
	}
	o := sink.child("headers")
	size := 0
	for _, name := range o.names {
		var value string
		err := json.Unmarshal(o.values[name], &value)
		if err != nil || o.values[name].Kind() != '"' {
			o.fail("", "must have a string for each name")
		}
		if err := webhook.CheckHeader(name, value); err != nil {
			o.fail("", "%v", err)
		}
		name = http.CanonicalHeaderKey(name)
		if _, repeated := headers[name]; repeated {
			o.fail("", "has %s twice, since the case of a name does not count", name)
		}
		headers[name] = value
		size += len(name) + len(value)
	}
	if len(headers) > maxHeaders || size > maxHeaderBytes {
		o.fail("", "is over the limit of %d headers and %d KiB", maxHeaders, maxHeaderBytes>>10)
	}
	return headers
}

// signingKey reads a secret as Standard Webhooks writes one, or else takes its bytes.
func signingKey(o *object, secret string) []byte {
	if secret == "" {
		return nil
	}
	encoded, standard := strings.CutPrefix(secret, "whsec_")
	if !standard {
		return []byte(secret)
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil || len(key) == 0 {
		o.fail("secret", `starts with "whsec_", so the rest must be base64`)
	}
	return key
}

// withoutSecrets returns the text of a spec without its sinks' secrets and headers.
func withoutSecrets(job *object, source []byte) []byte {
	var shown [][]byte
	for _, item := range sinkItems(job) {
		shown = append(shown, mergePatch("sinks", item, []byte(`{"secret":null,"headers":null}`)))
	}
	if shown == nil {
		return source
	}
	patch := fmt.Appendf(nil, `{"sinks":[%s]}`, bytes.Join(shown, []byte(",")))
	return mergePatch("", source, patch)
}

// WithoutSinks returns the text of the spec for a copy of the job, which must not deliver again.
func (s *Spec) WithoutSinks() []byte { return mergePatch("", s.Source, []byte(`{"sinks":null}`)) }

// WithSinks returns the text of the spec, in which the list of sinks is written even if it is empty.
func (s *Spec) WithSinks() []byte {
	if len(s.Sinks) > 0 {
		return s.Source
	}
	return mergePatch("", s.Source, []byte(`{"sinks":[]}`))
}

// Sink returns the sink that has an ID, or nil.
func (s *Spec) Sink(id string) *Sink {
	for i := range s.Sinks {
		if s.Sinks[i].ID() == id {
			return &s.Sinks[i]
		}
	}
	return nil
}
