package cluster

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/errata-stream/errata/internal/invariant"
)

// entry describes one job in the catalog. It changes only to name another owner.
type entry struct {
	Name string `json:"name"`
	// Stream names the job's stream. A job that is deleted and made again gets another.
	Stream string `json:"stream"`
	// File is the name of the job's file in each node's data folder.
	File string `json:"file"`
	// Created is when the job was made, in Unix nanoseconds. It orders the jobs for placement.
	Created int64 `json:"created"`
	// Owner is the ID of the peer that should run the job.
	Owner string `json:"owner"`
	// Upstreams are the jobs that this one has an input from.
	Upstreams []string `json:"upstreams,omitempty"`
	// Origin is the job that this one is a fork of, or "".
	Origin string `json:"origin,omitempty"`

	// revision is the entry's revision in the bucket. It is also the owner's epoch.
	revision uint64
}

// These are the keys of the catalog's bucket. A job's name appears in hex, because it may have
// characters that a key cannot.
const (
	// entryPrefix is followed by a job's name. The value is the job's entry.
	entryPrefix = "job."
	// cursorPrefix is followed by the stream of a job that reads another, and by the other's
	// name. The value is the version that the reader has reached.
	cursorPrefix = "cursor."
	// deletingPrefix is followed by a stream that may be deleted once no entry names it.
	deletingPrefix = "deleting."
	// barrierKey is written only to learn the bucket's latest revision.
	barrierKey = "barrier"
)

func entryKey(name string) string { return entryPrefix + hex.EncodeToString([]byte(name)) }

func cursorKey(reader entry, source string) string {
	return cursorPrefix + reader.Stream + "." + hex.EncodeToString([]byte(source))
}

func (e entry) encode() []byte {
	value, _ := json.Marshal(e) // Plain data always encodes.
	return value
}

// catalog is the cluster's list of jobs. It writes to the bucket in NATS, and answers from a
// local copy, which may be behind until barrier is called.
type catalog struct {
	bus *bus
	// polling has a token while a goroutine reads the bucket. Unlike a mutex, it lets a
	// waiter give up.
	polling chan struct{}

	mu sync.Mutex
	// entries and cursors are the local copy, by key. Only noteChange changes them.
	entries map[string]entry
	cursors map[string]uint64
	// changed is closed and replaced whenever an entry changes.
	changed chan struct{}
}

func newCatalog(b *bus) *catalog {
	return &catalog{
		bus:     b,
		polling: make(chan struct{}, 1),
		entries: map[string]entry{},
		cursors: map[string]uint64{},
		changed: make(chan struct{}),
	}
}

// noteChange applies one change of the bucket to the local copy. An empty value is a deletion.
func (c *catalog) noteChange(key string, value []byte, revision uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case strings.HasPrefix(key, cursorPrefix):
		delete(c.cursors, key)
		if version, err := strconv.ParseUint(string(value), 10, 64); err == nil {
			c.cursors[key] = version
		}
	case strings.HasPrefix(key, entryPrefix):
		if invariant.Enabled {
			checkRevision(c.entries[key], revision)
		}
		delete(c.entries, key)
		e := entry{revision: revision}
		if err := json.Unmarshal(value, &e); err == nil {
			c.entries[key] = e
		}
		close(c.changed)
		c.changed = make(chan struct{})
	}
}

// find returns a job's entry. It returns the zero entry if the job is not in the local copy.
func (c *catalog) find(name string) (e entry, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found = c.entries[entryKey(name)]
	return e, found
}

// watch returns a job's entry as find does, and a channel that closes when it may have changed.
func (c *catalog) watch(name string) (entry, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[entryKey(name)], c.changed
}

// all returns the entries in the local copy, oldest first.
func (c *catalog) all() []entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.entries), func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Name, b.Name))
	})
}

// current returns the entries as of now, oldest first.
func (c *catalog) current(ctx context.Context) ([]entry, error) {
	if err := c.barrier(ctx); err != nil {
		return nil, err
	}
	return c.all(), nil
}

