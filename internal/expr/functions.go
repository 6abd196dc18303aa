package expr

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/num"
)

// functions has all that an expression can call, apart from the loops. An entry gives the least and
// the most arguments, whether they may be nil, and the code.
var functions = map[string]function{
	"abs":    onNumber(func(d num.Decimal) num.Decimal { return d.Mul(num.Int(int64(d.Sign()))) }),
	"floor":  onNumber(floor),
	"ceil":   onNumber(func(d num.Decimal) num.Decimal { return floor(d.Neg()).Neg() }),
	"int":    onNumber(num.Decimal.Trunc),
	"number": onNumber(func(d num.Decimal) num.Decimal { return d }),
	"float":  onNumber(func(d num.Decimal) num.Decimal { return d }),
	"sqrt":   {1, 1, false, sqrt},
	"round":  {1, 2, false, round},
	"min":    {1, anyNumber, true, func(f *frame, a List) Value { return f.extreme(a, -1) }},
	"max":    {1, anyNumber, true, func(f *frame, a List) Value { return f.extreme(a, 1) }},
	"mean": {1, 1, false, func(f *frame, a List) Value {
		if list := f.meterList(a[0]); len(list) > 0 {
			return f.calculate("/", f.total(list), fromInt(len(list)))
		}
		return nil
	}},

	"string":     onText(1, 1, func(_ *frame, s []string) Value { return s[0] }),
	"lower":      onText(1, 1, changeCase(strings.ToLower)),
	"upper":      onText(1, 1, changeCase(strings.ToUpper)),
	"trim":       onText(1, 2, trim),
	"trimPrefix": onText(2, 2, func(_ *frame, s []string) Value { return strings.TrimPrefix(s[0], s[1]) }),
	"trimSuffix": onText(2, 2, func(_ *frame, s []string) Value { return strings.TrimSuffix(s[0], s[1]) }),
	"hasPrefix":  onText(2, 2, func(_ *frame, s []string) Value { return strings.HasPrefix(s[0], s[1]) }),
	"hasSuffix":  onText(2, 2, func(_ *frame, s []string) Value { return strings.HasSuffix(s[0], s[1]) }),
	"indexOf":    onText(2, 2, indexOf),
	"replace":    onText(3, 3, replace),
	"split":      {2, 3, false, split},
	"join":       {1, 2, false, func(f *frame, a List) Value { return f.join(f.meterList(a[0]), f.toText(append(a, "")[1])) }},
	"concat":     {1, anyNumber, true, concat},
	"len":        {1, 1, false, length},
	"fromJSON":   {1, 1, false, fromJSON},

	"first":   {1, 1, false, func(f *frame, a List) Value { return f.element(toList(a[0]), fromInt(0)) }},
	"last":    {1, 1, false, func(f *frame, a List) Value { return f.element(toList(a[0]), fromInt(-1)) }},
	"take":    {2, 2, false, func(f *frame, a List) Value { return sliceOf(f, toList(a[0]), nil, a[1]) }},
	"sort":    {1, 2, false, func(f *frame, a List) Value { return f.sorted(toList(a[0]), toList(a[0]), a[1:]) }},
	"reverse": {1, 1, false, reverse},
	"uniq":    {1, 1, false, uniq},
	"get":     {2, 2, false, func(f *frame, a List) Value { return f.element(a[0], a[1]) }},
	"set":     {3, 3, true, set},
	"sortedKeys": {1, 1, false, func(f *frame, a List) Value {
		f.spendSteps(len(toMap(a[0])))
		return listOfTexts(f.sortedKeys(toMap(a[0])))
	}},

	"coalesce": {1, anyNumber, true, func(f *frame, a List) Value { return f.element(withoutMissing(a), fromInt(0)) }},

	"date":      {1, 1, false, func(f *frame, a List) Value { return f.toTime(a[0]) }},
	"duration":  onText(1, 1, duration),
	"unix":      {1, 1, false, func(f *frame, a List) Value { return floor(num.Int(int64(f.toTime(a[0]))).Shift(-3)) }},
	"unixMilli": {1, 1, false, func(f *frame, a List) Value { return num.Int(int64(f.toTime(a[0]))) }},
	"year":      onTimePart(time.Time.Year),
	"month":     onTimePart(func(t time.Time) int { return int(t.Month()) }),
	"day":       onTimePart(time.Time.Day),
	"hour":      onTimePart(time.Time.Hour),
	"minute":    onTimePart(time.Time.Minute),
	"second":    onTimePart(time.Time.Second),
	"weekday":   onTimePart(func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }),
	"format":    {2, 2, false, format},
}

