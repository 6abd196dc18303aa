package aggregate_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/aggregate/aggregatetest"
)

// longest is the length of the longest text.
type longest struct{ bytes int }

func (l *longest) Add(args aggregate.Args) { l.bytes = max(l.bytes, len(args.Text(0))) }

// Merge is optional. With it, a correction costs O(log n) and not all the row's events.
func (l *longest) Merge(later aggregate.Accumulator) { l.bytes = max(l.bytes, later.(*longest).bytes) }

func (l *longest) AppendResult(dst []byte) ([]byte, error) {
	return strconv.AppendInt(dst, int64(l.bytes), 10), nil
}

// A spec uses this function as {"fn": "longest@1", "field": "page"}.
func Example() {
	definition := aggregate.Definition{
		Name:      "longest",
		Version:   1,
		Args:      []aggregate.Kind{aggregate.Text},
		New:       func() aggregate.Accumulator { return new(longest) },
		Unordered: true,
	}

	pages := [][]any{{"/"}, {"/pricing"}, {"/docs"}}
	result, err := aggregatetest.Result(definition, nil, pages)
	fmt.Println(string(result), err)
	fmt.Println(aggregatetest.Check(definition, nil, pages))
	// Output:
	// 8 <nil>
	// <nil>
}

// weightedMean is exact, because it computes with fractions and rounds only its result.
type weightedMean struct {
	places         int
	total, weights big.Rat
}

func (m *weightedMean) Add(args aggregate.Args) {
	value, _ := new(big.Rat).SetString(args.Text(0))
	weight, _ := new(big.Rat).SetString(args.Text(1))
	m.total.Add(&m.total, value.Mul(value, weight))
	m.weights.Add(&m.weights, weight)
}

func (m *weightedMean) Merge(later aggregate.Accumulator) {
	other := later.(*weightedMean)
	m.total.Add(&m.total, &other.total)
	m.weights.Add(&m.weights, &other.weights)
}

func (m *weightedMean) AppendResult(dst []byte) ([]byte, error) {
	if m.weights.Sign() == 0 {
		return append(dst, "null"...), nil
	}
	return append(dst, new(big.Rat).Quo(&m.total, &m.weights).FloatString(m.places)...), nil
}

// A spec uses this function as
// {"fn": "weighted_mean@1", "fields": ["price", "quantity"], "options": {"places": 3}}.
func ExampleDefinition_options() {
	definition := aggregate.Definition{
		Name:    "weighted_mean",
		Version: 1,
		Args:    []aggregate.Kind{aggregate.Number, aggregate.Number},
		Configure: func(text json.RawMessage) (func() aggregate.Accumulator, error) {
			options := struct{ Places int }{Places: 2}
			if text != nil {
				if err := json.Unmarshal(text, &options); err != nil {
					return nil, err
				}
			}
			if options.Places < 0 || options.Places > 18 {
				return nil, errors.New("places must be from 0 to 18")
			}
			return func() aggregate.Accumulator { return &weightedMean{places: options.Places} }, nil
		},
		Unordered: true,
	}

	trades := [][]any{{json.Number("10.10"), 2}, {json.Number("10.20"), 1}}
	result, _ := aggregatetest.Result(definition, json.RawMessage(`{"places": 3}`), trades)
	fmt.Println(string(result))
	fmt.Println(aggregatetest.Check(definition, nil, trades))
	fmt.Println(aggregatetest.Check(definition, json.RawMessage(`{"places": 99}`), trades))
	// Output:
	// 10.133
	// <nil>
	// aggregates.weighted_mean.options: places must be from 0 to 18
}
