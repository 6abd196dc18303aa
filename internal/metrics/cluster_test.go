package metrics

import (
	"maps"
	"testing"

	"github.com/errata-stream/errata/internal/monitor"
)

func TestAJobIsServedWhereItRunsAndIsInService(t *testing.T) {
	m := New()
	for name, inService := range map[string]bool{"served": true, "out of service": false, "taken over": true} {
		m.AddJob(name, nil, func() monitor.Gauges { return monitor.Gauges{InService: inService} })
	}
	m.WatchCluster(func() map[string]bool {
		return map[string]bool{"served": true, "out of service": true, "taken over": false, "elsewhere": false, "just released": true}
	})
	families, err := m.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "errata_job_served" {
				got[series.GetLabel()[0].GetValue()] = series.GetGauge().GetValue()
			}
		}
	}
	want := map[string]float64{"served": 1, "out of service": 0, "taken over": 0, "elsewhere": 0, "just released": 0}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