// onNumber makes a function of one number, which gives nil for a missing one.
func onNumber(op func(num.Decimal) num.Decimal) function {
	return function{1, 1, false, func(f *frame, args List) Value {
		if isMissing(args[0]) {
			return nil
		}
		d := f.toNumber(args[0])
		f.chargeRounding(d)
		return op(d)
	}}
}

func sqrt(f *frame, args List) Value {
	if isMissing(args[0]) {
		return nil
	}
	d := f.toNumber(args[0])
	// The root is refined several times, each at the width of the number.
	f.chargeWork(1, sqrtWork)
	f.chargeWork(d.Digits(), 500+d.Digits()/4)
	return must(d.Sqrt())
}

func floor(d num.Decimal) num.Decimal {
	if whole := d.Trunc(); whole.Cmp(d) <= 0 {
		return whole
	}
	return d.Trunc().Sub(num.Int(1))
}

// round rounds halves away from zero, as invoices do.
func round(f *frame, args List) Value {
	if isMissing(args[0]) {
		return nil
	}
	d := f.toNumber(args[0])
	places := f.toInt(append(args, fromInt(0))[1])
	if max(places, -places) > num.MaxExponent {
		fail("round takes at most %d places", num.MaxExponent)
	}
	half := num.Int(5 * int64(d.Sign())).Shift(-1)
	shifted := d.Shift(int32(places))
	f.chargeRounding(shifted)
	return checkSize(add(f, shifted, half).Trunc().Shift(int32(-places)))
}

func withoutMissing(values List) List { return slices.DeleteFunc(slices.Clone(values), isMissing) }

// extreme returns the least value if better is -1, and the greatest if it is 1. It takes several
// values or one list, and skips missing values as the aggregates do.
func (f *frame) extreme(args List, better int) (best Value) {
	if _, isList := args[0].(List); isList && len(args) == 1 {
		args = f.meterList(args[0])
	}
	for _, v := range withoutMissing(args) {
		if d, ok := f.asNumber(v); ok {
			v = d
		}
		if best == nil || f.compare(v, best) == better {
			best = v
		}
	}
	return best
}

// onText makes a function whose arguments are all texts.
func onText(minArgs, maxArgs int, op func(*frame, []string) Value) function {
	return function{minArgs, maxArgs, false, func(f *frame, args List) Value {
		parts := make([]string, len(args))
		for i, arg := range args {
			parts[i] = f.meterText(f.toText(arg))
		}
		result := op(f, parts)
		if text, ok := result.(string); ok {
			f.meterText(text) // The result can be far longer than the arguments.
		}
		return result
	}}
}

func listOfTexts(parts []string) List {
	return mapped(make(List, len(parts)), func(i int, _ Value) Value { return parts[i] })
}

func changeCase(change func(string) string) func(*frame, []string) Value {
	return func(f *frame, s []string) Value {
		f.chargeWork(len(s[0]), 2*runeWork)
		return change(s[0])
	}
}

func trim(f *frame, s []string) Value {
	if len(s) == 1 {
		f.chargeWork(len(s[0]), runeWork)
		return strings.TrimSpace(s[0])
	}
	if utf8.RuneCountInString(s[1]) < len(s[1]) {
		// Characters that are not all ASCII are searched for each character of the text.
		f.chargeWork(len(s[0]), runeWork+len(s[1])/2)
	}
	return strings.Trim(s[0], s[1])
}

func indexOf(f *frame, s []string) Value {
	f.chargeSearch(s[0], s[1])
	if before, _, found := strings.Cut(s[0], s[1]); found {
		return fromInt(utf8.RuneCountInString(before))
	}
	return fromInt(-1)
}

func replace(f *frame, s []string) Value {
	f.chargeSearch(s[0], s[1])
	count := strings.Count(s[0], s[1])
	if len(s[0])+count*(len(s[2])-len(s[1])) > maxValueBytes {
		panic(abort{errTooLarge})
	}
	// ReplaceAll searches twice: to count, and to replace.
	f.chargeSearch(s[0], s[1])
	f.chargeSearch(s[0], s[1])
	f.chargeWork(count, 2*runeWork)
	return strings.ReplaceAll(s[0], s[1], s[2])
}

