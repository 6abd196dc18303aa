package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/errata-stream/errata/internal/instant"
)

// Gauges is what a job reports at a scrape.
type Gauges struct {
	InService                        bool
	Version                          uint64
	Watermark                        int64 // in milliseconds, or instant.None
	ActiveEvents, SealedEvents       uint64
	OpenRows, ClosingRows, FinalRows uint64
	Subscribers                      int
	SubscriberLag                    uint64 // in commits
	DiskBytes                        int64
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{jobLabel}, labels...), nil)
}

var (
	upDesc          = describe("errata_job_up", "1 if the job is in service, else 0.")
	versionDesc     = describe("errata_version", "The latest durable version.")
	watermarkDesc   = describe("errata_watermark_timestamp_seconds", "The watermark, once there is one.")
	activeDesc      = describe("errata_active_events", "Events in memory.")
	sealedDesc      = describe("errata_sealed_events", "Events that are on disk only.")
	rowsDesc        = describe("errata_rows", "Rows, by phase.", "phase")
	subscribersDesc = describe("errata_subscribers", "Open changelog streams.")
	lagDesc         = describe("errata_subscriber_lag_commits", "How far the slowest changelog stream is behind.")
	diskDesc        = describe("errata_disk_bytes", "The size of the job's file.")
)

type gauges struct{ *Metrics }

func (gauges) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		upDesc, versionDesc, watermarkDesc, activeDesc, sealedDesc, rowsDesc, subscribersDesc, lagDesc, diskDesc,
	} {
		descs <- desc
	}
}

func (c gauges) Collect(out chan<- prometheus.Metric) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for name, job := range c.jobs {
		set := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{name}, labels...)...)
		}
		g := job.read()
		if !g.InService {
			set(upDesc, 0)
			continue
		}
		set(upDesc, 1)
		set(versionDesc, float64(g.Version))
		if g.Watermark != instant.None {
			set(watermarkDesc, float64(g.Watermark)/float64(instant.Second))
		}
		set(activeDesc, float64(g.ActiveEvents))
		set(sealedDesc, float64(g.SealedEvents))
		set(rowsDesc, float64(g.OpenRows), "open")
		set(rowsDesc, float64(g.ClosingRows), "closing")
		set(rowsDesc, float64(g.FinalRows), "final")
		set(subscribersDesc, float64(g.Subscribers))
		set(lagDesc, float64(g.SubscriberLag))
		set(diskDesc, float64(g.DiskBytes))
	}
}