// pinnedVersion returns the lowest version of a job that its chained readers and forks have
// reached, or math.MaxUint64 if it has none.
func (c *catalog) pinnedVersion(name string) uint64 {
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

// refresh reads the bucket's new changes into the local copy, and returns the revision that the
// copy has reached. It returns 0 if ctx ends while another goroutine is reading.
func (c *catalog) refresh(ctx context.Context) (revision uint64, err error) {
	select {
	case c.polling <- struct{}{}:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	defer func() { <-c.polling }()
	err = c.bus.jobs.poll(ctx, c.noteChange)
	return c.bus.jobs.lastRevision, err
}

// tryRefresh is refresh for a caller that can go on with an old copy if NATS does not answer.
func (c *catalog) tryRefresh(ctx context.Context) { _, _ = c.refresh(ctx) }

// reach refreshes the local copy until it includes a revision that is known to exist.
func (c *catalog) reach(ctx context.Context, revision uint64) error {
	return retry(ctx, func(ctx context.Context) error {
		reached, err := c.refresh(ctx)
		if reached < revision {
			return cmp.Or(err, errReplicaBehind)
		}
		return nil
	})
}

// barrier brings the local copy up to now. A read may come from a replica that is behind, so
// barrier writes a key, and reads until it has seen its own write.
func (c *catalog) barrier(ctx context.Context) error {
	var revision uint64
	err := retry(ctx, func(ctx context.Context) (err error) {
		revision, err = c.bus.jobs.Put(ctx, barrierKey, []byte{1})
		return err
	})
	if err == nil {
		err = c.reach(ctx, revision)
	}
	if err != nil {
		return unavailable("the list of jobs cannot be read from NATS (%v)", err)
	}
	return nil
}

// create adds an entry, unless its name has one. An attempt that timed out may have stored the
// entry, so an existing one is no error: the caller must read the catalog to learn whose it is.
func (c *catalog) create(ctx context.Context, e entry) error {
	return retry(ctx, func(ctx context.Context) error {
		_, err := c.bus.jobs.Create(ctx, entryKey(e.Name), e.encode())
		if errors.Is(err, jetstream.ErrKeyExists) {
			return nil
		}
		return err
	})
}

// trySetOwner makes one attempt to name another owner in an entry. The attempt fails if the entry
// has changed since e was read, so of several nodes that race, only one succeeds.
func (c *catalog) trySetOwner(ctx context.Context, e entry, owner string) {
	e.Owner = owner
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if revision, err := c.bus.jobs.Update(ctx, entryKey(e.Name), e.encode(), e.revision); err == nil {
		_ = c.reach(ctx, revision) // If this fails, the next refresh reads the change.
	}
}

// remove deletes a job's entry, whoever owns the job by then. It leaves the entry of a later job
// that has the same name.
func (c *catalog) remove(ctx context.Context, e entry) error {
	return retry(ctx, func(ctx context.Context) error {
		latest, _ := c.find(e.Name)
		if latest.Stream != e.Stream {
			return nil
		}
		err := c.bus.jobs.Delete(ctx, entryKey(e.Name), jetstream.LastRevision(latest.revision))
		if err != nil {
			c.tryRefresh(ctx) // The entry may have a newer revision, which the next attempt needs.
		}
		return err
	})
}

// putCursor records the version of a source that a job has read up to.
func (c *catalog) putCursor(ctx context.Context, reader entry, source string, version uint64) error {
	_, err := c.bus.jobs.PutString(ctx, cursorKey(reader, source), strconv.FormatUint(version, 10))
	return err
}

// removeCursors deletes the cursors of a job that has been deleted.
func (c *catalog) removeCursors(ctx context.Context, reader entry) {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	for _, source := range append([]string{reader.Origin}, reader.Upstreams...) {
		if source != "" {
			_ = c.bus.jobs.Delete(ctx, cursorKey(reader, source)) // A cursor that stays only wastes space.
		}
	}
}

// whileUnchanged returns a context that ends when a job gets another owner or is deleted.
func (c *catalog) whileUnchanged(ctx context.Context, e entry) context.Context {
	return c.while(ctx, e.Name, func(latest entry) bool { return latest.revision == e.revision })
}

// whileListed returns a context that ends when a job is deleted.
func (c *catalog) whileListed(ctx context.Context, e entry) context.Context {
	return c.while(ctx, e.Name, func(latest entry) bool { return latest.Stream == e.Stream })
}

// while returns a context that ends when a condition on a job's entry stops being true. A
// goroutine watches the entry until then, so the caller must end ctx when it is done.
func (c *catalog) while(ctx context.Context, name string, condition func(entry) bool) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for {
			latest, changed := c.watch(name)
			if !condition(latest) {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx
}
