package num_test

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/errata-stream/errata/internal/num"
)

var (
	plain = regexp.MustCompile(`^(0|-?([1-9]\d*|(0|[1-9]\d*)\.\d*[1-9]))$`)
	edges = []string{"0", "1", "9007199254740992", "9007199254740993", "999999999999999999", "1000000000000000000",
		"4611686018427387904", "9223372036854775807", "9223372036854775808", "18446744073709551616"}
)

func randomText(random *rand.Rand) string {
	digits := edges[random.IntN(len(edges))]
	if random.IntN(2) == 0 {
		digits = ""
		for range 1 + random.IntN([]int{4, 20, 60}[random.IntN(3)]) {
			digits += strconv.Itoa(random.IntN(10))
		}
	}
	if point := random.IntN(len(digits)); random.IntN(3) == 0 {
		digits = digits[:point] + "." + digits[point:]
	}
	reach := []int{0, 0, 2, 20, 330}[random.IntN(5)]
	return strings.TrimSuffix(fmt.Sprintf("%s%se%d", "-"[:random.IntN(2)], digits, random.IntN(2*reach+1)-reach), "e0")
}

func rat(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

func TestArithmeticAgreesWithMathBig(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		x, y := randomText(random), randomText(random)
		a, errA := num.Parse([]byte(x))
		b, errB := num.Parse([]byte(y))
		if errA != nil || errB != nil {
			t.Fatal(x, y, errA, errB)
		}
		expect := func(what string, ok bool) {
			if !ok {
				t.Fatalf("%s is wrong for %s and %s", what, x, y)
			}
		}
		sum, want := a.Add(b), new(big.Rat).Add(rat(x), rat(y))
		expect("Add", sum.Rat().Cmp(want) == 0)
		expect("String", plain.MatchString(sum.String()) && rat(sum.String()).Cmp(want) == 0)
		expect("Cmp", a.Cmp(b) == rat(x).Cmp(rat(y)))
		expect("Pack", num.Unpack(sum.Pack(nil)).Cmp(sum) == 0)
		expect("Below", a.Below(11) == (new(big.Rat).Abs(rat(x)).Cmp(rat("1e11")) < 0))

		shift := random.Int32N(10) - 6
		scaled := new(big.Rat).Mul(rat(x), rat(fmt.Sprint("1e", shift)))
		floor := new(big.Int).Div(scaled.Num(), scaled.Denom())
		got, fits := a.Floor(shift)
		expect("Floor", fits == floor.IsInt64() && (!fits || got == floor.Int64()))

		n := 1 + random.Int64N(1000)
		mean, _ := want.Quo(want, big.NewRat(n, 1)).Float64()
		printed, _ := strconv.ParseFloat(string(sum.AppendQuotient(nil, n)), 64)
		expect("AppendQuotient", printed == mean)
	}
}

func TestParseLimits(t *testing.T) {
	for want, texts := range map[error][]string{
		nil:           {"1e400", "1e-400", "0e99999999999", strings.Repeat("9", 60), "1." + strings.Repeat("0", 99), "+.5", "007"},
		num.ErrRange:  {"1e401", "10e400", "0.1e-400", "1e99999999999", strings.Repeat("9", 61)},
		num.ErrSyntax: {"", "-", ".", "1e", "e1", "1 ", "0x10", "1_0", "NaN", "Infinity", "1.2.3", "--1"},
	} {
		for _, text := range texts {
			if _, err := num.Parse([]byte(text)); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", text, err, want)
			}
		}
	}
}
