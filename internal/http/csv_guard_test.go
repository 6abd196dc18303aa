package http

import (
	"testing"

	"github.com/errata-stream/errata/internal/spec"
)

func TestNoHeaderIsAFormula(t *testing.T) {
	job, err := spec.Parse([]byte(`{"input": {"key": ["=k"]}, "window": {"type": "tumbling", "size": "1s"},
		"aggregates": {"@n": {"fn": "count"}}}`))
	if err != nil {
		t.Fatal(err)
	} else if got := string(csvHeader(job)); got != "'=k,start,end,phase,count,'@n\n" {
		t.Errorf("got %q", got)
	}
}
