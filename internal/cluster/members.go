package cluster

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	leaseTime  = 3 * time.Second
	renewEvery = 500 * time.Millisecond
	pollEvery  = 100 * time.Millisecond
	// cutOffAfter is how long a node goes without renewing its lease before it counts as cut
	// off from NATS. Reconnecting and an election of a leader together take less.
	cutOffAfter = 15 * time.Second
)

// member is a node's lease, by which it holds all its jobs.
type member struct {
	ID     string `json:"id"`     // of this run of the process
	URL    string `json:"url"`    // which also ranks it, so that a restart gets its jobs back
	Secret string `json:"secret"` // that its peers call it with
	// Sweeps is false in the lease of a node whose version does not remove orphans.
	Sweeps bool `json:"sweeps,omitempty"`

	renewed time.Time // as this node saw it
}

// members is the nodes, as far as this one has read their leases.
type members struct {
	mu   sync.Mutex
	self member
	byID map[string]member
	left map[string]time.Time // the nodes that gave their leases up
	// steadySince is from when this node has seen its own renewals without a break.
	steadySince time.Time
	// acknowledged is when NATS last acknowledged a write of this node's lease, or its joining.
	acknowledged time.Time
}

func (m *members) noteAcknowledged(at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.acknowledged = at
}

func (m *members) cutOff() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.acknowledged) > cutOffAfter
}

func (m *members) note(id string, value []byte, _ uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var lease member
	if json.Unmarshal(value, &lease) != nil {
		delete(m.byID, id)
		m.left[id] = time.Now()
		return
	}
	lease.renewed = time.Now()
	if id == m.self.ID && time.Since(m.byID[id].renewed) > leaseTime/2 {
		m.steadySince = lease.renewed
	}
	m.byID[id] = lease
}

// roll is who is there at one moment.
type roll struct {
	live []member // by URL, this node among them
	// sure is whether the absent are gone. They are not if this node could not renew its
	// own lease either: then NATS was away, or this node was.
	sure bool
	left map[string]time.Time
}

func (m *members) roll() roll {
	m.mu.Lock()
	defer m.mu.Unlock()
	sure := time.Since(m.byID[m.self.ID].renewed) < leaseTime/2 && time.Since(m.steadySince) > leaseTime && !m.steadySince.IsZero()
	maps.DeleteFunc(m.byID, func(_ string, lease member) bool { return sure && time.Since(lease.renewed) > leaseTime })
	maps.DeleteFunc(m.left, func(_ string, at time.Time) bool { return sure && time.Since(at) > time.Minute })
	// A node that restarts takes the place of its earlier run.
	byURL := map[string]member{}
	for _, lease := range m.byID {
		if lease.renewed.After(byURL[lease.URL].renewed) {
			byURL[lease.URL] = lease
		}
	}
	byURL[m.self.URL] = m.self
	r := roll{sure: sure, left: maps.Clone(m.left)}
	for _, url := range slices.Sorted(maps.Keys(byURL)) {
		r.live = append(r.live, byURL[url])
	}
	return r
}

func (r roll) find(id string) (member, bool) {
	i := slices.IndexFunc(r.live, func(m member) bool { return m.ID == id })
	if i < 0 {
		return member{}, false
	}
	return r.live[i], true
}

// gone reports whether a node's jobs are there for the taking.
func (r roll) gone(id string) bool {
	_, live := r.find(id)
	_, left := r.left[id]
	return !live && (r.sure || left)
}

// keepLease renews this node's lease, and reads the others', until ctx ends.
func (n *Node) keepLease(ctx context.Context) {
	lease, _ := json.Marshal(n.members.self) // plain data
	var renewed time.Time
	for ok := true; ok; ok = sleep(ctx, pollEvery) {
		if time.Since(renewed) >= renewEvery {
			attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
			if _, err := n.leases.Put(attempt, n.members.self.ID, lease); err == nil {
				renewed = time.Now()
				n.members.noteAcknowledged(renewed)
			}
			cancel()
		}
		_ = n.leases.poll(ctx, n.members.note) // a failure shows as a break in its own renewals
	}
}
