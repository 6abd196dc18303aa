package spec

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/num"
)

// Fn names an aggregate function.
type Fn string

// The aggregate functions.
const (
	Count    Fn = "count"
	Sum      Fn = "sum"
	Min      Fn = "min"
	Max      Fn = "max"
	Avg      Fn = "avg"
	Variance Fn = "variance"
	Stddev   Fn = "stddev"
	Distinct Fn = "distinct"
	TopK     Fn = "top_k"
	Quantile Fn = "quantile"
	First    Fn = "first"
	Last     Fn = "last"
	Custom   Fn = "custom"
)

// Aggregate is one named value of each row. Only its function's settings are set.
type Aggregate struct {
	Name   string
	Fn     Fn
	Field  string
	Where  *expr.Program // or nil
	K      int
	Weight string
	Q      num.Decimal

	Init, Step    *expr.Program
	Merge, Finish *expr.Program // either may be nil
}

// ParseAggregates reads a valid JSON value as aggregates over this job's events.
func (s *Spec) ParseAggregates(value jsontext.Value) ([]Aggregate, error) {
	o := (&document{meaning: map[string]string{}, times: s.Times()}).parse("aggregates", value)
	list := parseAggregates(o)
	if s.checkAggregateFields(o.parse("", nil), list); o.mistake == nil {
		return list, nil
	}
	return nil, o.mistake
}

func parseAggregates(o *object) []Aggregate {
	if len(o.names) > MaxAggregates {
		o.fail("", "has %d entries, and the limit is %d", len(o.names), MaxAggregates)
		return nil
	}
	var list []Aggregate
	for _, name := range o.names {
		if name == "" {
			o.fail("", "has an entry with an empty name")
		}
		list = append(list, parseAggregate(name, o.child(name)))
	}
	return list
}

func parseAggregate(name string, o *object) Aggregate {
	a := Aggregate{Name: name}
	a.Fn = oneOf(o, "fn", "", Count, Sum, Min, Max, Avg, Variance, Stddev, Distinct, TopK, Quantile, First, Last, Custom)
	required := []string{"field"}
	if a.Fn != Custom {
		a.Field = o.text("field", "")
	}
	switch a.Fn {
	case Count:
		required = nil
	case TopK:
		k := o.positive("k")
		if k > MaxTopK {
			o.fail("k", "is over the limit of %d", MaxTopK)
		}
		a.K, a.Weight, required = int(k), o.text("weight", ""), append(required, "k")
	case Quantile:
		a.Q, required = fraction(o, "q"), append(required, "q")
	case Custom:
		a.Init = o.expression("init", expr.Scope{})
		a.Step = o.expression("step", expr.Scope{Variables: []string{"acc"}, Fields: true})
		a.Merge = o.expression("merge", expr.Scope{Variables: []string{"a", "b"}})
		a.Finish = o.expression("finish", expr.Scope{Variables: []string{"acc"}})
		required = []string{"init", "step"}
	}
	a.Where = o.where()
	o.close(string(a.Fn))
	o.require(string(a.Fn), required...)
	return a
}

func fraction(o *object, name string) num.Decimal {
	value := o.take(name)
	q, err := num.Parse(value)
	if value != nil && (err != nil || q.Sign() < 0 || q.Cmp(num.Int(1)) > 0) {
		o.fail(name, "must be a number from 0 to 1")
	}
	means(o, name, new(q.String()))
	return q
}
