package model

import (
	"fmt"
	"math/big"
)

// The model has no interpreter. It knows a few expressions by their text.

type fields map[string]value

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
}

func (c condition) holds(f fields) bool { return c == nil || c(f) }

func (c *condition) UnmarshalText(source []byte) error { return lookUp(c, conditions, string(source)) }

// mapping is an entry of a map.
type mapping func(fields) value

var mappings = map[string]mapping{
	"n * 19.99": func(f fields) value {
		if f["n"].number == nil {
			return value{kind: null}
		}
		n := new(big.Rat).Mul(f["n"].number, big.NewRat(1999, 100))
		return value{kind: number, text: decimal(n), number: n}
	},
	"n > 2 ? 'h' : 'l'": func(f fields) value { return value{kind: text, text: f.level()} },
}

func (f fields) level() string {
	if f.nAbove(2) {
		return "h"
	}
	return "l"
}

func (m *mapping) UnmarshalText(source []byte) error { return lookUp(m, mappings, string(source)) }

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

func lookUp[T any](into *T, known map[string]T, source string) error {
	found, ok := known[source]
	if !ok {
		return fmt.Errorf("the model does not know the expression %q", source)
	}
	*into = found
	return nil
}
