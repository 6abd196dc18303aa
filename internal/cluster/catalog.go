package cluster

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// entry is a job in the catalog. It changes only to name another owner.
type entry struct {
	Name      string   `json:"name"`
	Stream    string   `json:"stream"`
	File      string   `json:"file"`    // in a node's cache
	Created   int64    `json:"created"` // orders the jobs for placing them
	Owner     string   `json:"owner"`   // a member's ID
	Upstreams []string `json:"upstreams,omitempty"`
	Origin    string   `json:"origin,omitempty"` // the job that it is a fork of

	revision uint64 // which is its owner's epoch
}

// The keys of the catalog. Names are in hex, since a key cannot hold all that they can.
const (
	entryPrefix  = "job."
	cursorPrefix = "cursor." // then a reader's stream, and the job that it reads
	// deletingPrefix is followed by a stream that may be deleted once no entry names it.
	deletingPrefix = "deleting."
	barrierKey     = "barrier"
)

func entryKey(name string) string { return entryPrefix + hex.EncodeToString([]byte(name)) }

func cursorKey(reader entry, source string) string {
	return cursorPrefix + reader.Stream + "." + hex.EncodeToString([]byte(source))
}

func (e entry) encode() []byte {
	value, _ := json.Marshal(e) // plain data
	return value
}

// catalog is the jobs, as far as this node has read of them.
type catalog struct {
	// polling holds a token while the bucket is read. Unlike a mutex, it lets a waiter give up.
	polling chan struct{}

	mu      sync.Mutex
	entries map[string]entry // by key
	cursors map[string]uint64
	changed chan struct{} // closed when an entry does
}

func (c *catalog) note(key string, value []byte, revision uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if strings.HasPrefix(key, cursorPrefix) {
		var err error
		c.cursors[key], err = strconv.ParseUint(string(value), 10, 64)
		if err != nil {
			delete(c.cursors, key)
		}
	} else if strings.HasPrefix(key, entryPrefix) {
		e := entry{revision: revision}
		delete(c.entries, key)
		if json.Unmarshal(value, &e) == nil {
			c.entries[key] = e
		}
		close(c.changed)
		c.changed = make(chan struct{})
	}
}

// find also returns a channel that closes when the answer may have changed.
func (c *catalog) find(name string) (e entry, found bool, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found = c.entries[entryKey(name)]
	return e, found, c.changed
}

// all returns the jobs, oldest first.
func (c *catalog) all() []entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.entries), func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Name, b.Name))
	})
}

// held returns the lowest version of a job that its readers and forks have reached.
func (c *catalog) held(name string) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	lowest := uint64(math.MaxUint64)
	for _, e := range c.entries {
		if e.Origin == name || slices.Contains(e.Upstreams, name) {
			lowest = min(lowest, c.cursors[cursorKey(e, name)])
		}
	}
	return lowest
}

// refresh reads what is new in the catalog, and reports whether it has reached a revision.
func (n *Node) refresh(ctx context.Context, revision uint64) (bool, error) {
	select {
	case n.jobs.polling <- struct{}{}:
	case <-ctx.Done():
		return false, ctx.Err()
	}
	defer func() { <-n.jobs.polling }()
	err := n.catalog.poll(ctx, n.jobs.note)
	return n.catalog.seen >= revision, err
}

// reach reads the catalog up to a revision that exists.
func (n *Node) reach(ctx context.Context, revision uint64) error {
	return retry(ctx, func(ctx context.Context) error {
		if reached, err := n.refresh(ctx, revision); !reached {
			return cmp.Or(err, errBehind)
		}
		return nil
	})
}

// currentJobs returns the jobs as of now, oldest first.
func (n *Node) currentJobs(ctx context.Context) ([]entry, error) {
	if err := n.barrier(ctx); err != nil {
		return nil, err
	}
	return n.jobs.all(), nil
}

// barrier reads the catalog up to now. Only a write can tell when that is.
func (n *Node) barrier(ctx context.Context) error {
	var revision uint64
	err := retry(ctx, func(ctx context.Context) (err error) {
		revision, err = n.catalog.Put(ctx, barrierKey, []byte{1})
		return err
	})
	if err == nil {
		err = n.reach(ctx, revision)
	}
	if err != nil {
		return unavailable("the list of jobs cannot be read from NATS (%v)", err)
	}
	return nil
}
