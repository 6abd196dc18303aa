package expr

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/num"
)

// functions is all that an expression can call, apart from the loops.
var functions = map[string]function{
	"abs":    onNumber(func(d num.Decimal) num.Decimal { return d.Mul(num.Int(int64(d.Sign()))) }),
	"floor":  onNumber(floor),
	"ceil":   onNumber(func(d num.Decimal) num.Decimal { return floor(d.Neg()).Neg() }),
	"int":    onNumber(num.Decimal.Trunc),
	"number": onNumber(func(d num.Decimal) num.Decimal { return d }),
	"float":  onNumber(func(d num.Decimal) num.Decimal { return d }),
	"sqrt":   onNumber(func(d num.Decimal) num.Decimal { return must(d.Sqrt()) }),
	"round":  {1, 2, false, round},
	"min":    {1, many, true, func(f *frame, a List) Value { return f.extreme(a, -1) }},
	"max":    {1, many, true, func(f *frame, a List) Value { return f.extreme(a, 1) }},
	"mean": {1, 1, false, func(f *frame, a List) Value {
		if list := f.list(a[0]); len(list) > 0 {
			return calculate("/", total(list), fromInt(len(list)))
		}
		return nil
	}},

	"string":     onText(1, 1, func(s []string) Value { return s[0] }),
	"lower":      onText(1, 1, func(s []string) Value { return strings.ToLower(s[0]) }),
	"upper":      onText(1, 1, func(s []string) Value { return strings.ToUpper(s[0]) }),
	"trim":       onText(1, 2, trim),
	"trimPrefix": onText(2, 2, func(s []string) Value { return strings.TrimPrefix(s[0], s[1]) }),
	"trimSuffix": onText(2, 2, func(s []string) Value { return strings.TrimSuffix(s[0], s[1]) }),
	"hasPrefix":  onText(2, 2, func(s []string) Value { return strings.HasPrefix(s[0], s[1]) }),
	"hasSuffix":  onText(2, 2, func(s []string) Value { return strings.HasSuffix(s[0], s[1]) }),
	"indexOf":    onText(2, 2, indexOf),
	"replace":    onText(3, 3, replace),
	"split":      {2, 3, false, split},
	"join":       {1, 2, false, func(f *frame, a List) Value { return f.join(f.list(a[0]), toText(append(a, "")[1])) }},
	"concat":     {1, many, true, concat},
	"len":        {1, 1, false, length},

	"first":   {1, 1, false, func(_ *frame, a List) Value { return element(toList(a[0]), fromInt(0)) }},
	"last":    {1, 1, false, func(_ *frame, a List) Value { return element(toList(a[0]), fromInt(-1)) }},
	"take":    {2, 2, false, func(_ *frame, a List) Value { return cut(toList(a[0]), nil, a[1]) }},
	"sort":    {1, 2, false, func(f *frame, a List) Value { return f.sorted(toList(a[0]), toList(a[0]), a[1:]) }},
	"reverse": {1, 1, false, reverse},
	"uniq":    {1, 1, false, uniq},
	"get":     {2, 2, false, func(_ *frame, a List) Value { return element(a[0], a[1]) }},
	"set":     {3, 3, true, set},
	"sortedKeys": {1, 1, false, func(f *frame, a List) Value {
		f.spend(len(toMap(a[0])))
		return texts(slices.Sorted(maps.Keys(toMap(a[0]))))
	}},

	"coalesce": {1, many, true, func(_ *frame, a List) Value { return element(present(a), fromInt(0)) }},

	"date":      {1, 1, false, func(f *frame, a List) Value { return f.toTime(a[0]) }},
	"duration":  onText(1, 1, duration),
	"unix":      {1, 1, false, func(f *frame, a List) Value { return floor(num.Int(int64(f.toTime(a[0]))).Shift(-3)) }},
	"unixMilli": {1, 1, false, func(f *frame, a List) Value { return num.Int(int64(f.toTime(a[0]))) }},
	"year":      onClock(time.Time.Year),
	"month":     onClock(func(t time.Time) int { return int(t.Month()) }),
	"day":       onClock(time.Time.Day),
	"hour":      onClock(time.Time.Hour),
	"minute":    onClock(time.Time.Minute),
	"second":    onClock(time.Time.Second),
	"weekday":   onClock(func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }),
	"format": {2, 2, false, func(f *frame, a List) Value {
		return f.text(time.UnixMilli(int64(f.toTime(a[0]))).In(f.times.Zone).Format(toText(a[1])))
	}},
}

func onNumber(op func(num.Decimal) num.Decimal) function {
	return function{1, 1, false, func(_ *frame, args List) Value {
		if missing(args[0]) {
			return nil
		}
		return op(toNumber(args[0]))
	}}
}

func floor(d num.Decimal) num.Decimal {
	if whole := d.Trunc(); whole.Cmp(d) <= 0 {
		return whole
	}
	return d.Trunc().Sub(num.Int(1))
}

