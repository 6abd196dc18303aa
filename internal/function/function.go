// Package function holds the aggregate functions that a spec can name: the built-in ones, and
// those that a program registers. Both implement the interfaces of package aggregate.
//
// A built-in function is one file. Its init calls define with the function's name and a bind,
// which reads the function's settings from a spec and says which fields its accumulator takes.
// The checks of a spec, the reading of events and the upkeep all follow from that. See quantile.go.
package function

import (
	"cmp"
	"math"
	"slices"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/num"
	"github.com/errata-stream/errata/internal/row"
)

// Function is an aggregate function that a spec can name.
type Function struct {
	// Name is what a spec's "fn" says.
	Name string
	// Bind reads the settings of one aggregate. It must return even if they are wrong, and its
	// result is then not used.
	Bind func(Settings) Call

	// rank, from 1, is a built-in function's place in lists. Those without one come last, by name.
	rank int
}

// Settings are the members of one aggregate's object in a spec. A method that finds a mistake
// records it, and the spec is refused with the first. So is a member that no method asks for.
// A setting that is missing gives the zero value.
type Settings interface {
	// Text reads a string that is not empty.
	Text(name string) string
	// Fields reads a list of field names.
	Fields(name string) []string
	// Positive reads a whole number from 1.
	Positive(name string) int64
	// Flag reads true or false.
	Flag(name string) bool
	// Duration reads one that is above zero, in milliseconds.
	Duration(name string, fallback int64) int64
	// OneOf reads one of some words, of which the first is the default.
	OneOf(name string, choices ...string) string
	// Fraction reads a number from 0 to 1.
	Fraction(name string) num.Decimal
	// Expression compiles an expression.
	Expression(name string, scope expr.Scope) *expr.Program
	// JSON reads any value.
	JSON(name string) []byte
	// Require makes it a mistake to leave these settings out.
	Require(names ...string)
	// Refuse records a mistake in a setting.
	Refuse(name, format string, args ...any)
}

// Call is a function with its settings: all that is needed to compute one aggregate.
type Call struct {
	// Fields are the accumulator's arguments. An event that lacks one of them is skipped.
	Fields []Field
	// Step is an expression that the accumulator runs on each event, or nil. The fields that it
	// reads follow Fields among the arguments, as JSON, and an event may lack them.
	Step *expr.Program
	// New returns the state of no events.
	New func() aggregate.Resetter
	// NewUnder is set if the accumulator runs expressions. It is New under other limits than expr.Strict.
	NewUnder func(expr.Limits) aggregate.Resetter
	// MayGiveObject is whether a result can be an object, whose members an expression may name.
	MayGiveObject bool
	// GivesList is whether each result is a list. A function that gives neither lists nor objects gives numbers.
	GivesList bool
	// IsLevel is whether the accumulator is a Leveled.
	IsLevel bool
	// Registered is whether the function is a user's. New then returns a *Guard.
	Registered bool

	// traits is set if the function is registered, since a Guard has every optional method.
	traits Traits
}

// Field is a field of the events, and how a function reads it.
type Field struct {
	Name string
	Kind aggregate.Kind
}

// These kinds are for the built-in functions alone.
const (
	// Presence is for a field of which it only matters that an event has it.
	Presence aggregate.Kind = 0
	// Ordinal is for a number or a time, which is then its milliseconds as a number.
	Ordinal aggregate.Kind = 100
	// EventTime is for no field, but for the event's time in milliseconds, with all its digits.
	EventTime aggregate.Kind = 101
)

// Frame is what a result may depend on beside its events.
type Frame struct {
	// Span is the row's. In a query either bound may be missing.
	row.Span
	Count int64
}

// Framed is a built-in accumulator whose result may depend on its row.
type Framed interface {
	// AppendResultIn takes the place of AppendResult. before is nil unless the accumulator is a Leveled of a job's row.
	AppendResultIn(dst []byte, frame Frame, before *Level) ([]byte, error)
}

// SummaryTaker is a built-in accumulator that has at most one field, and can take several events at once.
type SummaryTaker interface {
	// AddSummary appends some events, which are not none. numbers is of their field, if that is a Number.
	AddSummary(events int64, numbers *num.Summary)
}

// Upkeep is how a row's state is kept up to date as its events come and go.
type Upkeep int

// The kinds of upkeep, which package aggregate explains.
const (
	Merged Upkeep = iota
	Counted
	Folded
)

// Traits is what the engine needs to know about a function's accumulators.
type Traits struct {
	Upkeep Upkeep
	// Unordered is whether events may be added in any order.
	Unordered bool
	// StateBytes is the size of a large state that does not grow, or 0.
	StateBytes int64
}

// Traits returns the traits of the call's accumulators.
func (c *Call) Traits() Traits {
	if c.Registered {
		return c.traits
	}
	return traitsOf(c.New())
}

// traitsOf derives traits from the optional interfaces that an accumulator implements.
func traitsOf(a aggregate.Accumulator) Traits {
	_, merges := a.(aggregate.Merger)
	_, removes := a.(aggregate.Remover)
	_, grows := a.(aggregate.Grower)
	switch {
	case merges && !grows:
		return Traits{Upkeep: Merged, Unordered: removes}
	case removes:
		return Traits{Upkeep: Counted, Unordered: true}
	default:
		return Traits{Upkeep: Folded}
	}
}

// builtins holds the built-in functions in the order of their ranks. Only define changes it.
var builtins []Function

// define adds a built-in function. Only init functions may call it.
func define(f Function) {
	f.rank = cmp.Or(f.rank, math.MaxInt)
	builtins = append(builtins, f)
	slices.SortFunc(builtins, func(a, b Function) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Name, b.Name))
	})
}

// BuiltinNames lists the built-in functions.
func BuiltinNames() []string { return namesOf(builtins) }

func namesOf(functions []Function) []string {
	names := make([]string, len(functions))
	for i, f := range functions {
		names[i] = f.Name
	}
	return names
}

// requiredField reads the setting "field" of a function that cannot do without it.
func requiredField(s Settings, kind aggregate.Kind) []Field {
	s.Require("field")
	return []Field{{Name: s.Text("field"), Kind: kind}}
}

// ofOneField returns the Bind of a function whose only setting is its field.
func ofOneField(kind aggregate.Kind, create func() aggregate.Resetter) func(Settings) Call {
	return func(s Settings) Call {
		return Call{Fields: requiredField(s, kind), New: create, MayGiveObject: kind == aggregate.JSON}
	}
}

// null is the result of most functions for no events.
const null = "null"