func split(f *frame, args List) Value {
	text := f.meterText(f.toText(args[0]))
	separator := f.toText(args[1])
	most := f.toInt(append(args, fromInt(-1))[2])
	// The text is searched twice: to count the parts, and to cut them.
	f.chargeSearch(text, separator)
	f.chargeSearch(text, separator)
	count := strings.Count(text, separator) + 1
	if separator == "" {
		count -= 2 // Count finds the empty text at both ends too.
	}
	if most >= 0 {
		count = min(count, most)
	}
	f.spendSteps(count)
	return listOfTexts(strings.SplitN(text, separator, count))
}

// join joins the parts that are not nil.
func (f *frame) join(parts List, separator string) string {
	var joined []string
	for _, part := range parts {
		if part != nil {
			joined = append(joined, f.meterText(f.toText(part)))
			f.meterText(separator)
		}
	}
	return f.meterText(strings.Join(joined, separator))
}

// concat joins lists if its first argument is one, and otherwise texts. It skips nil.
func concat(f *frame, args List) Value {
	if _, isList := args[0].(List); !isList {
		return f.join(args, "")
	}
	joined := List{}
	for _, arg := range args {
		if arg != nil {
			joined = append(joined, f.meterList(arg)...)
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
	return fromInt(utf8.RuneCountInString(f.meterText(f.toText(args[0]))))
}

// fromJSON reads a text that is JSON. An empty one gives nil.
func fromJSON(f *frame, args List) Value {
	text, isText := args[0].(string)
	if !isText { // A table's cell may have been read as JSON already.
		return args[0]
	}
	f.chargeWork(len(text), runeWork)
	value := jsontext.Value(strings.TrimSpace(text))
	if len(value) > 0 && !value.IsValid() {
		fail("%s is not JSON", describe(text))
	}
	return f.decodeField(value)
}

func reverse(f *frame, args List) Value {
	list := slices.Clone(f.meterList(args[0]))
	slices.Reverse(list)
	return list
}

// uniq keeps the first of each group of items that have the same JSON.
func uniq(f *frame, args List) Value {
	list := f.meterList(args[0])
	seen := map[string]bool{}
	return selected(list, func(i int, _ Value) Value {
		text := f.meterText(string(must(f.appendJSON(nil, list[i]))))
		isNew := !seen[text]
		seen[text] = true
		return isNew
	})
}

// set returns a copy of a map with one more entry. A nil key adds none.
func set(f *frame, args List) Value {
	old := toMap(args[0])
	f.spendSteps(len(old))
	f.chargeKeys(old, 1)
	fields := make(Map, len(old)+1)
	maps.Copy(fields, old)
	if args[1] != nil {
		fields[f.toText(args[1])] = args[2]
	}
	return fields
}

// toTime reads a value as the job reads an event's time.
func (f *frame) toTime(v Value) Time {
	if t, ok := v.(Time); ok {
		return t
	}
	t, err := f.parseTime(f.toText(v))
	if err != nil {
		fail("%s %v", describe(v), err)
	}
	return Time(t)
}

func (f *frame) parseTime(text string) (int64, error) {
	// Even a short text may be tried against many forms.
	const leastBytes = 16
	f.chargeWork(max(len(text), leastBytes), timeWork)
	return f.times.Parse([]byte(text))
}

func format(f *frame, args List) Value {
	t := f.toTime(args[0])
	layout := f.toText(args[1])
	f.chargeWork(len(layout), timeWork)
	return f.meterText(time.UnixMilli(int64(t)).In(f.times.Zone).Format(layout))
}

func duration(f *frame, s []string) Value {
	f.chargeWork(len(s[0]), durationWork)
	ms, err := instant.ParseDuration(s[0])
	if err != nil {
		fail("%s %v", describe(s[0]), err)
	}
	return num.Int(ms)
}

// onTimePart makes a function that returns one part of a time, in the job's zone.
func onTimePart(part func(time.Time) int) function {
	return function{1, 1, false, func(f *frame, args List) Value {
		return fromInt(part(time.UnixMilli(int64(f.toTime(args[0]))).In(f.times.Zone)))
	}}
}
