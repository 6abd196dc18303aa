package event

import (
	"cmp"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/row"
)

func checkRising(t *testing.T, order Order, ids ...string) {
	t.Helper()
	for i, a := range ids {
		for k, b := range ids {
			got := order.Compare(Position{ID: []byte(a)}, Position{ID: []byte(b)})
			if cmp.Compare(got, 0) != cmp.Compare(i, k) {
				t.Errorf("%q against %q gives %d", a, b, got)
			}
		}
	}
}

func TestOrderOfIDs(t *testing.T) {
	checkRising(t, Order{}, "9", "z", "~", "10", "998", "b:1", "~1-", "1000", "a:10", "~1-x", "~1-2", "~1-10", "~2-1", "~10-1")
	checkRising(t, Order{named: true}, "app2:9", "app:9", "app:10", "web:1", "web:~1-2", "app:~1-10", "app:~2-1")
	checkRising(t, Order{firstEdition: true}, "10", "9", "~1-10", "~1-2")
	var pairs []string
	for _, ids := range []string{"l:9", "l:9 r:9", "l:9 r:10", "l:9 r:~1-2", "l:10", "l:10 r:1"} {
		pairs = append(pairs, string(row.KeyOf(strings.Fields(ids)...)))
	}
	checkRising(t, Order{named: true}.OfPairs(), pairs...)
}
