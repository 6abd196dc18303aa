package index

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTableAgreesWithMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for _, tc := range []struct {
		name string
		size int
		hash func() Hash
	}{
		{"even", 50_000, func() Hash { return Hash(r.Uint32()) }},
		{"in a few parts", 50_000, func() Hash { return Hash(r.Uint32() >> 6) }},
		{"crowded around the table's end", 1000, func() Hash { return Hash(r.IntN(200) - 150) }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			table, want := New(), map[Hash][]uint32{}
			var hashes []Hash // one for each number
			var last uint32
			for _, size := range []int{tc.size, tc.size / 2, tc.size, tc.size / 40, tc.size / 3, 0} {
				for len(hashes) < size {
					hash := tc.hash()
					last++
					table.Add(hash, last)
					hashes, want[hash] = append(hashes, hash), append(want[hash], last)
				}
				r.Shuffle(len(hashes), func(a, b int) { hashes[a], hashes[b] = hashes[b], hashes[a] })
				for _, hash := range hashes[size:] {
					table.Remove(hash, want[hash][0])
					want[hash] = want[hash][1:]
				}
				hashes = hashes[:size]
				table.Shrink()
				if table.Len() != size {
					t.Fatalf("Len is %d, want %d", table.Len(), size)
				}
				for hash, numbers := range want {
					if got := slices.Sorted(table.Under(hash)); !slices.Equal(got, numbers) {
						t.Fatalf("under %d: got %v, want %v", hash, got, numbers)
					}
				}
			}
			if table.slots != minSlots {
				t.Errorf("the emptied table has %d slots", table.slots)
			}
		})
	}
}
