package function

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/errata-stream/errata/aggregate"
	"github.com/errata-stream/errata/internal/fault"
)

// Registry holds the functions that a program has registered. It is never modified.
// A nil Registry has none.
type Registry struct {
	functions []Function
	// assumeAll is whether every well-formed name counts as registered.
	assumeAll bool
}

// Remote stands for the registry of another process. It takes any registered function's name and
// settings on trust, so that a client can read a server's spec. Its functions compute nothing.
var Remote = &Registry{assumeAll: true}

const (
	namePattern = `[a-z][a-z0-9_]{0,63}`
	// maxArgs is the limit on a registered function's arguments.
	maxArgs = 16
	// smallStateBytes is the size up to which a state is too small to be accounted for by itself.
	smallStateBytes = 256
)

var (
	plainName     = regexp.MustCompile(`^` + namePattern + `$`)
	versionedName = regexp.MustCompile(`^` + namePattern + `@[1-9][0-9]*$`)
)

// IsVersioned reports whether a name has the form of a registered function's, such as "hll@1".
// No built-in function's name has.
func IsVersioned(name string) bool { return versionedName.MatchString(name) }

// NewRegistry checks some definitions, and returns their registry. The first panic of each of a
// function's methods is written to log, unless that is nil.
func NewRegistry(definitions []aggregate.Definition, log *slog.Logger) (*Registry, error) {
	r := new(Registry)
	for _, definition := range definitions {
		name := fmt.Sprintf("%s@%d", definition.Name, definition.Version)
		if err := checkDefinition(definition); err != nil {
			return nil, fmt.Errorf("the aggregate %s cannot be registered: %w", fault.Quote(name), err)
		}
		if slices.Contains(r.Names(), name) {
			return nil, fmt.Errorf("the aggregate %s is registered twice", fault.Quote(name))
		}
		definition.Args = slices.Clone(definition.Args)
		function := &registered{definition: definition, name: name, log: log}
		r.functions = append(r.functions, Function{Name: name, Bind: function.bind})
	}
	return r, nil
}

func checkDefinition(d aggregate.Definition) error {
	switch {
	case !plainName.MatchString(d.Name):
		return errors.New("its Name must be up to 64 lower-case letters, digits and underscores, starting with a letter")
	case d.Version < 1:
		return errors.New("its Version must be at least 1")
	case (d.New == nil) == (d.Configure == nil):
		return errors.New("it must have either New or Configure")
	case d.StateBytes < 0:
		return errors.New("its StateBytes is negative")
	case len(d.Args) > maxArgs:
		return fmt.Errorf("it has %d Args, and the limit is %d", len(d.Args), maxArgs)
	}
	for i, kind := range d.Args {
		if kind < aggregate.Number || kind > aggregate.JSON {
			return fmt.Errorf("its Args[%d] is not Number, Text or JSON", i)
		}
	}
	return nil
}

// Names lists the registered functions, each as name@version.
func (r *Registry) Names() []string {
	if r == nil {
		return nil
	}
	return namesOf(r.functions)
}

// Find returns the built-in or registered function of a name.
func (r *Registry) Find(name string) (Function, bool) {
	candidates := builtins
	if r != nil && IsVersioned(name) {
		if r.assumeAll {
			return Function{Name: name, Bind: bindRemote}, true
		}
		candidates = r.functions
	}
	i := slices.IndexFunc(candidates, func(f Function) bool { return f.Name == name })
	if i < 0 {
		return Function{}, false
	}
	return candidates[i], true
}

// bindRemote reads the settings of a function whose definition only another process has.
func bindRemote(s Settings) Call {
	create := func() aggregate.Accumulator { return nil }
	call := (&registered{}).call(create)
	for _, name := range append(s.Fields("fields"), s.Text("field")) {
		if name != "" {
			call.Fields = append(call.Fields, Field{Name: name, Kind: aggregate.JSON})
		}
	}
	s.JSON("options")
	return call
}

