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

// document is what the objects of one spec share. It keeps the first mistake, so
// callers read on and check once.
type document struct {
	mistake error
	meaning map[string]string
	times   instant.Parser
}

// object hands out the settings of one JSON object.
type object struct {
	*document
	path   string
	names  []string // as written
	values map[string]jsontext.Value
	asked  []string
}

// parse takes valid JSON, or nil for an object that was left out.
func (d *document) parse(path string, value jsontext.Value) *object {
	o := &object{document: d, path: path, values: map[string]jsontext.Value{}}
	if value == nil {
		return o
	}
	if value.Kind() != '{' {
		o.fail("", "must be an object")
		return o
	}
	dec := jsontext.NewDecoder(bytes.NewReader(value))
	for _, err := dec.ReadToken(); err == nil && dec.PeekKind() == '"'; {
		token, _ := dec.ReadToken()
		name := token.String()
		var member jsontext.Value
		member, err = dec.ReadValue()
		o.names, o.values[name] = append(o.names, name), member.Clone()
	}
	return o
}

func (o *object) pathOf(name string) string {
	if o.path == "" || name == "" {
		return o.path + name
	}
	return o.path + "." + name
}

func (o *object) fail(name, format string, args ...any) {
	o.record(fault.InField(fault.InvalidSpec, o.pathOf(name), format, args...))
}

// record keeps a mistake if it is the first.
func (d *document) record(mistake error) {
	if d.mistake == nil {
		d.mistake = mistake
	}
}

// take returns a setting, or nil if it is missing or null.
func (o *object) take(name string) jsontext.Value {
	if !slices.Contains(o.asked, name) {
		o.asked = append(o.asked, name)
	}
	if value := o.values[name]; value.Kind() != 'n' {
		return value
	}
	return nil
}

// require refuses missing settings. Call it after close, so that a misspelt
// setting is reported under the name it was written with.
func (o *object) require(what string, names ...string) {
	for _, name := range names {
		if o.take(name) == nil {
			o.fail(name, "is required for %s", what)
		}
	}
}

// close refuses every setting that was not asked for.
func (o *object) close(what string) {
	for _, name := range o.names {
		if !slices.Contains(o.asked, name) {
			o.fail(name, "is not a setting of %s, which takes %s", what, strings.Join(o.asked, ", "))
		}
	}
}

func (o *object) child(name string) *object {
	return o.parse(o.pathOf(name), o.take(name))
}

// means records what a setting came to. It is deferred, so it takes a pointer.
func means[T any](o *object, name string, value *T) {
	o.meaning[o.pathOf(name)] = fmt.Sprintf("%#v", *value)
}

func (o *object) text(name, fallback string) (text string) {
	defer means(o, name, &text)
	value := o.take(name)
	if value == nil {
		return fallback
	}
	if json.Unmarshal(value, &text) != nil || text == "" {
		o.fail(name, "must be a string that is not empty")
		return fallback
	}
	return text
}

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
	defer means(o, name, &list)
	value := o.take(name)
	if value == nil {
		return nil
	} else if value.Kind() == '"' {
		return []string{o.text(name, "")}
	}
	if json.Unmarshal(value, &list) != nil || slices.Contains(list, "") {
		o.fail(name, "must be a field name or a list of them")
	}
	for i, field := range list {
		if slices.Contains(list[:i], field) {
			o.fail(name, "names %s twice", fault.Quote(field))
		}
	}
	return append([]string(nil), list...)
}

// duration reads a duration that is no less than least.
func (o *object) duration(name string, fallback, least int64) (ms int64) {
	defer means(o, name, &ms)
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
	} else if ms < least {
		o.fail(name, "must be at least %s", instant.FormatDuration(least))
		return fallback
	}
	return ms
}

// positive reads a whole number from 1, and gives 0 for none.
func (o *object) positive(name string) (n int64) {
	defer means(o, name, &n)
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
	defer means(o, name, &source)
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

func (o *object) where() *expr.Program {
	return o.expression("where", expr.Scope{Fields: true, Condition: true})
}
