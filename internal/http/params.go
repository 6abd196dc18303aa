package http

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/job"
	"github.com/errata-stream/errata/internal/row"
)

const (
	defaultLimit = 1000
	maxLimit     = 10_000
)

func badParameter(name, format string, args ...any) error {
	return fault.InField(fault.InvalidRequest, name, format, args...)
}

// parameterFault words an error of the generated routes.
func parameterFault(err error) error {
	if e, ok := errors.AsType[*gen.RequiredParamError](err); ok {
		return badParameter(e.ParamName, "is required")
	} else if e, ok := errors.AsType[*gen.TooManyValuesForParamError](err); ok {
		return badParameter(e.ParamName, "must be given once")
	}
	e, ok := errors.AsType[*gen.InvalidParamFormatError](err)
	if !ok {
		return fault.New(fault.InvalidRequest, "%v", err)
	}
	switch e.ParamName {
	case "dry_run", "snapshot":
		return badParameter(e.ParamName, "must be given once, as true or false")
	case "limit", "as_of":
		return badParameter(e.ParamName, "must be given once, as a whole number that is not negative")
	}
	return badParameter(e.ParamName, "must be given once, and percent-encoded")
}

// checkQuery refuses a query that would be half understood: a misspelt dry_run must
// not commit. P is the route's generated parameters.
func checkQuery[P any](r *http.Request) error {
	if r.URL.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil { // whose text could quote an access_token
		return fault.New(fault.InvalidRequest, "the query cannot be read: percent-encode its values, also any %% or ; in them")
	}
	var known []string
	for field := range reflect.TypeFor[P]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("form"), ","); name != "" {
			known = append(known, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) && !strings.HasPrefix(name, "_") {
			return badParameter(name, "is not a parameter of this route, which takes %v", known)
		}
	}
	return nil
}

// value returns a parameter, or its zero value if it was not given.
func value[T any](given *T) (v T) {
	if given != nil {
		v = *given
	}
	return v
}

func pageLimit(given *gen.Limit) (int, error) {
	if given == nil {
		return defaultLimit, nil
	} else if *given < 1 || *given > maxLimit {
		return 0, badParameter("limit", "must be from 1 to %d", maxLimit)
	}
	return *given, nil
}

func timeParameter(j *job.Job, name, text string) (int64, error) {
	t, err := j.Spec().Times().Parse([]byte(text))
	if err != nil && strings.Contains(text, " ") {
		return 0, badParameter(name, `%s %v; in a URL, write "+" as %%2B`, fault.Quote(text), err)
	} else if err != nil {
		return 0, badParameter(name, "%s %v", fault.Quote(text), err)
	}
	return t, nil
}

// spanParameters reads two times, either of which may be left open.
func spanParameters(j *job.Job, startName string, start *string, endName string, end *string) (span row.Span, err error) {
	if span = row.Always; start != nil {
		span.Start, err = timeParameter(j, startName, *start)
	}
	if end != nil && err == nil {
		span.End, err = timeParameter(j, endName, *end)
	}
	if err == nil && span.End < span.Start {
		err = badParameter(endName, "is before %s", startName)
	}
	return span, err
}

// keyParameter takes at least that many parts of a key, and at most all of them.
func keyParameter(j *job.Job, parts []string, least int) (row.Key, error) {
	if fields := j.Spec().KeyFields(); len(parts) < least || len(parts) > len(fields) {
		return "", badParameter("key", "was given %d times, and the job's key has %d parts, %q: give key once for each",
			len(parts), len(fields), fields)
	}
	return row.KeyOf(parts...), nil
}

// inputParameter returns the number of the input that find makes of a name.
func inputParameter(find func(string) (int, *fault.Error), name string) (int, error) {
	number, err := find(name)
	if err != nil {
		return 0, err
	}
	return number, nil
}

// eventName returns what a job calls an event. As in a retraction, its input is given,
// starts its ID, or is the only one.
func eventName(j *job.Job, input *gen.InputName, id string) (string, error) {
	if name, _, cut := strings.Cut(id, ":"); value(input) == "" && cut && slices.Contains(j.Spec().InputNames(), name) {
		return id, nil
	}
	number, err := inputParameter(j.Spec().FindInput, value(input))
	if err != nil || !j.Spec().Named() {
		return id, err
	}
	return j.Spec().Inputs[number].Name + ":" + id, nil
}

// cursor is where a listing goes on. It is opaque to clients.
type cursor[T any] struct {
	Listing     string `json:"l"`
	Incarnation string `json:"i"`
	At          T      `json:"a"`
}

func encodeCursor[T any](j *job.Job, listing string, at T) *string {
	text, _ := json.Marshal(cursor[T]{listing, j.Incarnation(), at}) // plain data
	return new(base64.RawURLEncoding.EncodeToString(text))
}

// paging reads a listing's limit, and its cursor, which is nil on the first page.
func paging[T any](j *job.Job, listing string, givenLimit *gen.Limit, given *gen.Cursor) (limit int, at *T, err error) {
	if limit, err = pageLimit(givenLimit); err != nil || value(given) == "" {
		return limit, nil, err
	}
	var c cursor[T]
	text, err := base64.RawURLEncoding.DecodeString(*given)
	if err != nil || json.Unmarshal(text, &c) != nil || c.Listing != listing {
		return 0, nil, badParameter("cursor", `must be the "next" of an earlier page of this listing`)
	} else if c.Incarnation != j.Incarnation() {
		return 0, nil, fault.InField(fault.CursorExpired, "cursor", "is of another job, or of one since deleted: start again without it")
	}
	return limit, &c.At, nil
}
