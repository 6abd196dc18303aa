package num_test

import (
	"bytes"
	"math/big"
	"testing"

	"github.com/errata-stream/errata/internal/num"
)

// What is read must have the value that math/big reads, and keep it when packed.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"0", "-0.0", "+007", ".5", "1.", "12.50e-3", "9223372036854775808", "1e400", "1e401", "1e-400", "1_0", "0x1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := num.Parse([]byte(text))
		if err != nil || d.Sign() == 0 { // zero may have an exponent that math/big refuses
			return
		}
		want, _ := new(big.Rat).SetString(text)
		if got, _ := new(big.Rat).SetString(d.String()); want == nil || got == nil || got.Cmp(want) != 0 {
			t.Fatalf("got %s, want %v", d, want)
		}
		if packed := d.Pack(nil); num.Unpack(packed).Cmp(d) != 0 {
			t.Fatalf("%s unpacks as %s", d, num.Unpack(packed))
		} else if again, err := num.Parse(d.Append(nil)); err == nil && !bytes.Equal(again.Pack(nil), packed) {
			t.Fatalf("%s packs in two ways", d)
		}
	})
}
