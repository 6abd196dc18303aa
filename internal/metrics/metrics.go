// Package metrics holds the server's Prometheus collectors.
package metrics

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/errata-stream/errata/internal/monitor"
)

const jobLabel = "job"

// Metrics is the collectors of one server. It is the monitor.Monitor of the server's jobs.
type Metrics struct {
	registry          *prometheus.Registry
	events, commits   *prometheus.CounterVec
	commitSeconds     *prometheus.HistogramVec
	checkpointSeconds *prometheus.HistogramVec
	requestSeconds    *prometheus.HistogramVec

	mu   sync.RWMutex
	jobs map[string]*Job
}

// New returns collectors in a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5}
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	m := &Metrics{
		registry: registry,
		jobs:     map[string]*Job{},
		events:   counter("errata_events_total", "Committed lines, by what became of them.", jobLabel, "outcome"),
		commits:  counter("errata_commits_total", "Versions committed.", jobLabel),
		commitSeconds: seconds("errata_commit_duration_seconds",
			"Time to apply a group of writes and make it durable.", jobLabel),
		checkpointSeconds: seconds("errata_checkpoint_duration_seconds", "Time to take a checkpoint.", jobLabel),
		requestSeconds: seconds("errata_request_duration_seconds",
			"Time to answer a request, other than a changelog stream.", jobLabel, "method", "route", "code"),
	}
	registry.MustRegister(gauges{m}, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// ShowZoneRules reports the version of the time zone rules that the server gives its jobs.
func (m *Metrics) ShowZoneRules(version string) {
	info := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "errata_zone_rules_info", Help: "1, with the version of the server's time zone rules.",
		ConstLabels: prometheus.Labels{"version": version},
	})
	info.Set(1)
	m.registry.Unregister(info)
	m.registry.MustRegister(info)
}

// WatchMemory reports the memory of the jobs' state, and its limit.
func (m *Metrics) WatchMemory(active func() int64, limit int64) {
	for _, g := range [...]struct {
		name, help string
		read       func() int64
	}{
		{"errata_active_memory_bytes", "An estimate of the memory that all jobs' state and indexes take.", active},
		{"errata_active_memory_limit_bytes", "The limit on that, or 0.", func() int64 { return limit }},
	} {
		gauge := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: g.name, Help: g.help}, func() float64 { return float64(g.read()) })
		m.registry.Unregister(gauge)
		m.registry.MustRegister(gauge)
	}
}

// Request records an answered request. A job that does not exist is left out of
// the labels, so that clients cannot make series at will.
func (m *Metrics) Request(job, method, route string, status int, took time.Duration) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.jobs[job] == nil {
		job = ""
	}
	m.requestSeconds.WithLabelValues(job, method, route, strconv.Itoa(status)).Observe(took.Seconds())
}

// Job is the series of one job.
type Job struct {
	owner             *Metrics
	name              string
	read              func() monitor.Gauges
	events            []prometheus.Counter
	commits           prometheus.Counter
	commitSeconds     prometheus.Observer
	checkpointSeconds prometheus.Observer
}

// AddJob starts a job's series. Each scrape calls read, which must not block.
func (m *Metrics) AddJob(name string, outcomes []string, read func() monitor.Gauges) monitor.Job {
	j := &Job{
		owner: m, name: name, read: read,
		commits:           m.commits.WithLabelValues(name),
		commitSeconds:     m.commitSeconds.WithLabelValues(name),
		checkpointSeconds: m.checkpointSeconds.WithLabelValues(name),
	}
	for _, outcome := range outcomes {
		j.events = append(j.events, m.events.WithLabelValues(name, outcome))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs[name] = j
	return j
}

// Remove ends the job's series.
func (j *Job) Remove() {
	m := j.owner
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.jobs, j.name)
	for _, vec := range []*prometheus.MetricVec{
		m.events.MetricVec, m.commits.MetricVec,
		m.commitSeconds.MetricVec, m.checkpointSeconds.MetricVec, m.requestSeconds.MetricVec,
	} {
		vec.DeletePartialMatch(prometheus.Labels{jobLabel: j.name})
	}
}

// Committed records a durable group of commits, and its lines by the outcomes that
// AddJob was given.
func (j *Job) Committed(commits int, lines []int, took time.Duration) {
	j.commits.Add(float64(commits))
	j.commitSeconds.Observe(took.Seconds())
	for outcome, n := range lines {
		j.events[outcome].Add(float64(n))
	}
}

// Checkpointed records a checkpoint.
func (j *Job) Checkpointed(took time.Duration) { j.checkpointSeconds.Observe(took.Seconds()) }
