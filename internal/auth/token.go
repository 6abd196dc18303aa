package auth

import (
	"context"
	"math"
	"time"

	"github.com/errata-stream/errata/internal/fault"
)

// Token is what a caller may do. It is never modified. Its JSON is what a Store keeps.
type Token struct {
	Identity
	Rights Rights `json:"rights"`
	Jobs   Jobs   `json:"jobs"`
	// Key is the first parts of the only keys that the token may read, or nil. With one, Bindings has each of the Jobs.
	Key      []string           `json:"key,omitempty"`
	Bindings map[string]Binding `json:"bindings,omitempty"`
	// Expires is zero for a token that does not.
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	// Issuer is the token that this one was issued with, and Depth counts the issued tokens above this one.
	Issuer Identity `json:"issuer"`
	Depth  int      `json:"depth,omitempty"`
}

// Identity tells a token from the others, also from those that had or will have its name.
type Identity struct {
	Name string `json:"name"`
	// Hash is that of the secret. It is "" for a token that the server was started with.
	Hash string `json:"hash,omitempty"`
}

// IsIssued reports whether the token is in the store, and so can end while the server runs.
func (id Identity) IsIssued() bool { return id.Hash != "" }

// Binding is what a job was when a token with a key was issued for it. In another job of that name, or under other
// key fields, the same key could be someone else's.
type Binding struct {
	Incarnation string `json:"incarnation"`
	KeyMeaning  string `json:"key_meaning"`
	// UpstreamMeanings are those of the keys of the jobs that it reads, and HasMixedEvents is whether the events that
	// it takes from them may have other keys' data.
	UpstreamMeanings string `json:"upstream_meanings,omitzero"`
	HasMixedEvents   bool   `json:"has_mixed_events,omitzero"`
	// Since is the first version that the token reads, if the meaning of those keys was another before.
	Since uint64 `json:"since,omitzero"`
}

// Fixed returns a token for all jobs that is not issued, but set when the server starts.
func Fixed(name string, rights Rights) *Token {
	return &Token{Identity: Identity{Name: name}, Rights: rights, Jobs: Jobs{EveryJob}}
}

// end returns when the token expires, in Unix milliseconds.
func (t *Token) end() int64 {
	if t.Expires.IsZero() {
		return math.MaxInt64
	}
	return t.Expires.UnixMilli()
}

// CheckRights refuses a token that lacks some rights.
func (t *Token) CheckRights(needed Rights) error {
	if !t.Rights.Has(needed) {
		return fault.New(fault.Forbidden, "this request needs the right to %s, and the token %s has only %s", needed, fault.Quote(t.Name), t.Rights)
	}
	return nil
}

// CheckJob refuses a job that the token is not for, whether or not that exists.
func (t *Token) CheckJob(name string) error {
	switch {
	case t.Jobs.Has(name):
		return nil
	case name == EveryJob:
		return fault.New(fault.Forbidden, "this request needs a token for all jobs, and %s is for %s", fault.Quote(t.Name), fault.QuoteList(t.Jobs))
	}
	return fault.New(fault.Forbidden, "the token %s is for the jobs %s, and not for %s", fault.Quote(t.Name), fault.QuoteList(t.Jobs), fault.Quote(name))
}

// checkAdministers refuses a token that is not the admin of all of some jobs.
func (t *Token) checkAdministers(jobs Jobs) error {
	if err := t.CheckRights(Admin); err != nil {
		return err
	}
	for _, name := range jobs {
		if err := t.CheckJob(name); err != nil {
			return err
		}
	}
	return nil
}

// manages reports whether the token may list and revoke another, which it may if that has no more than itself.
func (t *Token) manages(other *Token) bool {
	return t.checkAdministers(other.Jobs) == nil && other.end() <= t.end() && other.Depth >= t.Depth
}

type callerKey struct{}

// WithCaller returns the context of a request that came with a token.
func WithCaller(ctx context.Context, caller *Token) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// Anyone is the caller where no token is needed: in the library, and on a server that has none.
var Anyone = Fixed("", Admin)

// CallerOf returns the token that WithCaller has put in a context, or else Anyone.
func CallerOf(ctx context.Context) *Token {
	if caller, hasOne := ctx.Value(callerKey{}).(*Token); hasOne {
		return caller
	}
	return Anyone
}

// CheckJobs refuses a caller that lacks some rights on any of some jobs. It is for the jobs that a request names in
// its body, such as those that a spec reads.
func CheckJobs(ctx context.Context, needed Rights, names ...string) error {
	caller := CallerOf(ctx)
	for _, name := range names {
		if err := caller.CheckJob(name); err != nil {
			return err
		}
	}
	return caller.CheckRights(needed)
}
