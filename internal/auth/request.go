package auth

import (
	"cmp"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/spec"
)

// These are the limits on a token.
const (
	maxJobs     = 100
	maxKeyBytes = 1024
	maxDepth    = 4
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@:-]{0,127}$`)

// reservedNames are those of the tokens that a server is started with, and the route of the caller's own.
var reservedNames = []string{"read", "write", "admin", "self"}

// Request asks for a token. A list that is nil was left out, and one that is empty is a mistake.
type Request struct {
	// Name is by default a random one.
	Name   string
	Rights []string
	// Jobs are by default the issuer's.
	Jobs []string
	Key  []string
	// ExpiresIn is in milliseconds. With 0, the token expires when the issuer does.
	ExpiresIn int64
}

// token returns the token that an issuer gets for the request, without its hash and its bindings.
func (r *Request) token(issuer *Token) (*Token, error) {
	rights, err := parseRights(r.Rights)
	if err := cmp.Or(err, r.checkName(), r.checkJobs(), r.checkKey(rights)); err != nil {
		return nil, err
	}
	t := &Token{
		Identity: Identity{Name: cmp.Or(r.Name, "t-"+strings.ToLower(rand.Text()[:16]))},
		Rights:   rights, Jobs: r.Jobs, Key: r.Key,
		Created: time.UnixMilli(time.Now().UnixMilli()), Expires: issuer.Expires, Issuer: issuer.Identity,
	}
	if r.Jobs == nil {
		t.Jobs = issuer.Jobs
	}
	if issuer.IsIssued() {
		t.Depth = issuer.Depth + 1
	}
	if r.ExpiresIn != 0 {
		t.Expires = time.UnixMilli(t.Created.UnixMilli() + r.ExpiresIn)
	}
	switch {
	case t.Expires.UnixMilli() > instant.Max:
		return nil, badField("expires_in", "reaches past the year 9999: leave it out for a token that does not expire")
	case !issuer.Expires.IsZero() && t.Expires.After(issuer.Expires):
		return nil, fault.InField(fault.Forbidden, "expires_in", "is longer than the token %s lasts, which expires at %s",
			fault.Quote(issuer.Name), instant.Format(issuer.Expires.UnixMilli()))
	case t.Depth > maxDepth:
		return nil, fault.New(fault.Forbidden, "the token %s has %d issuers above it, and can issue no more: use one of those", fault.Quote(issuer.Name), maxDepth)
	}
	return t, issuer.checkAdministers(t.Jobs)
}

func (r *Request) checkName() error {
	switch {
	case r.Name != "" && !namePattern.MatchString(r.Name):
		return badField("name", `%s cannot name a token: use up to 128 letters, digits and "_.@:-", starting with a letter or digit`, fault.Quote(r.Name))
	case slices.Contains(reservedNames, r.Name):
		return badField("name", "cannot be one of %s, which are the server's own", fault.QuoteList(reservedNames))
	}
	return nil
}

func (r *Request) checkJobs() error {
	if r.Jobs != nil && len(r.Jobs) == 0 || len(r.Jobs) > maxJobs {
		return badField("jobs", `must have from 1 to %d names: "*" is all jobs`, maxJobs)
	}
	for _, name := range r.Jobs {
		if name != EveryJob && spec.CheckName(strings.TrimSuffix(name, "*")) != nil {
			return badField("jobs", `%s is not a job's name, or the start of one followed by "*"`, fault.Quote(name))
		}
	}
	return nil
}

func (r *Request) checkKey(rights Rights) error {
	isPattern := func(name string) bool { return strings.HasSuffix(name, "*") }
	switch {
	case r.Key == nil:
		return nil
	case len(r.Key) == 0 || slices.Contains(r.Key, ""):
		return badField("key", "is empty, or has a part that is: give its first parts, or leave it out for a token that reads every key")
	case len(r.Key)+len(strings.Join(r.Key, "")) > maxKeyBytes:
		return badField("key", "is longer than any event's, which has at most %d bytes", maxKeyBytes)
	case rights != Read:
		return badField("key", "goes with the right to read alone")
	case r.Jobs == nil || slices.ContainsFunc(r.Jobs, isPattern):
		return badField("jobs", `must name each job of a token with a key, without "*", since a key means something else in each`)
	}
	return nil
}
