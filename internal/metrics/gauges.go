package metrics

import (
	"maps"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/errata-stream/errata/internal/instant"
	"github.com/errata-stream/errata/internal/monitor"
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
	inputLagDescs      = map[monitor.LagUnit]*prometheus.Desc{
		monitor.Commits: describe("errata_input_lag_commits", "How far an input is behind its upstream job.", "input"),
		monitor.Records: describe("errata_source_lag_records", "Records of a topic or a stream that an input has yet to take.", "input"),
		monitor.Bytes:   describe("errata_source_lag_bytes", "Bytes of a database's log that an input has yet to take.", "input"),
	}
	sinkLagDesc = describe("errata_sink_lag_commits", "Commits that a sink has yet to deliver.", "sink")
	sourceDescs = describeConnection("source", "input", "read")
	sinkDescs   = describeConnection("sink", "sink", "deliver")
)

// connectionDescs are the metrics that sources and sinks both have.
type connectionDescs struct{ up, paused, failures, failedAt *prometheus.Desc }

func describeConnection(kind, label, verb string) connectionDescs {
	prefix := "errata_" + kind
	return connectionDescs{
		up:       describe(prefix+"_up", "0 if a "+kind+"'s last attempt failed, else 1.", label),
		paused:   describe(prefix+"_paused", "1 if a "+kind+" is paused, else 0.", label),
		failures: describe(prefix+"_errors_total", "Attempts to "+verb+" that failed.", label),
		failedAt: describe(prefix+"_last_error_timestamp_seconds", "When an attempt to "+verb+" last failed.", label),
	}
}

func (d connectionDescs) all() []*prometheus.Desc {
	return []*prometheus.Desc{d.up, d.paused, d.failures, d.failedAt}
}

func (d connectionDescs) collect(out chan<- prometheus.Metric, c monitor.Connection, labels ...string) {
	oneIf := map[bool]float64{true: 1}
	out <- prometheus.MustNewConstMetric(d.up, prometheus.GaugeValue, oneIf[!c.Failing], labels...)
	out <- prometheus.MustNewConstMetric(d.paused, prometheus.GaugeValue, oneIf[c.Paused], labels...)
	out <- prometheus.MustNewConstMetric(d.failures, prometheus.CounterValue, float64(c.Failures), labels...)
	if !c.FailedAt.IsZero() {
		out <- prometheus.MustNewConstMetric(d.failedAt, prometheus.GaugeValue, float64(c.FailedAt.Unix()), labels...)
	}
}

type gauges struct{ *Metrics }

func (gauges) Describe(descs chan<- *prometheus.Desc) {
	ofJobs := []*prometheus.Desc{
		upDesc, versionDesc, watermarkDesc, activeDesc, sealedDesc, rowsDesc, subscribersDesc, lagDesc, diskDesc, inputWatermarkDesc, sinkLagDesc,
	}
	for _, desc := range slices.Concat(ofJobs, slices.Collect(maps.Values(inputLagDescs)), sourceDescs.all(), sinkDescs.all()) {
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
			if in.LagUnit != "" {
				set(inputLagDescs[in.LagUnit], float64(in.Lag), in.Name)
				sourceDescs.collect(out, in.Connection, name, in.Name)
			}
		}
		for i, s := range g.Sinks {
			set(sinkLagDesc, float64(s.Lag), strconv.Itoa(i))
			sinkDescs.collect(out, s, name, strconv.Itoa(i))
		}
	}
}
