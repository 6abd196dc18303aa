package num_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/errata-stream/errata/internal/num"
)

func TestParseDigitsAgreesWithStrconv(t *testing.T) {
	const maxDigits = 18
	r := rand.New(rand.NewPCG(1, 0))
	for range 50_000 {
		text := make([]byte, r.IntN(maxDigits+3))
		for i := range text {
			text[i] = byte('0' + r.IntN(10))
		}
		if len(text) > 0 && r.IntN(2) == 0 {
			text[r.IntN(len(text))] = byte(r.IntN(256))
		}
		want, err := strconv.ParseUint(string(text), 10, 64)
		wantOK := err == nil && len(text) <= maxDigits
		if got, ok := num.ParseDigits(text); ok != wantOK || ok && uint64(got) != want {
			t.Fatalf("%q gives %d, %v", text, got, ok)
		}
	}
}
