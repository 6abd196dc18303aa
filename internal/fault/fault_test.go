package fault_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/fault"
)

func TestFromKeepsACodeAndCallsTheRestInternal(t *testing.T) {
	late := fault.New(fault.Late, "too late")
	if fault.From(fmt.Errorf("wrapped: %w", late)) != late || fault.From(io.EOF).Code != fault.Internal {
		t.Error("wrong code")
	}
}

func TestQuoteCutsBetweenCharacters(t *testing.T) {
	if got, want := fault.Quote("\n"+strings.Repeat("é", 50)), `"\n`+strings.Repeat("é", 39)+`…"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
