package spec

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errata-stream/errata/internal/expr"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
)

// document is what the objects of one spec share. It keeps only the first mistake, so a parser
// reads on after one, and its caller checks once at the end.
type document struct {
	// mistake is the first error that was found, or nil.
	mistake error
	// meaning becomes Spec.meaning. Each reader of a setting adds to it.
	meaning map[string]string
	// times is how the expressions that are compiled next read times. The parser changes it for
	// each input, and again for the rest of the job.
	times instant.Parser
}

// object hands out the settings of one JSON object, and notes which were asked for.
type object struct {
	*document
	// path is the object's dotted place in the spec, or "" for the spec itself.
	path string
	// names are the object's members, in the order in which they were written.
	names  []string
	values map[string]jsontext.Value
	// asked are the settings that take was called with, whether or not the object has them.
	asked []string
}

// parse returns the object at a path. The value is valid JSON, or nil for an object that was left out.
func (d *document) parse(path string, value jsontext.Value) *object {
	o := &object{document: d, path: path, values: map[string]jsontext.Value{}}
	if value == nil {
		return o
	}
	if value.Kind() != '{' {
		o.fail("", "must be an object")
		return o
	}
	// The value is valid, so the decoder's errors can be ignored.
	decoder := jsontext.NewDecoder(bytes.NewReader(value))
	_, _ = decoder.ReadToken()
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		name := token.String()
		member, _ := decoder.ReadValue()
		o.names = append(o.names, name)
		o.values[name] = member.Clone()
	}
	return o
}

// pathOf returns the dotted path of a setting, or of the object itself if the name is "".
func (o *object) pathOf(name string) string {
	if o.path == "" || name == "" {
		return o.path + name
	}
	return o.path + "." + name
}

// fail records a mistake in a setting, or in the object itself if the name is "".
func (o *object) fail(name, format string, args ...any) {
	o.record(fault.InField(fault.InvalidSpec, o.pathOf(name), format, args...))
}

// record keeps a mistake if it is the first.
func (d *document) record(mistake error) {
	if d.mistake == nil {
		d.mistake = mistake
	}
}

// take returns a setting, or nil if it is missing or null. It marks the setting as known.
func (o *object) take(name string) jsontext.Value {
	if !slices.Contains(o.asked, name) {
		o.asked = append(o.asked, name)
	}
	if value := o.values[name]; value.Kind() != 'n' {
		return value
	}
	return nil
}

// has reports whether a setting is given and is not null. It marks the setting as known.
func (o *object) has(name string) bool { return o.take(name) != nil }

// require refuses missing settings. Call it after refuseUnknown, so that a misspelt
// setting is reported under the name it was written with.
func (o *object) require(what string, names ...string) {
	for _, name := range names {
		if !o.has(name) {
			o.fail(name, "is required for %s", what)
		}
	}
}

// refuseUnknown refuses every setting that was not asked for. What names the object in the error.
func (o *object) refuseUnknown(what string) {
	for _, name := range o.names {
		if !slices.Contains(o.asked, name) {
			o.fail(name, "is not a setting of %s, which takes %s", what, strings.Join(o.asked, ", "))
		}
	}
}

// child returns the object in a setting, which is empty if the setting is missing.
func (o *object) child(name string) *object {
	return o.parse(o.pathOf(name), o.take(name))
}

// recordMeaning notes a setting's value for comparing specs. It takes a pointer, so that a reader
// can defer it and have it see the value that is returned.
func recordMeaning[T any](o *object, name string, value *T) {
	o.meaning[o.pathOf(name)] = fmt.Sprintf("%#v", *value)
}

// text reads a string that is not empty.
func (o *object) text(name, fallback string) (text string) {
	defer recordMeaning(o, name, &text)
	value := o.take(name)
	if value == nil {
		return fallback
	}
	err := json.Unmarshal(value, &text)
	if err != nil || text == "" {
		o.fail(name, "must be a string that is not empty")
		return fallback
	}
	return text
}

// oneOf reads one of some words. The setting is required if the fallback is "".
func oneOf[T ~string](o *object, name string, fallback T, choices ...T) T {
	choice := T(o.text(name, string(fallback)))
	if slices.Contains(choices, choice) {
		return choice
	}
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c)
	}
	o.failChoice(name, string(choice), names)
	return fallback
}

// failChoice records that a setting is missing, or is not one of its choices.
func (o *object) failChoice(name, choice string, choices []string) {
	if choice == "" {
		o.fail(name, "is required: one of %s", strings.Join(choices, ", "))
	} else {
		o.fail(name, "%s is not one of %s", fault.Quote(choice), strings.Join(choices, ", "))
	}
}

// fields reads one field name or a list of them.
func (o *object) fields(name string) (list []string) {
	defer recordMeaning(o, name, &list)
	value := o.take(name)
	if value == nil {
		return nil
	}
	if value.Kind() == '"' {
		return []string{o.text(name, "")}
	}
	err := json.Unmarshal(value, &list)
	if err != nil || slices.Contains(list, "") {
		o.fail(name, "must be a field name or a list of them")
	}
	for i, field := range list {
		if slices.Contains(list[:i], field) {
			o.fail(name, "names %s twice", fault.Quote(field))
		}
	}
	if len(list) == 0 {
		return nil // An empty list means the same as a missing one.
	}
	return list
}

// duration reads a duration that is no less than least.
func (o *object) duration(name string, fallback, least int64) (ms int64) {
	defer recordMeaning(o, name, &ms)
	value := o.take(name)
	if value == nil {
		return fallback
	}
	if value.Kind() != '"' {
		o.fail(name, `must be a string with a unit, such as "10s"`)
		return fallback
	}
	text := o.text(name, "")
	ms, err := instant.ParseDuration(text)
	if err != nil {
		o.fail(name, "%s %v", fault.Quote(text), err)
		return fallback
	}
	if ms < least {
		o.fail(name, "must be at least %s", instant.FormatDuration(least))
		return fallback
	}
	return ms
}

// flag reads true or false, and gives false for none.
func (o *object) flag(name string) (set bool) {
	defer recordMeaning(o, name, &set)
	value := o.take(name)
	if value == nil {
		return false
	}
	if err := json.Unmarshal(value, &set); err != nil {
		o.fail(name, "must be true or false")
	}
	return set
}

// positive reads a whole number from 1, and gives 0 for none.
func (o *object) positive(name string) (n int64) {
	defer recordMeaning(o, name, &n)
	value := o.take(name)
	if value == nil {
		return 0
	}
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil || n < 1 {
		o.fail(name, "must be a whole number from 1")
	}
	return n
}

// expression compiles a setting, and gives nil for none. JSON that is not a string
// stands for itself.
func (o *object) expression(name string, scope expr.Scope) *expr.Program {
	value := o.take(name)
	if value == nil {
		return nil
	}
	source := string(value)
	defer recordMeaning(o, name, &source)
	if value.Kind() == '"' {
		source = o.text(name, "nil")
	}
	scope.Times = o.times
	program, err := expr.Compile(source, scope)
	if err != nil {
		o.fail(name, "%v", err)
	}
	return program
}

// where compiles the setting "where", a condition over an event's fields.
func (o *object) where() *expr.Program {
	return o.expression("where", expr.Scope{Fields: true, Condition: true})
}
