package model

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// The model has no interpreter. It knows a few expressions by their text.

type fields map[string]value

// under returns the fields of one side of a pair, or for "" all.
func (f fields) under(prefix string) fields {
	side := fields{}
	for name, v := range f {
		if own, ok := strings.CutPrefix(name, prefix); ok {
			side[own] = v
		}
	}
	return side
}

func (f fields) nAbove(limit int64) bool {
	n := f["n"].number
	return n != nil && n.Cmp(big.NewRat(limit, 1)) > 0
}

// nOr returns the field n, which is a small integer, or else a default.
func (f fields) nOr(otherwise int64) int64 {
	if n := f["n"].number; n != nil {
		return n.Num().Int64()
	}
	return otherwise
}

// condition is a where, or nil.
type condition func(fields) bool

var conditions = map[string]condition{
	"note != 'b'":          func(f fields) bool { return f["note"].text != "b" },
	"n > 0":                func(f fields) bool { return f.nAbove(0) },
	"n > 2 || note == 'a'": func(f fields) bool { return f.nAbove(2) || f["note"].text == "a" },
	"a.note != b.note || a.n > 2": func(f fields) bool {
		a, b := f["a.note"], f["b.note"]
		return a.json() != b.json() || f.under("a.").nAbove(2)
	},
	"b == nil || a == nil": func(f fields) bool { return f["a"].kind == null || f["b"].kind == null },
}

func (c condition) holds(f fields) bool { return c == nil || c(f) }

func (c *condition) UnmarshalText(source []byte) error {
	known, side, err := lookUp(conditions, string(source))
	*c = func(f fields) bool { return known(f.under(side)) }
	return err
}

// mapping is an entry of a map.
type mapping func(fields) value

var mappings = map[string]mapping{
	"n * 19.99": func(f fields) value {
		if f["n"].number == nil {
			return value{kind: null}
		}
		return numberOf(new(big.Rat).Mul(f["n"].number, big.NewRat(1999, 100)))
	},
	"840 / (7 - a.n - b.n)": func(f fields) value {
		if f["a.n"].number == nil || f["b.n"].number == nil {
			return value{kind: null}
		}
		if divisor := 7 - f.under("a.").nOr(0) - f.under("b.").nOr(0); divisor != 0 {
			return numberOf(big.NewRat(840, divisor))
		}
		return value{kind: failed}
	},
	"coalesce(n, 0) > 2 ? 0 : 3": func(f fields) value {
		if f.nAbove(2) {
			return numberOf(new(big.Rat))
		}
		return numberOf(big.NewRat(3, 1))
	},
	"time - 3":          func(f fields) value { return numberOf(new(big.Rat).Sub(f["time"].number, big.NewRat(3, 1))) },
	"n > 2 ? 'h' : 'l'": func(f fields) value { return value{kind: text, text: f.level()} },
}

// constant returns the mapping of an expression that is a text in single quotes, or nil.
func constant(source string) mapping {
	quoted, isText := strings.CutPrefix(source, "'")
	if !isText {
		return nil
	}
	return func(fields) value { return value{kind: text, text: strings.TrimSuffix(quoted, "'")} }
}

func (f fields) level() string {
	if f.nAbove(2) {
		return "h"
	}
	return "l"
}

func (m *mapping) UnmarshalText(source []byte) error {
	known, side, err := lookUp(mappings, string(source))
	*m = func(f fields) value { return known(f.under(side)) }
	return err
}

// fold is a custom aggregate. It returns its result as JSON, or "" if it fails.
type fold func([]*event) string

// folds is by init, step and finish. A merge makes no difference to the result.
var folds = map[string]fold{
	"0; coalesce(n, 0) - acc; acc * 2": func(events []*event) string {
		var acc int64
		for _, e := range events {
			acc = e.fields.nOr(0) - acc
		}
		return fmt.Sprint(acc * 2)
	},
	"''; concat(acc, n > 2 ? 'h' : 'l'); ": func(events []*event) string {
		var acc []byte
		for _, e := range events {
			acc = append(acc, e.fields.level()...)
		}
		return `"` + string(acc) + `"`
	},
	"0; acc + 12 / (4 - coalesce(n, 1)); ": func(events []*event) string {
		var acc int64
		for _, e := range events {
			if e.fields.nOr(1) == 4 {
				return ""
			}
			acc += 12 / (4 - e.fields.nOr(1))
		}
		return fmt.Sprint(acc)
	},
}

func (f *fold) UnmarshalText(source []byte) error {
	known, side, err := lookUp(folds, string(source))
	*f = func(events []*event) string {
		var sides []*event
		for _, e := range events {
			sides = append(sides, &event{fields: e.fields.under(side)})
		}
		return known(sides)
	}
	return err
}

var sidePrefix = regexp.MustCompile(`\b[a-z]+\.`)

// lookUp also finds an expression that is written for one side of a pair, and returns
// the prefix of that side's fields.
func lookUp[T any](known map[string]T, source string) (found T, side string, err error) {
	found, ok := known[source]
	if !ok {
		side = sidePrefix.FindString(source)
		found, ok = known[strings.ReplaceAll(source, side, "")]
	}
	if !ok {
		err = fmt.Errorf("the model does not know the expression %q", source)
	}
	return found, side, err
}
