package record

import (
	"bytes"
	"errors"
	"testing"

	"github.com/errata-stream/errata/internal/store/kv"
)

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	key := []byte("key")
	payload := bytes.Repeat([]byte("payload"), 30)
	for _, how := range []Compression{Plain, S2} {
		value := Encode(key, []byte("before"), payload, how)
		decoded, err := Decode(key, value)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decoded.Payload(); err != nil || !bytes.Equal(got, payload) || string(decoded.Link) != "before" {
			t.Fatalf("got %q after %q, %v", got, decoded.Link, err)
		}
		for _, part := range [][]byte{key, value} {
			for bit := range 8 * len(part) {
				part[bit/8] ^= 1 << (bit % 8)
				if _, err := Decode(key, value); !errors.Is(err, kv.ErrDamaged) {
					t.Fatalf("bit %d: %v", bit, err)
				}
				part[bit/8] ^= 1 << (bit % 8)
			}
		}
	}
}
