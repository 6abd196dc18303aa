package row_test

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/row"
)

func TestKeysBehaveAsTheirParts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"", "", "\x00", "\x01", "\x02", "a", `"`, "é"}
	randomParts := func() []string {
		parts := make([]string, random.IntN(4))
		for i := range parts {
			parts[i] = pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))]
		}
		return parts
	}
	for range 20_000 {
		a, b := randomParts(), randomParts()
		x, y := row.KeyOf(a...), row.KeyOf(b...)
		var printed []string
		if err := json.Unmarshal(x.AppendJSON(nil), &printed); err != nil || !slices.Equal(printed, a) || !slices.Equal(x.Parts(), a) {
			t.Fatalf("%q comes back as %q and prints as %q (%v)", a, x.Parts(), printed, err)
		}
		if cmp.Compare(x, y) != slices.Compare(a, b) || x.HasPrefix(y) != slices.Equal(a[:min(len(a), len(b))], b) {
			t.Fatalf("%q and %q compare differently once encoded", a, b)
		}
	}
}
