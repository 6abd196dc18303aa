package spec_test

import (
	"testing"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/spec"
)

// A job keeps its spec's source, which must mean the same after a restart.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"input":{"format":"debezium","id":null}}`, `{"input":{"format":"cloudevents","decimal":","}}`,
		`{"input":{"id":["a","b"],"time_format":"%d/%m/%Y","decimal":",","revision":"r","where":"v > 1","map":{"m":"hour(time)"},
			"watermark":{"delay":"1h","idle":"1m"}},"timezone":"Europe/Berlin","window":{"type":"sliding","size":"1h","slide":"5m"},
			"trigger":{"type":"count","count":2},"aggregates":{"q":{"fn":"quantile","field":"v","q":0.9},"c":{"fn":"custom","init":0,"step":"acc + v"}}}`,
		`{"inputs":{"a":{"key":"k"},"b":{"from":"j","key":"key.0"}},"join":{"type":"left","left":"a","right":"b","after":"1s","key":"a.x"},
			"window":{"type":"session","gap":"1s","cut":"day"},"aggregates":{"t":{"fn":"top_k","field":"b.v","k":3}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := spec.Parse(text)
		if err != nil {
			if fault.From(err).Code != fault.InvalidSpec {
				t.Fatalf("%v has the code %s", err, fault.From(err).Code)
			}
		} else if again, err := spec.Parse(s.Source); err != nil || !again.Equal(s) {
			t.Fatalf("%s reads again as another spec: %v", s.Source, err)
		}
	})
}
