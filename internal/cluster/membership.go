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
	// leaseTime is how long a lease lasts if it is not renewed.
	leaseTime  = 3 * time.Second
	renewEvery = 500 * time.Millisecond
	// pollEvery is how often a node reads the leases and the catalog.
	pollEvery = 100 * time.Millisecond
	// cutOffAfter is how long a node goes without renewing its lease before it counts as cut
	// off from NATS. Reconnecting and an election of a leader together take less.
	cutOffAfter = 15 * time.Second
)

// peer is a node of the cluster, possibly this one, as its lease describes it. One lease covers
// all the jobs that the node owns.
type peer struct {
	// ID is new for each run of the node's process.
	ID string `json:"id"`
	// URL is where the node is reached. Placement ranks nodes by it, so a node that restarts
	// gets the same jobs back.
	URL string `json:"url"`
	// Secret is what other nodes must present when they call this one.
	Secret string `json:"secret"`
	// Sweeps is false in the lease of a node whose version does not remove orphans.
	Sweeps bool `json:"sweeps,omitempty"`

	// renewed is when this node last read a renewal of the lease, by its own clock.
	renewed time.Time
}

// membership renews this node's lease, and tracks the other nodes by reading theirs.
type membership struct {
	bus  *bus
	self peer

	mu sync.Mutex
	// byID has the last lease that was read of each node, this one included.
	byID map[string]peer
	// left has the nodes that gave up their leases, each with the time when that was read.
	left map[string]time.Time
	// steadySince is the time since which this node has read its own renewals without a break.
	steadySince time.Time
	// acknowledged is when NATS last acknowledged a renewal. At first it is when the node joined.
	acknowledged time.Time
}

func newMembership(b *bus, self peer) *membership {
	return &membership{bus: b, self: self, byID: map[string]peer{}, left: map[string]time.Time{}}
}

// keepLease renews this node's lease, and reads the leases of the others, until ctx ends.
func (m *membership) keepLease(ctx context.Context) {
	var renewed time.Time
	every(ctx, pollEvery, func() {
		if time.Since(renewed) >= renewEvery {
			if err := m.renew(ctx); err == nil {
				renewed = time.Now()
				m.noteAcknowledged(renewed)
			}
		}
		_ = m.poll(ctx) // A failure shows as a break in this node's own renewals.
	})
}

// renew makes one attempt to write this node's lease.
func (m *membership) renew(ctx context.Context) error {
	lease, _ := json.Marshal(m.self) // Plain data always encodes.
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	_, err := m.bus.leases.Put(ctx, m.self.ID, lease)
	return err
}

// giveUpLease deletes this node's lease, so that the others need not wait for it to expire.
func (m *membership) giveUpLease() {
	ctx, cancel := context.WithTimeout(context.Background(), attemptTimeout)
	defer cancel()
	_ = m.bus.leases.Delete(ctx, m.self.ID) // If this fails, the lease expires.
}

func (m *membership) noteAcknowledged(at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.acknowledged = at
}

// isCutOff reports whether this node has failed to renew its lease for cutOffAfter.
func (m *membership) isCutOff() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(m.acknowledged) > cutOffAfter
}

// poll reads the changes to the leases since the last call.
func (m *membership) poll(ctx context.Context) error { return m.bus.leases.poll(ctx, m.noteLease) }

// noteLease records that a node has renewed its lease or, if value is empty, has given it up.
func (m *membership) noteLease(id string, value []byte, _ uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var lease peer
	if err := json.Unmarshal(value, &lease); err != nil {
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

// peerView is the cluster's peers as this node sees them at one moment.
type peerView struct {
	// live is sorted by URL, and always includes this node.
	live []peer
	// reliable is whether a node that is not in live has really lost its lease. It is false
	// after a break in this node's own renewals: then NATS was away, or this node was, and
	// the silence of the others proves nothing.
	reliable bool
	// left has the nodes that gave up their leases.
	left map[string]time.Time
}

// view returns the current peers. If the view is reliable, it forgets the expired leases.
func (m *membership) view() peerView {
	m.mu.Lock()
	defer m.mu.Unlock()
	renewing := time.Since(m.byID[m.self.ID].renewed) < leaseTime/2
	steady := !m.steadySince.IsZero() && time.Since(m.steadySince) > leaseTime
	reliable := renewing && steady
	if reliable {
		maps.DeleteFunc(m.byID, func(_ string, lease peer) bool { return time.Since(lease.renewed) > leaseTime })
		maps.DeleteFunc(m.left, func(_ string, at time.Time) bool { return time.Since(at) > time.Minute })
	}
	// A node that restarts has a new ID and the same URL. It replaces its earlier run.
	byURL := map[string]peer{}
	for _, lease := range m.byID {
		if lease.renewed.After(byURL[lease.URL].renewed) {
			byURL[lease.URL] = lease
		}
	}
	byURL[m.self.URL] = m.self
	v := peerView{reliable: reliable, left: maps.Clone(m.left)}
	for _, url := range slices.Sorted(maps.Keys(byURL)) {
		v.live = append(v.live, byURL[url])
	}
	return v
}

// find returns the live peer that has an ID.
func (v peerView) find(id string) (peer, bool) {
	i := slices.IndexFunc(v.live, func(m peer) bool { return m.ID == id })
	if i < 0 {
		return peer{}, false
	}
	return v.live[i], true
}

// isGone reports whether a node is known to have no lease, so that others may take its jobs over.
func (v peerView) isGone(id string) bool {
	_, live := v.find(id)
	_, left := v.left[id]
	return !live && (v.reliable || left)
}
