package metrics

import "github.com/prometheus/client_golang/prometheus"

var servedDesc = describe("errata_job_served", "For every job of the cluster, 1 if this node serves it, else 0.")

// WatchCluster reports which of a cluster's jobs this node serves. Each scrape calls running,
// which gives every job's name and whether it runs here, and must not block.
func (m *Metrics) WatchCluster(running func() map[string]bool) {
	m.registry.MustRegister(servedJobs{m, running})
}

type servedJobs struct {
	*Metrics
	running func() map[string]bool
}

func (servedJobs) Describe(descs chan<- *prometheus.Desc) { descs <- servedDesc }

func (c servedJobs) Collect(out chan<- prometheus.Metric) {
	running := c.running()
	c.mu.RLock()
	defer c.mu.RUnlock()
	for name, here := range running {
		served := 0.0
		if job := c.jobs[name]; here && job != nil && job.read().InService {
			served = 1
		}
		out <- prometheus.MustNewConstMetric(servedDesc, prometheus.GaugeValue, served, name)
	}
}
