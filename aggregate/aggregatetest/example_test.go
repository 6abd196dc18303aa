package aggregatetest_test

import (
	"fmt"
	"strconv"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/aggregate/aggregatetest"
)

// flags is the bitwise OR of whole numbers.
type flags struct{ bits int64 }

func (f *flags) Add(args aggregate.Args) {
	bits, _ := args.Int64(0)
	f.bits |= bits
}

// Remove is wrong: another event may have set the same bits.
func (f *flags) Remove(args aggregate.Args) bool {
	bits, _ := args.Int64(0)
	f.bits &^= bits
	return true
}

func (f *flags) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendInt(dst, f.bits, 10), nil
}

func ExampleCheck() {
	definition := aggregate.Definition{
		Name:    "flags",
		Version: 1,
		Args:    []aggregate.Kind{aggregate.Number},
		New:     func() aggregate.Accumulator { return new(flags) },
	}
	// A test would pass the error to t.Fatal.
	fmt.Println(aggregatetest.Check(definition, nil, [][]any{{1}}))
	// Output:
	// flags@1 breaks the law that Remove undoes Add: removing [[1]] gives 0 instead of 1; the events are [[1] [1]]
}