// registered is a user's function. All jobs share it.
type registered struct {
	definition aggregate.Definition
	// name includes the version.
	name string
	// log is where panics are reported, or nil.
	log *slog.Logger
	// loggedMethods is the set of the methods whose first panic has been logged.
	loggedMethods sync.Map
}

// bind reads the fields and the options of one aggregate.
func (r *registered) bind(s Settings) Call {
	fields := r.readFields(s)
	create := r.definition.New
	if r.definition.Configure != nil {
		var err error
		create, err = r.configure(s.JSON("options"))
		if err != nil {
			s.Refuse("options", "%v", err)
			return Call{}
		}
	}
	call := r.call(create)
	call.Fields = fields
	return call
}

// readFields reads one name from the setting "field", or several from "fields".
func (r *registered) readFields(s Settings) []Field {
	kinds := r.definition.Args
	switch len(kinds) {
	case 0:
		return nil
	case 1:
		return requiredField(s, kinds[0])
	}
	s.Require("fields")
	names := s.Fields("fields")
	if len(names) != len(kinds) {
		if s.JSON("fields") != nil {
			s.Refuse("fields", "must name %d fields for %s, and names %d", len(kinds), r.name, len(names))
		}
		return nil
	}
	fields := make([]Field, len(kinds))
	for i, kind := range kinds {
		fields[i] = Field{Name: names[i], Kind: kind}
	}
	return fields
}

// configure runs the definition's Configure, and returns a panic as an error.
func (r *registered) configure(options []byte) (create func() aggregate.Accumulator, err error) {
	defer r.recoverInto(&err, "Configure")
	create, err = r.definition.Configure(bytes.Clone(options))
	if err != nil {
		return nil, plainError(err.Error())
	}
	if create == nil {
		return nil, fmt.Errorf("%s returned neither a function nor an error from Configure", r.name)
	}
	return create, nil
}

// call returns a Call without fields, whose accumulators are guards around those of create.
func (r *registered) call(create func() aggregate.Accumulator) Call {
	newGuard := func() *Guard { return &Guard{function: r, create: create} }
	// If creating fails, the probe has no state and the upkeep is Folded. Each row then gets the error.
	probe := newGuard()
	probe.start()
	traits := traitsOf(probe.state)
	traits.Unordered = traits.Unordered || r.definition.Unordered
	if r.definition.StateBytes > smallStateBytes {
		traits.StateBytes = int64(r.definition.StateBytes)
	}
	return Call{New: func() aggregate.Resetter { return newGuard() }, MayGiveObject: true, Registered: true, traits: traits}
}

// recoverInto is deferred around a call of the user's code. It turns a panic into an error.
func (r *registered) recoverInto(err *error, method string) {
	cause := recover()
	if cause == nil {
		return
	}
	*err = plainError(fmt.Sprintf("%s panicked in %s: %s", r.name, method, describePanic(cause)))
	_, loggedBefore := r.loggedMethods.LoadOrStore(method, true)
	if !loggedBefore && r.log != nil {
		r.log.Error("an aggregate panicked; further panics of this method are not logged",
			"aggregate", r.name, "method", method, "error", *err, "stack", string(debug.Stack()))
	}
}

// describePanic words a panic's value. The words go into rows, so they must be the same in every
// run: a value that could hold an address is given only by its type.
func describePanic(cause any) string {
	switch cause.(type) {
	case error, fmt.Stringer, string, bool, int, int64, uint64, float64:
		return fmt.Sprint(cause) // Sprint survives a method that panics in its turn.
	default:
		return fmt.Sprintf("a value of type %T", cause)
	}
}

// plainError returns an error with a user's text, cut to a bounded length and made valid UTF-8.
func plainError(text string) error {
	const maxBytes = 1 << 10
	if len(text) > maxBytes {
		text = strings.ToValidUTF8(text[:maxBytes], "") + "…"
	}
	return errors.New(strings.ToValidUTF8(text, "\uFFFD"))
}
