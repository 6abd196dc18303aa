// Package auth says who may do what. A Token has some Rights on some Jobs, and Tokens issues, finds and revokes
// those that a Store keeps. Which rights a request needs is in the rules of internal/http, and what a token
// with a key sees of a job is in internal/narrow.
package auth

import (
	"slices"
	"strings"

	"github.com/errata-stream/errata/internal/fault"
)

// Rights is a set of rights. The values are stored.
type Rights uint8

// The rights. Admin includes the others, and no other includes any.
const (
	Read Rights = 1 << iota
	Write
	Restate
	Admin
)

var rightNames = []string{"read", "write", "restate", "admin"}

func parseRights(names []string) (rights Rights, _ error) {
	if len(names) == 0 {
		return 0, badField("rights", "is required, with some of %s", fault.QuoteList(rightNames))
	}
	for _, name := range names {
		i := slices.Index(rightNames, name)
		if i < 0 {
			return 0, badField("rights", "%s is not one of %s", fault.Quote(name), fault.QuoteList(rightNames))
		}
		rights |= 1 << i
	}
	return rights, nil
}

// Has reports whether these rights allow all that some others do.
func (r Rights) Has(needed Rights) bool { return r&Admin != 0 || r&needed == needed }

// Names returns the rights as the API writes them.
func (r Rights) Names() []string {
	names := []string{}
	for i, name := range rightNames {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (r Rights) String() string { return strings.Join(r.Names(), " and ") }

// Jobs is a list of jobs' names. One that ends in "*" stands for all names that start with the rest of it.
type Jobs []string

// EveryJob is the name that stands for all.
const EveryJob = "*"

// Has reports whether the list has a job or, for a name that ends in "*", every job that this stands for.
func (jobs Jobs) Has(name string) bool {
	return slices.ContainsFunc(jobs, func(listed string) bool {
		start, isPattern := strings.CutSuffix(listed, "*")
		return listed == name || isPattern && strings.HasPrefix(name, start)
	})
}

func badField(name, format string, args ...any) error {
	return fault.InField(fault.InvalidRequest, name, format, args...)
}
