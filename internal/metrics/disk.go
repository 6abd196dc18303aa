package metrics

import "github.com/prometheus/client_golang/prometheus"

var (
	diskFreeDesc = prometheus.NewDesc("errata_filesystem_free_bytes",
		"The space that an unprivileged user can still fill on the data folder's file system.", nil, nil)
	diskSizeDesc = prometheus.NewDesc("errata_filesystem_size_bytes", "The size of the data folder's file system.", nil, nil)
)

// WatchDisk reports the space where a folder is. The gauges are absent while it cannot be read.
func (m *Metrics) WatchDisk(folder string) {
	m.registry.Unregister(disk(folder))
	m.registry.MustRegister(disk(folder))
}

type disk string

func (disk) Describe(descs chan<- *prometheus.Desc) {
	descs <- diskFreeDesc
	descs <- diskSizeDesc
}

func (d disk) Collect(out chan<- prometheus.Metric) {
	if free, size, err := space(string(d)); err == nil {
		out <- prometheus.MustNewConstMetric(diskFreeDesc, prometheus.GaugeValue, float64(free))
		out <- prometheus.MustNewConstMetric(diskSizeDesc, prometheus.GaugeValue, float64(size))
	}
}