// round takes halves away from zero, as invoices do.
func round(_ *frame, args List) Value {
	if missing(args[0]) {
		return nil
	}
	d, places := toNumber(args[0]), toInt(append(args, fromInt(0))[1])
	if max(places, -places) > num.MaxExponent {
		fail("round takes at most %d places", num.MaxExponent)
	}
	half := num.Int(5 * int64(d.Sign())).Shift(-1)
	return tame(d.Shift(int32(places)).Add(half).Trunc().Shift(int32(-places)))
}

func present(values List) List { return slices.DeleteFunc(slices.Clone(values), missing) }

// extreme takes values or one list, and skips nil as the aggregates do.
func (f *frame) extreme(args List, better int) (best Value) {
	if _, isList := args[0].(List); isList && len(args) == 1 {
		args = f.list(args[0])
	}
	for _, v := range present(args) {
		if d, ok := asNumber(v); ok {
			v = d
		}
		if best == nil || f.compare(v, best) == better {
			best = v
		}
	}
	return best
}

// list charges for a list that is read or made.
func (f *frame) list(v Value) List {
	f.spend(len(toList(v)))
	return toList(v)
}

func onText(least, most int, op func([]string) Value) function {
	return function{least, most, false, func(f *frame, args List) Value {
		parts := make([]string, len(args))
		for i, arg := range args {
			parts[i] = f.text(toText(arg))
		}
		result := op(parts)
		if text, ok := result.(string); ok {
			f.text(text) // it can be far longer than the arguments
		}
		return result
	}}
}

func texts(parts []string) List {
	return mapped(make(List, len(parts)), func(i int, _ Value) Value { return parts[i] })
}

func trim(s []string) Value {
	if len(s) == 1 {
		return strings.TrimSpace(s[0])
	}
	return strings.Trim(s[0], s[1])
}

func indexOf(s []string) Value {
	if before, _, found := strings.Cut(s[0], s[1]); found {
		return fromInt(utf8.RuneCountInString(before))
	}
	return fromInt(-1)
}

func replace(s []string) Value {
	if len(s[0])+strings.Count(s[0], s[1])*(len(s[2])-len(s[1])) > maxValueBytes {
		panic(failure{errTooLarge})
	}
	return strings.ReplaceAll(s[0], s[1], s[2])
}

func split(f *frame, args List) Value {
	return f.list(texts(strings.SplitN(f.text(toText(args[0])), toText(args[1]), toInt(append(args, fromInt(-1))[2]))))
}

// join skips nil.
func (f *frame) join(parts List, separator string) string {
	var joined []string
	for _, part := range parts {
		if part != nil {
			joined = append(joined, f.text(toText(part)))
			f.text(separator)
		}
	}
	return f.text(strings.Join(joined, separator))
}

// concat joins lists if it starts with one, and else text. Both skip nil.
func concat(f *frame, args List) Value {
	if _, isList := args[0].(List); !isList {
		return f.join(args, "")
	}
	joined := List{}
	for _, arg := range args {
		if arg != nil {
			joined = append(joined, f.list(arg)...)
		}
	}
	return joined
}

func length(f *frame, args List) Value {
	switch v := args[0].(type) {
	case List:
		return fromInt(len(v))
	case Map:
		return fromInt(len(v))
	}
	return fromInt(utf8.RuneCountInString(f.text(toText(args[0]))))
}

func reverse(f *frame, args List) Value {
	list := slices.Clone(f.list(args[0]))
	slices.Reverse(list)
	return list
}

func uniq(f *frame, args List) Value {
	list, seen := f.list(args[0]), map[string]bool{}
	return selected(list, func(i int, _ Value) Value {
		text := f.text(string(must(AppendJSON(nil, list[i]))))
		defer func() { seen[text] = true }()
		return !seen[text]
	})
}

// set returns a copy of a map with one more entry. A nil key adds none.
func set(f *frame, args List) Value {
	fields := Map{}
	maps.Copy(fields, toMap(args[0]))
	if f.spend(len(fields)); args[1] != nil {
		fields[toText(args[1])] = args[2]
	}
	return fields
}

// toTime reads a value as the job reads an event's time.
func (f *frame) toTime(v Value) Time {
	if t, ok := v.(Time); ok {
		return t
	}
	t, err := f.times.Parse([]byte(toText(v)))
	if err != nil {
		fail("%s %v", describe(v), err)
	}
	return Time(t)
}

func duration(s []string) Value {
	ms, err := instant.ParseDuration(s[0])
	if err != nil {
		fail("%s %v", describe(s[0]), err)
	}
	return num.Int(ms)
}

// onClock reads a part of a time in the job's zone.
func onClock(part func(time.Time) int) function {
	return function{1, 1, false, func(f *frame, args List) Value {
		return fromInt(part(time.UnixMilli(int64(f.toTime(args[0]))).In(f.times.Zone)))
	}}
}
