package auth

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/errata-stream/errata/internal/fault"
)

// Store keeps a value for each name, durably. Its methods are safe for concurrent use.
type Store interface {
	// Get returns a name's value, or nil.
	Get(ctx context.Context, name string) ([]byte, error)
	// Swap gives a name a value, if the one that it has is old, which is nil for none. The store removes the value some
	// time after it expires, unless that time is zero.
	Swap(ctx context.Context, name string, old, value []byte, expires time.Time) (isStored bool, _ error)
	// Remove removes a name's value.
	Remove(ctx context.Context, name string) error
	// Names returns some of the first names after one, in order, and none only at the end.
	Names(ctx context.Context, after string) ([]string, error)
	// Removals returns a number that has changed once Remove has returned here, or at most MaxStaleness
	// after it has on another node. It is called for every request.
	Removals(ctx context.Context) (uint64, error)
}

// MaxStaleness is how long a node may go on without learning of a revocation on another.
const MaxStaleness = 400 * time.Millisecond

// Tokens is the issued tokens of a server or a cluster. A token is live until it expires, or until it or
// one of the issuers above it is revoked.
type Tokens struct {
	store Store
	cache atomic.Pointer[cache]
}

// NewTokens returns the tokens in a store.
func NewTokens(store Store) *Tokens { return &Tokens{store: store} }

// ErrUnknown is for a secret that is no live token's. It does not say why, which is none of a guesser's business.
var ErrUnknown = fault.New(fault.Unauthorized, "the token is not one of this server's, or it has expired or been revoked")

// Find returns a live token, or ErrUnknown.
func (all *Tokens) Find(ctx context.Context, id Identity) (*Token, error) {
	stored, err := all.findStored(ctx, id)
	if err != nil {
		return nil, err
	}
	return decode(id.Name, stored)
}

// CheckLive is Find without the token, and so quicker.
func (all *Tokens) CheckLive(ctx context.Context, id Identity) error {
	_, err := all.findStored(ctx, id)
	return err
}

func (all *Tokens) findStored(ctx context.Context, id Identity) ([]byte, error) {
	removals, err := all.store.Removals(ctx)
	if err != nil {
		return nil, err
	}
	c := all.cache.Load()
	if !c.holdsAfter(removals) {
		c = newCache(removals)
		all.cache.Store(c)
	}
	if entry, isCached := c.get(id.Hash); isCached && time.Now().UnixMilli() < entry.expires {
		return entry.stored, nil
	}
	t, stored, err := all.load(ctx, id.Name)
	if err != nil {
		return nil, err
	}
	if t == nil || subtle.ConstantTimeCompare([]byte(t.Hash), []byte(id.Hash)) == 0 {
		return nil, ErrUnknown
	}
	c.put(id.Hash, cached{stored: stored, expires: t.end()})
	return stored, nil
}

func decode(name string, stored []byte) (*Token, error) {
	t := new(Token)
	if err := json.Unmarshal(stored, t); err != nil {
		return nil, fmt.Errorf("the stored token %s is damaged: %w", name, err)
	}
	return t, nil
}

// load returns the live token that has a name, or nil. It also returns what the store has for the name.
func (all *Tokens) load(ctx context.Context, name string) (_ *Token, stored []byte, _ error) {
	stored, err := all.store.Get(ctx, name)
	if stored == nil || err != nil {
		return nil, nil, err
	}
	t, err := decode(name, stored)
	if err == nil && t.Issuer.IsIssued() {
		err = all.CheckLive(ctx, t.Issuer)
	}
	if errors.Is(err, ErrUnknown) || err == nil && time.Now().UnixMilli() >= t.end() {
		return nil, stored, nil
	}
	return t, stored, err
}

// Issue stores a token that has no more than its issuer, and returns it with its secret. For a token with a key,
// bind is asked about each of its jobs.
func (all *Tokens) Issue(ctx context.Context, issuer *Token, request Request, bind func(job string) (Binding, error)) (_ *Token, secret string, _ error) {
	t, err := request.token(issuer)
	if err != nil {
		return nil, "", err
	}
	if t.Key != nil {
		t.Bindings = map[string]Binding{}
		for _, job := range t.Jobs {
			t.Bindings[job], err = bind(job)
			if err != nil {
				return nil, "", err
			}
		}
	}
	secret = newSecret(t.Name)
	t.Identity, _ = IdentityOf(secret)
	return t, secret, all.add(ctx, t)
}

// add stores a token, unless a live one has its name.
func (all *Tokens) add(ctx context.Context, t *Token) error {
	value, err := json.Marshal(t)
	if err != nil {
		return err
	}
	for {
		holder, old, err := all.load(ctx, t.Name)
		if err != nil {
			return err
		}
		if holder != nil {
			return fault.New(fault.TokenExists, "there is a token %s: revoke it first, or choose another name", fault.Quote(t.Name))
		}
		if isStored, err := all.store.Swap(ctx, t.Name, old, value, t.Expires); isStored || err != nil {
			return err
		}
	}
}

// List returns the first live tokens after a name, of those that the caller could have issued, and whether there are more.
func (all *Tokens) List(ctx context.Context, caller *Token, after string, limit int) (list []*Token, more bool, _ error) {
	for {
		names, err := all.store.Names(ctx, after)
		if len(names) == 0 || err != nil {
			return list, false, err
		}
		for _, name := range names {
			t, _, err := all.load(ctx, name)
			switch {
			case err != nil:
				return nil, false, err
			case t == nil || !caller.manages(t):
			case len(list) == limit:
				return list, true, nil
			default:
				list = append(list, t)
			}
		}
		after = names[len(names)-1]
	}
}

// Revoke ends a token that the caller could have issued, and with it all that were issued with it.
func (all *Tokens) Revoke(ctx context.Context, caller *Token, name string) error {
	missing := fault.New(fault.NotFound, "there is no issued token %s that the caller could have issued: it may have expired, or been revoked", fault.Quote(name))
	if !namePattern.MatchString(name) {
		return missing
	}
	t, _, err := all.load(ctx, name)
	if err != nil {
		return err
	}
	if t == nil || !caller.manages(t) {
		return missing
	}
	return all.store.Remove(ctx, name)
}
