package model

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"github.com/errata-stream/errata/internal/conformance/wire"
)

// step is the level from one event's moment on.
type step struct{ at, level *big.Rat }

func (a aggregate) isLevel() bool {
	return slices.Contains([]string{"integral", "time_avg", "peak", "increase"}, a.Fn)
}

func milliseconds(t wire.Time) *big.Rat { return big.NewRat(int64(t), 1) }

// steps returns how the level goes with a key's events, which are in order.
func (a aggregate) steps(events []*event) (steps []step) {
	level := new(big.Rat)
	for _, e := range events {
		n := e.fields[a.Field].number
		if n == nil || !a.Where.holds(e.fields) {
			continue
		}
		if a.Delta {
			n = new(big.Rat).Add(level, n)
		}
		level = n
		steps = append(steps, step{new(big.Rat).Add(milliseconds(e.time), big.NewRat(e.nanos, 1e6)), level})
	}
	return steps
}

// ofLevel returns the result of a function of the level, as JSON.
func (a aggregate) ofLevel(g group) string {
	start := milliseconds(g.Start)
	steps := a.steps(slices.Concat(g.earlier, g.events))
	if len(steps) == 0 {
		return "null"
	}
	area, span, rise := new(big.Rat), new(big.Rat), new(big.Rat)
	var levels []*big.Rat
	for i, s := range steps {
		from := slices.MaxFunc([]*big.Rat{s.at, start}, (*big.Rat).Cmp)
		until := milliseconds(g.End)
		if i+1 < len(steps) {
			until = steps[i+1].at
		}
		if length := new(big.Rat).Sub(until, from); length.Sign() > 0 {
			levels = append(levels, s.level)
			span.Add(span, length)
			area.Add(area, length.Mul(length, s.level))
		}
		if i > 0 && s.at.Cmp(start) >= 0 {
			rise.Add(rise, s.level)
			if last := steps[i-1].level; s.level.Cmp(last) >= 0 {
				rise.Sub(rise, last)
			}
		}
	}
	switch a.Fn {
	case "integral":
		return quotient(area, milliseconds(cmp.Or(a.Per.ms(), 1000)))
	case "time_avg":
		return quotient(area, span)
	case "peak":
		return decimal(slices.MaxFunc(levels, (*big.Rat).Cmp))
	}
	return decimal(rise)
}

// quotient is exact if 34 digits hold it, and otherwise has 20.
func quotient(a, b *big.Rat) string {
	if q := roundedQuotient(a, b, 34); q.Cmp(new(big.Rat).Quo(a, b)) == 0 {
		return decimal(q)
	}
	return decimal(roundedQuotient(a, b, 20))
}

func roundedQuotient(a, b *big.Rat, digits uint32) *big.Rat {
	x, _, _ := apd.NewFromString(decimal(a))
	y, _, _ := apd.NewFromString(decimal(b))
	context := apd.BaseContext.WithPrecision(digits)
	context.Rounding = apd.RoundHalfEven
	_, _ = context.Quo(x, x, y)
	q, _ := new(big.Rat).SetString(x.String())
	return q
}

func (s *spec) hasLevels() bool { return slices.ContainsFunc(s.Aggregates, aggregate.isLevel) }

// withLevels gives each group the earlier members of its key, and adds the groups of carried rows.
func (j *Job) withLevels(groups []group, members []*event) []group {
	history := slices.SortedFunc(slices.Values(slices.Concat(j.gone, members)), byTimeAndID)
	earlier := func(w wire.Window) []*event {
		return slices.DeleteFunc(slices.Clone(history), func(e *event) bool { return e.time >= w.Start || !slices.Equal(e.key, w.Key) })
	}
	for i, first := range history {
		isFirstOfKey := !slices.ContainsFunc(history[:i], func(e *event) bool { return slices.Equal(e.key, first.key) })
		if j.spec.Window.Carry == 0 || !isFirstOfKey {
			continue
		}
		for w := j.spec.Window.firstAt(first.key, first.time); w.Start <= j.watermark; w = j.spec.Window.firstAt(w.Key, w.End) {
			exists := slices.ContainsFunc(groups, func(g group) bool { return rowOrder(g.Window, w) == 0 })
			if !exists && w.End > j.expired && j.spec.carries(earlier(w), w) {
				groups = append(groups, group{Window: w})
			}
		}
	}
	for i := range groups {
		groups[i].earlier = earlier(groups[i].Window)
	}
	slices.SortFunc(groups, func(a, b group) int { return rowOrder(a.Window, b.Window) })
	return groups
}

// carries reports whether a window without events has a row, given its key's earlier members.
func (s *spec) carries(earlier []*event, w wire.Window) bool {
	if len(earlier) == 0 || w.Start >= earlier[len(earlier)-1].time+wire.Time(s.Window.Carry) {
		return false
	}
	return slices.ContainsFunc(s.Aggregates, func(a aggregate) bool {
		steps := a.steps(earlier)
		return a.isLevel() && len(steps) > 0 && steps[len(steps)-1].level.Sign() != 0
	})
}

// carry is how long after a key's last event it has carried rows.
type carry duration

func (c *carry) UnmarshalJSON(text []byte) error {
	if string(text) == "true" {
		text = []byte(`"forever"`)
	}
	return (*duration)(c).UnmarshalText(text[1 : len(text)-1])
}
