package rows

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/errata-stream/errata/internal/instant"
)

func TestRowSetAgreesWithArray(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for _, slots := range []int{8, 2 * maxFewRows, 10 * maxFewRows} {
		s, rows := rowSet{last: instant.None}, make([]*liveRow, slots)
		slotOf := func(i int) int64 { return int64(i - slots/2) }
		for range 3000 {
			if i := r.IntN(slots); rows[i] == nil {
				rows[i] = new(liveRow)
				s.add(slotOf(i), rows[i])
			} else {
				rows[i] = nil
				s.remove(slotOf(i))
			}
			i, floor := r.IntN(slots), filedRow{}
			var filed []*liveRow
			for at, found := range rows {
				if found == nil {
					continue
				}
				filed = append(filed, found)
				if at <= i {
					floor = filedRow{slotOf(at), found}
				}
			}
			if s.get(slotOf(i)) != rows[i] || s.floor(slotOf(i)) != floor || !slices.Equal(slices.Collect(s.all()), filed) {
				t.Fatalf("with %d rows, get or floor at %d, or all, is wrong", len(filed), slotOf(i))
			}
		}
		if (s.many != nil) != (slots > maxFewRows) {
			t.Errorf("with %d slots, the set has a tree: %t", slots, s.many != nil)
		}
	}
}
