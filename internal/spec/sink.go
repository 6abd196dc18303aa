package spec

import (
	"bytes"
	"encoding/base64"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const maxURLBytes = 2048

// Sink is a webhook that is sent every commit. Its URL tells it from the job's others.
type Sink struct {
	URL    *url.URL
	Secret []byte // the signing key, or nil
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
			sinks = append(sinks, Sink{u, signingKey(o, secret)})
		}
	}
	return sinks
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
		shown = append(shown, mergePatch("sinks", item, []byte(`{"secret":null}`)))
	}
	if shown == nil {
		return source
	}
	return mergePatch("", source, slices.Concat([]byte(`{"sinks":[`), bytes.Join(shown, []byte(",")), []byte("]}")))
}

// WithoutSinks returns the spec for a copy of the job, which must not deliver again.
func (s *Spec) WithoutSinks() (*Spec, error) {
	return Parse(mergePatch("", s.Source, []byte(`{"sinks":null}`)))
}

// HasSink reports whether one of the sinks has a URL.
func (s *Spec) HasSink(address string) bool {
	return slices.ContainsFunc(s.Sinks, func(sink Sink) bool { return sink.URL.String() == address })
}
