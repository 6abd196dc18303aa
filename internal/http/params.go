package http

import (
	"context"
	"errors"
	"maps"
	"math"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/errata-stream/errata"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
)

// These are the default and the highest value of the parameter limit.
const (
	defaultLimit = 1000
	maxLimit     = 10_000
)

func badParameter(name, format string, args ...any) error {
	return fault.InField(fault.InvalidRequest, name, format, args...)
}

// parameterFault rewords an error that the generated routes give for a parameter.
func parameterFault(err error) error {
	if e, ok := errors.AsType[*gen.RequiredParamError](err); ok {
		return badParameter(e.ParamName, "is required")
	}
	if e, ok := errors.AsType[*gen.TooManyValuesForParamError](err); ok {
		return badParameter(e.ParamName, "must be given once")
	}
	e, ok := errors.AsType[*gen.InvalidParamFormatError](err)
	if !ok {
		return fault.New(fault.InvalidRequest, "%v", err)
	}
	switch e.ParamName {
	case "dry_run", "snapshot", "audit", "restate", "sinks", "skip_gap", "newest_first":
		return badParameter(e.ParamName, "must be given once, as true or false")
	case "limit", "as_of", "top", "sink", "max_changes":
		return badParameter(e.ParamName, "must be given once, as a whole number that is not negative")
	}
	return badParameter(e.ParamName, "must be given once, and percent-encoded")
}

// checkQuery refuses a query that would be only half understood: a misspelt dry_run must not
// commit. A name that starts with "_" is left to the client. P is the route's generated parameters.
func checkQuery[P any](r *http.Request) error {
	if r.URL.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil { // Its text is not passed on, since it could quote an access_token.
		return fault.New(fault.InvalidRequest, "the query cannot be read: percent-encode its values, also any %% or ; in them")
	}
	var known []string
	for field := range reflect.TypeFor[P]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("form"), ",")
		if name != "" {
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

// pageLimit returns how many items a request wants on a page.
func pageLimit(given *gen.Limit) (int, error) {
	if given == nil {
		return defaultLimit, nil
	}
	if *given < 1 || *given > maxLimit {
		return 0, badParameter("limit", "must be from 1 to %d", maxLimit)
	}
	return *given, nil
}

// maxChanges returns how many of a commit's changes a request wants.
func maxChanges(given *gen.MaxChanges) int {
	if given == nil {
		return math.MaxInt
	}
	return int(min(*given, math.MaxInt32))
}

// readPage returns the page of a list that the parameters limit and cursor ask for.
func readPage[T any](ctx context.Context, list errata.List[T], givenLimit *gen.Limit, cursor *gen.Cursor) (*errata.Page[T], error) {
	limit, err := pageLimit(givenLimit)
	if err != nil {
		return nil, err
	}
	return list.Page(ctx, value(cursor), limit)
}

// timeParameter reads a time that is written as the job's events' times are. It returns nil for
// a parameter that was not given.
func timeParameter(job *errata.Job, name string, given *string) (*time.Time, error) {
	if given == nil {
		return nil, nil
	}
	milliseconds, err := bridge.Get(job).Spec().Times().Parse([]byte(*given))
	switch {
	case err == nil:
		return new(time.UnixMilli(milliseconds)), nil
	case strings.Contains(*given, " "):
		return nil, badParameter(name, `%s %v; in a URL, write "+" as %%2B`, fault.Quote(*given), err)
	}
	return nil, badParameter(name, "%s %v", fault.Quote(*given), err)
}

// boundParameter is timeParameter for one that may instead be relative to the clock.
func boundParameter(job *errata.Job, name string, given *string) (at *time.Time, fromNow *time.Duration, err error) {
	if offset, isRelative := instant.ParseRelative(value(given)); isRelative {
		return nil, &offset, nil
	}
	at, err = timeParameter(job, name, given)
	if err != nil && (strings.HasPrefix(*given, "-") || strings.HasPrefix(*given, "now")) {
		err = badParameter(name, `%s is not a time: one that is relative is "now", or a duration such as "-90m" or "-7d"`, fault.Quote(*given))
	}
	return at, nil, err
}

// spanParameters reads two times as timeParameter does.
func spanParameters(job *errata.Job, startName string, givenStart *string, endName string, givenEnd *string) (start, end *time.Time, err error) {
	start, err = timeParameter(job, startName, givenStart)
	if err != nil {
		return nil, nil, err
	}
	end, err = timeParameter(job, endName, givenEnd)
	return start, end, err
}

// versionParameters returns the version that as_of or as_of_time asks for, or nil for the latest.
func versionParameters(r *http.Request, job *errata.Job, asOf *gen.AsOf, asOfTime *gen.AsOfTime) (*uint64, error) {
	if asOfTime == nil {
		return asOf, nil
	}
	if asOf != nil {
		return nil, badParameter("as_of_time", "cannot be given with as_of")
	}
	at, err := timeParameter(job, "as_of_time", asOfTime)
	if err != nil {
		return nil, err
	}
	version, err := job.VersionAt(detached(r), *at)
	return &version, err
}
