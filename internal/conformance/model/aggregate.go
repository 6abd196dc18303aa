package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

type aggregate struct {
	name                      string
	Fn, Field, Weight         string
	Method, By                string
	Delta                     bool
	Per                       duration
	Where                     condition
	K                         int
	Q                         json.Number
	Init, Step, Merge, Finish string
	fold                      fold
}

// numeric maps a function to its result, as JSON, over one or more numbers in
// (time, ID) order.
var numeric = map[string]func([]*big.Rat) string{
	"sum": func(ns []*big.Rat) string { return decimal(sum(ns)) },
	"min": func(ns []*big.Rat) string { return decimal(slices.MinFunc(ns, (*big.Rat).Cmp)) },
	"max": func(ns []*big.Rat) string { return decimal(slices.MaxFunc(ns, (*big.Rat).Cmp)) },
	"avg": func(ns []*big.Rat) string { return rounded(mean(ns).Float64()) },
	"variance": func(ns []*big.Rat) string {
		if len(ns) < 2 {
			return "null"
		}
		return rounded(variance(ns).Float64())
	},
	"stddev": func(ns []*big.Rat) string {
		if len(ns) < 2 {
			return "null"
		}
		exact := new(big.Float).SetPrec(512).SetRat(variance(ns))
		return rounded(exact.Sqrt(exact).Float64())
	},
}

func rounded[Accuracy bool | big.Accuracy](f float64, _ Accuracy) string {
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func mean(ns []*big.Rat) *big.Rat { return new(big.Rat).Quo(sum(ns), big.NewRat(int64(len(ns)), 1)) }

func variance(ns []*big.Rat) *big.Rat {
	m := mean(ns)
	total := new(big.Rat)
	for _, n := range ns {
		d := new(big.Rat).Sub(n, m)
		total.Add(total, d.Mul(d, d))
	}
	return total.Quo(total, big.NewRat(int64(len(ns)-1), 1))
}

func sum(ns []*big.Rat) *big.Rat {
	total := new(big.Rat)
	for _, n := range ns {
		total.Add(total, n)
	}
	return total
}

// numberField returns the field that must not hold anything but a number, or "".
func (a aggregate) numberField() string {
	if numeric[a.Fn] != nil || a.Fn == "quantile" || a.isLevel() {
		return a.Field
	}
	return a.Weight
}

func (a aggregate) accepts(f fields) bool {
	v := f[a.numberField()]
	return !a.Where.holds(f) || v.text == "" || v.number != nil
}

// over returns the result as JSON, or "" if it fails.
func (a aggregate) over(g group) string {
	if a.isLevel() {
		return a.ofLevel(g)
	}
	all := g.events
	if a.By != "" {
		all = slices.DeleteFunc(slices.Clone(all), func(e *event) bool { return e.fields[a.By].number == nil })
		slices.SortStableFunc(all, func(x, y *event) int { return x.fields[a.By].number.Cmp(y.fields[a.By].number) })
	}
	var events []*event
	var numbers []*big.Rat
	for _, e := range all {
		if v := e.fields[a.Field]; a.Where.holds(e.fields) && (a.Field == "" || v.text != "") {
			events = append(events, e)
			numbers = append(numbers, v.number)
		}
	}
	switch {
	case a.Fn == "count":
		return strconv.Itoa(len(events))
	case a.Fn == "distinct":
		return strconv.Itoa(len(a.scores(events)))
	case a.Fn == "top_k":
		return a.top(a.scores(events))
	case a.Fn == "custom":
		return a.fold(events)
	case len(events) == 0:
		return "null"
	case a.Fn == "first":
		return events[0].fields[a.Field].json()
	case a.Fn == "last":
		return events[len(events)-1].fields[a.Field].json()
	case a.Fn == "quantile":
		return decimal(a.quantile(numbers))
	}
	return numeric[a.Fn](numbers)
}

func (a aggregate) quantile(numbers []*big.Rat) *big.Rat {
	slices.SortFunc(numbers, (*big.Rat).Cmp)
	q, _ := new(big.Rat).SetString(a.Q.String())
	count := int64(len(numbers))
	if a.Method == "nearest" {
		rank := int64(1)
		for big.NewRat(rank, count).Cmp(q) < 0 {
			rank++
		}
		return numbers[rank-1]
	}
	place := q.Num().Int64() * (count - 1)
	index := place / q.Denom().Int64()
	fraction := big.NewRat(place%q.Denom().Int64(), q.Denom().Int64())
	if a.Method != "linear" || fraction.Sign() == 0 {
		return numbers[index]
	}
	way := new(big.Rat).Sub(numbers[index+1], numbers[index])
	return way.Add(numbers[index], way.Mul(way, fraction))
}

func (a aggregate) scores(events []*event) map[string]*big.Rat {
	scores := map[string]*big.Rat{}
	for _, e := range events {
		item := e.fields[a.Field].text
		weight := big.NewRat(1, 1)
		if a.Weight != "" {
			weight = e.fields[a.Weight].number
		}
		if weight != nil {
			scores[item] = new(big.Rat).Add(cmp.Or(scores[item], new(big.Rat)), weight)
		}
	}
	return scores
}

func (a aggregate) top(scores map[string]*big.Rat) string {
	items := slices.SortedFunc(maps.Keys(scores), func(x, y string) int { return cmp.Or(scores[y].Cmp(scores[x]), cmp.Compare(x, y)) })
	var list []string
	for _, item := range items[:min(a.K, len(items))] {
		list = append(list, fmt.Sprintf(`{"item":%q,"score":%s}`, item, decimal(scores[item])))
	}
	return "[" + strings.Join(list, ",") + "]"
}

// row returns a group's row, without its phase.
func (as aggregates) row(g group) wire.Row {
	r := wire.Row{Window: g.Window, Count: len(g.events), Errors: map[string]string{}}
	var values []string
	for _, a := range as {
		result := a.over(g)
		if result == "" {
			result = "null"
			r.Errors[a.name] = "failed"
		}
		values = append(values, strconv.Quote(a.name)+":"+result)
	}
	r.Values = json.RawMessage("{" + strings.Join(values, ",") + "}")
	if g.IDs != nil {
		r.Values = json.RawMessage(g.events[0].fields.json())
	}
	return r
}
