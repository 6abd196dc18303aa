package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/errata-stream/errata/internal/instant"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{jobLabel}, labels...), nil)
}

var (
	upDesc          = describe("errata_job_up", "1 if the job is in service, else 0.")
	versionDesc     = describe("errata_version", "The latest durable version.")
	watermarkDesc   = describe("errata_watermark_timestamp_seconds", "The watermark, once there is one.")
	activeDesc      = describe("errata_active_events", "Events that are not sealed, in memory or on disk.")
	sealedDesc      = describe("errata_sealed_events", "Events that are on disk only.")
	rowsDesc        = describe("errata_rows", "Rows, by phase.", "phase")
	subscribersDesc = describe("errata_subscribers", "Open changelog streams.")
	lagDesc         = describe("errata_subscriber_lag_commits", "How far the slowest changelog stream is behind.")
	diskDesc        = describe("errata_disk_bytes", "The size of the job's file.")

	inputWatermarkDesc = describe("errata_input_watermark_timestamp_seconds", "A named input's watermark, once there is one.", "input")
	inputLagDesc       = describe("errata_input_lag_commits", "How far an input is behind its upstream job.", "input")
	sinkLagDesc        = describe("errata_sink_lag_commits", "Commits that a sink has yet to deliver.", "sink")
	sinkUpDesc         = describe("errata_sink_up", "0 if a sink's last attempt failed, else 1.", "sink")
	sinkFailuresDesc   = describe("errata_sink_errors_total", "Attempts to deliver that failed.", "sink")
	sinkFailedAtDesc   = describe("errata_sink_last_error_timestamp_seconds", "When an attempt to deliver last failed.", "sink")
)

type gauges struct{ *Metrics }

func (gauges) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		upDesc, versionDesc, watermarkDesc, activeDesc, sealedDesc, rowsDesc, subscribersDesc, lagDesc, diskDesc,
		inputWatermarkDesc, inputLagDesc, sinkLagDesc, sinkUpDesc, sinkFailuresDesc, sinkFailedAtDesc,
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
		for _, in := range g.Inputs {
			if in.Name != "" && in.Watermark != instant.None {
				set(inputWatermarkDesc, float64(in.Watermark)/float64(instant.Second), in.Name)
			}
			if in.Chained {
				set(inputLagDesc, float64(in.Lag), in.Name)
			}
		}
		for i, s := range g.Sinks {
			number := strconv.Itoa(i)
			up := 1.0
			if s.Failing {
				up = 0
			}
			set(sinkLagDesc, float64(s.Lag), number)
			set(sinkUpDesc, up, number)
			out <- prometheus.MustNewConstMetric(sinkFailuresDesc, prometheus.CounterValue, float64(s.Failures), name, number)
			if !s.FailedAt.IsZero() {
				set(sinkFailedAtDesc, float64(s.FailedAt.Unix()), number)
			}
		}
	}
}
