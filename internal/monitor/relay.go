package monitor

import (
	"sync"
	"time"
)

// Relay is a Monitor that passes reports on to other monitors, which can be attached while the
// jobs already run. A monitor that is attached late learns of every job that exists, and counts
// commits and checkpoints from then on. The zero value is ready to use.
type Relay struct {
	mu       sync.RWMutex
	monitors []Monitor
	setup    []func(Monitor) // These repeat the reports about the whole folder.
	jobs     map[*relayedJob]struct{}
}

// Attach makes the relay report to one more monitor.
func (r *Relay) Attach(m Monitor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.monitors = append(r.monitors, m)
	for _, report := range r.setup {
		report(m)
	}
	for j := range r.jobs {
		j.addTo(m)
	}
}

// WatchMemory implements Monitor.
func (r *Relay) WatchMemory(active func() int64, limit int64) {
	r.remember(func(m Monitor) { m.WatchMemory(active, limit) })
}

// WatchDisk implements Monitor.
func (r *Relay) WatchDisk(path string) { r.remember(func(m Monitor) { m.WatchDisk(path) }) }

// ShowZoneRules implements Monitor.
func (r *Relay) ShowZoneRules(version string) {
	r.remember(func(m Monitor) { m.ShowZoneRules(version) })
}

// remember makes a report to the monitors that are attached, and to each that will be.
func (r *Relay) remember(report func(Monitor)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setup = append(r.setup, report)
	for _, m := range r.monitors {
		report(m)
	}
}

// AddJob implements Monitor.
func (r *Relay) AddJob(name string, outcomes []string, read func() Gauges) Job {
	j := &relayedJob{relay: r, name: name, outcomes: outcomes, read: read}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.jobs == nil {
		r.jobs = map[*relayedJob]struct{}{}
	}
	r.jobs[j] = struct{}{}
	for _, m := range r.monitors {
		j.addTo(m)
	}
	return j
}

// relayedJob passes one job's reports on.
type relayedJob struct {
	relay    *Relay
	name     string
	outcomes []string
	read     func() Gauges
	targets  []Job // It has one for each monitor, and the relay's lock guards it.
}

func (j *relayedJob) addTo(m Monitor) {
	j.targets = append(j.targets, m.AddJob(j.name, j.outcomes, j.read))
}

func (j *relayedJob) Committed(commits int, lines []int, took time.Duration) {
	j.relay.mu.RLock()
	defer j.relay.mu.RUnlock()
	for _, target := range j.targets {
		target.Committed(commits, lines, took)
	}
}

func (j *relayedJob) Checkpointed(took time.Duration) {
	j.relay.mu.RLock()
	defer j.relay.mu.RUnlock()
	for _, target := range j.targets {
		target.Checkpointed(took)
	}
}

func (j *relayedJob) Remove() {
	j.relay.mu.Lock()
	defer j.relay.mu.Unlock()
	delete(j.relay.jobs, j)
	for _, target := range j.targets {
		target.Remove()
	}
	j.targets = nil
}
