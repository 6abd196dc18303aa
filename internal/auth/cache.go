package auth

import (
	"sync"
	"time"
)

// cacheTime is how long tokens stay in memory.
const cacheTime = time.Minute

// cache has tokens that were live when they were read from a store that had had some removals. It holds until the next.
type cache struct {
	removals uint64
	since    time.Time

	mu     sync.RWMutex
	byHash map[string]cached
}

// cached is a token as it is stored. Decoded, many of them would take the collector longer than decoding one takes a request.
type cached struct {
	stored []byte
	// expires is in Unix milliseconds.
	expires int64
}

func newCache(removals uint64) *cache {
	return &cache{removals: removals, since: time.Now(), byHash: map[string]cached{}}
}

func (c *cache) holdsAfter(removals uint64) bool {
	return c != nil && c.removals == removals && time.Since(c.since) < cacheTime
}

func (c *cache) get(hash string) (_ cached, isThere bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	entry, isThere := c.byHash[hash]
	return entry, isThere
}

func (c *cache) put(hash string, entry cached) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byHash[hash] = entry
}
