package rows

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/engine/keytable"
	"github.com/errata-stream/errata/internal/row"
)

func TestSortRowsAgreesWithIdentityOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	stems := []string{"", "\x00", "é", "seven77", "eight888", "a long stem that keys share"}
	for range 60 {
		keys, names := keytable.New[key](), make([]rowName, 200+r.IntN(1500))
		ends, lengths, step, kinds := 1+r.Int64N(9), 1+r.Int64N(3), int64(1)<<r.IntN(44), 1+r.IntN(len(stems))
		want := make([]row.Identity, len(names))
		for i := range names {
			k := keys.FindOrAdd([]byte(row.KeyOf(stems[len(stems)-1-r.IntN(kinds)], fmt.Sprint(r.IntN(300)))))
			end := (r.Int64N(ends) - ends/2) * step
			names[i] = rowName{row.Span{Start: end - 1 - r.Int64N(lengths)*step, End: end}, k.Prefix, k}
			want[i] = names[i].identity()
		}
		slices.SortFunc(want, row.Identity.Compare)
		sortRows(names, func(n *rowName) rowName { return *n })
		for i, n := range names {
			if n.identity() != want[i] {
				t.Fatalf("row %d of %d is %q %s, want %q %s", i, len(names), n.key.Name, n.Span, want[i].Key, want[i].Span)
			}
		}
	}
}

// BenchmarkSortRows sorts the rows that one window's end makes final.
func BenchmarkSortRows(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 0))
	keys := keytable.New[key]()
	var names []rowName
	for _, n := range random.Perm(10_000) {
		k := keys.FindOrAdd([]byte(row.KeyOf(fmt.Sprint("k", n))))
		names = append(names, rowName{row.Span{Start: 0, End: 60_000}, k.Prefix, k})
	}
	b.Run("radix", func(b *testing.B) {
		for b.Loop() {
			sortRows(slices.Clone(names), func(n *rowName) rowName { return *n })
		}
	})
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			slices.SortFunc(slices.Clone(names), rowName.compare)
		}
	})
}
