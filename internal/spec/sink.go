package spec

import (
	"bytes"
	"encoding/base64"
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
	maxURLBytes    = 2048
	maxHeaders     = 32
	maxHeaderBytes = 16 << 10 // of all names and values
)

// RowVariables are the names that every row has, in an expression over rows.
var RowVariables = []string{"count", "phase", "start", "end"}

// Sink is a webhook that is sent the job's commits. Its URL tells it from the job's others.
// Its Headers are nil if the setting was left out.
type Sink struct {
	webhook.Target
	MaxBytes  int64         // of a body, or 0 never to split a commit
	Where     *expr.Program // over a row, or nil
	SkipEmpty bool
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
	return s.URL.String() == o.URL.String() && bytes.Equal(s.Secret, o.Secret) && maps.Equal(s.Headers, o.Headers) &&
		s.MaxBytes == o.MaxBytes && s.WhereSource() == o.WhereSource() && s.SkipEmpty == o.SkipEmpty
}

func sinkItems(job *object) (items []jsontext.Value) {
	if value := job.take("sinks"); value != nil && json.Unmarshal(value, &items) != nil {
		job.fail("sinks", `must be a list such as [{"type": "webhook", "url": "https://example.com/hook"}]`)
	}
	return items
}

func parseSinks(job *object) (sinks []Sink) {
	items := sinkItems(job)
	if len(items) > MaxSinks {
		job.fail("sinks", "has %d entries, and the limit is %d", len(items), MaxSinks)
		return nil
	}
	for i, item := range items {
		o := job.parse("sinks."+strconv.Itoa(i), item)
		oneOf(o, "type", "webhook", "webhook")
		address, secret := o.text("url", ""), o.text("secret", "")
		headers := parseHeaders(o)
		sink := Sink{
			MaxBytes:  o.positive("max_bytes"),
			Where:     o.expression("where", expr.Scope{Variables: RowVariables, Fields: true, Condition: true}),
			SkipEmpty: parseSkipEmpty(o),
		}
		o.close("a webhook")
		o.require("a webhook", "url")
		u, err := url.Parse(address)
		switch {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || len(address) > maxURLBytes:
			o.fail("url", "must be an http or https URL of at most %d bytes", maxURLBytes)
		case u.User != nil:
			o.fail("url", "cannot hold a user or a password, since it is shown: have the receiver check the signature")
		case slices.ContainsFunc(sinks, func(s Sink) bool { return s.URL.String() == u.String() }):
			o.fail("url", "is that of an earlier sink")
		default:
			sink.Target = webhook.Target{URL: u, Secret: signingKey(o, secret), Headers: headers}
			sinks = append(sinks, sink)
		}
	}
	return sinks
}

func parseSkipEmpty(sink *object) (skip bool) {
	defer means(sink, "skip_empty", &skip)
	if value := sink.take("skip_empty"); value != nil && json.Unmarshal(value, &skip) != nil {
		sink.fail("skip_empty", "must be true or false")
	}
	return skip
}

// parseHeaders returns the headers under their canonical names. No mistake shows a value.
func parseHeaders(sink *object) map[string]string {
	headers := map[string]string{}
	defer means(sink, "headers", &headers)
	if sink.take("headers") == nil {
		return nil
	}
	o := sink.child("headers")
	size := 0
	for _, name := range o.names {
		var value string
		if o.values[name].Kind() != '"' || json.Unmarshal(o.values[name], &value) != nil {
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
	encoded, standard := strings.CutPrefix(secret, "whsec_")
	if secret == "" {
		return nil
	} else if !standard {
		return []byte(secret)
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil || len(key) == 0 {
		o.fail("secret", `starts with "whsec_", so the rest must be base64`)
	}
	return key
}

func withoutSecrets(job *object, source []byte) []byte {
	var shown [][]byte
	for _, item := range sinkItems(job) {
		shown = append(shown, mergePatch("sinks", item, []byte(`{"secret":null,"headers":null}`)))
	}
	if shown == nil {
		return source
	}
	return mergePatch("", source, slices.Concat([]byte(`{"sinks":[`), bytes.Join(shown, []byte(",")), []byte("]}")))
}

// WithoutSinks returns the text of the spec for a copy of the job, which must not deliver again.
func (s *Spec) WithoutSinks() []byte { return mergePatch("", s.Source, []byte(`{"sinks":null}`)) }

// Sink returns the sink that has a URL, or nil.
func (s *Spec) Sink(address string) *Sink {
	for i := range s.Sinks {
		if s.Sinks[i].URL.String() == address {
			return &s.Sinks[i]
		}
	}
	return nil
}
