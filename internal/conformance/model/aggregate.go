package model

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

type aggregate struct {
	name      string
	Fn, Field string
}

// numeric maps a function to its result, as JSON, over one or more numbers in
// (time, ID) order.
var numeric = map[string]func([]*big.Rat) string{
	"sum": func(ns []*big.Rat) string { return decimal(sum(ns)) },
	"min": func(ns []*big.Rat) string { return decimal(slices.MinFunc(ns, (*big.Rat).Cmp)) },
	"max": func(ns []*big.Rat) string { return decimal(slices.MaxFunc(ns, (*big.Rat).Cmp)) },
	"avg": func(ns []*big.Rat) string {
		mean, _ := new(big.Rat).Quo(sum(ns), big.NewRat(int64(len(ns)), 1)).Float64()
		return strconv.FormatFloat(mean, 'f', -1, 64)
	},
}

func sum(ns []*big.Rat) *big.Rat {
	total := new(big.Rat)
	for _, n := range ns {
		total.Add(total, n)
	}
	return total
}

func (a aggregate) accepts(e *event) bool {
	v := e.fields[a.Field]
	return numeric[a.Fn] == nil || v.text == "" || v.number != nil
}

func (a aggregate) over(events []*event) string {
	var numbers []*big.Rat
	for _, e := range events {
		if v := e.fields[a.Field]; a.Field == "" || v.text != "" {
			numbers = append(numbers, v.number)
		}
	}
	switch {
	case a.Fn == "count":
		return strconv.Itoa(len(numbers))
	case len(numbers) == 0:
		return "null"
	}
	return numeric[a.Fn](numbers)
}

func (as aggregates) over(events []*event) json.RawMessage {
	var values []string
	for _, a := range as {
		values = append(values, strconv.Quote(a.name)+":"+a.over(events))
	}
	return json.RawMessage("{" + strings.Join(values, ",") + "}")
}
